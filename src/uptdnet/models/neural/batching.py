"""Sequences of check-ins, and the one way in which they are cut into batches, for training and for scoring alike."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.clock import DAY, MINUTE
from uptdnet.models.query import History

_STRIDE = 16  # check-ins predicted in one piece, unless the window is long


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Pieces of sequences, padded on the right. Step `t` has read a check-in, and predicts the next.

    Tensors have shape (piece, step) unless said otherwise. Times are float64 days. The first step of a sequence has
    read nothing: its place is the blank one, as an unknown place is, and its position is NaN.
    """

    user: Tensor  # (piece,), a number in the city's network, or UNKNOWN
    place: Tensor
    time: Tensor
    clock: Tensor  # `time` on the local clock
    position: Tensor  # (piece, step, 2), latitude and longitude
    when: Tensor  # the time of the request, which is that of the check-in to predict
    target: Tensor  # This and the next two tell the answer: they are for losses, and for the leak experiment.
    target_clock: Tensor
    target_position: Tensor
    asked: Tensor  # whether the step is scored: the others are context or padding
    window: int
    trails: "Trails"  # This and the next say where the pieces lie, for what reaches beyond them.
    pieces: "Pieces"
    home: "Batch | None" = None  # visitors' check-ins at home, to be learned in the same step

    @cached_property
    def steps(self) -> Tensor:
        """The number of each step, shape (step,)."""
        return torch.arange(self.place.shape[1], device=self.place.device)

    @cached_property
    def visible(self) -> Tensor:
        """Shape (step, step): whether the second is in the window that ends with the first."""
        age = self.steps[:, None] - self.steps
        return (age >= 0) & (age < self.window)

    @cached_property
    def _asked_at(self) -> Tensor:
        return self.asked.flatten().nonzero()[:, 0]

    def pick(self, values: Tensor) -> Tensor:
        """From shape (piece, step, ...) to (asked, ...)."""
        return values.flatten(0, 1).index_select(0, self._asked_at)

    def repeat(self, values: Tensor) -> Tensor:
        """From shape (piece, ...) to (asked, ...)."""
        return values.index_select(0, self._asked_at // len(self.steps))

    def since_gap(self, hours: float) -> Tensor:
        """`Trails.since_gap` at each step."""
        return torch.from_numpy(self.trails.since_gap(hours)[self.pieces.padded()]).to(self.place.device)

    def reaching_back(self, window: int) -> "Batch":
        """The same asked steps, with another window before them."""
        _, first, stop = self.pieces
        begin = np.maximum(self.trails.start[first], first - window + 1)
        return self.trails.batch(Pieces(begin, first, stop), window, str(self.place.device))

    def around(self, values: Tensor, shifts: range) -> tuple[Tensor, Tensor]:
        """The values so many steps on from each asked one, shape (asked, shift), and which of those steps exist."""
        shift = torch.tensor(shifts, device=values.device)
        step = self._asked_at[:, None] % len(self.steps) + shift
        exists = (step >= 0) & (step < len(self.steps))
        return values.flatten()[self._asked_at[:, None] + shift * exists], exists


class Pieces(NamedTuple):
    """Ranges of steps: from `begin` they are context, and from `first` to `stop` they are asked."""

    begin: Ints
    first: Ints
    stop: Ints

    @property
    def size(self) -> int:
        return int((self.stop - self.first).sum())

    def steps(self) -> Ints:
        """Shape (piece, step). A short piece's run on past its end."""
        return np.asarray(self.begin[:, None] + np.arange((self.stop - self.begin).max()))

    def padded(self) -> Ints:
        """The same, but a short piece repeats its last. No step sees a later one, so any will do as padding."""
        return np.minimum(self.steps(), self.stop[:, None] - 1)

    def take(self, which: Ints) -> "Pieces":
        return Pieces(self.begin[which], self.first[which], self.stop[which])

    def split(self, count: int) -> list["Pieces"]:
        """At most `count` runs of pieces, with about as many asked steps in each."""
        sizes = self.stop - self.first
        run = (np.cumsum(sizes) - sizes) * count // self.size
        return [self.take(each) for each in np.split(np.arange(len(run)), np.flatnonzero(np.diff(run)) + 1)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Trails:
    """Sequences laid end to end, one step for each check-in to be predicted. The columns are those of `Batch`."""

    user: Ints
    place: Ints
    time: Floats
    clock: Floats
    position: Floats
    when: Floats
    target: Ints
    target_clock: Floats
    target_position: Floats
    start: Ints  # the first step of this step's sequence
    trains: Bools
    _since_gaps: dict[float, Ints] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: History, *, sequence: Ints, user: Ints, place: Ints, blank: int) -> "Trails":
        """`sequence` tells neighbouring sequences apart. `user` and `place` are in the network's own numbers."""
        step = np.arange(len(rows))
        first = np.diff(sequence, prepend=-1) != 0
        read = np.where(first, step, step - 1)
        when, position = rows.time / DAY, np.stack([rows.lat, rows.lon], axis=1)
        # Half a second on, so that rounding cannot put a check-in on the hour into the hour before.
        clock = (rows.time + rows.offset.astype(np.int64) * MINUTE + MINUTE // 120) / DAY
        return cls(
            user=user.astype(np.int64),
            place=np.where(first, blank, place[read]).astype(np.int64),
            time=when[read],
            clock=clock[read],
            position=np.where(first[:, None], np.nan, position[read]),
            when=when,
            target=place.astype(np.int64),
            target_clock=clock,
            target_position=position,
            start=np.maximum.accumulate(step * first),
            trains=np.ones(len(rows), bool),
        )

    def __len__(self) -> int:
        return len(self.user)

    def training_on(self, steps: Bools) -> "Trails":
        return replace(self, trains=steps)

    def since_gap(self, hours: float) -> Ints:
        """For each step, how many lie before it since the last longer gap between check-ins, or since its start."""
        if hours not in self._since_gaps:
            step = np.arange(len(self))
            opens = (step == self.start) | (np.diff(self.time, prepend=0) * 24 > hours)
            self._since_gaps[hours] = step - np.maximum.accumulate(step * opens)
        return self._since_gaps[hours]

    def pieces(self, asked: Bools, window: int) -> Pieces:
        """Cut the asked steps into pieces, each with a full window before it.

        A recurrent state depends on where it starts. So a sequence is cut at the same steps whichever are asked, and a
        step is read from the same beginning in training, in validation and in a request.
        """
        stride = max(_STRIDE, window // 2)
        step = np.flatnonzero(asked)
        start = self.start[step]
        cut = step - (step - start) % stride
        changes = np.flatnonzero((np.diff(cut) != 0) | (np.diff(step) != 1)) + 1
        first, last = np.append(0, changes), np.append(changes, len(step)) - 1
        return Pieces(np.maximum(start[first], cut[first] - window + 1), step[first], step[last] + 1)

    def shuffled(self, window: int, random: np.random.Generator) -> Pieces:
        """The steps that train, in shuffled pieces."""
        pieces = self.pieces(self.trains, window)
        return pieces.take(random.permutation(len(pieces.first)))

    def batch(self, pieces: Pieces, window: int, device: str = "cpu") -> Batch:
        step, padded, first, stop = pieces.steps(), pieces.padded(), pieces.first[:, None], pieces.stop[:, None]
        arrays = {name: getattr(self, name)[padded] for name in _COLUMNS}
        arrays |= {"user": self.user[pieces.first], "asked": (step >= first) & (step < stop)}
        tensors = {name: torch.from_numpy(values).to(device) for name, values in arrays.items()}
        return Batch(window=window, trails=self, pieces=pieces, home=None, **tensors)


_COLUMNS = [each.name for each in fields(Trails) if each.name not in ("user", "start", "trains", "_since_gaps")]
