"""The link between outside *ids*, which are text, and inside *numbers*, which index arrays."""

from collections.abc import Iterable
from functools import cached_property
from itertools import repeat

import numpy as np

from uptdnet.arrays import Ints

UNKNOWN = -1


class Vocabulary:
    def __init__(self, ids: Iterable[str]) -> None:
        self.ids = list(ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, number: int | np.integer) -> str:
        return self.ids[number]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.ids == other.ids

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {text: number for number, text in enumerate(self.ids)}

    def number(self, text: str | None) -> int:
        """The number of an id, or `UNKNOWN`."""
        return self._numbers.get(text, UNKNOWN)

    def numbers(self, texts: Iterable[str | None]) -> Ints:
        return np.fromiter(map(self._numbers.get, texts, repeat(UNKNOWN)), np.int32)

    def keep_used(self, numbers: Ints) -> tuple["Vocabulary", Ints]:
        """A vocabulary of only the ids in `numbers`, in the same order, and `numbers` rewritten for it."""
        used = np.zeros(len(self) + 1, bool)  # The spare last entry stands for UNKNOWN.
        used[numbers] = True
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        renumbered[UNKNOWN] = UNKNOWN
        return Vocabulary(self.ids[number] for number in np.flatnonzero(used[:-1]).tolist()), renumbered[numbers]
