"""From a table of usable rows to a `Log`."""

import numpy as np
import polars as pl

from uptdnet.arrays import Ints
from uptdnet.data.clock import offset_at
from uptdnet.data.geo import zone_at
from uptdnet.data.log import Log, Places, repeats
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary


def _numbered(texts: pl.Series) -> tuple[Vocabulary, Ints]:
    numbers = (texts.rank("dense").cast(pl.Int32) - 1).fill_null(UNKNOWN)
    return Vocabulary(texts.drop_nulls().unique().sort()), numbers.to_numpy().copy()


def build_log(rows: pl.DataFrame) -> Log:
    """`rows` has text `user`, `poi` and `city`, a `time` in UTC, `lat`, `lon`, and perhaps `category` and `name`."""
    rows = rows.with_columns(pl.lit(None, pl.String).alias(each) for each in ("category", "name") if each not in rows)
    rows = rows.sort("time", "user", "poi")
    table = rows.unique("poi", keep="first", maintain_order=True).sort("city", "poi")
    cities, city = _numbered(table["city"])
    categories, category = _numbered(table["category"])
    zones, zone = _numbered(pl.Series([zone_at(lat=lat, lon=lon) for lat, lon in table["lat", "lon"].iter_rows()]))
    places = Places(
        ids=Vocabulary(table["poi"]),
        lat=table["lat"].to_numpy().copy(),
        lon=table["lon"].to_numpy().copy(),
        city=city,
        category=category,
        zone=zone,
        name=table["name"].to_list(),
        cities=cities,
        categories=categories,
        zones=zones,
    )
    rows = rows.sort("user", "time", "poi")
    users, user = _numbered(rows["user"])
    place, time = places.ids.numbers(rows["poi"]), rows["time"].dt.epoch("us").to_numpy()
    offset = np.array([offset_at(at, zones[number]) for at, number in zip(time, zone[place], strict=True)], np.int32)
    kept = ~repeats(place, time, user)
    return Log(users=users, places=places, user=user[kept], place=place[kept], time=time[kept], offset=offset[kept])
