"""Why a place is recommended: the features that add most to its score, in words that name the evidence."""

import math
from collections.abc import Sequence

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.kinds import KINDS, label
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.places import SUBKIND_NAMES
from uptdnet.models.base import MOST_REASONS
from uptdnet.models.plus.features import crowd, distance, habit, place
from uptdnet.models.plus.inputs import Scaling
from uptdnet.models.query import Query

_LEAST_EFFECT = 0.1  # on the logarithm of the odds
_NEIGHBOURS = 20  # results, among which no two have the same reasons
_COMMON = 10  # people, for a category's hours to be told
_BEARINGS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


class Result:
    """What a reason may know of one result. Nothing here tells of a private place, or of what others do at one."""

    __slots__ = ("_category", "_origin", "_public", "is_public", "others", "query", "slot", "value")

    def __init__(self, query: Query) -> None:
        self.query, self._public, self._origin = query, query.index.public.item, ""

    def point_at(self, slot: int, value: Sequence[float]) -> None:
        query, self.slot, self.value = self.query, slot, value
        if (number := query.span.start + slot) < query.span.stop:
            self.is_public, self._category = self._public(number), query.index.log.places.category.item(number)
        else:
            self.is_public, self._category = False, query.history.category.item(query.extras[number - query.span.stop])
        self.others = int(value[crowd.OTHER_PEOPLE]) if self.is_public else 0

    @property
    def category(self) -> str:
        return "" if self._category == UNKNOWN else label(self.query.places.categories.ids[self._category])

    @property
    def subkind(self) -> str:
        subkind = self.query.index.places.subkind_of_category.item(self._category)
        return "" if subkind == UNKNOWN or SUBKIND_NAMES[subkind] in KINDS else SUBKIND_NAMES[subkind]

    @property
    def is_common(self) -> bool:
        """Whether it is public, and its category's statistics rest on many people."""
        people = self.query.index.categories.people
        return bool(self.is_public and self._category != UNKNOWN and people.item(self._category) >= _COMMON)

    def name_of(self, row: int) -> str:
        """The place in a row of the history: its name, or else its category or id. Empty unless it is public."""
        places, number = self.query.places, self.query.history.place.item(row)
        if number >= len(places) or not self._public(number):
            return ""
        category = places.category.item(number)
        return places.name[number] or (
            f"place {places.ids[number]}" if category == UNKNOWN else f"the {label(places.categories[category])}"
        )

    @property
    def has_way(self) -> bool:
        """Whether the user would come here from where they were last known to be."""
        return not self.query.in_plan and bool(self.query.near or not self.value[habit.IS_LAST])

    @property
    def origin(self) -> str:
        """Where the user was last known to be."""
        if not self._origin:
            name = "" if self.query.near else self.name_of(-1)
            self._origin = "you" if self.query.near else f"your last stop, {name}" if name else "your last stop"
        return self._origin

    def where(self) -> str:
        """A fact that any place has, and few share."""
        if (km := self.value[distance.KM]) < 100 and self.has_way:
            return f"{distance.spelled(km)} from {self.origin}"
        layout = self.query.index.places.city(self.query.city)
        if self.slot >= layout.size:
            return "in your history"
        east, north = layout.x.item(self.slot), layout.y.item(self.slot)
        bearing = _BEARINGS[round(math.atan2(east, north) / math.pi * 4) % 8]
        return f"{distance.spelled(math.hypot(east, north))} {bearing} of the middle of town"


class Explainer:
    def __init__(self, scaling: Scaling) -> None:
        reasons = [each.reason for each in scaling.features]
        self._reasons = [each for each in dict.fromkeys(reasons) if each]
        self._gives = np.array([[each is one for one in self._reasons] for each in reasons], np.float32)

    def __call__(
        self, queries: Sequence[Query], lists: Sequence[Ints], values: Floats, of_inputs: Floats
    ) -> list[list[list[str]]]:
        """Both arrays are by query, result and feature. `of_inputs` is what each adds, beside a typical candidate's."""
        effects = of_inputs @ self._gives
        orders, counts = (-effects).argsort().tolist(), (effects > _LEAST_EFFECT).sum(axis=2).tolist()
        return list(map(self._tell, queries, lists, np.ascontiguousarray(values), orders, counts))

    def _tell(
        self, query: Query, slots: Ints, values: Floats, orders: list[list[int]], counts: list[int]
    ) -> list[list[str]]:
        result, functions, flat, width = Result(query), self._reasons, values.ravel().data, values.shape[1]
        told: list[list[str]] = []
        for at, slot in enumerate(slots.tolist()):
            result.point_at(slot, flat[at * width : (at + 1) * width])
            reasons = []
            for number in orders[at][: counts[at]]:
                if words := functions[number](result):
                    reasons.append(words)
                    if len(reasons) == MOST_REASONS:
                        break
            reasons = reasons or [habit.been_here(result) or place.popular(result) or result.where()]
            if reasons in told[-_NEIGHBOURS:] and (where := result.where()) not in reasons:
                reasons[MOST_REASONS - 1 :] = [where]
            told.append(reasons)
        return told
