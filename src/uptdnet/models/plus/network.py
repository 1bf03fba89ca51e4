"""The ranking network, and its gradients.

The query's own features say how its candidates are to be judged: whether to go back or explore, how far to look, and
so on. They gate and shift the first hidden layer, and give the weights of the second one and of the inputs themselves.
"""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints

_ZERO, _ONE = np.float32(0), np.float32(1)


class Weights(NamedTuple):
    context: Floats  # (query feature, hidden)
    context_bias: Floats
    control: Floats  # (hidden, the widths of the gate, the shift, the output and the linear weights together)
    control_bias: Floats
    first: Floats  # (candidate feature, hidden)
    second: Floats  # (hidden, hidden / 2)
    second_bias: Floats

    def for_raw_inputs(
        self, query_mean: Floats, query_scale: Floats, mean: Floats, scale: Floats, start: Floats
    ) -> "Weights":
        """From weights for standardised inputs to ones that rank alike without. `start` adds to the linear weights."""
        context, first, width = self.context * query_scale[:, None], self.first * scale[:, None], len(self.second)
        control = np.vstack([self.control, self.control_bias])
        control[:, width : 2 * width] -= control[:, :width] * (mean @ first)
        linear = control[:, control.shape[1] - len(scale) :]
        linear *= scale
        linear[-1] += start
        bias = self.context_bias - query_mean @ context
        return self._replace(
            context=context, context_bias=bias, control=control[:-1], control_bias=control[-1], first=first
        )


class Pass(NamedTuple):
    """The scores, shape (query, candidate), and what their gradients are made from."""

    scores: Floats
    query: Floats
    gate: Floats
    output: Floats
    linear: Floats
    summed: Floats
    first: Floats
    second: Floats


def forward(weights: Weights, context: Floats, inputs: Floats) -> Pass:
    """`context` has shape (query, 1, feature), and `inputs` (query, candidate, feature)."""
    width, half = weights.second.shape
    query = np.maximum(context @ weights.context + weights.context_bias, _ZERO)
    control = query @ weights.control + weights.control_bias
    gate, shift = control[..., :width], control[..., width : 2 * width]
    output, linear = control[:, 0, 2 * width : 2 * width + half, None], control[:, 0, 2 * width + half :, None]
    summed = inputs @ weights.first
    first = summed * gate
    first += shift
    second = np.maximum(first, _ZERO, out=first) @ weights.second
    second += weights.second_bias
    scores = np.maximum(second, _ZERO, out=second) @ output + inputs @ linear
    return Pass(scores[..., 0], query, gate, output, linear, summed, first, second)


def slopes(weights: Weights, done: Pass, chosen: tuple[Ints, Ints]) -> Floats:
    """(query, chosen, input): how fast the scores of some of each query's candidates rise with each input."""
    of_second = np.sign(done.second[chosen]) * done.output.mT
    of_first = np.sign(done.first[chosen]) * (of_second @ weights.second.T)
    return np.asarray((of_first * done.gate) @ weights.first.T + done.linear.mT)


def backward(weights: Weights, context: Floats, inputs: Floats, done: Pass, of_scores: Floats) -> Weights:
    """The gradient of each weight, given that of the scores."""

    def flat(values: Floats) -> Floats:
        return values.reshape(-1, values.shape[-1])

    along, ones = of_scores[:, None], np.ones_like(of_scores[:, None])
    of_second = of_scores[..., None] * done.output.mT
    of_second *= done.second > 0
    of_first = (flat(of_second) @ weights.second.T).reshape(done.first.shape)
    of_first *= done.first > 0
    parts = (
        np.einsum("qch,qch->qh", of_first, done.summed)[:, None],
        ones @ of_first,
        along @ done.second,
        along @ inputs,
    )
    of_control = flat(np.concatenate(parts, axis=-1))
    of_query = (of_control @ weights.control.T) * (flat(done.query) > 0)
    of_first *= done.gate
    return Weights(
        context=flat(context).T @ of_query,
        context_bias=of_query.sum(axis=0),
        control=flat(done.query).T @ of_control,
        control_bias=of_control.sum(axis=0),
        first=flat(inputs).T @ flat(of_first),
        second=flat(done.first).T @ flat(of_second),
        second_bias=ones.ravel() @ flat(of_second),
    )
