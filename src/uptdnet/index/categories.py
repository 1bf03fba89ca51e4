"""What all cities' check-ins say of each category. It serves places, and whole cities, that have few of their own."""

from functools import cached_property

import numpy as np

from uptdnet.arrays import Array, Bools, Floats, Ints
from uptdnet.data.log import Log
from uptdnet.index.places import SUBKIND_NAMES, PlaceIndex
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.index.visits import HOUR_BLUR, Visits, shares, table

_ENOUGH_ROWS = 200_000  # Of a larger log, a sample of the users is read.


class CategoryStats(Visits):
    """Arrays are by category or by subkind, with a last entry for none."""

    def __init__(self, log: Log, places: PlaceIndex, counted: Bools) -> None:
        sampled = counted & (np.arange(len(counted)) % (len(log) // _ENOUGH_ROWS + 1) == 0)
        super().__init__(log, np.flatnonzero(np.repeat(sampled, np.diff(log.user_starts))))
        self.places, self.subkind_of = places, places.subkind_of_category
        self.category = log.places.category[self.place]
        self.categories, self.subkinds = len(self.subkind_of), len(SUBKIND_NAMES) + 1

    def count(self, share: Array | float = 1.0) -> Array:
        return np.bincount(self.category % self.categories, self.vote * share, self.categories)

    def by_subkind(self, values: Floats) -> Array:
        return np.bincount(self.subkind_of % self.subkinds, values, self.subkinds)

    def ratio(self, top: Floats, bottom: Floats, strength: float = 5) -> Floats:
        """Each category's ratio over that of all, drawn towards its subkind's where it has few check-ins."""
        overall = (top.sum() + 1) / (bottom.sum() + 1)
        of_subkind = (self.by_subkind(top) + strength * overall) / (self.by_subkind(bottom) + strength)
        return np.asarray((top + strength * of_subkind[self.subkind_of]) / (bottom + strength) / overall)

    @cached_property
    def share(self) -> Floats:
        """Of all the places that people have been to."""
        return shares(self.count(), 1 / self.categories, self.categories / 2)

    @cached_property
    def subkind_share(self) -> Floats:
        return self.by_subkind(self.share).astype(np.float32)

    @cached_property
    def visited_places(self) -> Floats:
        visited = np.unique(self.pair_place, return_counts=True)[0]
        return np.bincount(self.log.places.category[visited] % self.categories, minlength=self.categories) * 1.0

    def _profile(self, period: Ints, blur: Floats) -> tuple[Floats, Floats]:
        """The shares of check-ins by period: of all, and of each category."""
        counts = table(self.category, period, (self.categories, len(blur)), self.vote**0.75) @ blur
        pooled = np.zeros((self.subkinds, len(blur)))
        np.add.at(pooled, self.subkind_of, counts)
        overall = shares(counts.sum(axis=0), 1 / len(blur), len(blur))
        return overall, shares(counts, shares(pooled, overall, 6)[self.subkind_of], 12)

    @cached_property
    def hours(self) -> tuple[Floats, Floats]:
        return self._profile(self.hour, HOUR_BLUR)

    @cached_property
    def weekends(self) -> tuple[Floats, Floats]:
        return self._profile(self.weekend, np.eye(2))

    @cached_property
    def people(self) -> Ints:
        """By category: how many different people have been to its subkind or, if it has none, to itself."""
        group = np.where(self.subkind_of < 0, self.subkinds + np.arange(self.categories), self.subkind_of)
        met, _ = np.unique(self.user.astype(np.int64) << 32 | group[self.category], return_counts=True)
        return np.asarray(np.bincount(met & 0xFFFFFFFF, minlength=self.subkinds + self.categories)[group])

    @cached_property
    def likeness(self) -> Floats:
        """(subkind, subkind): how much likelier the second is among the places of people who go to the first."""
        subkind = self.subkind_of[self.log.places.category[self.pair_place]] % self.subkinds
        counts = table(self.pair_person, subkind, (max(1, len(self.places_of_person)), self.subkinds))
        counts = counts.astype(np.float64)  # In single precision, the sums would depend on the number of threads.
        weighed, met = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.sign(counts)
        together = (weighed.T @ counts - np.diag(weighed.sum(axis=0))) * (met.T @ met >= FEWEST_PEOPLE)
        usual = shares(together.sum(axis=0), 1 / self.subkinds, 1)
        return np.log(shares(together, usual, 3) / usual)
