"""Locating a log's places again from some of its rows, so that no held-out row moves one."""

from dataclasses import replace

import numpy as np
import polars as pl

from uptdnet.arrays import Bools
from uptdnet.data.build import build_places, table_of, texts_of
from uptdnet.data.cities import with_cities
from uptdnet.data.log import Log
from uptdnet.data.positions import agreed_cities, agreed_positions
from uptdnet.data.splits import Split
from uptdnet.data.zones import offsets_at


def located_by(log: Log, rows: Bools) -> Log:
    """The same check-ins, with each place where `rows` put it. A place with none of them is where it was first seen."""
    if (fixes := log.fixes) is None:
        return log
    place, lat, lon = log.place[fixes.rows], pl.Series(fixes.lat).fill_nan(None), pl.Series(fixes.lon).fill_nan(None)
    said = pl.DataFrame(
        {"poi": place, "time": log.time[fixes.rows], "lat": lat, "lon": lon, "has_say": rows[fixes.rows]}
    )
    is_fix, has_say, time = pl.col("lat").is_not_null() & pl.col("lon").is_not_null(), pl.col("has_say"), pl.col("time")
    is_first = ~(has_say & is_fix).any().over("poi") & (time == time.filter(is_fix).min().over("poi"))
    said = said.with_columns(city=texts_of(fixes.city), count=1).filter(has_say | is_first)
    positions = agreed_positions(said)

    before = table_of(log.places).with_columns(poi=pl.int_range(pl.len(), dtype=pl.Int32))
    is_stated = ~pl.col("poi").is_in(np.unique(place)) & fixes.cities_are_stated
    table = before.with_columns(pl.when(is_stated).then("city")).update(positions, on="poi")
    table = with_cities(table.update(agreed_cities(said, positions), on="poi"), fixes.regions, [], [])
    table = table.with_columns(pl.col("city").fill_null(before["city"]))  # Outside the regions, it would lose its rows.
    if table.equals(before):
        return log
    table = table.sort("city", "id")
    places, place = build_places(table), np.argsort(table["poi"].to_numpy()).astype(np.int32)[log.place]
    was, now = (
        offsets_at(log.time, each.zone[at], each.zones.ids) for each, at in ((log.places, log.place), (places, place))
    )
    return replace(log, places=places, place=place, offset=np.where(log.offset == was, now, log.offset))


def located_before_split(log: Log, split: Split, validation: bool) -> Log:
    """Filters and splits need cities before the training rows are known. A split that sees no city gives them."""
    if log.fixes is None:
        return log
    blind = replace(log, places=replace(log.places, city=np.zeros_like(log.places.city)))
    rows = split(blind)
    if validation and rows.any():
        rows[rows] = split(blind.select(rows))
    return located_by(log, rows)
