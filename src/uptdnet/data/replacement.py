"""The check that keeps a cut-off or stale export from replacing a good model."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uptdnet.data.clock import DAY, to_datetime
from uptdnet.data.log import Log
from uptdnet.data.stored import log_from, read_file
from uptdnet.errors import UptdnetError

_LEAST_SHARE, _MOST_DAYS_OLDER = 0.75, 7


class Extent(NamedTuple):
    """All that the check needs of a log, so that the old one and the new one are never in memory together."""

    checkins: int
    end: int


def end_of(log: Log) -> int:
    """The time of the last check-in, but for those of a few users, whose clocks may be wrong."""
    lasts = np.sort(log.time[log.user_starts[1:][np.diff(log.user_starts) > 0] - 1])
    return int(lasts[max(0, len(lasts) - 3 - len(lasts) // 1000)])


def extent_of(log: Log) -> Extent:
    return Extent(len(log), end_of(log) if len(log) else 0)


def replaced_log(path: str | os.PathLike[str]) -> Log | None:
    """The log of the model file at `path`, or None if that is missing or broken."""
    with suppress(UptdnetError):
        return log_from(read_file(Path(path))[1])
    return None


def check_replacement(old: Extent, new: Extent, path: str | os.PathLike[str]) -> None:
    """Refuse to replace the model of `old`, at `path`, with one of a far smaller or far older log."""
    if new.checkins < _LEAST_SHARE * old.checkins:
        found = f"has {new.checkins:,} check-ins, and the model in {path} has {old.checkins:,}"
    elif new.end < old.end - _MOST_DAYS_OLDER * DAY:
        ends = [to_datetime(each.end).date() for each in (new, old)]
        found = f"ends around {ends[0]}, and that of the model in {path} around {ends[1]}"
    else:
        return
    raise UptdnetError(
        f"The log {found}, so that file was left as it is. Check whether the export is cut off or out of date, "
        "or add --force to replace the model anyway."
    )
