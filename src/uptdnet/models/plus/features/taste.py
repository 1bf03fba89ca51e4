"""Features from what suits the hour, and from the categories that the user likes elsewhere and here."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from uptdnet.arrays import Array, Bools, Floats, Ints
from uptdnet.compiled import compiled
from uptdnet.data.clock import HOUR, local_hour
from uptdnet.index.index import Index
from uptdnet.index.lifts import lifts
from uptdnet.index.places import KIND_OF_SUBKIND
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.models.plus.batch import Batch, Rows, fade, hour_of, is_weekend, like_hour, local_day
from uptdnet.models.plus.features.declare import Features, of_candidate
from uptdnet.models.plus.features.habit import BEEN

if TYPE_CHECKING:
    from uptdnet.models.plus.reasons import Result

_ROWS, _BUCKETS = 400, 4096  # the latest check-ins that tell of taste, and room to tell their places apart
_ELSEWHERE, _HERE, _AT_HOUR, _LIKED_TOO, _JUST_NOW = range(5)


def _people_by_hour(index: Index, number: int) -> Ints:
    """(slot, 24): how many people have come within an hour of it."""
    city = index.city(number)
    came, _ = np.unique(city.pair * 24 + (city.hour + np.array([[-1], [0], [1]])) % 24, return_counts=True)
    cell = city.pair_slot[came // 24].astype(np.int64) * 24 + came % 24
    return np.bincount(cell, minlength=city.size * 24).astype(np.int32).reshape(-1, 24)


def _suits_hour(result: "Result") -> str | None:
    query = result.query
    if result.value[AT_HOUR] > 1.2 and result.others >= FEWEST_PEOPLE:
        people = query.index.derived(_people_by_hour, query.city).item(
            result.slot, local_hour(query.time, query.offset)
        )
        if people > FEWEST_PEOPLE:  # The user may be one.
            return f"{people:,} people have come at about this hour"
    return f"{result.category}: suits this hour" if result.value[CATEGORY_AT_HOUR] > 1.3 and result.is_common else None


def _to_taste(result: "Result") -> str | None:
    value = result.value
    if (places := int(value[OWN_PLACES] - (value[BEEN] > 0))) >= 2 and max(value[ELSEWHERE], value[HERE]) > 1.2:
        return f"you like {result.category}: you have been to {places:,} others"
    subkind = value[SUBKIND_ELSEWHERE] > 2 and result.subkind
    return f"{subkind}: a favourite of yours elsewhere" if subkind else None


AT_HOUR = of_candidate("hour_lift", "hours", unit=0.1, weight=0.5, reason=_suits_hour)
SOON = of_candidate("hour_lift_in_two_hours", "hours", unit=0.1, reason=_suits_hour)
CATEGORY_AT_HOUR = of_candidate("category_hour_lift", "hours", unit=0.1, reason=_suits_hour)
ON_DAY = of_candidate("weekend_lift", "hours", unit=0.1)
# Lifts: the user's places of the category, over how many anyone else would have.
ELSEWHERE = of_candidate("category_elsewhere", "taste-home", unit=0.1, weight=0.3, reason=_to_taste)
HERE = of_candidate("category_here", "taste-here", unit=0.1, reason=_to_taste)
SUBKIND_ELSEWHERE = of_candidate("subkind_elsewhere", "taste-home", unit=0.1, weight=0.2, reason=_to_taste)
LIKED_TOO = of_candidate("subkind_likeness", "taste-home")  # by people who share the user's subkinds
OWN_HOUR = of_candidate("own_subkind_at_hour", "taste-home", unit=0.003, reason=_to_taste)
JUST_NOW = of_candidate("kind_just_now", "taste-here", unit=0.1)  # Someone who has just eaten will not eat again.
OWN_PLACES = of_candidate("own_places_of_category", None)


class _Tastes(NamedTuple):
    subkind: Ints  # by category, like the next three
    is_foreign: Bools  # Nobody has been to one, as where a city has a vocabulary of its own.
    share: Floats
    hour_lift: Floats  # (category, 24)
    kind: Ints  # by subkind, like the next two
    subkind_share: Floats
    likeness: Floats


def _tastes(index: Index) -> _Tastes:
    stats = index.categories
    lift = stats.hours[1] / stats.hours[0]
    return _Tastes(
        stats.subkind_of, stats.count() == 0, stats.share, lift, KIND_OF_SUBKIND, stats.subkind_share, stats.likeness
    )


@compiled
def _match(
    rows: Rows,
    queries: Array,
    found: Features,
    tastes: _Tastes,
    when: tuple[Floats, Floats],
    counts: tuple[Floats, Floats],
    seen: Ints,
) -> None:
    values, subkinds, (hours, days), (by_category, by_subkind) = found.values, len(tastes.kind), when, counts
    for q in range(len(queries)):
        query = queries[q]
        first, hour = max(query.begin, query.end - _ROWS), hour_of(query.time, query.offset)
        elsewhere = here = 0
        for row in range(first, query.end):
            category, bucket = rows.category[row], rows.place[row] % _BUCKETS
            if category < 0:
                continue
            subkind, is_here = tastes.subkind[category], int(rows.city[row] == query.city)
            by_subkind[_AT_HOUR, subkind] += like_hour(hour_of(rows.time[row], rows.offset[row]) - hour)
            by_subkind[_JUST_NOW, tastes.kind[subkind]] += fade((query.time - rows.time[row]) / (4 * HOUR))
            if seen[bucket] != rows.place[row] + 1:
                seen[bucket], here, elsewhere = rows.place[row] + 1, here + is_here, elsewhere + 1 - is_here
                by_category[is_here, category] += 1
                by_subkind[is_here, subkind] += 1
        liked_too = by_subkind[_LIKED_TOO]
        for liked in range(subkinds - 1):
            share = (by_subkind[_ELSEWHERE, liked] + by_subkind[_HERE, liked]) * np.float32(3 / (here + elsewhere + 5))
            for other in range(subkinds if share else 0):
                liked_too[other] += share * tastes.likeness[liked, other]
        weekend = int(is_weekend(local_day(query.time, query.offset)))
        for k in range(found.slot.shape[1]):
            slot, category = min(found.slot[q, k], hours.shape[1] - 1), found.category[q, k]
            subkind, share = tastes.subkind[category], tastes.share[category] * (category >= 0)
            values[AT_HOUR, q, k], values[SOON, q, k] = hours[int(hour), slot], hours[int(hour + 2) % 24, slot]
            values[CATEGORY_AT_HOUR, q, k] = tastes.hour_lift[category, int(hour + 0.5) % 24]
            values[ON_DAY, q, k], values[SUBKIND_ELSEWHERE, q, k] = days[weekend, slot], 1
            values[ELSEWHERE, q, k] = (by_category[_ELSEWHERE, category] + 1) / (elsewhere * share + 1)
            values[HERE, q, k] = (by_category[_HERE, category] + 1) / (here * share + 1)
            values[OWN_PLACES, q, k] = by_category[_ELSEWHERE, category] + by_category[_HERE, category]
            if subkind >= 0:
                expected = elsewhere * tastes.subkind_share[subkind]
                values[SUBKIND_ELSEWHERE, q, k] = (by_subkind[_ELSEWHERE, subkind] + 1) / (expected + 1)
                if tastes.is_foreign[category]:
                    values[ELSEWHERE, q, k] = values[SUBKIND_ELSEWHERE, q, k]
                values[OWN_HOUR, q, k] = by_subkind[_AT_HOUR, subkind] / (query.end - first + 1)
                values[LIKED_TOO, q, k], values[JUST_NOW, q, k] = (
                    liked_too[subkind],
                    by_subkind[_JUST_NOW, tastes.kind[subkind]],
                )
        for row in range(first, query.end):
            by_category[_ELSEWHERE, rows.category[row]] = by_category[_HERE, rows.category[row]] = 0
            seen[rows.place[row] % _BUCKETS] = 0
        for way in range(len(by_subkind)):
            for subkind in range(subkinds):
                by_subkind[way, subkind] = 0


def describe(batch: Batch, found: Features) -> None:
    tastes, when = batch.source.derived(_tastes), batch.source.derived(lifts, batch.city)
    counts = np.zeros((2, len(tastes.share)), np.float32), np.zeros((5, len(tastes.kind)), np.float32)
    _match(batch.rows, batch.queries, found, tastes, (when.hour, when.weekend), counts, np.zeros(_BUCKETS, np.int32))
