"""What one destination city's network learns from, in that network's own numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints, starts_of
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.models.neural.batching import Batch, Pieces, Trails
from uptdnet.models.neural.settings import NeuralSettings
from uptdnet.models.query import History, Query

# A small city takes smaller batches, or it would get too few steps to learn anything.
_STEPS_AN_EPOCH, _SMALLEST_BATCH = 16, 32
# Each visitor brings a whole history from home to every city that they pass through. So that fitting takes time in
# step with the log, an epoch draws at most so many times the city's own check-ins from those, and at most so many more.
_HOME_TIMES, _HOME_MORE = 10, 5_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Homes:
    """The check-ins that a city's visitors made in their own home cities, and the places that they went to there."""

    rows: Ints  # in the log
    trails: Trails
    city: Ints  # of each place, ascending
    category: Ints  # of each place, in the log's numbers

    def draw(self, most: int, window: int, random: np.random.Generator) -> Pieces | None:
        """About `most` training steps at most. They are in order of city, so that a batch needs few cities' scores."""
        if not self.trails.trains.any():
            return None
        pieces = self.trails.shuffled(window, random)
        first = pieces.first[: np.cumsum(pieces.stop - pieces.first).searchsorted(most) + 1]
        return pieces.take(np.argsort(self.city[self.trails.target[first]], kind="stable"))


@dataclass(frozen=True, kw_only=True, eq=False)
class City:
    """Places are numbered from 0, and one more, `blank`, stands for none or an unknown one. Visitors precede locals."""

    rows: Ints  # in the log
    trails: Trails
    users: Ints  # each one's number in the log
    visitors: int
    position: Floats  # (place, 2)
    category: Ints  # of each place, in the log's numbers
    homes: Homes | None

    @property
    def places(self) -> int:
        return len(self.position)

    @property
    def blank(self) -> int:
        return self.places

    @cached_property
    def categories(self) -> Ints:
        """The category of each place and of the blank one, numbered from 0 within this city."""
        return np.unique(np.append(self.category, UNKNOWN), return_inverse=True)[1]

    @cached_property
    def _user_numbers(self) -> dict[int, int]:
        return {user: number for number, user in enumerate(self.users.tolist())}

    def training_on(self, rows: Bools) -> "City":
        """The same city, learning from these rows of the log alone."""
        homes = self.homes and replace(self.homes, trails=self.homes.trails.training_on(rows[self.homes.rows]))
        return replace(self, trails=self.trails.training_on(rows[self.rows]), homes=homes)

    def epoch(self, settings: NeuralSettings, random: np.random.Generator, device: str = "cpu") -> Iterator[Batch]:
        """Every training step once, in random order, each batch with its share of the check-ins at home."""
        window, homes = settings.window, self.homes
        here = self.trails.shuffled(window, random)
        most = min(here.size * _HOME_TIMES, here.size + _HOME_MORE)
        there = homes.draw(most, window, random) if homes else None
        count = max(here.size, there.size if there else 0)
        size = min(settings.batch_size, max(_SMALLEST_BATCH, count // _STEPS_AN_EPOCH))
        runs = here.split(-(-count // size))
        at_home = there.split(len(runs)) if there else []
        for run, turn in zip(runs, random.permutation(len(runs)), strict=True):
            home = homes.trails.batch(at_home[turn], window, device) if homes and turn < len(at_home) else None
            yield replace(self.trails.batch(run, window, device), home=home)

    def ask(self, queries: Sequence[Query], window: int) -> Batch:
        """A batch with one asked step for each query: a check-in at its time, whose place is not known."""
        parts, places = [], []
        for query in queries:
            here = np.flatnonzero(query.slots >= 0)
            lat, lon = query.leaked or (np.nan, np.nan)
            request = UNKNOWN, query.time, query.offset, lat, lon, query.city, UNKNOWN
            columns = (getattr(query.history, each.name)[here] for each in fields(History))
            parts.append([np.append(column, last) for column, last in zip(columns, request, strict=True)])
            places.append(np.append(np.minimum(query.slots[here], self.blank), self.blank))
        sequence = np.repeat(np.arange(len(queries)), [len(each) for each in places])
        user = np.array([self._user_numbers.get(query.user, UNKNOWN) for query in queries])
        rows = History(*map(np.concatenate, zip(*parts, strict=True)))
        trails = Trails.of(rows, sequence=sequence, user=user[sequence], place=np.concatenate(places), blank=self.blank)
        return trails.batch(trails.pieces(np.diff(sequence, append=-1) != 0, window), window)


class LogByCity:
    """A log indexed by city, so that taking one city out of it costs time in step with that city alone."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self._rows = np.argsort(log.city, kind="stable")
        self._starts = starts_of(log.city, len(log.places.cities))
        self._home_rows = np.flatnonzero(~log.away)
        self._home_starts = starts_of(log.user[self._home_rows], len(log.users))

    def city(self, number: int, *, locals_too: bool, homes: bool = False) -> City:
        log, span = self.log, self.log.places.span(number)
        rows = self._rows[self._starts[number] : self._starts[number + 1]]
        away = log.away[rows]
        rows = np.concatenate([rows[away], rows[~away & locals_too]])
        users = log.user[rows[np.diff(log.user[rows], prepend=-1) != 0]]
        visitors = users[log.homes[users] != number]
        return City(
            rows=rows,
            trails=self._trails(rows, log.place[rows] - span.start, span.stop - span.start),
            users=users,
            visitors=len(visitors),
            position=np.stack([log.places.lat[span], log.places.lon[span]], axis=1),
            category=log.places.category[span],
            homes=self._homes(visitors) if homes and len(visitors) else None,
        )

    def _homes(self, visitors: Ints) -> Homes:
        starts, places = self._home_starts, self.log.places
        rows = np.concatenate([self._home_rows[starts[user] : starts[user + 1]] for user in visitors])
        seen, place = np.unique(self.log.place[rows], return_inverse=True)
        trails = self._trails(rows, place, len(seen))
        return Homes(rows=rows, trails=trails, city=places.city[seen], category=places.category[seen])

    def _trails(self, rows: Ints, place: Ints, blank: int) -> Trails:
        """Users are numbered in the order in which they stand in `rows`."""
        user = np.cumsum(np.diff(self.log.user[rows], prepend=-1) != 0) - 1
        return Trails.of(History.of(self.log, rows), sequence=user, user=user, place=place, blank=blank)
