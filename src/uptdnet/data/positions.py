"""Where a place is, when its rows disagree. A row stands for `count` alike ones, and has the earliest's `time`."""

import numpy as np
import polars as pl

_AREA, _SPOT = 0.01, 0.0005  # degrees: about a kilometre, and fifty metres
_SAME_CITY = 0.5  # degrees
_ROWS = pl.col("count").sum()


def median(column: str, upper: bool = True) -> pl.Expr:
    """Over all the rows that are counted. Of two in the middle, the upper or the lower."""
    before = pl.col("count").sort_by(column).cum_sum() <= (_ROWS - int(not upper)) // 2
    return pl.col(column).sort().get(before.sum())


def disputed(rows: pl.DataFrame, columns: list[str]) -> pl.Series:
    """Which rows are of a place that has more than one value in one of the columns."""
    place = rows["poi"].to_physical().to_numpy()
    differs = np.zeros(place.max(initial=0) + 1, bool)
    for column in (rows[each].to_physical() for each in columns):
        owner = place[column.is_not_null().to_numpy()] if column.has_nulls() else place
        values = column.drop_nulls().to_numpy()
        some = np.empty(len(differs), values.dtype)
        some[owner] = values
        differs[owner[some[owner] != values]] = True
    return pl.Series(differs[place])


def _votes(size: float, shift: float = 0) -> pl.Expr:
    """How many of its place's rows share a row's cell of a grid."""
    north, east = ((pl.col(each) / size + shift).floor().cast(pl.Int64) for each in ("lat", "lon"))
    return _ROWS.over(pl.col("poi").to_physical().cast(pl.Int64) * 2**40 + north * 2**20 + east)


def _best(rows: pl.DataFrame, rank: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(rank=rank).filter(pl.col("rank") == pl.col("rank").max().over("poi")).drop("rank")


def _winners(rows: pl.DataFrame, ranks: list[pl.Expr], columns: list[str]) -> pl.DataFrame:
    """Each place's best row by each rank in turn, and then its earliest, so that the order of rows changes nothing."""
    for rank in (*ranks, -pl.col("time")):
        rows = _best(rows, rank)
    return rows.sort(columns).unique("poi", keep="first").select("poi", *columns)


def agreed_positions(rows: pl.DataFrame) -> pl.DataFrame:
    """Each `poi`'s position: in the area with most of its rows, and there at the spot with most."""
    rows = rows.select("poi", "time", "count", "lat", "lon").drop_nulls()
    # A grid's line may cut through a cloud of GPS fixes, but not those of three grids, each shifted by a third.
    area = pl.max_horizontal(_votes(_AREA, shift / 3).alias(str(shift)) for shift in range(3))
    extent = pl.max_horizontal(pl.col("lat", "lon").max() - pl.col("lat", "lon").min())
    is_wide = rows.select((extent > _AREA / 3).over("poi")).to_series()  # Mere jitter is one area already.
    rows = pl.concat([rows.filter(~is_wide), _best(rows.filter(is_wide), area)])
    return _winners(rows, [_votes(_SPOT), _ROWS.over("poi", "lat", "lon")], ["lat", "lon"])


def agreed_cities(rows: pl.DataFrame, positions: pl.DataFrame) -> pl.DataFrame:
    """Each `poi`'s city: that of most rows. A row far from the place has no say: its city may follow its fix."""
    rows = rows.select("poi", "time", "count", "lat", "lon", "city").drop_nulls("city").join(positions, on="poi")
    north, east = ((pl.col(each) - pl.col(f"{each}_right")).abs() for each in ("lat", "lon"))
    near = (north < _SAME_CITY) & ~east.is_between(_SAME_CITY, 360 - _SAME_CITY)
    return _winners(rows.filter(near.fill_null(True)), [_ROWS.over("poi", "city")], ["city"])
