"""A first-order Markov chain over places."""

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.index.index import Index
from uptdnet.models.popular import Popular
from uptdnet.models.query import Query


def _moves(index: Index) -> tuple[Ints, Ints]:
    log = index.log
    moves = log.place[:-1].astype(np.int64) * len(log.places) + log.place[1:]
    return np.unique(moves[log.user[:-1] == log.user[1:]], return_counts=True)


class Markov(Popular):
    """Ranks by how often people went there straight from the user's last place, and then by popularity."""

    name = "markov"

    def score(self, query: Query) -> Floats:
        scores, (moves, counts) = self.tie_break(query), query.index.derived(_moves)
        if len(query.history):
            origin = int(query.history.place[-1]) * len(query.places)
            found = slice(*moves.searchsorted([origin + query.span.start, origin + query.span.stop]))
            scores[moves[found] - origin - query.span.start] += counts[found]
        return scores
