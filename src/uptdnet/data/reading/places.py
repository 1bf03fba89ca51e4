"""One position, city, category and name for each place, out of rows that may disagree or leave them out."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from uptdnet.data.metros import km_to_town, metro_names
from uptdnet.data.reading.rows import Origin
from uptdnet.errors import UptdnetError

_ATTRIBUTES = (["lat", "lon"], ["city"], ["category"], ["name"])
_SAMPLE = 2_000
_NOWHERE_KM, _IN_TOWN_KM = 50, 15
_ANOTHER_PLACE_DEGREES = 1.0


def _first(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Each place's earliest value, so that neither the order of the rows nor a later row can change it."""
    order = [each for each in ("time", "user") if each in rows]
    having = rows.select("poi", *order, *columns).drop_nulls(columns)
    if order and len(having):
        code, time = having["poi"].to_physical().to_numpy(), having["time"].to_numpy()
        earliest = np.full(code.max() + 1, np.iinfo(np.int64).max)
        np.minimum.at(earliest, code, time)
        having = having.filter(time == earliest[code])
    return having.sort(*order, *columns).unique("poi", keep="first").select("poi", *columns)


def place_table(rows: pl.DataFrame, listed: pl.DataFrame, doubts: list[str]) -> pl.DataFrame:
    """A row for each place that has a position, in order of id. A table of places outranks the check-ins."""
    doubts += _moved(rows)
    sources = [listed, _without_users_own(rows, doubts)]
    table, *others = (
        pl.concat(_first(source, columns) for source in sources).unique("poi", keep="first") for columns in _ATTRIBUTES
    )
    for other in others:
        table = table.join(other, on="poi", how="left")
    labels = pl.col("city", "category", "name").cast(pl.String).str.normalize("NFC").str.replace_all(r"[^\S ]+", " ")
    return table.with_columns(labels).sort("poi")


def _without_users_own(rows: pl.DataFrame, doubts: list[str]) -> pl.DataFrame:
    """Empty `name` or `city` where it is the user's own: the same in all their rows, but not in all of a place's."""
    for each in ("name", "city"):
        known = rows.select("user", "poi", each).drop_nulls()
        codes = pl.col(each).to_physical()
        if known.group_by("user").agg(varies=codes.min() != codes.max())["varies"].any():
            continue
        shared = known.group_by("poi").agg(pl.col("user", each).n_unique()).filter(pl.col("user") > 1)[each]
        if (shared > 1).sum() > max(2, len(shared) / 5):
            doubts.append(f"The {each} column goes with the user and not with the place, so it was not used.")
            rows = rows.with_columns(pl.lit(None, rows[each].dtype).alias(each))
    return rows


def _moved(rows: pl.DataFrame) -> list[str]:
    """A doubt, if one id seems to stand for several places."""
    lat, lon = pl.col("lat"), pl.col("lon").abs()  # The sign of a longitude flips at the date line.
    spread = rows.group_by("poi").agg(degrees=pl.max_horizontal(lat.max() - lat.min(), lon.max() - lon.min()))
    count = (spread["degrees"] > _ANOTHER_PLACE_DEGREES).sum()
    return [f"{count:,} place ids have rows over a degree apart. Each took its earliest position."] if count else []


def part_restarted_ids(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Where place ids start afresh in each city's file, put the file's metro area before them."""
    middles = rows.group_by("source").agg(pl.col("lat", "lon").median()).drop_nulls()
    metros = metro_names(middles["lat"].to_numpy(), middles["lon"].to_numpy()) if len(middles) > 1 else []
    if len(set(metros)) < 2:
        return rows
    notes.append(f"Place ids restart in each city's file, so each has its city before it, as in {min(metros)}/1.")
    metro = pl.col("source").replace_strict(middles["source"], metros, default="")
    return rows.with_columns(poi=pl.format("{}/{}", metro, pl.col("poi").cast(pl.String)).cast(rows["poi"].dtype))


def check_not_swapped(rows: pl.DataFrame, origins: Sequence[Origin], insisted: bool) -> list[str]:
    """Swapped, coordinates pass the poles, or lie far from any town although they would be in one the other way."""
    for (source,), points in rows.select("source", "lat", "lon").group_by("source"):
        lat, lon = points.drop("source").drop_nulls().gather_every(len(points) // _SAMPLE + 1).to_numpy().T
        real = (np.abs(lon) <= 180) & (np.abs(lat) <= 180) & ((lat != 0) | (lon != 0))
        lat, lon = lat[real], lon[real]
        if not len(lat) or np.mean(np.abs(lon) > 90) > 0.01 or np.median(km_to_town(lon, lat)) > _IN_TOWN_KM:
            continue
        if np.mean((np.abs(lat) > 90) | (km_to_town(lat, lon) > _NOWHERE_KM)) >= 0.5:
            origin = origins[source]
            north, east = origin.column("lon"), origin.column("lat")
            doubt = (
                f"Latitude and longitude look swapped in {origin.table.name}: the other way round, they lie in towns."
            )
            if insisted:
                return [doubt]
            raise UptdnetError(
                f"{doubt} Add --column 'lat={north}' --column 'lon={east}'. If they are right as they are, say so "
                f"with --column 'lat={east}'."
            )
    return []
