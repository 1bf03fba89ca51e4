"""Evidence from distance: to the last stop, to the trip's anchors, and to the user's own places."""

import math
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import DAY, HOUR
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import NIGHT, Case, km, largest, like_pause, pause_of, position
from uptdnet.models.plus.compiled import part
from uptdnet.models.plus.crowd import Crowd
from uptdnet.models.plus.own import Own

_ANCHORS, _MAIN_ANCHORS = 48, 5  # of the user's places: for the shortlist, and for the whole city
_STEPS = 24  # from which the user's way of moving is judged
_RINGS = 32
_ONE = np.float32(1)


class Ground(NamedTuple):
    xyz: Floats  # (3, slot)
    rivals: Floats  # (_RINGS + 1,) people at the places inside each ring around the last stop
    anchors: Ints  # entries of `Own`
    last: int  # rows of the history, or -1
    before: int
    night: int


@part
def _ring(glance: Floats, slot: int) -> float:
    """A scale of distance from the last stop, from 0 to `_RINGS`, that is roughly logarithmic."""
    close = glance[col.WITHIN_50_M, slot] + glance[col.WITHIN_300_M, slot]
    far = glance[col.WITHIN_2_KM, slot] + glance[col.WITHIN_12_KM, slot]
    return float((4 - close - far) * (_RINGS - 0.01) / 4)


@part
def _squared_km(xyz: Floats, point: tuple[float, float, float], out: Floats) -> None:
    x, y, z = np.float32(point[0]), np.float32(point[1]), np.float32(point[2])
    xs, ys, zs = xyz[0], xyz[1], xyz[2]
    for index in range(len(out)):
        squared = (xs[index] - x) ** 2 + (ys[index] - y) ** 2 + (zs[index] - z) ** 2
        out[index] = squared if squared < np.float32(1e8) else np.float32(1e8)  # NaN fails the test too.


@part
def _survey_steps(case: Case, context: Floats) -> None:
    """How far and how often the user moves."""
    pause, rows = pause_of(case), len(case.time)
    steps = pauses = alike_steps = alike = 0.0
    later, count = position(case, rows - 1), min(rows - 1, _STEPS)
    for row in range(rows - 2, rows - 2 - count, -1):
        earlier, apart = position(case, row), case.time[row + 1] - case.time[row]
        step, likeness = math.log(min(km(earlier, later), 40) + 0.03), like_pause(min(apart, DAY), min(pause, DAY))
        steps, pauses = steps + step, pauses + math.log(min(apart / HOUR, 200) + 0.01)
        alike_steps, alike = alike_steps + step * likeness**2, alike + likeness**2
        if row == rows - 2:
            context[col.LAST_STEP] = step
        later = earlier
    context[col.USUAL_STEP], context[col.USUAL_PAUSE] = steps / (count + 2), pauses / (count + 2)
    context[col.STEP_AT_PAUSE] = alike_steps / (alike + 0.5)


