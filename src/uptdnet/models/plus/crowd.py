"""What everyone's check-ins say of each place, and the indexes for looking them up."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Array, Bools, Floats, Ints, starts_of
from uptdnet.data.catalogue import Places
from uptdnet.data.clock import DAY, HOUR, local_day, local_hour, local_weekday
from uptdnet.data.geo import KM_A_DEGREE, to_xyz
from uptdnet.data.log import Log, find_homes
from uptdnet.models.plus import inputs as col

_MOST_KINDS = 1_000  # Rarer categories count as none, which bounds the tables of category by category.
_HOURS_APART = np.abs((np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12)
_HOUR_BLUR = np.exp(-0.5 * (_HOURS_APART / 1.25) ** 2) / np.sqrt(2 * np.pi) / 1.25


class Crowd(NamedTuple):
    """Tables by place have a blank last entry for unknown places, and those by kind one for no category."""

    # The check-ins, in the log's order.
    user: Ints
    place: Ints
    time: Ints
    weight: Floats  # less where the user goes there often, so that each person has about one vote
    away: Bools
    end: Ints  # (1,) the time of the last one

    # Indexes: each `*_starts` cuts the array after it into one run a place or a user.
    visit_starts: Ints
    visits: Ints  # each place's rows, oldest first
    guest_starts: Ints
    guests: Ints  # each place's users
    haunt_starts: Ints
    haunts: Ints  # each user's places, in order

    xyz: Floats  # (3, place)
    kind: Ints  # (place + 1,) the category, where it is a common one
    kinds: Ints  # (category + 1,) the kind of each category
    standing: Floats  # (STANDING, place + 1)
    profile: Floats  # (place + 1, the columns from GLANCE to PROFILE_END)
    hour_lift: Floats  # (24, place + 1)
    weekend_lift: Floats  # (2, place + 1)
    rhythm: Floats  # (place + 1, 4) its hours in brief
    kind_profile: Floats  # (kind + 1, the columns from PROFILE_END to KIND_END)
    kind_hour_lift: Floats  # (24, kind + 1)
    kind_share: Floats  # (kind + 1,)
    kind_next: Floats  # (kind + 1, kind + 1) the lift of the second after the first
    kind_likeness: Floats  # (kind + 1, kind + 1) the lift of the second among those who like the first
    city_profile: Floats  # (city, 2) people and places


class Atlas:
    """What the crowds of one log have in common: its places' positions and kinds, and its rows in order of place."""

    def __init__(self, log: Log) -> None:
        places = log.places
        self.log = log
        self.xyz = np.ascontiguousarray(to_xyz(places.lat, places.lon).T, np.float32)
        sizes = np.bincount(places.category[places.category >= 0], minlength=len(places.categories))
        common = np.argsort(-sizes, kind="stable")[:_MOST_KINDS]
        self.kinds = np.full(len(sizes) + 1, len(common), np.int32)
        self.kinds[common] = np.arange(len(common))
        self.kind = self.kinds[np.append(places.category, -1)]
        self.cells = {km: _cells(places, km) for km in (0.15, 0.7, 4.0)}
        self.by_place = np.lexsort((log.time, log.place)).astype(np.int32)
        # Pairs of a user and a place, in that order.
        pairs, self.pair = np.unique(log.user.astype(np.int64) * len(places) + log.place, return_inverse=True)
        self.pair_user, self.pair_place = (each.astype(np.int32) for each in np.divmod(pairs, len(places)))
        self.pairs_by_place = np.argsort(self.pair_place, kind="stable")
        # With places that nobody has visited in the log, every place is a candidate. Otherwise only the crowd's are.
        self.has_catalogue = not log.visitors.all()


def _cells(places: Places, km: float) -> list[Ints]:
    """Each place's cell in four grids, shifted against each other so that no edge matters much."""
    north, east = places.lat * KM_A_DEGREE / km, places.lon * KM_A_DEGREE / km
    east = east * np.cos(np.radians(places.lat[places.city_starts[places.city]]))
    shifts = (0, 0.25), (0.25, 0.75), (0.5, 0), (0.75, 0.5)
    return [np.unique(np.floor(north + a) * 2**22 + np.floor(east + b), return_inverse=True)[1] for a, b in shifts]


def _table(row: Ints, column: Ints, shape: tuple[int, int], weights: Floats | None = None) -> Floats:
    cell = row.astype(np.int64) * shape[1] + column
    return np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape).astype(np.float32)


def _shares(counts: Array, prior: Floats, strength: float) -> Floats:
    """Each row as shares, drawn towards `prior` as if by `strength` more observations."""
    return np.asarray((counts + strength * prior) / (counts.sum(axis=-1, keepdims=True) + strength), np.float32)


