"""The parts of a log that the default model learns from.

Its examples are few beside a large log, so they come from some of the cities. A partition has all check-ins of everyone
who has been to its cities, so the crowd there and each history are as a request will find them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Bools
from uptdnet.data.log import Log
from uptdnet.index.accounts import outlier_accounts

_WHOLE_LOG, _ROWS, _PARTITIONS = 2_000_000, 1_000_000, 6


class Partition(NamedTuple):
    log: Log
    cities: Bools  # those of its log that are asked about


def _users_in(log: Log, city: int) -> Bools:
    span, users = log.places.span(city), np.zeros(len(log.users), bool)
    for part in log.parts():
        users[part.user[(part.place >= span.start) & (part.place < span.stop)]] = True
    return users


def _chosen(log: Log, random: np.random.Generator) -> Iterator[tuple[Bools, list[int]]]:
    """Each partition's users and cities. A city is drawn in proportion to its people."""
    weight, rows = np.bincount(log.places.city, log.visitors), np.diff(log.user_starts)
    drawn = np.argsort(random.exponential(size=len(weight)) / weight.clip(1e-9))[: np.count_nonzero(weight)].tolist()
    for _ in range(_PARTITIONS):
        users, cities = np.zeros(len(log.users), bool), list[int]()
        while drawn and rows[users].sum() < _ROWS:
            cities.append(drawn.pop(0))
            users |= _users_in(log, cities[-1])
        if cities:
            yield users, cities


def partitions(log: Log, random: np.random.Generator) -> tuple[int, Iterator[Partition]]:
    """How many there are, and each in turn. Neither outlier accounts nor unvisited places teach anything."""
    counted = ~outlier_accounts(log)
    if len(log) <= _WHOLE_LOG:
        whole = log if counted.all() and log.visitors.all() else log.select(counted[log.user])
        return 1, iter([Partition(whole, np.ones(len(whole.places.cities), bool))])

    def partition(users: Bools, cities: list[int]) -> Partition:
        part = log.select(np.repeat(users & counted, np.diff(log.user_starts)))
        return Partition(part, np.isin(log.places.cities.numbers(part.places.cities.ids), cities))

    chosen = list(_chosen(log, random))
    return len(chosen), (partition(*each) for each in chosen)
