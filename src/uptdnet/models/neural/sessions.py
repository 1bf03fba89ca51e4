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


def openings(batch: Batch, opens: Tensor) -> Tensor:
    """The first step, within its piece, of each step's session. `opens` says which steps are a session's first."""
    return (opens * batch.steps).cummax(1).values


def current_sessions(batch: Batch, opened: Tensor) -> Tensor:
    """Which steps are asked, or lie before one that is in its session. The others need no session's state."""
    earliest = opened.masked_fill(~batch.asked, len(batch.steps)).amin(1, keepdim=True)
    return (batch.steps >= earliest) & (batch.asked.flip(1).cumsum(1).flip(1) > 0)


def unpacked(values: Tensor, at: Tensor, shape: torch.Size) -> Tensor:
    """From the values of some steps, with their flat indexes, to shape (piece, step, width). The others are zeros."""
    return values.new_zeros(shape.numel(), values.shape[1]).index_copy(0, at, values).view(*shape, -1)


def earlier_sessions(batch: Batch, opened: Tensor) -> Tensor:
    """Shape (piece, step, step): whether the second step is in the window of the first, and in an earlier session."""
    return batch.visible & (batch.steps < opened[..., None])


def within_sessions(batch: Batch, opened: Tensor) -> Tensor:
    """For `follow`: each step continues from the one before, unless it opens a session."""
    return torch.where(batch.steps > opened, batch.steps - 1, -1)


def follow(cell: nn.GRUCell | nn.LSTMCell, inputs: Tensor, parent: Tensor, needed: Tensor) -> Tensor:
    """Run a cell where each step continues from the state of an earlier one, `parent`, or from zeros if that is -1.

    All steps at one depth go through the cell together, so the loop is as long as the longest session. Only the
    `needed` steps are run, and they must include their own parents.
    """
    at, packed = needed.flatten().nonzero()[:, 0], needed.flatten().cumsum(0).view_as(needed) - 1
    parent = torch.where(parent < 0, -1, packed.gather(1, parent.clamp(min=0))).flatten()[at]
    depth, above = torch.zeros_like(parent), parent
    while (climbs := above >= 0).any():
        depth += climbs
        above = torch.where(climbs, parent[above], -1)
    order, sizes = depth.argsort(stable=True), depth.bincount()
    in_level = order.argsort() - (sizes.cumsum(0) - sizes)[depth]
    levels = inputs.flatten(0, 1).index_select(0, at[order]).split_with_sizes(sizes.tolist())
    state, outputs = None, []
    for level, source in zip(levels, in_level[parent[order]].split_with_sizes(sizes.tolist()), strict=True):
        if isinstance(state, tuple):
            state = cell(level, tuple(each.index_select(0, source) for each in state))
        else:
            state = cell(level, None if state is None else state.index_select(0, source))
        outputs.append(state[0] if isinstance(state, tuple) else state)
    return unpacked(torch.cat(outputs), at[order], needed.shape)
