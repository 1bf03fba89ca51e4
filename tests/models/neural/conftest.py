import numpy as np
import pytest
import torch

from uptdnet.data.clock import DAY, HOUR
from uptdnet.models.neural.batching import Pieces, Trails
from uptdnet.models.neural.city import LogByCity
from uptdnet.models.neural.devices import reproducible
from uptdnet.models.neural.loop import Effort, train
from uptdnet.models.query import History
from uptdnet.models.registry import make_model

MONDAY = 19_723 * DAY


@pytest.fixture(scope="session")
def city(log):
    return LogByCity(log).city(0, locals_too=True, homes=True)


@pytest.fixture(scope="session")
def build(city):
    """An untrained network for Lisbon. One seed serves all, so settings that add no weights give the same weights."""

    def build(name, city=city, **settings):
        model = make_model(name, **settings)
        with reproducible(0):
            return model.network(model.settings, city).eval()

    return build


@pytest.fixture(scope="session")
def trained(build):
    def trained(name, city, **settings):
        network = build(name, city, **settings)
        with reproducible(0):
            list(train(network, city, 0, Effort()))
        return network

    return trained


@pytest.fixture(scope="session")
def trail(city):
    """A batch of sequences with every step asked. Step `k` has read `k` check-ins, and predicts the next."""

    def trail(places, hours=None, *, position=None, user=0, window=20, lengths=None):
        places = np.array(places)
        hours = np.arange(len(places)) if hours is None else np.array(hours)
        lat, lon = (city.position[places] if position is None else np.array(position, float)).T
        zeros = np.zeros(len(places), np.int32)
        rows = History(places, MONDAY + (hours * HOUR).astype(np.int64), zeros, lat, lon, zeros, zeros)
        lengths = np.array(lengths or [len(places)])
        sequence = np.repeat(np.arange(len(lengths)), lengths)
        trails = Trails.of(rows, sequence=sequence, user=user + sequence, place=places, blank=city.blank)
        stop = lengths.cumsum()
        return trails.batch(Pieces(stop - lengths, stop - lengths, stop), window)

    return trail


@pytest.fixture(scope="session")
def last(trail):
    """A network's scores for the last of these check-ins."""

    @torch.no_grad()
    def last(network, places, hours=None, **options):
        return network(trail(places, hours, window=network.settings.window, **options))[-1]

    return last


@pytest.fixture(scope="session")
def same():
    return lambda one, other: torch.allclose(one, other, atol=1e-5)
