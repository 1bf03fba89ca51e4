"""Sessions within a piece, and recurrent cells that start afresh in each."""

import torch
from torch import Tensor, nn

from uptdnet.models.neural.batching import Batch

SLOTS = 48


def slot48(clock: Tensor) -> Tensor:
    """The local hour, plus 24 on Saturday and Sunday."""
    return hour(clock) + 24 * (weekday(clock) >= 5)


def hour(clock: Tensor) -> Tensor:
    return (clock * 24).floor().long() % 24


def weekday(clock: Tensor) -> Tensor:
    return (clock.floor().long() + 3) % 7


def openings(batch: Batch, breaks: Tensor) -> Tensor:
    """The first step of each step's session. `breaks` has shape (piece, step - 1): a session ends after this step."""
    padding = batch.asked.flip(1).cumsum(1).flip(1) == 0  # As one long session, it would only slow `follow` down.
    return ((nn.functional.pad(breaks, (1, 0)) | padding) * batch.steps).cummax(1).values


def earlier_sessions(batch: Batch, opened: Tensor) -> Tensor:
    """Shape (piece, step, step): whether the second step is in the window of the first, and in an earlier session."""
    return batch.visible & (batch.steps < opened[..., None])


def within_sessions(batch: Batch, opened: Tensor) -> Tensor:
    """For `follow`: each step continues from the one before, unless it opens a session."""
    return torch.where(batch.steps > opened, batch.steps - 1, -1)


def follow(cell: nn.GRUCell | nn.LSTMCell, inputs: Tensor, parent: Tensor) -> Tensor:
    """Run a cell where each step continues from the state of an earlier one, `parent`, or from zeros if that is -1.

    All steps at one depth go through the cell together, so the loop is as long as the longest session.
    """
    pieces, steps = parent.shape
    first = torch.arange(pieces, device=parent.device)[:, None] * steps
    parent = torch.where(parent < 0, -1, parent + first).flatten()
    depth, above = torch.zeros_like(parent), parent
    while (climbs := above >= 0).any():
        depth += climbs
        above = torch.where(climbs, parent[above], -1)
    order, sizes = depth.argsort(stable=True), depth.bincount()
    rank = order.argsort()
    in_level = rank - (sizes.cumsum(0) - sizes)[depth]
    levels = inputs.flatten(0, 1).index_select(0, order).split_with_sizes(sizes.tolist())
    state, outputs = None, []
    for level, source in zip(levels, in_level[parent[order]].split_with_sizes(sizes.tolist()), strict=True):
        if isinstance(state, tuple):
            state = cell(level, tuple(each.index_select(0, source) for each in state))
        else:
            state = cell(level, None if state is None else state.index_select(0, source))
        outputs.append(state[0] if isinstance(state, tuple) else state)
    return torch.cat(outputs).index_select(0, rank).view(pieces, steps, -1)
