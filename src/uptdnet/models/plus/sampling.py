"""Training examples: each holds a check-in's place and a sample of the rivals that serving would have ranked."""

import math

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import LONGEST_HISTORY, NOWHERE, Case
from uptdnet.models.plus.compiled import entry, part
from uptdnet.models.plus.crowd import Crowd
from uptdnet.models.plus.evidence import describe, survey

_MIX = (0.08, 0.2, 0.27, 0.25, 0.2)  # any place, popular ones, near ones, the user's own, and other people's votes


@part
def _chances(glance: Floats, listed: Bools, rivals: int) -> Floats:
    """Each slot's chance of being drawn. Likely rivals teach the most, and the loss corrects for the favour."""
    size = glance.shape[1]
    parts, chances = np.empty((len(_MIX), size), np.float32), np.zeros(size, np.float32)
    for slot in range(size):
        candidate = np.float32(listed[slot] | (glance[col.BEEN, slot] > 0))
        people = glance[col.PEOPLE, slot] + np.float32(0.3) * candidate
        votes = glance[col.AROUND_LAST, slot] + glance[col.SIMILAR_HERE, slot] * np.float32(0.3)
        parts[0, slot] = candidate
        parts[1, slot] = people**3
        parts[2, slot] = people * (
            glance[col.WITHIN_300_M, slot] ** 2 + np.float32(0.003) * glance[col.NEAR_HAUNTS, slot]
        )
        parts[3, slot] = glance[col.HABIT, slot] ** 2
        parts[4, slot] = votes**3
    for index, share in enumerate(_MIX):
        values, total = parts[index], np.float32(1e-9)
        for slot in range(size):
            total += values[slot]
        scale = np.float32(rivals * share / total)
        for slot in range(size):
            chances[slot] += values[slot] * scale
    for _ in range(3):  # No chance can pass 1, so what is cut off there goes to the rest.
        total = np.float32(0)
        for slot in range(size):
            total += min(chances[slot], np.float32(1))
        scale = np.float32(rivals / total)
        for slot in range(size):
            chances[slot] = min(min(chances[slot], np.float32(1)) * scale, np.float32(1))
    return chances


@entry
def draw_examples(
    crowd: Crowd,
    listed: Bools,
    everyone: Case,
    users: Ints,
    city_starts: Ints,
    spans: Ints,
    dice: Floats,
    contexts: Floats,
    candidates: Floats,
    log_chances: Floats,
) -> None:
    """Fill the last three arrays with an example for each row of `spans`.

    That holds the history's first row and its end, the target's row, and whether the last stop is a bare position.
    The target is candidate 0. An unused candidate has an infinite `log_chances`.
    """
    width = candidates.shape[1]
    for index in range(len(spans)):
        end, row = spans[index, 1], spans[index, 2]
        rows = slice(max(spans[index, 0], end - LONGEST_HISTORY), end)
        here = everyone.city[row] + 0  # Adding 0 widens a number to 64 bits, the type that requests bring.
        start, size = city_starts[here], city_starts[here + 1] - city_starts[here]
        place, city, category = everyone.place[rows].copy(), everyone.city[rows], everyone.category[rows].copy()
        slot = np.empty(len(place), np.int32)
        for each in range(len(place)):
            slot[each] = place[each] - start if city[each] == here else -1
        if spans[index, 3] and len(place):
            place[-1], category[-1], slot[-1] = NOWHERE, -1, -1
        case = Case(
            place,
            everyone.time[rows],
            everyone.offset[rows],
            everyone.lat[rows],
            everyone.lon[rows],
            city,
            category,
            slot,
            here,
            start,
            size,
            size,
            users[row] + 0,
            everyone.time[row],
            everyone.offset[row] + 0,
        )
        found = survey(crowd, case)
        chances = _chances(found.glance, listed[start : start + size], width - 1)

        # Systematic sampling: a slot is drawn whenever the running sum of chances passes a whole number.
        slots, drawn, total = np.empty(width, np.int64), 1, dice[index]
        slots[0] = everyone.place[row] - start
        for each in range(size):
            total += chances[each]
            if total >= 1:
                total -= 1
                if each != slots[0] and drawn < width:
                    slots[drawn] = each
                    drawn += 1
        if not (listed[everyone.place[row]] or found.glance[col.BEEN, slots[0]]):
            # It is no candidate: the user's last visit lies beyond the history that is read. Alone, it teaches nothing.
            chances[slots[0]], drawn = 1, 1
        describe(crowd, case, found, slots[:drawn], candidates[index])
        for column in range(col.CONTEXT_WIDTH):
            contexts[index, column] = found.context[column]
        for each in range(width):
            log_chances[index, each] = math.log(chances[slots[each]]) if each < drawn else np.inf
