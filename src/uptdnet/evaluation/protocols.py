"""The protocols: which rows train, which are asked about, and what a model is told of each."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Bools, Ints
from uptdnet.data.clock import HOUR, SECOND, offset_at
from uptdnet.data.log import Log
from uptdnet.data.relocate import located_before_split, located_by
from uptdnet.data.splits import Split, by_sequence, by_time
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.sessions import FEWEST_ROWS, TEST, TRAIN, VALIDATION, sessions_of
from uptdnet.index.index import Index
from uptdnet.models.query import LONGEST_HISTORY, History, Mode, Query
from uptdnet.recommender.gazetteer import Names, find_city

# Each protocol, and how a model cuts validation rows of its own from that protocol's training rows.
SPLITS: dict[str, Split] = {"temporal": by_time, "paper": by_sequence, "sessions": by_time}
_PAPER_ROWS_A_PLACE, _PAPER_ROWS_A_USER = 10, 25
_FILTERS = {
    "paper": f"places with {_PAPER_ROWS_A_PLACE} check-ins, then users with {_PAPER_ROWS_A_USER}",
    "sessions": f"places with {FEWEST_ROWS} check-ins, then users with {FEWEST_ROWS}, then sessions with 2",
}


class Filtered(NamedTuple):
    """How many rows a protocol's filter took and left."""

    dropped: int
    kept: int


class Question(NamedTuple):
    query: Query
    target: int  # its slot, or UNKNOWN where it is no candidate
    candidates: Ints | slice  # the slots to rank


def asking_time(log: Log, row: int, mode: Mode) -> int:
    """When a check-in is asked about.

    In `predict` that is a second after the one before, and in `suggest` no earlier than the last even hour of UTC.
    """
    time, times = log.time.item(row), log.time[log.span(log.user.item(row))]
    earlier = int(times.searchsorted(time))
    at_once = [min(time, times.item(earlier - 1) + SECOND)] if earlier else []
    if mode == "suggest":
        return int(max([time - time % (2 * HOUR), *at_once]))
    return int(at_once[0] if mode == "predict" and at_once else time)


