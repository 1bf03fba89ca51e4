"""Queries for one city as compiled code takes them, and the small measures that its loops share."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias, get_args

import numpy as np

from uptdnet.arrays import Array, Floats, Ints
from uptdnet.compiled import helper
from uptdnet.data import clock
from uptdnet.data.clock import DAY, HOUR, MINUTE
from uptdnet.data.geo import KM_A_DEGREE, distance_km
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index
from uptdnet.models.query import Mode, Query

Origin: TypeAlias = tuple[float, float, float]  # `CityLayout.origin`

MODES = get_args(Mode)
SUGGEST, PREDICT, CHECKIN = range(3)
LONGEST_PAUSE = 60 * DAY  # After that much silence the history ages no further, so that years later it still counts.
POSITION_AGE = 10 * MINUTE  # A request's position counts as a check-in of this age, at an unknown place.
_SAME_SPOT_KM = 0.05

QUERY = np.dtype(
    [
        *((name, np.int64) for name in ("begin", "end")),  # its history's rows
        *((name, np.int64) for name in ("city", "user", "mode", "time", "offset")),
        ("now", np.int64),  # the time from which the history's ages are counted
        ("pause", np.int64),  # since the last check-in
        ("last", np.int64),  # its place; UNKNOWN if there is none, or if the request gives another position
        ("last_slot", np.int64),  # its slot; UNKNOWN also if it is in another city
        *((name, np.float64) for name in ("lat", "lon")),  # where the user was last known to be, or NaN
    ]
)


class Rows(NamedTuple):
    """Histories end to end: the fields of `History`, and for a row in its query's city the slot."""

    place: Ints
    time: Ints
    offset: Ints
    lat: Floats
    lon: Floats
    city: Ints
    category: Ints
    slot: Ints


class Batch(NamedTuple):
    source: Index
    city: int
    rows: Rows
    queries: Array  # of `QUERY`
    size: int  # how many slots, with the extras of the query that has most
    live: Index | None = None  # in training, a fuller index that has the check-ins up to each query's time


def _record(query: Query, begin: int) -> tuple[float, ...]:
    history, last, pause, now, position = query.history, UNKNOWN, LONGEST_PAUSE, query.time, (math.nan, math.nan)
    if len(history):
        last, pause = history.place.item(-1), min(query.time - history.time.item(-1), LONGEST_PAUSE)
        now, row = history.time.item(-1) + pause, -1
        if math.isnan(history.lat.item(row)):
            row -= int(np.isnan(history.lat[::-1]).argmin())
        position = history.lat.item(row), history.lon.item(row)
    if query.near and not (pause < HOUR and distance_km(*query.near, *position) < _SAME_SPOT_KM):
        last, pause, position = UNKNOWN, POSITION_AGE, query.near
    asked = query.city, query.user, MODES.index(query.mode), query.time, query.offset
    return (
        begin,
        begin + len(history),
        *asked,
        now,
        pause,
        last,
        UNKNOWN if last == UNKNOWN else query.slots.item(-1),
        *position,
    )


def batch_of(queries: Sequence[Query]) -> Batch:
    """The queries share an index and a city."""
    records, columns, begin = [], [], 0
    for query in queries:
        each = query.history
        columns.append((each.place, each.time, each.offset, each.lat, each.lon, each.city, each.category, query.slots))
        records.append(_record(query, begin))
        begin += len(each)
    rows = Rows(*columns[0]) if len(columns) == 1 else Rows(*map(np.concatenate, zip(*columns, strict=True)))
    size = max(query.size for query in queries)
    return Batch(queries[0].index, queries[0].city, rows, np.array(records, QUERY), size)


local_day = helper(clock.local_day)


@helper
def count_below(values: Ints, value: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low


@helper
def fade(ratio: float) -> float:
    """Of an age over its scale: from 1 towards 0, with a longer tail than an exponential."""
    return 1 / ((1 + ratio) * (1 + ratio))


@helper
def hour_of(time: int, offset: int) -> float:
    return (time // MINUTE + offset) % 1440 / 60


@helper
def like_hour(apart: float) -> float:
    """Of the difference of two hours: 1 for none, and near 0 for half a day."""
    return fade((12 - abs(12 - abs(apart))) ** 2 / 4)


@helper
def like_pause(one: int, other: int) -> float:
    """1 for equal pauses, and near 0 for minutes against days."""
    return (min(one, other, 2 * DAY) + 0.1 * HOUR) / (min(max(one, other), 2 * DAY) + 0.1 * HOUR)


@helper
def is_weekend(day: int) -> bool:
    return (day + 3) % 7 >= 5


@helper
def on_map(lat: float, lon: float, origin: Origin) -> tuple[np.float32, np.float32]:
    """A position as `CityLayout` has those of its places. NaN stays NaN."""
    east = lon - origin[1]
    east -= 360 * ((east > 180) - (east < -180))
    return np.float32(east * origin[2]), np.float32((lat - origin[0]) * KM_A_DEGREE)
