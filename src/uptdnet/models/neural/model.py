"""A model made of one network for each destination city."""

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from uptdnet.arrays import Floats
from uptdnet.data.log import Log
from uptdnet.errors import UptdnetError
from uptdnet.index.index import Index
from uptdnet.models.base import FitOptions, Model, State
from uptdnet.models.neural.city import City, LogByCity
from uptdnet.models.neural.devices import reproducible
from uptdnet.models.neural.loop import Effort, Job, fit_city
from uptdnet.models.neural.network import Network
from uptdnet.models.neural.settings import NeuralSettings
from uptdnet.models.query import Query
from uptdnet.parallel import spread
from uptdnet.progress import track

_QUERIES_A_BATCH = 128


def _by_city(index: Index) -> LogByCity:
    return LogByCity(index.log)


class NeuralModel(Model):
    """A subclass names its `network` and its settings. `state["epochs"]` holds the stopping epoch of each city."""

    network: ClassVar[type[Network]]
    logits = True
    search_space = {"size": (10, 32, 64), "learning_rate": (0.003, 0.01, 0.03), "weight_decay": (0, 1e-5, 1e-4)}
    variants = {"visitors": {"trains_on": "visitors"}}
    settings: NeuralSettings
    effort: Effort  # of the latest `fit` in this process; it is not saved

    @property
    def uses_homes(self) -> bool:
        """Whether visitors' check-ins in their home cities train too."""
        return False

    def learn(self, log: Log, options: FitOptions) -> State:
        job = Job(
            network=self.network,
            settings=self.settings,
            by_city=LogByCity(log),
            homes=self.uses_homes,
            trains=options.split(log),
            seed=options.seed,
            device=options.device,
        )
        cities = range(len(log.places.cities))
        state: State = {"epochs": np.zeros(len(cities), np.int32)}
        self.effort = Effort()
        fits = track(spread(fit_city, job, cities), f"Cities fitted by {self.name}", len(cities))
        for number, (parameters, epochs, effort) in enumerate(fits):
            state |= {f"{number}/{key}": values for key, values in parameters.items()}
            state["epochs"][number] = epochs
            self.effort.examples += effort.examples
            self.effort.seconds += effort.seconds
        return state

    def prepare(self) -> None:
        self._networks: dict[int, tuple[Network, City]] = {}

    def network_of(self, index: Index, number: int) -> tuple[Network, City]:
        """A city's fitted network, which is built when it is first needed, and the numbering that goes with it.

        A network has a vector for each place and user, so `index` must be that of the log that it was fitted on.
        """
        if not self.state["epochs"][number]:
            raise UptdnetError(
                f"{self.name} has no network for {index.log.places.cities[number]}: no check-in there trained it."
            )
        if number not in self._networks:
            city = index.derived(_by_city).city(number, locals_too=self.settings.trains_on == "everyone")
            with reproducible(0):
                network = self.network(self.settings, city)
            network.load_state_dict({key: torch.tensor(self.state[f"{number}/{key}"]) for key in network.state_dict()})
            self._networks[number] = network.eval().requires_grad_(False), city
        return self._networks[number]

    def score(self, query: Query) -> Floats:
        return self.score_batch([query])[0]

    def score_batch(self, queries: Sequence[Query]) -> list[Floats]:
        by_city = defaultdict(list)
        for index, query in enumerate(queries):
            by_city[query.city].append(index)
        scores: dict[int, Floats] = {}
        for number, indices in by_city.items():
            for start in range(0, len(indices), _QUERIES_A_BATCH):
                some = indices[start : start + _QUERIES_A_BATCH]
                known = self._score_known(number, [queries[index] for index in some])
                scores |= {index: to_slots(queries[index], row) for index, row in zip(some, known, strict=True)}
        return [scores[index] for index in range(len(queries))]

    def _score_known(self, number: int, queries: list[Query]) -> Tensor:
        """Shape (query, place). A city without a network answers with its most visited places."""
        if not self.state["epochs"][number]:
            return torch.tensor(queries[0].index.log.visitors[queries[0].span]).log1p().expand(len(queries), -1)
        network, city = self.network_of(queries[0].index, number)
        scores: Tensor = network(city.ask(queries, self.settings.window))
        return scores


def to_slots(query: Query, known: Tensor) -> Floats:
    """A network has no output for a place that only the history knows of, so such places come last."""
    return query.with_extras(known.numpy(), float(known.min()) - 1)