@dataclass(frozen=True, kw_only=True, eq=False)
class Benchmark:
    protocol: str
    log: Log  # all rows that the protocol keeps
    trains: Bools  # which of them train
    asked: Ints  # the rows that are queries
    withheld: Bools  # for each user, whether they were kept out of training
    blind_time: bool = False
    validation: bool = False
    everyone: bool = False  # whether locals are asked too
    homes_from: Log | None = None  # the log that says who lives where, if not the training rows
    filtered: Filtered | None = None
    followed: tuple[str, ...] = ()  # the log's own columns that decided the split or the queries

    @cached_property
    def train(self) -> Log:
        train = self.log.select(self.trains)
        return train if self.homes_from is None else train.with_homes_of(self.homes_from)

    @cached_property
    def index(self) -> Index:
        return Index(self.train)

    @cached_property
    def slices(self) -> dict[str, Bools]:
        """Which queries each slice holds. Discovery holds the same ones as new, ranked among fewer candidates."""
        log, asked = self.log, self.asked
        new, city = self._nothing_earlier(log.place), log.city[asked]
        slices = {"revisit": ~new, "new": new, "discovery": new, "arrival": self._nothing_earlier(log.city)}
        if self.withheld.any():
            slices["withheld"] = self.withheld[log.user[asked]]
        return slices | {f"to {log.places.cities[each]}": city == each for each in np.unique(city)}

    @cached_property
    def unreachable(self) -> Bools:
        """Which targets are neither in the training rows nor in the history."""
        return np.asarray(self.slices["new"] & ~np.isin(self.log.place[self.asked], self.log.place[self.trains]))

    def _nothing_earlier(self, key: Ints) -> Bools:
        """For each query, whether its user has no strictly earlier row with the same key."""
        log = self.log
        pairs = log.user.astype(np.int64) * (int(key.max()) + 1) + key
        _, first, which = np.unique(pairs, return_index=True, return_inverse=True)
        return np.asarray(log.time[first[which[self.asked]]] == log.time[self.asked])

    @cached_property
    def _everyone(self) -> History:
        """All rows, in the numbers of the training log."""
        log, places = self.log, self.train.places
        place = places.ids.numbers(log.places.ids.ids)
        place = np.where(place == UNKNOWN, len(places) + np.arange(len(place), dtype=np.int32), place)
        everyone = History.of(log, slice(None))
        everyone.place, everyone.city = place[log.place], places.cities.numbers(log.places.cities.ids)[log.city]
        everyone.category = places.categories.numbers([*log.places.categories.ids, None])[everyone.category]
        return everyone

    def questions(
        self,
        which: Ints | slice = slice(None),
        mode: Mode | None = None,
        *,
        leak: bool = False,
    ) -> Iterator[Question]:
        """Each query, in the numbers of the training log. Only with `leak` does it hold anything of the target."""
        log, train, everyone, user = self.log, self.train, self._everyone, UNKNOWN
        mode = mode or ("predict" if self.blind_time else "checkin")
        for row in self.asked[which].tolist():
            if log.user[row] != user:
                user = log.user.item(row)
                whole = everyone[log.span(user)]
                first_visits = whole.first_visits() if len(whole) > LONGEST_HISTORY else None
            time, city = log.time.item(row), everyone.city.item(row)
            history = whole.before(time).shortened(city, first_visits)
            time = asking_time(log, row, mode)
            if city == UNKNOWN:
                # The candidates are the history's places there alone. They stand as extras of a city that is known.
                here = history.place >= len(train.places)
                here[here] = log.places.city[history.place[here] - len(train.places)] == log.city[row]
                history = history[:]
                history.city = np.where(here, np.int32(0), history.city)
            query = Query(
                index=self.index,
                city=max(city, 0),
                time=time,
                offset=offset_at(time, log.places.city_zones[log.city[row]]),
                history=history,
                mode=mode,
                user=train.users.number(log.users[user]),
                leaked=(float(everyone.lat[row]), float(everyone.lon[row])) if leak else None,
            )
            target = int(everyone.place[row])
            if target < len(train.places):
                slot = target - query.span.start
            else:
                slot = int(query.slots[history.place == target].max(initial=UNKNOWN))
            yield Question(query, slot, np.unique(query.slots[here]) if city == UNKNOWN else slice(None))


def _part_names(listed: str, known: Names) -> Iterator[str]:
    """Part at the commas, but not at those within a name, as in `Washington, DC,Baltimore`."""
    parts = [part for part in listed.split(",") if part.strip()]
    while parts:
        taken = max(count for count in range(1, len(parts) + 1) if count == 1 or known.matches(",".join(parts[:count])))
        yield ",".join(parts[:taken])
        del parts[:taken]


def _in_cities(log: Log, names: Sequence[str]) -> Log:
    known = Names(log.places.cities)
    names = list(_part_names(names, known)) if isinstance(names, str) else names
    cities = [find_city(known, name) for name in names]
    return log.select(np.isin(log.city, cities) & np.isin(log.homes, cities)[log.user])


def _away(log: Log, homes_from: Log) -> Bools:
    """Which rows lie outside the home that their user has in the other log. A user who is not there has none."""
    user = homes_from.users.numbers(log.users.ids)[log.user]
    city = homes_from.places.cities.numbers(log.places.cities.ids)[log.city]
    return np.asarray((user != UNKNOWN) & (city != homes_from.homes[user]))


