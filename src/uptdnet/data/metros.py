"""Named metro areas for bare coordinates, from the GeoNames towns of 15,000 people or more."""

from collections import Counter
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from pykdtree.kdtree import KDTree

from uptdnet.arrays import Floats, Ints
from uptdnet.data.geo import to_xyz
from uptdnet.data.towns import towns

_CITY_PEOPLE = 100_000  # Anything smaller is a town.
_SUBURB_KM = 52  # A city this near a larger one is its suburb: Fort Worth is, and Baltimore is not.
_SATELLITE_KM, _SATELLITE_SHARE = 60, 1 / 8  # So is a much smaller one a little farther out.
_TOWN_KM = 80  # A town this far from every larger centre is a centre itself.
_TOWN_HANDICAP_KM = 25  # A city reaches this much farther than a town.
_ENCLAVE_KM = 20  # A town this near a city abroad, and near none at home, goes with it: the Vatican is in Rome.
_REMOTE_KM = 100
_WALK_KM = 5


def _neighbours(xyz: Floats, km: float) -> Callable[[int], Ints]:
    """What finds the points within `km` of one of them. It searches that one's band of latitude alone."""
    order = np.argsort(xyz[:, 2])
    ordered = xyz[order]
    starts, ends = ordered[:, 2].searchsorted([xyz[:, 2] - km, xyz[:, 2] + km + 1])

    def around(point: int) -> Ints:
        band = slice(starts[point], ends[point])
        apart = ordered[band] - xyz[point]
        return np.asarray(order[band][np.einsum("ij,ij->i", apart, apart) <= km**2])

    return around


class _Atlas:
    """The towns, largest first, and which of them are the centres of metro areas. Borders keep metro areas apart."""

    def __init__(self) -> None:
        self.name, self.country, self.state, self.people, lat, lon = towns()
        self.xyz = to_xyz(lat, lon)  # (town, 3)
        self.towns = KDTree(self.xyz)

    @cached_property
    def _centres(self) -> tuple[Ints, Ints]:
        """The centres, and a number for each town's side of the borders."""
        side = np.unique(self.country, return_inverse=True)[1]
        is_town, free = self.people < _CITY_PEOPLE, np.ones(len(side), bool)
        near_city, neighbour, centres = np.zeros(len(side), bool), side.copy(), []
        towns_around = _neighbours(self.xyz, _TOWN_KM)
        for centre in range(len(side)):
            if is_town[centre] and not near_city[centre] and neighbour[centre] != side[centre]:
                side[centre] = neighbour[centre]
            elif free[centre]:
                centres.append(centre)
                around = towns_around(centre)
                km, at_home = np.linalg.norm(self.xyz[around] - self.xyz[centre], axis=1), side[around] == side[centre]
                satellite = (km <= _SATELLITE_KM) & (self.people[around] < _SATELLITE_SHARE * self.people[centre])
                free[around[at_home & (is_town[around] | satellite | (km <= _SUBURB_KM))]] = False
                if not is_town[centre]:
                    near_city[around[at_home & (km <= _SUBURB_KM)]] = True
                    neighbour[around[km <= _ENCLAVE_KM]] = side[centre]
        return np.array(centres), side

    def centre_of(self, xyz: Floats) -> Ints:
        """Each point's centre, or -1 if it is remote. A point is in the country of its nearest town."""
        centres, side = self._centres
        km, nearest = KDTree(self.xyz[centres]).query(xyz, k=4)  # (point, 4)
        options = centres[nearest]
        abroad = side[options] != side[self.towns.query(xyz)[1], None]
        cost = km + _TOWN_HANDICAP_KM * (self.people[options] < _CITY_PEOPLE) + 2 * _REMOTE_KM * abroad
        best = np.where(km <= _REMOTE_KM, cost, np.inf).argmin(axis=1)
        return np.where(km[:, 0] <= _REMOTE_KM, options[np.arange(len(xyz)), best], -1)

    @cached_property
    def namesakes(self) -> dict[int, int]:
        """The largest town in each centre's area, which may not be the centre: Birkenhead's is Liverpool."""
        centres, largest = np.unique(self.centre_of(self.xyz), return_index=True)
        return dict(zip(centres.tolist(), largest.tolist(), strict=True))

    def names(self, centres: list[int]) -> list[str]:
        """Where two share a name, each gets its US state or its country, and then its province."""
        largest = [self.namesakes.get(centre, centre) for centre in centres]
        names = [str(self.name[town]).partition(",")[0] for town in largest]  # Options list cities with commas.
        for more in (np.where(self.country == "US", self.state, self.country), self.state, range(len(self.name))):
            uses = Counter(map(str.casefold, names))
            names = [
                f"{n} {more[town]}" if uses[n.casefold()] > 1 else n for n, town in zip(names, largest, strict=True)
            ]
        return names


_atlas = cache(_Atlas)


def km_to_town(lat: Floats, lon: Floats) -> Floats:
    return np.asarray(_atlas().towns.query(to_xyz(lat, lon))[0])


def nearest_towns(lat: Floats, lon: Floats) -> list[list[str]]:
    """The names of each point's nearest town, and of the others within walking distance."""
    km, nearest = _atlas().towns.query(to_xyz(lat, lon), k=16)
    return [names[far <= max(far[0], _WALK_KM)].tolist() for names, far in zip(_atlas().name[nearest], km, strict=True)]


def _remote_areas(lat: Floats, lon: Floats) -> list[str]:
    """Gather points around a few of themselves, and name each area by its position in whole degrees."""
    xyz = to_xyz(lat, lon)
    around, free, seeds = _neighbours(xyz, _REMOTE_KM), np.ones(len(xyz), bool), []
    for point in np.lexsort((lon, lat)).tolist():
        if free[point]:
            seeds.append(point)
            free[around(point)] = False
    names = [
        f"Remote {abs(north):.0f}{'S' if north < 0 else 'N'} {abs(east):.0f}{'W' if east < 0 else 'E'}"
        for north, east in zip(lat[seeds], lon[seeds], strict=True)
    ]
    return [names[seed] for seed in KDTree(xyz[seeds]).query(xyz)[1].tolist()]


def metro_names(lat: Floats, lon: Floats) -> list[str]:
    """The metro area of each point."""
    centre = _atlas().centre_of(to_xyz(lat, lon))
    names, remote = np.empty(len(centre), object), centre < 0
    used, number = np.unique(centre[~remote], return_inverse=True)
    names[~remote] = np.array(_atlas().names(used.tolist()), object)[number]
    if remote.any():
        names[remote] = _remote_areas(lat[remote], lon[remote])
    return list(names)
