"""What the crowd did in one city."""

from functools import cached_property

import numpy as np

from uptdnet.arrays import Array, Bools, Floats, Ints
from uptdnet.data.log import Log
from uptdnet.index.places import CityLayout
from uptdnet.index.visits import Visits


class CityIndex(Visits):
    """Arrays by place are in the order of a query's slots."""

    def __init__(self, log: Log, rows: Ints, layout: CityLayout) -> None:
        super().__init__(log, rows)
        self.layout, self.size = layout, layout.size
        self.slot, self.pair_slot = self.place - layout.span.start, self.pair_place - layout.span.start
        self.people = np.bincount(self.pair_slot, minlength=self.size)
        self.votes = self.count()

    def count(self, share: Array | float = 1.0) -> Floats:
        """People by place, each counting for the share of their check-ins there that `share` gives."""
        return np.bincount(self.slot, self.vote * share, self.size).astype(np.float64, copy=False)

    def mean(self, values: Floats | Bools, known: Bools | float = 1.0, strength: float = 1) -> Floats:
        """Each place's mean over people, less the city's, and drawn towards zero where they are few."""
        weights = self.vote * known
        centred = values - (values * weights).sum() / max(weights.sum(), 1e-9)
        return self.count(centred * known) / (self.count(known) + strength)

    @cached_property
    def age(self) -> Floats:
        """For each check-in, the share of the city's that are later. No gap in the log or wrong date distorts it."""
        age = np.empty(len(self.time))
        age[np.argsort(self.time, kind="stable")] = np.arange(len(age))[::-1] / max(1, len(age))
        return age

    @cached_property
    def active(self) -> tuple[Floats, Floats]:
        """The ages of each place's first and last check-in."""
        first, last = np.zeros(self.size), np.ones(self.size)
        np.maximum.at(first, self.slot, self.age)
        np.minimum.at(last, self.slot, self.age)
        return first, np.minimum(first, last)
