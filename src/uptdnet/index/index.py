"""The index of a log."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from uptdnet.arrays import Bools, Ints, starts_of
from uptdnet.data.log import Log
from uptdnet.index.accounts import outlier_accounts
from uptdnet.index.categories import CategoryStats
from uptdnet.index.city import CityIndex
from uptdnet.index.places import PlaceIndex
from uptdnet.index.privacy import public_places

T = TypeVar("T")
_CITIES_BEFORE_SORTING = 3


class Index:
    """Each part is built on first use, a city's in time that follows that city's size. Threads may share it."""

    def __init__(self, log: Log, places: PlaceIndex | None = None) -> None:
        self.log, self.places = log, places or PlaceIndex(log.places)
        self._derived: dict[tuple[Callable[..., Any], Hashable], Any] = {}
        self._looked_for: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.log,)

    def derived(self, build: Callable[..., T], *key: Hashable) -> T:
        """`build(index, *key)`, worked out once. Models keep their own tables here, and not among their weights."""
        try:
            found: T = self._derived[build, key]
        except KeyError:
            found = self._derived[build, key] = build(self, *key)
        return found

    def built(self, keep: Callable[[Callable[..., Any]], bool]) -> dict[str, Any]:
        """Its attributes, with all that has been worked out so far by the functions to `keep`."""
        return vars(self) | {"_derived": {key: each for key, each in self._derived.items() if keep(key[0])}}

    def of_rows(self, rows: Bools) -> "Index":
        """The index of these rows alone. Users and places keep their numbers."""
        return Index(self.log.with_rows(rows), self.places)

    @cached_property
    def counted(self) -> Bools:
        """For each user, whether they count as one of the crowd."""
        return ~outlier_accounts(self.log)

    @cached_property
    def public(self) -> Bools:
        """For each place, whether anyone may be told of it."""
        return public_places(self.log, self.places, self.counted)

    @cached_property
    def categories(self) -> CategoryStats:
        return CategoryStats(self.log, self.places, self.counted)

    @cached_property
    def _by_city(self) -> list[tuple[Ints, Ints]]:
        """For each part of the log, its rows in order of city, and where each city's start."""
        found, first, cities = [], 0, len(self.log.places.cities)
        for part in self.log.parts():
            narrow = part.city.astype(np.min_scalar_type(cities))  # NumPy sorts up to 16 bits in linear time.
            found.append(((np.argsort(narrow, kind="stable") + first).astype(np.int32), starts_of(narrow, cities)))
            first += len(part)
        return found

    def rows_in(self, city: int) -> Ints:
        """Those that count. The first few cities are looked for, which is quicker than sorting all rows."""
        if len(self._looked_for) < _CITIES_BEFORE_SORTING or city in self._looked_for:
            self._looked_for.add(city)
            span, place = self.log.places.span(city), self.log.place
            rows = np.flatnonzero((place >= span.start) & (place < span.stop)).astype(np.int32)
        else:
            parts = (order[starts[city] : starts[city + 1]] for order, starts in self._by_city)
            rows = np.concatenate([np.zeros(0, np.int32), *parts])
        return np.asarray(rows[self.counted[self.log.user[rows]]])

    def city(self, number: int) -> CityIndex:
        return self.derived(_build_city, number)


def _build_city(index: Index, number: int) -> CityIndex:
    return CityIndex(index.log, index.rows_in(number), index.places.city(number))