def _for_visitors(
    log: Log, protocol: str, cities: Sequence[str] | None, validation: bool, everyone: bool | None
) -> Benchmark:
    """The protocols `temporal` and `paper`."""
    split = SPLITS[protocol]
    log = located_before_split(log, split, validation)
    if cities:
        log = _in_cities(log, cities)
    unfiltered, filtered = log, None
    if protocol == "paper":
        log = log.select(log.busy(_PAPER_ROWS_A_PLACE, _PAPER_ROWS_A_USER))
        filtered = Filtered(len(unfiltered) - len(log), len(log))
    if validation and len(log):
        log = log.select(split(log))
    if not (len(log) and (trains := split(log)).any()):
        raise UptdnetError(_nothing_to_ask(protocol, filtered))
    log = located_by(log, trains)
    homes_from = unfiltered if protocol == "paper" else None
    asked = ~trains & _away(log, homes_from or log.select(trains))
    everyone = not asked.any() if everyone is None else everyone
    return Benchmark(
        protocol=protocol,
        log=log,
        trains=trains,
        asked=np.flatnonzero(~trains if everyone else asked),
        withheld=np.zeros(len(log.users), bool),
        everyone=everyone,
        homes_from=homes_from,
        filtered=filtered,
    )


def _for_sessions(log: Log, cities: Sequence[str] | None, validation: bool) -> Benchmark:
    if cities:
        log = _in_cities(located_by(log, sessions_of(log).part == TRAIN), cities)
    (kept, part, asked), held_out = sessions_of(log), VALIDATION if validation else TEST
    rows, followed = kept & (part <= held_out), tuple(each for each in ("split", "scored") if each in log.marks)
    filtered = None if followed else Filtered(int((~kept).sum()), int(kept.sum()))
    if not (trains := part[rows] == TRAIN).any():
        raise UptdnetError(_nothing_to_ask("sessions", filtered))
    log = located_by(log.select(rows), trains)
    return Benchmark(
        protocol="sessions",
        log=log,
        trains=trains,
        asked=np.flatnonzero((asked & (part == held_out))[rows]),
        withheld=np.zeros(len(log.users), bool),
        everyone=True,
        filtered=filtered,
        followed=followed,
    )


def make_benchmark(
    log: Log,
    protocol: str = "temporal",
    *,
    cities: Sequence[str] | None = None,
    validation: bool = False,
    blind_time: bool = False,
    withhold_users: float = 0,
    everyone: bool | None = False,
) -> Benchmark:
    """Split a log. With `validation`, the test rows are set aside, and validation rows are asked about instead.

    With `everyone`, locals' check-ins are asked about too; with None, only if no visitor's would be. The protocol
    `sessions` always asks everyone.
    """
    if protocol not in SPLITS:
        raise UptdnetError(f"There is no protocol {protocol!r}. Choose {' or '.join(SPLITS)}.")
    if not 0 <= withhold_users < 1:
        raise UptdnetError(f"The share of users to withhold is from 0 to below 1, not {withhold_users}.")
    if protocol == "sessions":
        whole = _for_sessions(log, cities, validation)
    else:
        whole = _for_visitors(log, protocol, cities, validation, everyone)
    if not len(whole.asked):
        raise UptdnetError(_nothing_to_ask(protocol, whole.filtered))
    # By a hash of the id, so that the same people are withheld from every model, seed and version of the log.
    withheld = np.array([zlib.crc32(user.encode()) for user in whole.log.users.ids]) < withhold_users * 2**32
    if not (trains := whole.trains & ~withheld[whole.log.user]).any():
        raise UptdnetError(f"Withholding {withhold_users} of the users leaves none to train on. Give a smaller share.")
    return replace(whole, trains=trains, withheld=withheld, blind_time=blind_time, validation=validation)


def _nothing_to_ask(protocol: str, filtered: Filtered | None) -> str:
    needs = "later check-ins outside their users' home cities. `uptdnet inspect` shows who travels where"
    if protocol == "sessions":
        needs = "held-out rows that are marked as scored or, without that column, end a session at a known place"
    message = f"The {protocol} protocol finds nothing to evaluate: it needs training rows, and {needs}."
    if filtered and filtered.dropped:
        message += f" {filter_note(protocol, *filtered)} The temporal protocol keeps all."
    return message


def filter_note(protocol: str, dropped: int, kept: int) -> str:
    return f"The protocol's filter took {dropped:,} rows and left {kept:,}: it keeps {_FILTERS[protocol]}."
