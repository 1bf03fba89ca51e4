"""What a log holds, as plain data: its totals, its cities, and who travels where (the paper's Table 2)."""

from collections import Counter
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


def _distinct(keys: Ints) -> Ints:
    # Asked for counts, NumPy sorts. Otherwise it hashes, which is many times slower on millions of distinct values.
    return np.unique(keys, return_counts=True)[0]


def flows(log: Log) -> list[Flow]:
    """The paper's Table 2: users, places and check-ins by home and visited city, the busiest pairs first."""
    names, count = log.places.cities, len(log.places)
    checkins, users, visited = Counter[int](), Counter[int](), np.empty(0, np.int64)

    def add(counts: Counter[int], pairs: Ints) -> None:
        counts.update(dict(zip(*(each.tolist() for each in np.unique(pairs, return_counts=True)), strict=True)))

    def pair(home: Ints, city: Ints) -> Ints:
        return home.astype(np.int64) * len(names) + city

    for part in log.parts():
        home = log.homes[part.user]
        add(checkins, pair(home, part.city))
        user, city = np.divmod(_distinct(pair(part.user, part.city)), len(names))
        add(users, pair(log.homes[user], city))
        visited = _distinct(np.append(visited, home.astype(np.int64) * count + part.place))
    add(pois := Counter[int](), pair(visited // count, log.places.city[visited % count]))
    return [
        Flow(
            home=names[n // len(names)], city=names[n % len(names)], users=users[n], pois=pois[n], checkins=checkins[n]
        )
        for n in sorted(checkins, key=lambda n: (-checkins[n], n))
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
    travel, by_city = flows(log), dict.fromkeys(log.places.cities.ids, 0)
    for flow in travel:
        by_city[flow["city"]] += flow["checkins"]
    return Summary(
        checkins=len(log),
        users=len(log.users),
        pois=len(log.places),
        categories=len(log.places.categories),
        visitor_checkins=sum(flow["checkins"] for flow in travel if flow["home"] != flow["city"]),
        first=to_iso(log.time.min()),
        last=to_iso(log.time.max()),
        cities=dict(sorted(by_city.items(), key=lambda each: -each[1])),
        flows=travel,
        private_pois=int(np.count_nonzero(~index.public)),
        kinds={kind: count for kind, count in zip((*KINDS, "unknown"), by_kind, strict=True) if count},
        category_kinds=_categories(log.places),
        outlier_accounts=[Outlier(user=log.users[n], checkins=int(rows[n])) for n in np.flatnonzero(~index.counted)],
        dropped=dict(log.dropped),
        notes=list(log.notes),
    )
