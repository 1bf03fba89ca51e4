"""Some of a log's check-ins, with what came before and after each, and how much each counts."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Array, Bools, Floats, Ints
from uptdnet.data.clock import HOUR, local_hour, local_weekday
from uptdnet.data.geo import distance_km
from uptdnet.data.log import Log

_PLACES_OF_A_FULL_VOTE = 500  # Someone who has been to more shares that many votes among them.
_HOURS_APART = np.abs((np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12)
HOUR_BLUR = np.exp(-0.5 * (_HOURS_APART / 1.25) ** 2) / np.sqrt(2 * np.pi) / 1.25


def table(row: Ints, column: Ints, shape: tuple[int, int], weights: Floats | None = None) -> Floats:
    """The sum of the weights in each cell. Row -1 is the last."""
    cell = row.astype(np.int64) % shape[0] * shape[1] + column
    return np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape).astype(np.float32)


def shares(counts: Array, prior: Floats | float, strength: float) -> Floats:
    """Each row as shares, drawn towards `prior` as if by `strength` more observations."""
    return np.asarray((counts + strength * prior) / (counts.sum(axis=-1, keepdims=True) + strength), np.float32)


class Neighbour(NamedTuple):
    """The same user's check-in just before or after each one."""

    exists: Bools
    elsewhere: Bools  # in another city
    hours: Floats
    km: Floats


class Visits:
    """All arrays are by check-in, in the log's order, unless they are by *pair* of a user and a place."""

    def __init__(self, log: Log, rows: Ints) -> None:
        self.log, self.rows = log, rows
        self.user, self.place, self.time = log.user[rows], log.place[rows], log.time[rows]
        pairs, self.pair, self.pair_visits = np.unique(
            self.user.astype(np.int64) << 32 | self.place, return_inverse=True, return_counts=True
        )
        self.pair_user, self.pair_place = (pairs >> 32).astype(np.int32), (pairs & 0xFFFFFFFF).astype(np.int32)
        _, self.pair_person, self.places_of_person = np.unique(self.pair_user, return_inverse=True, return_counts=True)
        self.repeats = self.pair_visits[self.pair]  # how often its user has been there in all
        influence = np.minimum(1, _PLACES_OF_A_FULL_VOTE / self.places_of_person)[self.pair_person]
        self.vote: Floats = influence[self.pair] / self.repeats  # One person's visits to a place add up to 1.
        self.hour = local_hour(self.time, log.offset[rows])
        self.weekend = (local_weekday(self.time, log.offset[rows]) >= 5).astype(np.int32)

    @cached_property
    def away(self) -> Bools:
        """Which are outside their user's home."""
        return np.asarray(self.log.places.city[self.place] != self.log.homes[self.user])

    def _beside(self, step: int) -> Neighbour:
        log, places = self.log, self.log.places
        rows = np.clip(self.rows + step, 0, len(log) - 1)
        exists, place = (log.user[rows] == self.user) & (rows != self.rows), log.place[rows]
        lat, lon = (each.astype(np.float32) for each in (places.lat[self.place], places.lon[self.place]))
        km = distance_km(lat, lon, places.lat[place].astype(np.float32), places.lon[place].astype(np.float32))
        elsewhere = exists & (places.city[place] != places.city[self.place])
        return Neighbour(exists, elsewhere, np.abs(log.time[rows] - self.time) / HOUR, km)

    @cached_property
    def before(self) -> Neighbour:
        return self._beside(-1)

    @cached_property
    def after(self) -> Neighbour:
        return self._beside(1)
