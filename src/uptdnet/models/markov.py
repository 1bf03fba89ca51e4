"""A first-order Markov chain over places."""

import numpy as np

from uptdnet.arrays import Floats
from uptdnet.data.log import Log
from uptdnet.models.base import FitOptions, State
from uptdnet.models.popular import Popular
from uptdnet.models.query import Query


class Markov(Popular):
    """Ranks by how often people went there straight from the user's last place, and then by popularity."""

    name = "markov"

    def learn(self, log: Log, options: FitOptions) -> State:
        moves = log.place[:-1].astype(np.int64) * len(log.places) + log.place[1:]
        moves, counts = np.unique(moves[log.user[:-1] == log.user[1:]], return_counts=True)
        return super().learn(log, options) | {"moves": moves, "counts": counts}

    def score(self, query: Query) -> Floats:
        scores, moves = self.tie_break(query), self.state["moves"]
        if len(query.history):
            origin = int(query.history.place[-1]) * len(query.places)
            found = slice(*moves.searchsorted([origin + query.span.start, origin + query.span.stop]))
            scores[moves[found] - origin - query.span.start] += self.state["counts"][found]
        return scores
