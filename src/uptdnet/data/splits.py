"""The two ways to part a log's rows into earlier ones, which train, and later ones, which are held out."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from uptdnet.arrays import Bools
from uptdnet.data.log import Log

Split: TypeAlias = Callable[[Log], Bools]  # True for the rows that train


def by_time(log: Log) -> Bools:
    """Rows before the time that stands four fifths of the way through the log."""
    index = 4 * len(log) // 5
    return np.asarray(log.time < np.partition(log.time, index)[index])


def by_sequence(log: Log) -> Bools:
    """The first four fifths, and at least one, of each user's rows in each city."""
    sequence = log.user.astype(np.int64) * len(log.places.cities) + log.city
    order = np.argsort(sequence, kind="stable")
    _, starts, lengths = np.unique(sequence[order], return_index=True, return_counts=True)
    trains = np.empty(len(log), bool)
    trains[order] = np.arange(len(log)) < np.repeat(starts + np.maximum(1, 4 * lengths // 5), lengths)
    return trains
