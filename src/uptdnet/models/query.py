"""What a model is asked, in numbers. Requests and the evaluator both come down to a `Query`."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.catalogue import Places
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index

Mode: TypeAlias = Literal["suggest", "predict", "checkin"]
LONGEST_HISTORY = 5_000


@dataclass(slots=True, eq=False)
class History:
    """One person's check-ins in all cities, oldest first.

    A place that the model does not know has a number of `len(places)` or more, the same at each visit, and may lack
    a position (NaN), a city or a category (`UNKNOWN`).
    """

    place: Ints  # int32
    time: Ints  # int64
    offset: Ints  # int32
    lat: Floats
    lon: Floats
    city: Ints  # int32
    category: Ints  # int32

    @classmethod
    def of(cls, log: Log, rows: slice | Ints) -> "History":
        return cls.at(log.places, log.place[rows], log.time[rows], log.offset[rows])

    @classmethod
    def at(cls, places: Places, place: Ints, time: Ints, offset: Ints) -> "History":
        about = places.lat.take(place), places.lon.take(place), places.city.take(place), places.category.take(place)
        return cls(place, time, offset, *about)

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, rows: Any) -> "History":
        about = self.lat[rows], self.lon[rows], self.city[rows], self.category[rows]
        return History(self.place[rows], self.time[rows], self.offset[rows], *about)

    def before(self, time: int) -> "History":
        return self[: self.time.searchsorted(time)]

    def first_visits(self) -> Ints:
        """The row of each place's first check-in, in order."""
        return np.sort(np.unique(self.place, return_index=True)[1])

    def shortened(self, city: int, first_visits: Ints | None = None) -> "History":
        """The latest `LONGEST_HISTORY` rows, and of the earlier ones the first at each place in the city."""
        cut = len(self) - LONGEST_HISTORY
        if cut <= 0:
            return self
        firsts = self.first_visits() if first_visits is None else first_visits
        firsts = firsts[: firsts.searchsorted(cut)]
        return self[np.concatenate([firsts[self.city[firsts] == city], np.arange(cut, len(self))])]

    def home(self) -> int:
        """The city with most of these check-ins, as `Log.homes` finds it. `UNKNOWN` if the model lacks it."""
        counts = np.bincount(self.city - UNKNOWN, minlength=2)
        return int(counts[1:].argmax()) if counts[1:].max() >= max(1, counts[0]) else UNKNOWN


@dataclass(kw_only=True, slots=True, eq=False)
class Query:
    """Where will this person go in `city`: at `time` in the mode `checkin`, and from then on in the other two?

    A model answers with `size` scores, one a *slot*: first the city's known places, `places.span(city)`, and then
    the *extras*, which are places in the city that only the history knows of.
    """

    index: Index  # of everyone's check-ins
    city: int
    time: int
    offset: int  # of the city's clock at `time`
    history: History  # strictly before `time`
    mode: Mode = "checkin"
    user: int = UNKNOWN
    near: tuple[float, float] | None = None  # the present position (lat, lon), where the request gives it
    leaked: tuple[float, float] | None = None  # the answer's position: the evaluator gives it to a `Model.leak` alone
    # Ranking multiplies each slot's odds by its prior, which is 0 for all but the candidates, and then takes `k`.
    # A model may ignore both, or use them to spend its effort where it counts.
    prior: Floats | None = None  # float32
    k: int = 10
    in_plan: bool = False  # If so, the hour and the way there are the planner's business, and not ranking's.

    span: slice = field(init=False)  # the numbers of the city's known places
    extras: Ints = field(init=False)  # for each extra, the row of the history where it first stands
    slots: Ints = field(init=False)  # for each row of the history, its slot, or UNKNOWN if it is in another city
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.span = self.places.span(self.city)
        known, place = self.span.stop - self.span.start, self.history.place
        self.slots = np.where(self.history.city == self.city, place - self.span.start, UNKNOWN)
        self.extras = rows = (self.slots >= known).nonzero()[0]
        if len(rows):
            seen: dict[int, int] = {}
            self.slots[rows] = [known + seen.setdefault(each, len(seen)) for each in place[rows].tolist()]
            self.extras = rows[np.unique(self.slots[rows], return_index=True)[1]]
        self.size = known + len(self.extras)

    @property
    def places(self) -> Places:
        return self.index.log.places

    def with_extras(self, known: Floats | Ints, extras: Floats | Ints | float) -> Floats:
        """One value a slot, from the values of the city's known places and those of the extras."""
        return np.concatenate([known, np.broadcast_to(extras, len(self.extras))], dtype=np.float64)

    def positions(self) -> tuple[Floats, Floats]:
        """The latitude and longitude of each slot."""
        lat = self.with_extras(self.places.lat[self.span], self.history.lat[self.extras])
        return lat, self.with_extras(self.places.lon[self.span], self.history.lon[self.extras])

    def visited(self) -> Bools:
        """Which slots the history holds."""
        visited = np.zeros(self.size + 1, bool)  # The spare last entry takes the rows in other cities.
        visited.put(self.slots, True)
        return visited[:-1]
