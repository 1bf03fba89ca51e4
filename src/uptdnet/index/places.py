"""What is derived from the catalogue alone: each place's kind, and each city's layout."""

from functools import cached_property

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.catalogue import Places
from uptdnet.data.geo import KM_A_DEGREE
from uptdnet.data.kinds import KINDS, SUBKINDS, interpret
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary

# Arrays by kind, subkind or category have one more entry, the last, which UNKNOWN (-1) picks.
KIND_NAMES, SUBKIND_NAMES = Vocabulary(KINDS), Vocabulary(SUBKINDS)
KIND_OF_SUBKIND = KIND_NAMES.numbers([*(each.kind for each in SUBKINDS.values()), None])
HOME = KIND_NAMES.number("home")
_IS_SPECIFIC = np.array([*(name not in KINDS for name in SUBKINDS), False])
_GRID_SHIFTS = np.array([[0, 0.25], [0.25, 0.75], [0.5, 0], [0.75, 0.5]])


class CityLayout:
    """A city's places by slot, on a flat map in km."""

    def __init__(self, places: Places, city: int, subkind: Ints) -> None:
        self.number, self.span = city, places.span(city)
        self.category, self.subkind = places.category[self.span], subkind[self.span]
        lat, lon = places.lat[self.span], places.lon[self.span]
        self.size = len(lat)
        lon = (lon - lon[0] + 180) % 360 - 180 + lon[0]  # A city may lie across the date line.
        middle = round(float(np.median(lat)), 2), round(float(np.median(lon)), 2)  # Reasons tell of it, so it is rough.
        self.origin = *middle, KM_A_DEGREE * float(np.cos(np.radians(middle[0])))  # and the km in a degree east
        self.x, self.y = self.on_map(lat, lon)
        self._cells: dict[float, Ints] = {}

    def on_map(self, lat: Floats | float, lon: Floats | float) -> tuple[Floats, Floats]:
        east, north = np.subtract(lon, self.origin[1]), np.subtract(lat, self.origin[0])
        east -= 360 * np.rint(east / 360)
        return (east * self.origin[2]).astype(np.float32), (north * KM_A_DEGREE).astype(np.float32)

    def around(self, km: float, values: Floats) -> Floats:
        """The sum of the values of the other places in a square of this width around each place."""
        if km not in self._cells:  # Four grids, shifted against each other so that no edge matters much.
            x, y = (np.floor(each / km + _GRID_SHIFTS[:, [axis]]) for axis, each in enumerate((self.x, self.y)))
            cells = (x * 2**20 + y) * 4 + np.arange(4)[:, None]
            self._cells[km] = np.unique(cells.ravel(), return_inverse=True)[1].astype(np.int32)
        cell = self._cells[km]
        total = np.bincount(cell, np.tile(values, 4))[cell].reshape(4, -1).mean(axis=0)
        return np.asarray(np.maximum(total - values, 0))


class PlaceIndex:
    def __init__(self, places: Places) -> None:
        self.places = places
        self._meanings = list(map(interpret, places.categories.ids))
        self.subkind_of_category = SUBKIND_NAMES.numbers([*(each.subkind for each in self._meanings), None])
        self._cities: dict[int, CityLayout] = {}

    def with_category(self, wanted: Bools, span: slice = slice(None)) -> Bools:
        """Which places have one of the wanted categories, first or not."""
        start, stop, _ = span.indices(len(self.places))
        pairs = self.places.other_categories
        owner, other = pairs[:, slice(*pairs[0].searchsorted([start, stop]))]
        found: Bools = wanted[self.places.category[span]]
        found[owner[wanted[other]] - start] = True
        return found

    @cached_property
    def _declared_kind(self) -> Ints:
        if "kind" not in self.places.columns:
            return np.full(len(self.places), UNKNOWN)
        values, numbers = self.places.columns["kind"]
        return KIND_NAMES.numbers([*values.ids, None])[numbers]

    @cached_property
    def residence(self) -> Bools:
        return np.asarray(
            self.with_category(KIND_OF_SUBKIND[self.subkind_of_category] == HOME) | (self._declared_kind == HOME)
        )

    @cached_property
    def venue(self) -> Bools:
        """Which places are surely of a kind that is open to the public."""
        declared = (self._declared_kind != UNKNOWN) & (self._declared_kind != KIND_NAMES.number("other"))
        return np.asarray(self.with_category(np.array([*(each.sure for each in self._meanings), False])) | declared)

    @cached_property
    def subkind(self) -> Ints:
        """That of each place's first specific category, unless it is a residence or its `kind` says otherwise."""
        subkind: Ints = self.subkind_of_category[self.places.category]
        owner, other = self.places.other_categories[:, ::-1]
        other = self.subkind_of_category[other]
        for better, settled in (other != UNKNOWN, subkind != UNKNOWN), (_IS_SPECIFIC[other], _IS_SPECIFIC[subkind]):
            chosen = better & ~settled[owner]
            subkind[owner[chosen]] = other[chosen]  # Of several, the last one written stands: the first category.
        kind = np.where(self._declared_kind != UNKNOWN, self._declared_kind, np.where(self.residence, HOME, UNKNOWN))
        overridden = (kind != UNKNOWN) & (kind != KIND_OF_SUBKIND[subkind])
        subkind[overridden] = SUBKIND_NAMES.numbers(KINDS)[kind[overridden]]
        return subkind

    @cached_property
    def kind(self) -> Ints:
        return KIND_OF_SUBKIND[self.subkind]

    def city(self, number: int) -> CityLayout:
        if number not in self._cities:
            self._cities[number] = CityLayout(self.places, number, self.subkind)
        return self._cities[number]
