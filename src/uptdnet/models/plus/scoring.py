"""Scoring queries: a glance at every place in the city, and then a closer look at the best."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import Case
from uptdnet.models.plus.compiled import entry, part
from uptdnet.models.plus.crowd import Crowd
from uptdnet.models.plus.evidence import describe, survey
from uptdnet.models.plus.network import Weights, look_closer, take_stance

_LEVELS, _SPAN = 1024, 32.0  # The shortlist tells scores apart in this many steps, down to this far below the best.


class Looks(NamedTuple):
    """How each query's scores came about."""

    stances: Floats  # (query, 1, stance)
    counts: Ints  # (query,) the length of its shortlist
    slots: Ints  # (query, entry) the shortlist, and then the slots that were asked for besides
    places: Floats  # (query, entry, WIDTH) their inputs
    typical: Floats  # (query, WIDTH) the inputs of an average new place on the shortlist


@part
def _shortlist(been: Floats, scores: Floats, most: int, slots: Ints) -> tuple[int, int]:
    """Fill `slots` with the `most` best new places, then half as many visited ones. Return where each part ends."""
    top = np.float32(-np.inf)
    for slot in range(len(scores)):
        top = max(top, scores[slot])
    level, counts = np.empty(len(scores), np.int32), np.zeros(2 * _LEVELS, np.int32)
    for slot in range(len(scores)):
        below = (top - scores[slot]) * np.float32(_LEVELS / _SPAN)
        level[slot] = np.int32((below if below < _LEVELS - 1 else _LEVELS - 1) + (_LEVELS if been[slot] else 0))
    for slot in range(len(scores)):
        counts[level[slot]] += 1
    new = count = 0
    for first, room in (0, most), (_LEVELS, most // 2 + 1):
        bar, new = first, count
        while bar < first + _LEVELS - 1 and counts[bar] < room:
            room -= counts[bar]
            bar += 1
        for slot in range(len(scores)):
            if first <= level[slot] <= bar and (level[slot] < bar or room > 0):
                room -= level[slot] == bar
                slots[count] = slot
                count += 1
    return new, count


@entry
def score_cases(
    crowd: Crowd, weights: Weights, histories: Case, table: Ints, most: int, besides: Ints
) -> tuple[Floats, Looks]:
    """Return all queries' scores, end to end.

    `histories` holds their histories end to end. A row of `table` holds the length of one, and its `Case`'s numbers.
    """
    queries, entries, total, largest = len(table), most + most // 2 + 1, 0, 0
    for query in range(queries):
        total, largest = total + table[query, 4], max(largest, table[query, 4])
    entries = min(entries, largest) + len(besides)
    all_scores = np.zeros(total, np.float32)
    looks = Looks(
        np.empty((queries, 1, weights.stance.shape[1]), np.float32),
        np.empty(queries, np.int64),
        np.empty((queries, entries), np.int64),
        np.empty((queries, entries, col.WIDTH), np.float32),
        np.zeros((queries, col.WIDTH), np.float32),
    )
    row = done = 0
    for query in range(queries):
        length, here, start, known, size, user, now, now_offset = table[query]
        rows, scores, slots = slice(row, row + length), all_scores[done : done + size], looks.slots[query]
        row, done = row + length, done + size
        case = Case(
            histories.place[rows],
            histories.time[rows],
            histories.offset[rows],
            histories.lat[rows],
            histories.lon[rows],
            histories.city[rows],
            histories.category[rows],
            histories.slot[rows],
            *(here, start, known, size, user, now, now_offset),
        )
        found = survey(crowd, case)
        # A query beyond anything in training, such as one years later, counts as the most extreme that was seen.
        context = np.empty((1, col.CONTEXT_WIDTH), np.float32)
        for column in range(col.CONTEXT_WIDTH):
            context[0, column] = min(max(found.context[column], weights.lowest[column]), weights.highest[column])
        stance = take_stance(weights, context)
        for column in range(stance.shape[1]):
            looks.stances[query, 0, column] = stance[0, column]
        for column in range(col.GLANCE):
            weight, values = stance[0, column], found.glance[column]
            for slot in range(size):
                scores[slot] += weight * values[slot]

        new, count = _shortlist(found.glance[col.BEEN], scores, most, slots)
        looks.counts[query] = count
        for index in range(len(besides)):
            slots[count + index] = besides[index]
        places, typical = looks.places[query], looks.typical[query]
        describe(crowd, case, found, slots[: count + len(besides)], places)
        closer, average = look_closer(weights, stance, places[:count]), np.float32(0)
        for index in range(new):
            average += closer[index] / np.float32(new)
            for column in range(col.WIDTH):
                typical[column] += places[index, column] / np.float32(new)
        # On average the shortlist's new places stay where the glance put them, on one scale with the rest of the city.
        for index in range(count):
            scores[slots[index]] += closer[index] - average
    return all_scores, looks
