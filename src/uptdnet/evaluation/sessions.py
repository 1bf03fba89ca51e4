"""The `sessions` protocol, which is the preprocessing of STHGCN (Yan and others, SIGIR 2023)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Bools, Ints
from uptdnet.data.clock import DAY, to_iso
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError

FEWEST_ROWS = 10  # of a place, and then of a user
TRAIN, VALIDATION, TEST = range(3)
_SPELLINGS: dict[str, Mapping[str, int]] = {
    "split": {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST}
    | dict.fromkeys(["val", "valid", "validation", "dev"], VALIDATION),
    "scored": {"1": 1, "1.0": 1, "true": 1, "yes": 1, "0": 0, "0.0": 0, "false": 0, "no": 0, "": 0},
}


class Sessions(NamedTuple):
    """What the protocol makes of each row of a log."""

    kept: Bools
    part: Ints  # TRAIN, VALIDATION or TEST
    asked: Bools


def _stated(log: Log, column: str) -> Ints:
    values, numbers = log.marks[column]
    texts, meanings = [*values.ids, ""], _SPELLINGS[column]  # The last text is for the empty cells.
    stated = np.array([meanings.get(text.lower(), UNKNOWN) for text in texts])[numbers]
    if len(unknown := numbers[stated == UNKNOWN]):
        raise UptdnetError(
            f"The sessions protocol follows the column {column}, but cannot tell what {texts[unknown[0]][:40]!r} in it "
            f"means. Write {'train, val or test' if column == 'split' else '1 or 0'} in each row, or leave the column "
            f"out with --column {column}=."
        )
    return stated


def _check_order(log: Log, part: Ints) -> None:
    """A model that is trained on a user's later rows has been shown the earlier ones' answers."""
    last_trained = np.full(len(log.users), np.iinfo(np.int64).min)
    np.maximum.at(last_trained, log.user[part == TRAIN], log.time[part == TRAIN])
    if len(early := np.flatnonzero((part != TRAIN) & (log.time < last_trained[log.user]))):
        raise UptdnetError(
            f"The column split holds out a check-in of user {log.users[log.user[early[0]]][:100]!r}, at "
            f"{to_iso(log.time.item(early[0]))}, and trains on a later one of theirs. Train on each user's earliest "
            "rows, or leave the column out with --column split=."
        )


def _by_time(time: Ints) -> Ints:
    """Eight tenths, one and one. Rows of one time stay together."""
    cuts = np.sort(time)[[8 * len(time) // 10, 9 * len(time) // 10]] if len(time) else time
    return cuts.searchsorted(time, side="right")


def sessions_of(log: Log) -> Sessions:
    """A log with the column `split` or `scored` has been prepared already, so nothing is filtered from it."""
    is_prepared = bool(log.marks.keys() & _SPELLINGS.keys())
    kept = np.ones(len(log), bool) if is_prepared else log.busy(FEWEST_ROWS, FEWEST_ROWS)
    part, ends = np.full(len(log), TEST), np.zeros(len(log), bool)
    if "split" in log.marks:
        _check_order(log, part := _stated(log, "split"))
    else:
        part[kept] = _by_time(log.time[kept])
    if "scored" in log.marks:
        return Sessions(kept, part, (part != TRAIN) & (_stated(log, "scored") == 1))

    breaks = np.ones(kept.sum() + 1, bool)  # before each kept row, and after the last
    breaks[1:-1] = (np.diff(log.user[kept]) != 0) | (np.diff(log.time[kept]) > DAY)
    ends[kept] = breaks[1:] & ~breaks[:-1]
    if not is_prepared:
        kept[kept.copy()] = ~(breaks[1:] & breaks[:-1])
    trains = kept & (part == TRAIN)
    is_known = np.isin(log.user, log.user[trains]) & np.isin(log.place, log.place[trains])
    return Sessions(kept, part, (part != TRAIN) & ends & is_known)