@part
def survey_geography(crowd: Crowd, case: Case, own: Own, glance: Floats, context: Floats) -> Ground:
    xyz = np.empty((3, case.size), np.float32)
    for axis in range(3):
        source, target = crowd.xyz[axis, case.start :], xyz[axis]
        for slot in range(case.known):
            target[slot] = source[slot]
    for slot in range(case.known, case.size):
        xyz[0, slot] = xyz[1, slot] = xyz[2, slot] = np.nan
    for row in own.last_row:
        if case.slot[row] >= case.known:
            xyz[0, case.slot[row]], xyz[1, case.slot[row]], xyz[2, case.slot[row]] = position(case, row)

    last = before = night = -1
    for row in range(len(case.time) - 1, max(len(case.time) - 2 * _STEPS, 0) - 1, -1):
        if math.isnan(case.lat[row]):
            continue
        if last < 0:
            last = row
        elif before < 0 and case.place[row] != case.place[last]:
            before = row
        if night < 0 and row < last and case.time[row + 1] - case.time[row] > NIGHT and case.city[row] == case.here:
            night = row
    context[col.LOCATED] = last >= 0
    _survey_steps(case, context)

    squared = np.empty(case.size, np.float32)
    _squared_km(xyz, position(case, last), squared)
    for column, scale in (
        (col.WITHIN_50_M, 0.05),
        (col.WITHIN_300_M, 0.3),
        (col.WITHIN_2_KM, 2.0),
        (col.WITHIN_12_KM, 12.0),
    ):
        within, radius = glance[column], np.float32(scale)
        for slot in range(case.size):
            within[slot] = radius / (radius + math.sqrt(squared[slot]))
    rivals = np.zeros(_RINGS + 1, np.float32)
    for slot in range(case.known):
        rivals[int(_ring(glance, slot)) + 1] += glance[col.PEOPLE, slot] ** 2
    for ring in range(_RINGS):
        rivals[ring + 1] += rivals[ring]
    context[col.BUSTLE_NEAR] = math.log1p(rivals[_RINGS * 3 // 8])
    context[col.BUSTLE_AROUND] = math.log1p(rivals[_RINGS * 5 // 8])

    strength = np.empty(len(own.last_row), np.float32)
    for entry in range(len(strength)):
        strength[entry] = glance[col.HABIT, case.slot[own.last_row[entry]]]
    anchors, near = largest(strength, len(strength), _ANCHORS), glance[col.NEAR_HAUNTS]
    for entry in anchors[:_MAIN_ANCHORS]:
        _squared_km(xyz, position(case, own.last_row[entry]), squared)
        for slot in range(case.size):
            near[slot] = max(near[slot], _ONE / (_ONE + math.sqrt(squared[slot])))
    return Ground(xyz, rivals, anchors, last, before, night)


@part
def _attend(case: Case, own: Own, ground: Ground, slots: Ints, xyz: Floats, out: Floats) -> None:
    """Closeness to the user's other places. The network mixes these scales into its own decay in time and space."""
    count = len(slots)
    sums, nearest = np.zeros((9, count), np.float32), np.full(count, 1e4, np.float32)
    squared, closeness = np.empty(count, np.float32), np.empty(count, np.float32)
    totals = np.full(3, 0.2, np.float32)
    for entry in ground.anchors:
        row, counts = own.last_row[entry], own.counts[entry]
        _squared_km(xyz, position(case, row), squared)
        itself = case.slot[row]
        for index in range(count):
            squared[index] = np.float32(1e8) if slots[index] == itself else squared[index]
            nearest[index] = min(nearest[index], squared[index])
        weights = math.sqrt(counts[col.OWN_SEASON]), math.sqrt(counts[col.OWN_HOUR]), counts[col.OWN_DAY]
        for way in range(3):
            totals[way] += weights[way]
        for scale, radius in enumerate((0.12, 0.7, 4.0)):
            area = np.float32(radius**2)
            for index in range(count):
                closeness[index] = area / (area + squared[index])
            for way in range(3):
                weight, total = np.float32(weights[way]), sums[3 * way + scale]
                for index in range(count):
                    total[index] += weight * closeness[index]
    for index in range(count):
        out[index, col.DISTANCE_OWN] = math.log(math.sqrt(nearest[index]) + 0.03) / 2
        for each in range(9):
            out[index, col.ATTENTION + each] = 2 * math.sqrt(math.sqrt(sums[each, index] / totals[each // 3]))


@part
def describe_geography(
    case: Case, own: Own, ground: Ground, home: int, glance: Floats, slots: Ints, out: Floats
) -> None:
    xyz = np.empty((3, len(slots)), np.float32)
    last, before = position(case, ground.last), position(case, ground.before)
    house, arrival, night = position(case, home), position(case, own.arrival), position(case, ground.night)
    step, hours = km(last, before), pause_of(case) / HOUR
    for index in range(len(slots)):
        slot = slots[index]
        point = ground.xyz[0, slot] + 0.0, ground.xyz[1, slot] + 0.0, ground.xyz[2, slot] + 0.0
        xyz[0, index], xyz[1, index], xyz[2, index] = point
        onward, back = km(point, last), km(point, before)
        out[index, col.DISTANCE] = math.log(onward + 0.01) / 2
        out[index, col.DISTANCE_BEFORE] = math.log(back + 0.03) / 2
        out[index, col.DISTANCE_HOME] = math.log(km(point, house) + 0.3) / 2
        out[index, col.DISTANCE_ARRIVAL] = math.log(km(point, arrival) + 0.1) / 2
        out[index, col.DISTANCE_NIGHT] = math.log(km(point, night) + 0.1) / 2
        if max(step, onward, back) < 300:
            out[index, col.HEADING] = (back**2 - onward**2 - step**2) / (2 * onward * step + 0.002)
        out[index, col.SPEED] = 2 * onward / (onward + 30 * hours + 0.05)
        ring = _ring(glance, slot)
        inside, beyond = ground.rivals[int(ring)], ground.rivals[int(ring) + 1]
        out[index, col.RIVALS] = math.log(1 + inside + (ring - int(ring)) * (beyond - inside)) / 2
    _attend(case, own, ground, slots, xyz, out)
