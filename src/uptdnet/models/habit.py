"""The user's own recent places."""

import numpy as np
from pydantic import Field

from uptdnet.arrays import Floats
from uptdnet.data.clock import DAY
from uptdnet.models.base import Settings
from uptdnet.models.popular import Popular
from uptdnet.models.query import Query


class HabitSettings(Settings):
    decay_days: float = Field(60, gt=0, description="The age at which a visit counts 1/e.")


class Habit(Popular):
    """Ranks by the user's own visits, recent ones counting more, and then by popularity."""

    name = "habit"
    search_space = {"decay_days": (3, 7, 15, 30, 60, 120, 365)}
    settings: HabitSettings

    def score(self, query: Query) -> Floats:
        scores, here = self.tie_break(query), query.slots >= 0
        if here.any():
            # Ages count from the latest visit: the order is the same, and a far-off request cannot underflow.
            times = query.history.time[here]
            visited, which = np.unique(query.slots[here], return_inverse=True)
            strength = np.bincount(which, np.exp((times - times[-1]) / (self.settings.decay_days * DAY)))
            scores[visited] += 1 + np.unique(strength, return_inverse=True)[1]
        return scores
