"""The places that most people have been to."""

from uptdnet.arrays import Floats
from uptdnet.data.log import Log
from uptdnet.models.base import FitOptions, Model, State
from uptdnet.models.query import Query


class Popular(Model):
    """Ranks by the number of different people who have been there."""

    name = "popular"
    live = True

    def learn(self, log: Log, options: FitOptions) -> State:
        return {}

    def score(self, query: Query) -> Floats:
        return query.with_extras(query.index.log.visitors[query.span], 0)

    def tie_break(self, query: Query) -> Floats:
        """Popularity squeezed below 1, to be added to whole-number scores."""
        visitors = Popular.score(self, query)
        return visitors / (float(visitors.max()) + 1)
