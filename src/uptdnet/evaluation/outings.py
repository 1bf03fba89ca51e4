"""Judging `suggest` by outings: first visits to places that are worth one, asked about before they happen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.clock import HOUR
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
        """Each outing as a known user would ask, at the last even hour of UTC, and then as a newcomer would."""
        for query, target, _ in self.benchmark.questions(self.asked, "suggest", lambda time: time - time % (2 * HOUR)):
            yield query, target
            yield replace(query, history=query.history[:0], user=UNKNOWN), target

    def judge(self, model: Model) -> Floats:
        """Each outing's figures, shape (outing, asker, figure), from the lists that requests with `new_only` get."""
        place_of = self.benchmark.log.places.ids.numbers(self.benchmark.train.places.ids.ids)
        figures, wishes = [], Wishes(new_only=True)
        queries = track(self._queries(), f"Asking {model.name} for outings", len(ASKERS) * len(self.asked))
        while batch := list(islice(queries, _BATCH)):
            for query, _ in batch:
                query.prior = prior_of(query, wishes)
            for (query, target), scores in zip(batch, model.score_batch([each for each, _ in batch]), strict=True):
                slots = top(model, query, scores)[0].tolist()
                listed = place_of[query.span][slots]
                categories = [each for each in self.category[listed].tolist() if each != UNKNOWN]
                crowded = max(map(categories.count, categories), default=0) > PER_PAGE
                reciprocal = 1 / (slots.index(target) + 1) if target in slots else 0
                figures.append((reciprocal, np.count_nonzero(self.dud[listed]) / max(1, len(slots)), crowded))
        return np.reshape(figures, (len(self.asked), len(ASKERS), len(FIGURES)))


def by_own_kinds(benchmark: Benchmark) -> Outings:
    """Places are labelled by their kinds or, where they have none, by how people use them over the whole log."""
    index, places = Index(benchmark.log), benchmark.log.places
    chance = np.concatenate([outing_chance(index, city) for city in range(len(places.cities))])
    by_kind = WORTH_OF_SUBKIND[index.places.subkind]
    chance = np.where(np.isnan(by_kind), chance, by_kind)
    dud = np.where(np.isnan(by_kind), chance < _UNLIKELY, by_kind == 0)
    return Outings(benchmark=benchmark, outing=chance > _LIKELY, dud=dud, category=places.category)
