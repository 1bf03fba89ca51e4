"""Finding a model's cities, categories and places from the way that a request names them."""

import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from uptdnet.arrays import Array, Floats, Ints
from uptdnet.data.geo import to_xyz
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary
from uptdnet.errors import UptdnetError, nearest_names
from uptdnet.index.index import Index
from uptdnet.recommender.recent import Recent

if TYPE_CHECKING:
    import polars as pl

REACH_KM = 100  # A position further than this from every known place is in no known city.


def loosely(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())) or name


class Names:
    """Looks up names whatever their case, spacing, punctuation and accents."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._alike: dict[str, list[int]] = defaultdict(list)
        for number, name in enumerate(vocabulary.ids):
            self._alike[loosely(name)].append(number)

    def matches(self, name: str) -> list[int]:
        return self._alike.get(loosely(name), [])

    def number(self, name: str | None) -> int:
        """The number of the one entry that `name` means, or `UNKNOWN`."""
        exact = self.vocabulary.number(name)
        if exact != UNKNOWN or name is None:
            return exact
        found = self.matches(name)
        return found[0] if len(found) == 1 else UNKNOWN


def find_city(cities: Names, name: str, told: Callable[[int], bool] = lambda _: True) -> int:
    """`told` says which cities an error may name."""
    city = cities.number(name)
    if city == UNKNOWN:
        nearest = nearest_names(name, (each for number, each in enumerate(cities.vocabulary.ids) if told(number)))
        raise UptdnetError(
            f"There is no city {name[:100]!r} in this data. The nearest names: {nearest or 'none'}.", "city"
        )
    return city


class Gazetteer:
    def __init__(self, index: Index) -> None:
        self.index, self.places = index, index.log.places
        self.cities = Names(self.places.cities)
        self.categories = Names(self.places.categories)
        self.recent = Recent()

    def known_places(self, ids: Iterable[str], stored: Ints) -> Ints:
        """The places' numbers. A private one is `UNKNOWN`, like one that does not exist, unless it is `stored`."""
        place = self.places.ids.numbers(ids)
        if len(hidden := (~self.index.public.take(place)).nonzero()[0]):
            own, asked = np.sort(np.append(stored, UNKNOWN)), place.take(hidden)
            place[hidden[own.take(own.searchsorted(asked), mode="clip") != asked]] = UNKNOWN
        return place

    @cached_property
    def zone_names(self) -> Array:
        return np.array(self.places.zones.ids, object)

    @cached_property
    def id_column(self) -> "pl.Series":
        import polars as pl

        return pl.Series(self.places.ids.ids, dtype=pl.String)

    @cached_property
    def public_categories(self) -> Names:
        """Those that a note may tell of."""
        public, (owner, other) = self.index.public, self.places.other_categories
        return Names(self.places.categories.keep_used(np.append(self.places.category[public], other[public[owner]]))[0])

    @cached_property
    def _public_ids(self) -> tuple[list[str], list[str]]:
        ids = list(compress(self.places.ids.ids, self.index.public.tolist()))
        return sorted(ids), sorted(each[::-1] for each in ids)

    def nearest_ids(self, poi: str) -> str:
        """A slip leaves an id's start or its end whole, so only those that share one of them are compared."""
        forwards, backwards = self._public_ids
        at, back = bisect(forwards, poi), bisect(backwards, poi[::-1])
        close = forwards[max(at - 3, 0) : at + 3] + [each[::-1] for each in backwards[max(back - 3, 0) : back + 3]]
        return nearest_names(poi, close, 3)

    @cached_property
    def _tree(self) -> Any:
        from pykdtree.kdtree import KDTree

        return KDTree(to_xyz(self.places.lat, self.places.lon))

    def cities_at(self, lat: Floats, lon: Floats, km: float = REACH_KM) -> Ints:
        """The city of the known place nearest to each position, or `UNKNOWN` where none is within reach."""
        if not len(self.places):
            return np.full(len(lat), UNKNOWN)
        distance, place = self._tree.query(to_xyz(lat, lon), distance_upper_bound=km)
        return np.where(np.isfinite(distance), self.places.city.take(place, mode="clip"), UNKNOWN)

    def city(self, name: str) -> int:
        return find_city(self.cities, name, lambda city: bool(self.index.public[self.places.span(city)].any()))

    def city_at(self, lat: float, lon: float) -> int:
        city = int(self.cities_at(np.array([lat]), np.array([lon]))[0])
        if city == UNKNOWN:
            raise UptdnetError(
                f"The model knows no place within {REACH_KM} km of near. Check lat and lon, or give a city.",
                "near",
            )
        return city
