"""What a log holds, as plain data: its totals, its cities, and who travels where (the paper's Table 2)."""

from typing import TypedDict

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.catalogue import Places
from uptdnet.data.clock import to_iso
from uptdnet.data.kinds import KINDS, interpret
from uptdnet.data.log import Log
from uptdnet.index.index import Index


class Flow(TypedDict):
    """The check-ins that people from `home` made in `city`. Where the two are the same, they are the locals'."""

    home: str
    city: str
    users: int
    pois: int
    checkins: int


class Category(TypedDict):
    """How a category was taken. Without a kind, its places are judged by how people use them."""

    category: str
    kind: str | None
    subkind: str | None
    places: int


class Outlier(TypedDict):
    user: str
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
    private_pois: int
    kinds: dict[str, int]  # places by kind, with `unknown` for none
    category_kinds: list[Category]  # those without a kind first, then the commonest
    outlier_accounts: list[Outlier]  # left out of the crowd and of training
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


def _categories(places: Places) -> list[Category]:
    counts = np.bincount(
        np.append(places.category, places.other_categories[1]) + 1, minlength=len(places.categories) + 1
    )
    found = [
        Category(category=name, kind=interpret(name).kind, subkind=interpret(name).subkind, places=count)
        for name, count in zip(places.categories.ids, counts[1:].tolist(), strict=True)
    ]
    return sorted(found, key=lambda each: (each["kind"] is not None, -each["places"]))


def summarise(log: Log) -> Summary:
    """Everything that `uptdnet inspect` shows. It names no place, and no user but an outlier account."""
    index, rows = Index(log), np.diff(log.user_starts)
    by_kind = np.bincount(index.places.kind % (len(KINDS) + 1), minlength=len(KINDS) + 1).tolist()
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
        private_pois=int(np.count_nonzero(~index.public)),
        kinds={kind: count for kind, count in zip((*KINDS, "unknown"), by_kind, strict=True) if count},
        category_kinds=_categories(log.places),
        outlier_accounts=[Outlier(user=log.users[n], checkins=int(rows[n])) for n in np.flatnonzero(~index.counted)],
        dropped=dict(log.dropped),
        notes=list(log.notes),
    )
