"""Retrieval: a rough chance for every place in the city, from which candidates are chosen.

A request takes the likeliest, and a training example draws its negative samples by the same chances.
"""

import math

import numpy as np

from uptdnet.arrays import Array, Bools, Floats, Ints, ranks_within
from uptdnet.compiled import compiled
from uptdnet.index.index import Index
from uptdnet.index.lifts import lifts
from uptdnet.models.plus.batch import Batch, Origin, Rows, fade, hour_of, on_map

_ANCHORS, _ROWS = 10, 1_000  # of the user's latest places, and check-ins
_FINER_BITS = 20
_POPULAR, _NEAR, _NEAR_OWN, _OWN = 0.2, 0.3, 0.15, 0.35  # the share of the chances that goes to such places
_ONE, _NEAR_KM2, _NEAR_OWN_KM2 = np.float32(1), np.float32(0.01), np.float32(0.15)


def _popularity(index: Index, number: int) -> Floats:
    """(24, slot)"""
    city, by_hour = index.city(number), index.derived(lifts, number).hour
    # Of places that nobody has visited, a shortlist takes the most central of each subkind, and not all of one.
    group = np.where(city.people, -2, city.layout.subkind)
    rank = ranks_within(group, np.lexsort((np.hypot(city.layout.x, city.layout.y), group)))
    people = city.count(0.3 + 2 * np.exp(-city.age / 0.15)) + 0.1 / np.where(city.people, 1, np.sqrt(1 + rank / 5))
    return np.asarray(people * np.sqrt(by_hour[:, :-1]), np.float32, order="C")


@compiled
def _mix(
    rows: Rows,
    queries: Array,
    popularity: Floats,
    public: Bools,
    xs: Floats,
    ys: Floats,
    origin: Origin,
    parts: Floats,
    out: Floats,
) -> None:
    size, near, near_own = popularity.shape[1], parts[0], parts[1]
    for q in range(len(queries)):
        query, chances = queries[q], out[q]
        popular = popularity[int(hour_of(query.time, query.offset) + 0.5) % 24]
        for slot in range(size):
            near[slot] = near_own[slot] = 0
        own, anchors, steps = 1e-9, 0, 0
        for row in range(query.end - 1, max(query.begin, query.end - _ROWS) - 1, -1):
            if rows.city[row] != query.city:
                continue
            x, y = on_map(rows.lat[row], rows.lon[row], origin)
            if anchors < _ANCHORS and not chances[rows.slot[row]] and x == x:
                anchors += 1
                for slot in range(size):
                    near_own[slot] += _ONE / (_NEAR_OWN_KM2 + (xs[slot] - x) ** 2 + (ys[slot] - y) ** 2)
            weight = fade(steps / 15) + 0.02
            chances[rows.slot[row]] += weight
            own, steps = own + weight, steps + 1
        x, y = on_map(query.lat, query.lon, origin)
        for slot in range(size if x == x else 0):
            root = np.sqrt(_NEAR_KM2 + (xs[slot] - x) ** 2 + (ys[slot] - y) ** 2)
            near[slot] = _ONE / (root * np.sqrt(root))
        all_popular = all_near = all_near_own = np.float32(1e-4)
        for slot in range(size):  # Of public places alone, so that no score tells of a private one nearby.
            weight = popular[slot] * np.float32(public[slot])
            all_popular += weight
            all_near += weight * near[slot]
            all_near_own += weight * near_own[slot]
        scale = np.float32(_OWN / own)
        for slot in range(len(chances)):
            chances[slot] = chances[slot] * scale + np.float32(1e-9)
        one, two, three = (
            np.float32(_POPULAR / all_popular),
            np.float32(_NEAR / all_near),
            np.float32(_NEAR_OWN / all_near_own),
        )
        for slot in range(size):
            chances[slot] += popular[slot] * (one + two * near[slot] + three * near_own[slot])


def rough_chances(batch: Batch) -> Floats:
    """(query, slot): a mix of the popular, what is near the user or their places, and their own places."""
    layout, out = batch.source.places.city(batch.city), np.zeros((len(batch.queries), batch.size), np.float32)
    popularity, parts = batch.source.derived(_popularity, batch.city), np.empty((2, layout.size), np.float32)
    _mix(
        batch.rows,
        batch.queries,
        popularity,
        batch.source.public[layout.span],
        layout.x,
        layout.y,
        layout.origin,
        parts,
        out,
    )
    return out


@compiled
def _take_largest(bits: Ints, counts: Ints, slots: Ints) -> None:
    """The bits of a positive float sort as it does, so their upper ones make a histogram on a logarithmic scale."""
    for q in range(len(bits)):
        row, count, room, bar = bits[q], counts[q], slots.shape[1], counts.shape[1] - 1
        for slot in range(len(row)):
            count[(row[slot] >> _FINER_BITS) + (row[slot] > 0)] += 1
        while count[bar] < room:
            room, bar = room - count[bar], bar - 1
        taken = 0
        for slot in range(len(row)):
            level = (row[slot] >> _FINER_BITS) + (row[slot] > 0)
            if level > bar or (level == bar and room > 0):
                slots[q, taken], taken, room = slot, taken + 1, room - (level == bar)


def shortlists(wanted: Floats, length: int) -> Ints:
    """Of each row, the slots with the largest values, to within a tenth of them, in order of slot."""
    slots = np.empty((len(wanted), length), np.int32)
    _take_largest(wanted.view(np.int32), np.zeros((len(wanted), 2 ** (31 - _FINER_BITS) + 1), np.int32), slots)
    return slots


@compiled
def draw_negatives(chances: Floats, dice: Floats, slots: Ints, log_chances: Floats) -> None:
    """Fill each row of `slots` after its first, the target, and give each its log chance of being drawn."""
    size, width = chances.shape[1], slots.shape[1]
    for q in range(len(chances)):
        chance, scale = chances[q], _ONE
        for _ in range(4):  # No chance can pass 1, so what is cut off there goes to the rest.
            total = np.float32(1e-20)
            for slot in range(size):
                total += min(chance[slot] * scale, _ONE)
            scale *= np.float32(width - 1) / total
        # Systematic sampling: a slot is drawn whenever the running sum of chances passes a whole number.
        drawn, running = 1, dice[q]
        for slot in range(size):
            running += min(chance[slot] * scale, _ONE)
            if running >= 1:
                running -= 1
                if slot != slots[q, 0] and drawn < width:
                    slots[q, drawn] = slot
                    drawn += 1
        for k in range(drawn):
            log_chances[q, k] = math.log(min(chance[slots[q, k]] * scale, _ONE))
