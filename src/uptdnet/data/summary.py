"""What a log holds, as plain data: its totals, its cities, and who travels where (the paper's Table 2)."""

from typing import TypedDict

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import to_iso
from uptdnet.data.log import Log


class Flow(TypedDict):
    """The check-ins that people from `home` made in `city`. Where the two are the same, they are the locals'."""

    home: str
    city: str
    users: int
    pois: int
    checkins: int


class Summary(TypedDict):
    checkins: int
    users: int
    pois: int
    categories: int
    visitor_checkins: int
    first: str
    last: str
    cities: dict[str, int]  # check-ins by city, busiest first
    flows: list[Flow]
    dropped: dict[str, int]
    notes: list[str]


def _distinct(group: Ints, member: Ints) -> Ints:
    """How many different members each group has."""
    width = int(member.max()) + 1
    # Asked for counts, NumPy sorts. Otherwise it hashes, which is many times slower on millions of distinct values.
    pairs, _ = np.unique(group.astype(np.int64) * width + member, return_counts=True)
    return np.bincount(pairs // width)


def flows(log: Log) -> list[Flow]:
    """The paper's Table 2: users, places and check-ins by home and visited city, the busiest pairs first."""
    names = log.places.cities
    pair = log.homes[log.user].astype(np.int64) * len(names) + log.city
    pairs, checkins = np.unique(pair, return_counts=True)
    group = np.searchsorted(pairs, pair)
    users, pois = _distinct(group, log.user), _distinct(group, log.place)
    home, city = np.divmod(pairs, len(names))
    return [
        Flow(
            home=names[home[n]], city=names[city[n]], users=int(users[n]), pois=int(pois[n]), checkins=int(checkins[n])
        )
        for n in np.argsort(-checkins, kind="stable")
    ]


def summarise(log: Log) -> Summary:
    """Everything that `uptdnet inspect` shows. It names no user and no place."""
    by_city = np.bincount(log.city, minlength=len(log.places.cities))
    return Summary(
        checkins=len(log),
        users=len(log.users),
        pois=len(log.places),
        categories=len(log.places.categories),
        visitor_checkins=int(log.away.sum()),
        first=to_iso(log.time.min()),
        last=to_iso(log.time.max()),
        cities={log.places.cities[city]: int(by_city[city]) for city in np.argsort(-by_city, kind="stable")},
        flows=flows(log),
        dropped=dict(log.dropped),
        notes=list(log.notes),
    )
