"""Reading a log of check-ins."""

import os

import polars as pl

from uptdnet.data.build import build_log
from uptdnet.data.log import Log


def read_checkins(source: str | os.PathLike[str] | pl.DataFrame | Log) -> Log:
    """Read and clean a file or a table. A `Log` comes back as it is."""
    if isinstance(source, Log):
        return source
    if isinstance(source, pl.DataFrame):
        return build_log(source)
    rows = pl.read_csv(os.fspath(source), infer_schema=False)
    spelling = "%+"
    if "cross_city_mode" in rows:
        rows = rows.rename({"userid": "user", "placeid": "poi", "lng": "lon", "spot_categ": "category"})
        rows = rows.with_columns(city=pl.col("cross_city_mode").str.split("_").list.last())
        spelling = "%a %b %d %H:%M:%S %z %Y"
    return build_log(rows.with_columns(pl.col("lat", "lon").cast(float), pl.col("time").str.to_datetime(spelling)))
