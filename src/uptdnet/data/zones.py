"""Moving whole columns of times between UTC and the clocks of many time zones."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from uptdnet.arrays import Ints, starts_of
from uptdnet.data.clock import MINUTE


def _by_zone(time: Ints, zone: Ints, names: Sequence[str], convert: Callable[[pl.Series, str], pl.Series]) -> Ints:
    order, starts = np.argsort(zone.astype(np.int16), kind="stable"), starts_of(zone, len(names))
    converted = np.empty_like(time)
    for name, start, end in zip(names, starts, starts[1:], strict=False):
        rows = order[start:end]
        converted[rows] = convert(pl.Series(time[rows]).cast(pl.Datetime("us")), name).dt.epoch("us").to_numpy()
    return converted


def offsets_at(time: Ints, zone: Ints, names: Sequence[str]) -> Ints:
    """Minutes by which each row's zone is ahead of UTC at its time."""
    wall = _by_zone(time, zone, names, lambda utc, name: utc.dt.convert_time_zone(name).dt.replace_time_zone(None))
    return ((wall - time) // MINUTE).astype(np.int32)


def from_wall_clock(wall: Ints, zone: Ints, names: Sequence[str]) -> Ints:
    """UTC for what the clocks showed. Like `clock.to_time`, takes a repeated or skipped hour as before the change."""

    def convert(shown: pl.Series, name: str) -> pl.Series:
        def placed(times: pl.Series) -> pl.Series:
            return times.dt.replace_time_zone(name, ambiguous="earliest", non_existent="null")

        utc = placed(shown)
        if utc.has_nulls():
            utc = utc.fill_null(placed(shown.dt.offset_by("-24h")).dt.offset_by("24h"))
        return utc

    return _by_zone(wall, zone, names, convert)
