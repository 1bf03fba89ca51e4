"""Finding a model's cities and categories from the way that a request names them."""

import unicodedata
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.catalogue import Places
from uptdnet.data.geo import to_xyz
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary
from uptdnet.errors import UptdnetError, nearest_names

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


def find_city(cities: Names, name: str) -> int:
    city = cities.number(name)
    if city == UNKNOWN:
        nearest = nearest_names(name, cities.vocabulary.ids)
        raise UptdnetError(f"There is no city {name[:100]!r} in this data. The nearest names: {nearest}.", "city")
    return city


class Gazetteer:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.cities = Names(places.cities)
        self.categories = Names(places.categories)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(to_xyz(self.places.lat, self.places.lon), balanced_tree=False)

    def cities_at(self, lat: Floats, lon: Floats) -> Ints:
        """The city of the known place nearest to each position, or `UNKNOWN` where none is within reach."""
        distance, place = self._tree.query(to_xyz(lat, lon), distance_upper_bound=REACH_KM)
        return np.where(np.isfinite(distance), self.places.city.take(place, mode="clip"), UNKNOWN)

    def city(self, name: str) -> int:
        return find_city(self.cities, name)

    def city_at(self, lat: float, lon: float) -> int:
        city = int(self.cities_at(np.array([lat]), np.array([lon]))[0])
        if city == UNKNOWN:
            raise UptdnetError(
                f"The model knows no place within {REACH_KM} km of near. Check lat and lon, or give a city.",
                "near",
            )
        return city
