"""Fitting the network to the examples, by sampled softmax and AdamW."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.errors import UptdnetError
from uptdnet.models.base import State
from uptdnet.models.plus.examples import STEP, Examples
from uptdnet.models.plus.inputs import Inputs
from uptdnet.models.plus.network import Weights, backward, forward
from uptdnet.models.plus.settings import PlusSettings
from uptdnet.progress import track

_SMALLEST_BATCH, _LARGEST_BATCH = 32, 512
_ONE_THREAD = 128  # A larger batch is halved between two.
_WARM_UP = 0.05  # of the steps
_BETAS = 0.9, 0.98


def _standardiser(values: Floats) -> tuple[Floats, Floats]:
    """Each input's mean and scale. One that never varies here has no effect later."""
    spread, mean = values.std(axis=0, dtype=np.float64), values.mean(axis=0, dtype=np.float64)
    return mean.astype(np.float32), ((spread > 1e-4) / spread.clip(0.1)).astype(np.float32)


def initial_weights(of_query: int, of_candidate: int, width: int, random: np.random.Generator) -> Weights:
    def normal(rows: int, columns: int, gain: float = 1) -> Floats:
        return random.standard_normal((rows, columns), np.float32) * (gain / math.sqrt(max(rows, 1)))

    half = width // 2
    control = np.concatenate([np.ones(width), np.zeros(width), normal(half, 1, 0.3)[:, 0], np.zeros(of_candidate)])
    return Weights(
        context=normal(of_query, width),
        context_bias=np.zeros(width, np.float32),
        control=normal(width, len(control), 0.05),
        control_bias=control.astype(np.float32),
        first=normal(of_candidate, width),
        second=normal(width, half),
        second_bias=np.zeros(half, np.float32),
    )


def _batches(count: int, size: int, random: np.random.Generator) -> Iterator[Ints]:
    while True:
        yield from np.array_split(random.permutation(count), -(-count // size))


def train(examples: Examples, inputs: Inputs, settings: PlusSettings, random: np.random.Generator) -> State:
    """The weights, with what the inputs are standardised by."""
    count = len(examples.context)
    size = min(max(count * settings.epochs // settings.steps, _SMALLEST_BATCH), _LARGEST_BATCH)
    steps = min(settings.steps, settings.epochs * math.ceil(count / size))
    some = slice(None, None, count // 3000 + 1)
    seen = examples.context, examples.inputs[some][np.isfinite(examples.offset[some])] * STEP
    contexts, sample = (each if count else np.zeros((1, each.shape[1]), np.float32) for each in seen)
    (query_mean, query_scale), (mean, scale) = _standardiser(contexts), _standardiser(sample)
    start = np.array([each.weight for each in inputs.candidate.features], np.float32)
    standard = ((contexts - query_mean) * query_scale)[:, None]
    weights = initial_weights(len(query_mean), len(mean), settings.width, random)
    averages, squares = [np.zeros_like(each) for each in weights], [np.zeros_like(each) for each in weights]
    # On a small log the network would otherwise learn its places and people by heart.
    decay = settings.weight_decay * 50_000 / max(count, 15_000)

    def gradients(rows: Ints) -> Weights:
        values, context = examples.inputs[rows].astype(np.float32), standard[rows]
        scores = values @ (start * STEP) + examples.offset[rows]
        values -= mean / STEP
        values *= scale * STEP
        done = forward(weights, context, values)
        scores += done.scores
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        odds[:, 0] -= 1
        return backward(weights, context, values, done, odds / size)

    with ThreadPoolExecutor(1) as helper:
        for step, rows in zip(track(range(1, steps + 1), "Training"), _batches(count, size, random), strict=False):
            rate = settings.learning_rate * min(step / _WARM_UP, (steps - step + 1) / (1 - _WARM_UP)) / steps
            if size > _ONE_THREAD:
                other = helper.submit(gradients, rows[::2])
                found = Weights(*map(np.add, gradients(rows[1::2]), other.result()))
            else:
                found = gradients(rows)
            for weight, gradient, average, square in zip(weights, found, averages, squares, strict=True):
                average += (1 - _BETAS[0]) * (gradient - average)
                square += (1 - _BETAS[1]) * (gradient * gradient - square)
                weight *= 1 - rate * decay * (weight.ndim > 1)
                weight -= rate / (1 - _BETAS[0] ** step) * average / (np.sqrt(square / (1 - _BETAS[1] ** step)) + 1e-8)
    if not all(np.isfinite(each).all() for each in weights):
        raise UptdnetError("Training diverged, and no model was made. Try a lower learning_rate.")
    folded = weights.for_raw_inputs(query_mean, query_scale, mean, scale, start)
    return folded._asdict() | {"lowest": contexts.min(axis=0), "highest": contexts.max(axis=0)}
