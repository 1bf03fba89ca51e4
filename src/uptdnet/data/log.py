"""A clean log of check-ins."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import TYPE_CHECKING

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints, starts_in
from uptdnet.data.catalogue import Column, Places
from uptdnet.data.clock import SECOND
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary

if TYPE_CHECKING:
    from uptdnet.data.regions import Regions

REPEAT_WINDOW = 600 * SECOND
_ROWS_AT_ONCE = 2**21


def repeats(place: Ints, time: Ints, user: Ints | None = None) -> Bools:
    """Which rows merely repeat the one before: same user, same place, at most ten minutes later.

    Rows are in order of user, time and place id, so exact duplicates are neighbours and are caught too.
    """
    repeated = np.zeros(len(place), bool)
    repeated[1:] = (place[1:] == place[:-1]) & (time[1:] - time[:-1] <= REPEAT_WINDOW)
    if user is not None:
        repeated[1:] &= user[1:] == user[:-1]
    return repeated


def _find_homes(user: Ints, city: Ints) -> tuple[Ints, Ints]:
    """The users, and the home of each: the city with most of their rows, or the first by name of those that tie."""
    stays = np.flatnonzero(np.append(len(user) > 0, (user[1:] != user[:-1]) | (city[1:] != city[:-1])))
    pairs, pair = np.unique(user[stays].astype(np.int64) << 32 | city[stays], return_inverse=True)
    rows = np.bincount(pair, np.diff(stays, append=len(user)))
    user, city = np.divmod(pairs, 1 << 32)
    best = np.lexsort((city, -rows, user))[np.diff(user, prepend=-1) != 0]
    return user[best], city[best]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fixes:
    """Where each row put its place, for just the places whose rows disagree. A model file does not keep them."""

    rows: Ints  # of the log, in order
    lat: Floats  # NaN where the row has none
    lon: Floats
    city: Column
    cities_are_stated: bool  # in a column, and not found from the coordinates
    regions: "Regions | None"

    def select(self, rows: Bools) -> "Fixes | None":
        if not (kept := rows[self.rows]).any():
            return None
        city = Column(*self.city.values.keep_used(self.city.numbers[kept]))
        return replace(
            self, rows=np.cumsum(rows)[self.rows[kept]] - 1, lat=self.lat[kept], lon=self.lon[kept], city=city
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Log:
    """Check-ins in order of user, time and place id, without repeats. `places` may hold some that no row visits."""

    users: Vocabulary  # in sort order
    places: Places
    user: Ints  # int32
    place: Ints  # int32
    time: Ints  # int64, see `clock`
    offset: Ints  # int32, minutes ahead of UTC
    fixes: Fixes | None = None
    # A benchmark's own columns, such as `split`, with a value for each row. A model file does not keep them.
    marks: dict[str, Column] = field(default_factory=dict)
    # Each user's home, where a protocol has found it from other rows than these. UNKNOWN is a city that is not here.
    given_homes: Ints | None = None
    dropped: dict[str, int] = field(default_factory=dict)  # rows of the source that are not here, by reason
    notes: tuple[str, ...] = ()  # what reading had to assume
    store: tuple[str, int] | None = None  # the id of a live store whose check-ins it holds, and up to which version

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return (
            f"<Log: {len(self):,} check-ins, {len(self.users):,} users, "
            f"{len(self.places):,} places, {len(self.places.cities):,} cities>"
        )

    @cached_property
    def city(self) -> Ints:
        """The city of each row."""
        return self.places.city[self.place]

    @cached_property
    def user_starts(self) -> Ints:
        return starts_in(self.user, len(self.users))

    def span(self, user: int) -> slice:
        """The rows of a user."""
        return slice(int(self.user_starts[user]), int(self.user_starts[user + 1]))

    @cached_property
    def homes(self) -> Ints:
        if self.given_homes is not None:
            return self.given_homes
        homes = np.full(len(self.users), UNKNOWN, np.int32)
        for part in self.parts():
            users, cities = _find_homes(part.user, part.city)
            homes[users] = cities
        return homes

    def with_homes_of(self, other: "Log") -> "Log":
        """The same log, in which each user has the home that they have in the other. All must stand in that."""
        city = np.append(self.places.cities.numbers(other.places.cities.ids), np.int32(UNKNOWN))
        return replace(self, given_homes=city[other.homes[other.users.numbers(self.users.ids)]])

    @cached_property
    def away(self) -> Bools:
        """Which rows are a visitor's: outside the user's home."""
        return np.asarray(self.city != self.homes[self.user])

    @cached_property
    def visitors(self) -> Ints:
        """How many different users have been to each place."""
        visitors = np.zeros(len(self.places), np.int64)
        for part in self.parts():
            visitors += np.bincount(part.visits()[0], minlength=len(visitors))
        return visitors

    def visits(self) -> tuple[Ints, Ints, Ints]:
        """Each pair of a place and a user, in that order, with its number of check-ins."""
        pairs, visits = np.unique(self.place.astype(np.int64) << 32 | self.user, return_counts=True)
        return pairs >> 32, pairs & 0xFFFFFFFF, visits

    def parts(self) -> Iterator["Log"]:
        """Its rows, whole users at a time, so that work on all of them needs little memory."""
        cuts = np.unique(self.user.searchsorted(self.user[::_ROWS_AT_ONCE]), return_counts=True)[0]
        return map(self.with_rows, starmap(slice, pairwise([*cuts.tolist(), len(self)])))

    def busy(self, rows_a_place: int, rows_a_user: int) -> Bools:
        """Which rows remain when places with fewer rows go, and then users with fewer, in one pass."""
        kept = np.bincount(self.place)[self.place] >= rows_a_place
        return np.asarray(kept & (np.bincount(self.user, kept)[self.user] >= rows_a_user))

    def with_rows(self, rows: Bools | slice) -> "Log":
        """A log of these rows alone, in which users and places keep their numbers."""
        user, place, time, offset = self.user[rows], self.place[rows], self.time[rows], self.offset[rows]
        homes = self.given_homes
        return Log(
            users=self.users, places=self.places, user=user, place=place, time=time, offset=offset, given_homes=homes
        )

    def select(self, rows: Bools) -> "Log":
        """A log of these rows alone, numbered afresh: nothing in it tells of the other rows, but given homes."""
        users, user = self.users.keep_used(self.user[rows])
        places, place = self.places.keep_used(self.place[rows])
        time, offset, fixes = self.time[rows], self.offset[rows], self.fixes.select(rows) if self.fixes else None
        marks = {name: Column(*each.values.keep_used(each.numbers[rows])) for name, each in self.marks.items()}
        log = Log(
            users=users, places=places, user=user, place=place, time=time, offset=offset, fixes=fixes, marks=marks
        )
        return log if self.given_homes is None else log.with_homes_of(self)
