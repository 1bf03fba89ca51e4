"""Time inside the package: 64-bit microseconds since 1970 in UTC, with a UTC offset in minutes beside it."""

from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from operator import attrgetter
from time import time_ns
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from uptdnet.arrays import Ints

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_zone = cache(ZoneInfo)  # Its own cache holds only eight.
_zone_of = attrgetter("tzinfo")
_Time = TypeVar("_Time", int, Ints)


def now() -> int:
    return time_ns() // 1000


def to_time(moment: datetime, zone: str = "UTC") -> int:
    """A moment as a time. One without a zone of its own is read as the clock in `zone`."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=_zone(zone))
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(time: int) -> datetime:
    return _EPOCH + int(time) * _MICROSECOND


def to_iso(time: int) -> str:
    return to_datetime(time).isoformat().replace("+00:00", "Z")


def _offset(time: int, zone: str) -> int:
    return (to_datetime(time).astimezone(_zone(zone)).utcoffset() or timedelta()) // timedelta(minutes=1)


@lru_cache(2**16)
def _offset_all_day(day: int, zone: str) -> int | None:
    """None on a day when the clocks change."""
    offset = _offset(day * DAY, zone)
    return offset if offset == _offset((day + 1) * DAY, zone) else None


def offset_at(time: int, zone: str) -> int:
    """Minutes by which the clock in `zone` is ahead of UTC at `time`."""
    offset = _offset_all_day(time // DAY, zone)
    return _offset(time, zone) if offset is None else offset


def to_times(moments: list[datetime], zones: list[str]) -> Ints:
    """`to_time` of each."""
    if None in map(_zone_of, moments):
        return np.fromiter(map(to_time, moments, zones), np.int64, len(moments))
    seconds = np.fromiter(map(datetime.timestamp, moments), float, len(moments))
    return np.asarray(np.rint(seconds * SECOND), np.int64)


def offsets_at(times: Ints, zones: list[str]) -> Ints:
    """`offset_at` of each."""
    offsets = list(map(_offset_all_day, (times // DAY).tolist(), zones))
    if None in offsets:
        offsets = [_offset(times.item(at), zones[at]) if each is None else each for at, each in enumerate(offsets)]
    return np.array(offsets, np.int32)


def local_hour(time: _Time, offset: _Time) -> _Time:
    """0 to 23."""
    return (time // MINUTE + offset) // 60 % 24


def local_day(time: _Time, offset: _Time) -> _Time:
    """Calendar days since 1970."""
    return (time // MINUTE + offset) // (24 * 60)


def local_weekday(time: _Time, offset: _Time) -> _Time:
    """0 for Monday to 6 for Sunday."""
    return (local_day(time, offset) + 3) % 7
