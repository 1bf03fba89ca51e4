"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]


def starts_of(groups: Ints, count: int) -> Ints:
    """Where each of `count` groups starts once `groups` is sorted, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])


def starts_in(ordered: Ints, count: int) -> Ints:
    """`starts_of` for groups that are sorted already."""
    return ordered.searchsorted(np.arange(count + 1, dtype=ordered.dtype))


def ranks_within(groups: Ints, order: Ints) -> Ints:
    """For each entry, how many of its group come before it in `order`, which sorts `groups`."""
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return ranks
