"""The network. PyTorch runs these functions in training, and Numba compiles them for serving."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.compiled import compiled_as, part

# In training, a PyTorch tensor with a leading axis of examples. In serving, a NumPy array without one.
Tensor: TypeAlias = Any
_ROWS_AT_ONCE = 32  # With more, BLAS would start threads, which cost more than they gain.


class Weights(NamedTuple):
    context: Tensor  # (CONTEXT_WIDTH, hidden)
    context_bias: Tensor  # (1, hidden), like the other biases
    stance: Tensor  # (hidden, the widths of a `Stance` together)
    stance_bias: Tensor
    first: Tensor  # (WIDTH, hidden)
    first_bias: Tensor
    second: Tensor  # (hidden, hidden / 2)
    second_bias: Tensor
    lowest: Tensor  # (CONTEXT_WIDTH,) the range of the contexts in training
    highest: Tensor


def _compiled_layer(inputs: Tensor, matrix: Tensor, bias: Tensor, gate: Tensor) -> Tensor:
    out = np.empty((len(inputs), matrix.shape[1]), np.float32)
    for row in range(0, len(inputs), _ROWS_AT_ONCE):
        np.dot(inputs[row : row + _ROWS_AT_ONCE], matrix, out[row : row + _ROWS_AT_ONCE])
    for row in range(len(out)):
        for unit in range(out.shape[1]):
            value = out[row, unit] if gate is None else out[row, unit] * gate[0, unit]
            out[row, unit] = max(value + bias[0, unit], np.float32(0))
    return out


@compiled_as(_compiled_layer)
def _layer(inputs: Tensor, matrix: Tensor, bias: Tensor, gate: Tensor) -> Tensor:
    return (inputs @ matrix + bias if gate is None else bias.addcmul(inputs @ matrix, gate)).relu_()


def _compiled_weigh(values: Tensor, weights: Tensor) -> Tensor:
    sums = np.empty(len(values), np.float32)
    for row in range(len(values)):
        total = np.float32(0)
        for column in range(weights.shape[1]):
            total += values[row, column] * weights[0, column]
        sums[row] = total
    return sums


@compiled_as(_compiled_weigh)
def _weigh(values: Tensor, weights: Tensor) -> Tensor:
    return (values[..., : weights.shape[-1]] * weights).sum(-1)


@part
def take_stance(weights: Weights, context: Tensor) -> Tensor:
    """How the query as a whole has its places judged: whether to go back or explore, how far to look, and so on.

    `context` has shape (1, CONTEXT_WIDTH). The stance is one row: the weights of the glance, a gate and a bias for the
    first hidden layer, and the weights of the second one's output.
    """
    return _layer(context, weights.context, weights.context_bias, None) @ weights.stance + weights.stance_bias


@part
def glance_at(stance: Tensor, places: Tensor) -> Tensor:
    """The first score of each place. `places` has shape (place, WIDTH)."""
    return _weigh(places, stance[..., : col.GLANCE])


@part
def look_closer(weights: Weights, stance: Tensor, places: Tensor) -> Tensor:
    """What all inputs add to that score."""
    bias, output = col.GLANCE + len(weights.second), col.GLANCE + 2 * len(weights.second)
    gate = stance[..., col.GLANCE : bias] + np.float32(1)
    hidden = _layer(places, weights.first, stance[..., bias:output] + weights.first_bias * gate, gate)
    return _weigh(_layer(hidden, weights.second, weights.second_bias, None), stance[..., output:])
