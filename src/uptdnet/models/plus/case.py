"""A query as compiled code takes it, and the small measures that all kinds of evidence share."""

import math
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data import clock
from uptdnet.data.clock import DAY, HOUR
from uptdnet.data.geo import EARTH_RADIUS_KM
from uptdnet.models.plus.compiled import part

LONGEST_HISTORY = 5_000  # Older check-ins are not looked at.
LONGEST_PAUSE = 60 * DAY  # After that much silence the history ages no further, so that years later it still counts.
NOWHERE = 2**31 - 1  # the place number of a bare position
NIGHT = 6 * HOUR  # the shortest pause that may be a night's sleep

local_day = part(clock.local_day)


class Case(NamedTuple):
    """The fields of `History`, then `Query.slots`, then the query itself."""

    place: Ints
    time: Ints
    offset: Ints
    lat: Floats
    lon: Floats
    city: Ints
    category: Ints
    slot: Ints
    here: int = 0
    start: int = 0  # the number of the city's first place
    known: int = 0  # how many places the city has
    size: int = 0
    user: int = 0
    now: int = 0
    now_offset: int = 0


@part
def root(count: float) -> float:
    """Much like a logarithm in effect, but zero at zero and far quicker."""
    return math.sqrt(math.sqrt(count))


@part
def fade(age: float, scale: float) -> float:
    """From 1 towards 0, with a longer tail than an exponential."""
    return 1 / (1 + age / scale) ** 2


@part
def like_pause(one: int, other: int) -> float:
    """1 for equal pauses, and near 0 for minutes against days."""
    return (min(one, other) + 0.1 * HOUR) / (max(one, other) + 0.1 * HOUR)


@part
def hour_of(time: int, offset: int) -> float:
    return (time // clock.MINUTE + offset) % 1440 / 60


@part
def like_hour(one: float, other: float) -> float:
    apart = abs(one - other)
    return fade(min(apart, 24 - apart) ** 2, 4.0)


@part
def is_weekend(day: int) -> bool:
    return (day + 3) % 7 >= 5


@part
def pause_of(case: Case) -> int:
    """The time since the last check-in."""
    return min(case.now - case.time[-1], LONGEST_PAUSE) if len(case.time) else LONGEST_PAUSE


@part
def position(case: Case, row: int) -> tuple[float, float, float]:
    """A row's point in space. It is NaN for row -1, or where the position is unknown."""
    if row < 0:
        return np.nan, np.nan, np.nan
    lat, lon = math.radians(case.lat[row]), math.radians(case.lon[row])
    ring = EARTH_RADIUS_KM * math.cos(lat)
    return ring * math.cos(lon), ring * math.sin(lon), EARTH_RADIUS_KM * math.sin(lat)


@part
def km(one: tuple[float, float, float], other: tuple[float, float, float]) -> float:
    """The distance, capped where it stops mattering. An unknown one counts as far."""
    distance = math.sqrt((one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2 + (one[2] - other[2]) ** 2)
    return distance if distance < 300 else 300.0


@part
def largest(values: Floats, count: int, most: int) -> Ints:
    """The indexes of up to `most` of the first `count` values, largest first. Only positive ones are taken."""
    best, found = np.empty(most, np.int64), 0
    for index in range(count):
        if values[index] > (values[best[most - 1]] if found == most else 0):
            found = min(found + 1, most)
            at = found - 1
            while at and values[best[at - 1]] < values[index]:
                best[at] = best[at - 1]
                at -= 1
            best[at] = index
    return best[:found]


@part
def first_from(values: Ints, low: int, high: int, value: int) -> int:
    """The first index from `low` to `high` of sorted values that holds `value` or more."""
    while low < high:
        middle = (low + high) // 2
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low