def _mean(groups: Ints, size: int, values: Floats | Bools, weights: Floats, strength: float = 1) -> Floats:
    """Each group's weighted mean, less that of all values, and drawn towards zero."""
    centred = values - (values * weights).sum() / max(weights.sum(), 1e-9)
    return np.bincount(groups, centred * weights, size) / (np.bincount(groups, weights, size) + strength)


def _columns(columns: dict[int, Floats], start: int, stop: int) -> Floats:
    return np.stack([columns[each] for each in range(start, stop)], axis=1, dtype=np.float32)


def gather(atlas: Atlas, rows: Bools) -> Crowd:
    """The crowd of these rows alone. Users and places keep their numbers in the log."""
    log, places = atlas.log, atlas.log.places
    size, kinds, cities = len(places) + 1, int(atlas.kinds[-1]) + 1, len(places.cities)
    user, place, time, offset = log.user[rows], log.place[rows], log.time[rows], log.offset[rows]
    kind, city, end = atlas.kind[place], places.city[place], time.max()
    away = city != find_homes(user, city, len(log.users))[user]
    pair_visits = np.bincount(atlas.pair[rows], minlength=len(atlas.pair_user))
    vote = 1 / pair_visits[atlas.pair[rows]]  # One person's visits to a place add up to 1.
    weight = vote**0.75

    def count(values: Floats) -> Array:
        return np.bincount(place, values, size)

    follows = np.append(False, user[1:] == user[:-1])
    precedes = np.roll(follows, -1)
    arrives = follows & (city != np.roll(city, 1))
    pause = np.log(np.clip((time - np.roll(time, 1)) / HOUR, 0.02, 100))
    step = np.log(np.minimum(np.linalg.norm(np.diff(atlas.xyz[:, place], prepend=np.float32(0)), axis=0), 30) + 0.05)
    hour, weekend = local_hour(time, offset), (local_weekday(time, offset) >= 5).astype(np.int32)

    visits, people, tourists = np.bincount(place, minlength=size), count(vote), count(vote * away)
    _, stay, stay_rows = np.unique(user.astype(np.int64) * cities + city, return_inverse=True, return_counts=True)
    city_people, city_tourists = (np.bincount(city, each / stay_rows[stay], cities) for each in (1, away))
    place_city = np.append(places.city, 0)
    by_place = (np.cumsum(rows, dtype=np.int32) - 1)[atlas.by_place[rows[atlas.by_place]]]
    visit_starts = starts_of(place, size)
    first, last = (time[by_place.take(each, mode="clip")] for each in (visit_starts[:-1], visit_starts[1:] - 1))
    new_day = np.append(True, (np.diff(local_day(time, offset)[by_place]) != 0) | (np.diff(place[by_place]) != 0))
    seen = visits > 0
    listed = np.append(seen[:-1] | atlas.has_catalogue, False)

    def around(km: float, values: Array) -> Floats:
        total = sum(np.bincount(cell, values[:-1])[cell] for cell in atlas.cells[km]) / len(atlas.cells[km])
        return np.asarray(np.log1p(np.maximum(np.append(total, 0) - values, 0)) * listed)

    columns = {
        col.PEOPLE: np.log1p(people),
        col.TOURISTS: np.log1p(tourists),
        col.LATELY: np.log1p(3 * count(weight * np.exp((time - end) / (30 * DAY)))),
        col.ARRIVALS: np.log1p(count(weight * arrives)),
        col.VISITS: np.log1p(visits),
        col.LOCALS: np.log1p(np.maximum(people - tourists, 0)),
        col.REACH: np.sqrt(people / (city_people[place_city] + 2)),
        col.TOURIST_REACH: np.sqrt(tourists / (city_tourists[place_city] + 2)),
        col.TOURIST_SHARE: tourists / (people + 1),
        col.CASUAL: np.log1p(count(vote * 4 / np.sqrt(stay_rows[stay]))),
        col.RETURN_RATE: count(vote * (1 - vote)) / (people + 1),
        col.TOURIST_RETURN_RATE: count(vote * (1 - vote) * away) / (tourists + 1),
        col.BUSY_DAYS: np.log1p(np.bincount(place[by_place], new_day, size)),
        col.QUIET_FOR: np.log1p((end - last) / DAY) * seen,
        col.OPEN_FOR: np.log1p((end - first) / DAY) * seen,
        col.ARRIVAL_SHARE: _mean(place, size, arrives, weight * follows),
        col.DEPARTURE_SHARE: _mean(place, size, np.roll(arrives, -1), weight * precedes),
        col.PAUSE_BEFORE: _mean(place, size, pause, weight * follows),
        col.PAUSE_AFTER: _mean(place, size, np.roll(pause, -1), weight * precedes),
        col.STEP_BEFORE: _mean(place, size, step, weight * follows),
        col.BUSTLE_100_M: around(0.15, people),
        col.BUSTLE_500_M: around(0.7, people),
        col.BUSTLE_3_KM: around(4.0, people),
        col.PLACES_100_M: around(0.15, seen.astype(float)),
    }

    kind_people = np.bincount(kind, vote, kinds)
    kind_share = _shares(kind_people, np.full(kinds, 1 / kinds), kinds / 2)
    columns |= {
        col.KIND_SHARE: np.log(kind_share),
        col.KIND_PEOPLE: np.log((kind_people + 1) / (np.bincount(atlas.kind, seen, kinds) + 1)),
        col.KIND_RETURN_RATE: _mean(kind, kinds, 1 - vote, vote, 5),
        col.KIND_TOURIST_LIFT: np.log(_shares(np.bincount(kind, vote * away, kinds), kind_share, kinds) / kind_share),
        col.KIND_ARRIVAL_SHARE: _mean(kind, kinds, arrives, weight * follows, 5),
        col.KIND_PAUSE_BEFORE: _mean(kind, kinds, pause, weight * follows, 5),
    }

    def shares_of_time(slot: Ints, blur: Floats) -> tuple[Floats, Floats]:
        """Each place's and each kind's share of check-ins in each slot of time, over that of all places."""
        by_kind = _table(kind, slot, (kinds, len(blur)), weight) @ blur
        overall = _shares(by_kind.sum(axis=0), np.full(len(blur), 1 / len(blur)), len(blur))
        of_kind = _shares(by_kind, overall, 6)
        of_place = _shares(_table(place, slot, (size, len(blur)), np.sqrt(vote)) @ blur, of_kind[atlas.kind], 3)
        return of_place / overall, of_kind / overall

    hour_lift, kind_hour_lift = shares_of_time(hour, _HOUR_BLUR.astype(np.float32))
    weekend_lift, _ = shares_of_time(weekend, np.eye(2, dtype=np.float32))
    angle = np.arange(24) * np.pi / 12
    waves = np.stack([np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)], axis=1) / 12

    soon = follows & (pause < np.log(12))
    moves = _table(np.roll(kind, 1)[soon], kind[soon], (kinds, kinds), weight[soon])
    met = pair_visits > 0
    guests = atlas.pairs_by_place[met[atlas.pairs_by_place]]
    return Crowd(
        user=user,
        place=place,
        time=time,
        weight=weight.astype(np.float32),
        away=away,
        end=np.array([end]),
        visit_starts=visit_starts,
        visits=by_place,
        guest_starts=starts_of(atlas.pair_place[met], size),
        guests=atlas.pair_user[guests],
        haunt_starts=starts_of(atlas.pair_user[met], len(log.users)),
        haunts=atlas.pair_place[met],
        xyz=atlas.xyz,
        kind=atlas.kind,
        kinds=atlas.kinds,
        standing=_columns(columns, 0, col.STANDING).T.copy(),
        profile=_columns(columns, col.GLANCE, col.PROFILE_END),
        hour_lift=np.log(hour_lift).T.copy(),
        weekend_lift=np.log(weekend_lift).T.copy(),
        rhythm=np.log(hour_lift) @ waves.astype(np.float32),
        kind_profile=_columns(columns, col.PROFILE_END, col.KIND_END),
        kind_hour_lift=np.log(kind_hour_lift).T.copy(),
        kind_share=kind_share,
        kind_next=np.log(_shares(moves, kind_share, 30) / kind_share),
        kind_likeness=_likeness(atlas.pair_user[met], atlas.kind[atlas.pair_place[met]], kind_share),
        city_profile=np.log1p([city_people, np.bincount(place_city, seen, cities)]).T.astype(np.float32, order="C"),
    )


def _likeness(user: Ints, kind: Ints, share: Floats) -> Floats:
    """How much likelier each kind is among the other places of people who went to a place of another."""
    from scipy.sparse import csr_array

    counts = csr_array((np.ones(len(user), np.float32), (user, kind)))
    counts.resize(counts.shape[0], len(share))
    weighed = counts.multiply(1 / np.maximum(counts.sum(axis=1), 1)[:, None]).tocsr()
    together = (weighed.T @ counts).toarray()
    np.fill_diagonal(together, np.maximum(together.diagonal() - weighed.sum(axis=0), 0))
    return np.ascontiguousarray(np.log(_shares(together, share, 3) / share), np.float32)
