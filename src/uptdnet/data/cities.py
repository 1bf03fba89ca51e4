"""Giving every place a city: from the user's regions, from a column, or from its coordinates."""

import re
import unicodedata

import numpy as np
import polars as pl
from pykdtree.kdtree import KDTree

from uptdnet.data.geo import distance_km, to_xyz
from uptdnet.data.metros import metro_names, nearest_towns
from uptdnet.data.positions import median
from uptdnet.data.regions import Regions

SAME_CITY_KM = 50  # A place without a city takes that of a place this near.
_NEIGHBOUR_KM = 20  # Cities whose middles are this near are towns of one metro area.
_STRAY_KM = 300
_METRO_KM = 100
_NOBODYS_OWN = 5  # A city that this many users share tells of none of them.
_ACCENT_OR_SPACE = re.compile(r"[\u0300-\u036f\s]")


def _plain(name: str) -> str:
    return _ACCENT_OR_SPACE.sub("", unicodedata.normalize("NFD", name.casefold()))


def one_spelling(names: pl.Series) -> pl.Series:
    """`São Paulo`, `SÃO  PAULO` and `SaoPaulo` are one city, under the spelling that most places have."""
    spellings = names.drop_nulls().value_counts(name="places").rows()
    chosen: dict[str, str] = {}
    best_first = sorted(spellings, key=lambda each: (each[0].islower() or each[0].isupper(), -each[1], each[0]))
    return names.replace({name: chosen.setdefault(_plain(name), name) for name, _ in best_first})


def _doubts(places: pl.DataFrame) -> list[str]:
    """Signs that a column of cities does not hold metro areas."""
    xyz = to_xyz(places["lat"].to_numpy(), places["lon"].to_numpy())
    frame = pl.DataFrame(xyz, schema=["x", "y", "z"], orient="row").with_columns(places["city"])
    axes = pl.col("x", "y", "z")
    middles = frame.group_by("city").agg(axes.median()).drop("city").to_numpy(order="c")
    crowded = int(np.count_nonzero(KDTree(middles).query(middles, k=2)[0][:, 1] < _NEIGHBOUR_KM))
    stray = np.linalg.norm(frame.select(axes - axes.median().over("city")).to_numpy(), axis=1) > _STRAY_KM
    cure = "--detect-cities finds metro areas from the coordinates instead."
    if crowded > len(middles) / 4:
        return [f"{crowded:,} of the {len(middles):,} cities lie within {_NEIGHBOUR_KM} km of another. {cure}"]
    if stray.any():
        return [f"{stray.sum():,} places lie over {_STRAY_KM} km from the rest of their city. {cure}"]
    return []


def fit_their_positions(places: pl.DataFrame, users: pl.DataFrame) -> bool:
    """Whether nine in ten `poi` lie in their `city`: near its middle, where it names a town or is common to many.

    Both frames have a `count` of users: `places` for each place and city, and `users` for each city.
    """
    middle = ((median(each) + median(each, upper=False)) / 2 for each in ("lat", "lon"))
    cities = places.group_by("city").agg(middle).join(users, on="city")
    lat, lon = cities["lat"].to_numpy(), cities["lon"].to_numpy()
    known = [
        count >= _NOBODYS_OWN
        or any(
            _plain(each).startswith(_plain(city)) or _plain(city).startswith(_plain(each)) for each in (metro, *towns)
        )
        for city, count, metro, towns in zip(
            cities["city"], cities["count"], metro_names(lat, lon), nearest_towns(lat, lon), strict=True
        )
    ]
    places = places.join(cities.with_columns(known=pl.Series(known)), on="city")
    km = distance_km(*(places[each].to_numpy() for each in ("lat", "lon", "lat_right", "lon_right")))
    return bool(np.mean(places["known"].to_numpy() & (km <= _METRO_KM)) >= 0.9)


def with_cities(places: pl.DataFrame, regions: Regions | None, notes: list[str], doubts: list[str]) -> pl.DataFrame:
    """Fill in `city`. It stays null only for places outside the `regions`."""
    lat, lon = places["lat"].to_numpy(), places["lon"].to_numpy()
    if regions:
        notes.append("Cities are the regions given.")
        return places.with_columns(city=one_spelling(pl.Series(regions.names_at(lat, lon), dtype=pl.String)))
    city = places["city"]
    named, unnamed = city.is_not_null().arg_true().to_numpy(), city.is_null().arg_true().to_numpy()
    if not len(named):
        notes.append("Cities are metro areas found from the coordinates, with names from GeoNames.")
        return places.with_columns(city=pl.Series(metro_names(lat, lon)))
    city = one_spelling(city)
    if len(unnamed):
        notes.append(f"{len(unnamed):,} places have no city, and took that of a place nearby or else their metro area.")
        km, nearest = KDTree(to_xyz(lat[named], lon[named])).query(to_xyz(lat[unnamed], lon[unnamed]))
        city = city.scatter(unnamed, city.gather(named[nearest]))
        if len(far := unnamed[km > SAME_CITY_KM]):
            city = one_spelling(city.scatter(far, metro_names(lat[far], lon[far])))
    doubts += _doubts(places.with_columns(city))
    return places.with_columns(city)
