"""The network's gradients, against finite differences."""

import numpy as np
import pytest

from uptdnet.models.plus.network import Weights, backward, forward
from uptdnet.models.plus.training import initial_weights


@pytest.fixture
def case():
    random = np.random.default_rng(0)
    weights = Weights(*(each + random.normal(0, 0.2, each.shape) for each in initial_weights(3, 5, 6, random)))
    return weights, random.normal(size=(4, 1, 3)), random.normal(size=(4, 7, 5)), random


@pytest.mark.parametrize("name", Weights._fields)
def test_each_gradient(case, name):
    weights, context, inputs, random = case
    mix, array = random.normal(size=(4, 7)), getattr(weights, name)
    gradient = getattr(backward(weights, context, inputs, forward(weights, context, inputs), mix), name)
    for at in np.ndindex(array.shape):
        nudge = np.zeros_like(array)
        nudge[at] = 1e-6
        up, down = (
            forward(weights._replace(**{name: array + each}), context, inputs).scores for each in (nudge, -nudge)
        )
        assert gradient[at] == pytest.approx(((up - down) * mix).sum() / 2e-6, abs=1e-6)


def test_weights_for_raw_inputs_give_the_same_odds(case):
    weights, context, inputs, random = case
    query_mean, query_scale, mean, scale, start = (random.normal(size=size) for size in (3, 3, 5, 5, 5))
    trained = forward(weights, (context - query_mean) * query_scale, (inputs - mean) * scale).scores + inputs @ start
    served = forward(weights.for_raw_inputs(query_mean, query_scale, mean, scale, start), context, inputs).scores
    assert np.ptp(trained - served, axis=1).max() < 1e-9
