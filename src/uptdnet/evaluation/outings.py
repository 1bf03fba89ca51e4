"""Judging `suggest` by outings: first visits to places that are worth one, asked about before they happen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.evaluation.protocols import Benchmark
from uptdnet.index.index import Index
from uptdnet.index.worth import WORTH_OF_SUBKIND, outing_chance
from uptdnet.models.base import Model
from uptdnet.models.query import Query
from uptdnet.progress import track
from uptdnet.ranking.candidates import Wishes, prior_of
from uptdnet.ranking.lists import PER_PAGE, top

ASKERS = ("known", "newcomer")
FIGURES = ("mrr@10", "duds", "crowded")
_BATCH = 256
_LIKELY, _UNLIKELY = 0.5, 0.25


def as_newcomer(query: Query) -> Query:
    return replace(query, history=query.history[:0], user=UNKNOWN)


@dataclass(frozen=True, kw_only=True, eq=False)
class Outings:
    """The labels are by place of `benchmark.log`."""

    benchmark: Benchmark
    outing: Bools
    dud: Bools
    category: Ints

    @cached_property
    def asked(self) -> Ints:
        """Which of the benchmark's queries are outings."""
        each, rows = self.benchmark, self.benchmark.asked
        known_city = each.train.places.cities.numbers(each.log.places.cities.ids) != UNKNOWN
        return np.flatnonzero(each.slices["new"] & known_city[each.log.city[rows]] & self.outing[each.log.place[rows]])

    def _queries(self) -> Iterator[tuple[Query, int]]:
        for query, target, _ in self.benchmark.questions(self.asked, "suggest"):
            yield query, target
            yield as_newcomer(query), target

    def figures(self, model: Model, questions: Sequence[tuple[Query, int]]) -> list[tuple[Any, ...]]:
        """For each query and its target's slot, from the list that a request with `new_only` gets."""
        figures, wishes, places = [], Wishes(new_only=True), self.benchmark.log.places
        for query, _ in questions:
            query.prior = prior_of(query, wishes)
        for (query, target), scores in zip(questions, model.score_batch([each for each, _ in questions]), strict=True):
            slots = top(model, query, scores)[0].tolist()
            listed = places.ids.numbers(query.places.ids[query.span.start + slot] for slot in slots)
            categories = [each for each in self.category[listed].tolist() if each != UNKNOWN]
            crowded = max(map(categories.count, categories), default=0) > PER_PAGE
            reciprocal = 1 / (slots.index(target) + 1) if target in slots else 0
            figures.append((reciprocal, np.count_nonzero(self.dud[listed]) / max(1, len(slots)), crowded))
        return figures

    def judge(self, model: Model) -> Floats:
        """Each outing's figures, shape (outing, asker, figure)."""
        queries = track(self._queries(), f"Asking {model.name} for outings", len(ASKERS) * len(self.asked))
        batches = iter(lambda: list(islice(queries, _BATCH)), [])
        figures = [each for batch in batches for each in self.figures(model, batch)]
        return np.reshape(figures, (len(self.asked), len(ASKERS), len(FIGURES)))


def by_own_kinds(benchmark: Benchmark) -> Outings:
    """Places are labelled by their kinds or, where they have none, by how people use them over the whole log."""
    index, places = Index(benchmark.log), benchmark.log.places
    chance = np.concatenate([outing_chance(index, city) for city in range(len(places.cities))])
    by_kind = WORTH_OF_SUBKIND[index.places.subkind]
    chance = np.where(np.isnan(by_kind), chance, by_kind)
    dud = np.where(np.isnan(by_kind), chance < _UNLIKELY, by_kind == 0)
    return Outings(benchmark=benchmark, outing=chance > _LIKELY, dud=dud, category=places.category)
