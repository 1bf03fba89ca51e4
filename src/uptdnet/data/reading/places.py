"""One entry for each place, out of rows that may disagree or leave things out."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from uptdnet.data.kinds import interpret
from uptdnet.data.metros import km_to_town
from uptdnet.data.positions import agreed_cities, agreed_positions, disputed
from uptdnet.data.reading.categories import split_categories
from uptdnet.data.reading.checkins import Checkins
from uptdnet.data.reading.layouts import OTHER
from uptdnet.data.reading.rows import USABLE, Fault, Origin
from uptdnet.errors import UptdnetError

_SAMPLE = 2_000
_NOWHERE_KM, _IN_TOWN_KM = 50, 15


def _first(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Each place's earliest value, so that neither the order of the rows nor a later row can change it."""
    order = [each for each in ("time", "user") if each in rows]
    having = rows.select("poi", *order, *columns).drop_nulls(columns)
    if order:  # Sorting them all would be slow.
        having = having.filter(pl.col("time") == pl.col("time").min().over("poi"))
    return having.sort(*order, *columns).unique("poi", keep="first").select("poi", *columns)


def _tidy(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.normalize("NFC").str.replace_all(r"[^\S ]+", " ")


def _ranked(*frames: pl.DataFrame) -> pl.DataFrame:
    """Each place's row from the first frame that has one."""
    return pl.concat(frames).unique("poi", keep="first")


def _names(cells: pl.DataFrame) -> pl.DataFrame:
    """A row for each category in each cell."""
    distinct = cells.select(pl.col("category").unique())
    names = pl.Series(map(split_categories, distinct["category"].cast(pl.String)), dtype=pl.List(pl.String))
    named = cells.join(distinct.with_columns(names=names), on="category", maintain_order="left")
    return named.select("poi", category="names").explode("category").drop_nulls().with_columns(_tidy("category"))


def _categories(listing: pl.DataFrame, stored: list[pl.DataFrame], rows: pl.DataFrame) -> pl.DataFrame:
    """Those of the first table that gives any, or else of the earliest row. No row's residence is lost."""
    rows = rows.select("poi", "category", "time", "user", "fault").drop_nulls("category")
    taken = _names(_first(rows.filter(USABLE), ["category"]))
    for table in reversed([listing.filter(USABLE), *stored]):
        names = _names(table.select("poi", "category").drop_nulls())
        taken = pl.concat([names, taken.join(names, on="poi", how="anti", maintain_order="left")])
    whole = pl.col("fault").ne_missing(Fault.BROKEN.value)
    frames = [*stored, *(each.select("poi", "category", "fault").filter(whole) for each in (listing, rows))]
    said = pl.concat(each.select("poi", "category") for each in frames).drop_nulls()
    said = said.filter(disputed(said, ["category"]) | ~said["poi"].is_in(taken["poi"].implode()))
    said = _names(said.unique().sort("category"))
    homes = [name for name in said["category"].unique() if interpret(name).kind == "home"]
    names = pl.concat([taken, said.filter(pl.col("category").is_in(homes))]).unique(maintain_order=True)
    return names.group_by("poi").agg(categories="category")


def _flag(frames: list[pl.DataFrame], field: str) -> pl.DataFrame:
    """True where any of a place's rows says so, and false where the others that say anything do."""
    none = frames[0].select("poi", pl.lit(None, pl.Boolean).alias(field)).clear()
    said = pl.concat([none, *(each.select("poi", field).drop_nulls() for each in frames if field in each)])
    return said.group_by("poi").agg(pl.col(field).any())


def _stated(tables: list[pl.DataFrame], *columns: str) -> list[pl.DataFrame]:
    return [_first(table, list(columns)) for table in tables if columns[0] in table]


def _positions(rows: pl.DataFrame, tables: list[pl.DataFrame]) -> pl.DataFrame:
    fixes = rows.select("poi", "time", "count", "lat", "lon", "fault").filter(USABLE).drop_nulls(["lat", "lon"])
    is_disputed = disputed(fixes, ["lat", "lon"])
    plain = fixes.select("poi", "lat", "lon").filter(~is_disputed).unique("poi")
    return _ranked(*_stated(tables, "lat", "lon"), plain, agreed_positions(fixes.filter(is_disputed)))


def place_table(
    rows: pl.DataFrame,
    listing: pl.DataFrame,
    stored: list[pl.DataFrame],
    believed: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A row for each place that has a position; and the position and city in each `detail` of those in dispute.

    A table of places outranks the places of a model file, and both outrank the check-ins, which are as
    `Checkins.distinct` gives them. `believed` takes the places' positions, and gives the rows without doubtful cells.
    """
    tables = [listing.filter(USABLE), *stored]
    table = _positions(rows, tables)
    rows = believed(table) if believed else rows
    usable = rows.filter(USABLE)
    is_disputed = disputed(usable, ["lat", "lon", "city"])
    plain = usable.select("poi", "city").filter(~is_disputed).drop_nulls().unique("poi")
    disputes = usable.select("detail", "poi", "time", "count", "lat", "lon", "city").filter(is_disputed)
    about = [
        _ranked(*_stated(tables, "city"), plain, agreed_cities(disputes, table)),
        _categories(listing, stored, rows),
        *(_ranked(_flag([listing], each), _flag([*stored, rows], each)) for each in ("private", "closed")),
    ]
    others = {title for each in tables for title in each.columns if title.startswith(OTHER)}
    for each in ("name", "kind", "opening_hours", *others):
        if found := _stated([*tables, usable], each):
            about.append(_ranked(*(frame.cast({each: pl.String}) for frame in found)))
    for part in about:
        table = table.join(part, on="poi", how="left")
    listed = pl.concat([tables[0]["poi"], *(each.filter("listed")["poi"] for each in stored)])
    table = table.with_columns(
        _tidy("city"),
        _tidy("name"),
        listed=pl.col("poi").is_in(listed.implode()),
        has_city=pl.col("city").is_not_null(),
    )
    for columns in (("lat", "lon"), ("city",)):
        disputes = disputes.update(_ranked(*_stated(tables, *columns)), on="poi")
    return table.sort("poi"), disputes.filter(disputed(disputes, ["lat", "lon", "city"]))


def check_not_swapped(rows: Checkins, origins: Sequence[Origin], insisted: bool) -> list[str]:
    """Swapped, coordinates pass the poles, or lie far from any town although they would be in one the other way."""
    for file in rows.files():
        points = rows.in_full(file.select("detail").gather_every(len(file) // _SAMPLE + 1))
        lat, lon = points.select("lat", "lon").drop_nulls().to_numpy().T
        real = (np.abs(lon) <= 180) & (np.abs(lat) <= 180) & ((lat != 0) | (lon != 0))
        lat, lon = lat[real], lon[real]
        if not len(lat) or np.mean(np.abs(lon) > 90) > 0.01 or np.median(km_to_town(lon, lat)) > _IN_TOWN_KM:
            continue
        if np.mean((np.abs(lat) > 90) | (km_to_town(lat, lon) > _NOWHERE_KM)) >= 0.5:
            origin = origins[file["source"][0]]
            doubt = (
                f"Latitude and longitude look swapped in {origin.table.name}: the other way round, they lie in towns."
            )
            if insisted:
                return [doubt]
            if "geometry" in origin.fields:
                as_is, cure = f"geometry={origin.column('geometry')}", "Write them as POINT (longitude latitude)"
            else:
                as_is = f"lat={origin.column('lat')}"
                cure = f"Add --column 'lat={origin.column('lon')}' --column 'lon={origin.column('lat')}'"
            raise UptdnetError(f"{doubt} {cure}. If they are right as they are, say so with --column '{as_is}'.")
    return []
