"""`uptdnet-plus`: retrieves candidates, and ranks them by features that are worked out afresh for each query."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.log import Log
from uptdnet.models.base import FitOptions, Model, Scored, State
from uptdnet.models.plus.batch import Batch, batch_of
from uptdnet.models.plus.features import describe, habit
from uptdnet.models.plus.inputs import Inputs
from uptdnet.models.plus.network import Pass, Weights, forward, slopes
from uptdnet.models.plus.reasons import Explainer
from uptdnet.models.plus.retrieval import rough_chances, shortlists
from uptdnet.models.plus.settings import PlusSettings
from uptdnet.models.query import Query

T = TypeVar("T")
_SLOTS_AT_ONCE = 2**17
_METROPOLIS = 20_000  # places


def _inputs_of(state: State) -> Inputs:
    return Inputs.named(json.loads(state["features"].tobytes()))


class UptdnetPlus(Model):
    """The default: weighs habits, taste, distance and the crowd, from the history in each request."""

    name = "uptdnet-plus"
    logits = live = True
    search_space = {
        "epochs": (2, 4, 8, 12),
        "steps": (500, 1000, 2000),
        "width": (32, 64, 128),
        "learning_rate": (0.002, 0.004, 0.008, 0.016),
        "weight_decay": (0.5, 1, 2, 4),
    }
    settings: PlusSettings

    def learn(self, log: Log, options: FitOptions) -> State:
        from threadpoolctl import threadpool_limits

        from uptdnet.models.plus.examples import make_examples
        from uptdnet.models.plus.training import train

        inputs, random = Inputs.without(self.settings.without), np.random.default_rng(options.seed)
        names = np.frombuffer(json.dumps([each.units for each in inputs]).encode(), np.uint8)
        with threadpool_limits(1):  # Sums round differently on more threads, and a seed must give one model.
            examples = make_examples(log, self.settings, random)
            return train(examples, inputs, self.settings, random) | {"features": names}

    def fits_code(self, state: State) -> bool:
        try:
            _inputs_of(state)
        except KeyError:
            return False
        return True

    def prepare(self) -> None:
        self.inputs, self.weights = _inputs_of(self.state), Weights(*(self.state[name] for name in Weights._fields))
        self._explainer = Explainer(self.inputs.candidate)

    def _rank(self, batch: Batch, slots: Ints) -> tuple[Floats, Floats, Pass]:
        """The candidates' features, those as the network's inputs, and its pass over them."""
        found = describe(batch, slots)
        # A query beyond anything in training, such as one years later, counts as the most extreme that was seen.
        context = np.minimum(np.maximum(self.inputs.query(found.context), self.state["lowest"]), self.state["highest"])
        inputs = self.inputs.candidate(found.values)
        return found.values, inputs, forward(self.weights, context[:, None], inputs)

    def _score_in_city(self, queries: list[Query], length: int) -> Scored:
        batch, each = batch_of(queries), np.arange(len(queries))[:, None]
        scores = rough_chances(batch)
        wanted = np.zeros_like(scores)
        for query, chances, row in zip(queries, scores, wanted, strict=True):
            np.multiply(chances[: query.size], 1 if query.prior is None else query.prior, out=row[: query.size])
        slots = shortlists(wanted, length)
        ranked = values, inputs, done = self._rank(batch, slots)
        # The other places keep their rough chances, moved onto the scale of the shortlist's new places.
        new, listed, scores = 1 - values[habit.BEEN, :, None], slots + each * batch.size, np.log(scores, out=scores)
        new /= new.sum(axis=2, keepdims=True) + 1e-6
        scores += (new @ (done.scores - scores.take(listed))[..., None])[:, 0]
        scores.put(listed, done.scores)

        def explain(lists: Sequence[Ints]) -> list[list[list[str]]]:
            chosen = np.repeat(slots[:, :1], max(map(len, lists)), axis=1)  # which pads the shorter lists
            for row, wanted in zip(chosen, lists, strict=True):
                row[: len(wanted)] = wanted
            (values, own, done), at = ranked, listed.ravel().searchsorted(chosen + each * batch.size)
            if (listed.take(at, mode="clip") == chosen + each * batch.size).all():
                picked = each, at - each * length
            else:  # Variety has reached past a shortlist.
                for row, wanted in zip(chosen, lists, strict=True):
                    row[len(wanted) :] = batch.size
                (values, own, done), picked = self._rank(batch, chosen), (each, np.arange(chosen.shape[1]))
            effects = slopes(self.weights, done, picked) * (own[picked] - new @ inputs)
            return self._explainer(queries, lists, values.transpose(1, 2, 0)[picked], effects)

        return Scored([row[: query.size] for query, row in zip(queries, scores, strict=True)], explain)

    def _shortlist_length(self, query: Query) -> int:
        """Longer where every place is a candidate, in a metropolis, and where the crowd tells too little."""
        is_new_city = 4 * len(query.index.city(query.city).pair_slot) < query.size
        length = self.settings.shortlist * (
            4 if is_new_city or query.mode != "suggest" or query.size > _METROPOLIS else 1
        )
        return min(max(length, 2 * query.k), query.size)

    def scored(self, queries: Sequence[Query]) -> Scored:
        alike = defaultdict(list)
        for number, query in enumerate(queries):
            alike[query.index, query.city, self._shortlist_length(query)].append(number)
        parts: list[tuple[list[int], Scored]] = []
        for (_, _, length), numbers in alike.items():
            most = _SLOTS_AT_ONCE // max(queries[numbers[0]].size, 32 * length) + 1
            for some in (numbers[start : start + most] for start in range(0, len(numbers), most)):
                parts.append((some, self._score_in_city([queries[each] for each in some], length)))
        if len(parts) == 1:
            return parts[0][1]

        def gathered(take: Callable[[list[int], Scored], list[T]]) -> list[T]:
            found = {number: each for some, part in parts for number, each in zip(some, take(some, part), strict=True)}
            return [found[number] for number in range(len(queries))]

        return Scored(
            gathered(lambda _, part: part.scores),
            lambda lists: gathered(lambda some, part: part.explain([lists[number] for number in some])),
        )

    def score_batch(self, queries: Sequence[Query]) -> list[Floats]:
        return self.scored(queries).scores

    def score(self, query: Query) -> Floats:
        return self.scored([query]).scores[0]

    def explain(self, query: Query, slots: Sequence[int]) -> list[list[str]]:
        return self.scored([query]).explain([np.array(slots, np.intp)])[0]
