"""Features from distance: to where the user is, to the stop before, and to their own places."""

import math
from typing import TYPE_CHECKING

import numpy as np

from uptdnet.arrays import Array, Floats, Ints
from uptdnet.compiled import compiled, helper
from uptdnet.data.clock import DAY
from uptdnet.index.index import Index
from uptdnet.models.plus.batch import Batch, Origin, Rows, fade, hour_of, like_hour, like_pause, on_map
from uptdnet.models.plus.features.declare import Features, of_candidate, of_query

if TYPE_CHECKING:
    from uptdnet.models.plus.reasons import Result

_OWN_PLACES, _ROWS, _STEPS = 48, 600, 16  # the latest that are looked at
_FAR = np.float32(300)  # km, where distance stops mattering. An unknown one counts as this.
_RINGS = 64
_NEAR_KM, _BESIDE_KM = 2.5, 1.0
_METRES = [f"{max(10, metres)} m" for metres in range(0, 1001, 10)]
_AREA_100_M, _AREA_700_M = np.float32(0.015), np.float32(0.5)


def spelled(km: float) -> str:
    return _METRES[int(km * 100 + 0.5)] if km < 0.995 else f"{km:.1f} km"


def _close_by(result: "Result") -> str | None:
    km = result.value[KM]
    return f"{spelled(km)} from {result.origin}" if km < _NEAR_KM and result.has_way else None


def _beside_own(result: "Result") -> str | None:
    km, row = result.value[KM_FROM_OWN], int(result.value[NEAREST_OWN_ROW])
    name = km < min(_BESIDE_KM, 0.9 * result.value[KM]) and not result.query.in_plan and result.name_of(row)
    return f"{spelled(km)} from {name}, where you have been" if name else None


KM = of_candidate("km", "geography", unit=0.02, weight=-0.7, reason=_close_by)
WITHIN_100_M = of_candidate("within_100_m", "geography", reason=_close_by)
WITHIN_1_KM = of_candidate("within_1_km", "geography", reason=_close_by)
SPEED = of_candidate("speed_needed", "geography", reason=_close_by)
KM_FROM_BEFORE = of_candidate("km_from_stop_before", "geography", unit=0.05, reason=_close_by)
HEADING = of_candidate("heading", "geography")  # whether it lies onward or back
TOWARD = of_candidate("toward_origin", "trip")  # whether it lies on the side that the user is arriving from
KM_FROM_OWN = of_candidate("km_from_own_place", "geography", unit=0.03, reason=_beside_own)
NEAREST_OWN_ROW = of_candidate("nearest_own_row", None)
BESIDE_AT_HOUR = of_candidate("beside_own_at_hour", "geography", unit=0.003, reason=_beside_own)
AROUND_AT_HOUR = of_candidate("around_own_at_hour", "geography", unit=0.003, reason=_beside_own)
BESIDE_LATELY = of_candidate("beside_own_lately", "geography", unit=0.003, reason=_beside_own)

PLACES_NEARER = of_candidate("places_nearer", "geography", unit=1, reason=_close_by)  # to the user, of the visited ones
PEOPLE_NEARER = of_candidate("people_nearer", "geography", unit=2, reason=_close_by)  # at those

PEOPLE_CLOSE = of_query("people_within_300_m_of_user", "geography", unit=1)
PEOPLE_AROUND = of_query("people_within_2_km_of_user", "geography", unit=1)
LOCATED = of_query("located", "context")
KM_TO_CITY = of_query("km_to_city", "trip", unit=10)
USUAL_STEP = of_query("step_after_like_pause", "geography")


@helper
def _km(east: np.float32, north: np.float32) -> np.float32:
    km: np.float32 = np.sqrt(east * east + north * north)
    return km if km < _FAR else _FAR  # NaN fails the test too.


@compiled
def _from_origin(rows: Rows, queries: Array, found: Features, origin: Origin) -> None:
    values, context = found.values, found.context
    for q in range(len(queries)):
        query, xs, ys = queries[q], found.x[q], found.y[q]
        x, y = later_x, later_y = on_map(query.lat, query.lon, origin)
        back_x = back_y = np.float32(np.nan)
        steps = weights = 0.0
        for row in range(query.end - 1, max(query.begin, query.end - _STEPS) - 1, -1):
            at_x, at_y = on_map(rows.lat[row], rows.lon[row], origin)
            if back_x != back_x and rows.place[row] != query.last:
                back_x, back_y = at_x, at_y
            if row < query.end - 1:
                weight = like_pause(rows.time[row + 1] - rows.time[row], query.pause) ** 2
                steps += weight * math.log(min(float(_km(at_x - later_x, at_y - later_y)), 40.0) + 0.03)
                weights += weight
            later_x, later_y = at_x, at_y
        away, step = math.sqrt(x * x + y * y) if x == x else 0.0, _km(back_x - x, back_y - y)
        context[LOCATED, q], context[KM_TO_CITY, q], context[USUAL_STEP, q] = x == x, away, steps / (weights + 0.5)
        for k in range(len(xs)):
            for row in range(query.begin, query.end if xs[k] != xs[k] else 0):  # An extra's position is in the history.
                if rows.city[row] == query.city and rows.slot[row] == found.slot[q, k]:
                    xs[k], ys[k] = on_map(rows.lat[row], rows.lon[row], origin)
                    break
            km, back = _km(xs[k] - x, ys[k] - y), _km(xs[k] - back_x, ys[k] - back_y)
            values[KM, q, k], values[KM_FROM_BEFORE, q, k] = km, back
            values[WITHIN_100_M, q, k], values[WITHIN_1_KM, q, k] = 0.1 / (0.1 + km), 1 / (1 + km)
            values[SPEED, q, k] = km / (km + 720 * query.pause / DAY + 0.05)
            if max(step, km, back) < _FAR:
                values[HEADING, q, k] = (back * back - km * km - step * step) / (2 * km * step + 0.002)
            if away > 30 and xs[k] == xs[k]:
                values[TOWARD, q, k] = min(max((xs[k] * x + ys[k] * y) / away / 20, -3), 3) * min(1, 300 / away)


@helper
def _ring(km: np.float32) -> np.float32:
    """A scale of distance from 0 to `_RINGS`, which is about logarithmic from 20 m to 20 km."""
    root: np.float32 = np.sqrt(np.sqrt(km + np.float32(0.02)))
    return np.float32(1.5 * _RINGS) * root / (root + np.float32(1)) - np.float32(0.4 * _RINGS)


@compiled
def _count_nearer(queries: Array, found: Features, origin: Origin, visited: Floats, ring: Ints, inside: Floats) -> None:
    values, xs, ys, people = found.values, visited[0], visited[1], visited[2]
    for q in range(len(queries)):
        x, y = on_map(queries[q].lat, queries[q].lon, origin)
        if x != x:
            continue
        sums = inside[q]
        for at in range(len(xs)):
            ring[at] = _ring(_km(xs[at] - x, ys[at] - y)) + 1
        for at in range(len(xs)):
            sums[ring[at], 0] += 1
            sums[ring[at], 1] += people[at]
        for at in range(_RINGS):
            sums[at + 1, 0] += sums[at, 0]
            sums[at + 1, 1] += sums[at, 1]
        found.context[PEOPLE_CLOSE, q] = sums[int(_ring(np.float32(0.3))), 1]
        found.context[PEOPLE_AROUND, q] = sums[int(_ring(np.float32(2))), 1]
        for k in range(found.slot.shape[1]):
            far = _ring(values[KM, q, k])
            at, beyond = int(far), far - int(far)
            values[PLACES_NEARER, q, k] = sums[at, 0] * (1 - beyond) + sums[at + 1, 0] * beyond
            values[PEOPLE_NEARER, q, k] = sums[at, 1] * (1 - beyond) + sums[at + 1, 1] * beyond


def _visited(index: Index, number: int) -> Floats:
    """Public ones alone, or requests from many positions could find a private place by its effect on the scores."""
    city = index.city(number)
    kept = (city.people > 0) & index.public[city.layout.span]
    return np.array([city.layout.x, city.layout.y, city.votes], np.float32).compress(kept, axis=1)


@compiled
def _from_own_places(rows: Rows, queries: Array, found: Features, origin: Origin, own: Floats, own_row: Ints) -> None:
    values, at_hour, lately, entry_at = found.values, own[0], own[1], own_row[_OWN_PLACES:]
    for q in range(len(queries)):
        query, xs, ys, slots, places = queries[q], found.x[q], found.y[q], found.slot[q], 0
        hour = hour_of(query.time, query.offset)
        for row in range(query.end - 1, max(query.begin, query.end - _ROWS) - 1, -1):
            if rows.city[row] != query.city:
                continue
            entry = entry_at[rows.slot[row]]
            if entry >= places or rows.slot[own_row[entry]] != rows.slot[row]:
                if places == _OWN_PLACES:
                    continue
                entry = entry_at[rows.slot[row]] = places
                own_row[entry], at_hour[entry], lately[entry], places = row, 0, 0, places + 1
            at_hour[entry] += like_hour(hour_of(rows.time[row], rows.offset[row]) - hour)
            lately[entry] += fade((query.now - rows.time[row]) / (1.5 * DAY))
        all_at_hour = all_lately = np.float32(0.2)
        for entry in range(places):
            all_at_hour, all_lately = all_at_hour + np.sqrt(at_hour[entry]), all_lately + lately[entry]
        nearest, which = values[KM_FROM_OWN, q], values[NEAREST_OWN_ROW, q]
        beside, around, beside_lately = values[BESIDE_AT_HOUR, q], values[AROUND_AT_HOUR, q], values[BESIDE_LATELY, q]
        for k in range(len(xs)):
            nearest[k] = _FAR
        for entry in range(places):
            row, hourly, recent = own_row[entry], np.sqrt(at_hour[entry]) / all_at_hour, lately[entry] / all_lately
            x, y = on_map(rows.lat[row], rows.lon[row], origin)
            itself, number = rows.slot[row], np.float32(row - query.begin)
            for k in range(len(xs)):
                km = _km(xs[k] - x, ys[k] - y) if slots[k] != itself else _FAR
                which[k], nearest[k] = number if km < nearest[k] else which[k], min(nearest[k], km)
                close = _AREA_100_M / (_AREA_100_M + km * km)
                beside[k] += hourly * close
                beside_lately[k] += recent * close
                around[k] += hourly * _AREA_700_M / (_AREA_700_M + km * km)


def describe(batch: Batch, found: Features) -> None:
    given = batch.rows, batch.queries, found, batch.source.places.city(batch.city).origin
    _from_origin(*given)
    visited, inside = (
        batch.source.derived(_visited, batch.city),
        np.zeros((len(batch.queries), _RINGS + 1, 2), np.float32),
    )
    _count_nearer(*given[1:], visited, np.empty(visited.shape[1], np.uint32), inside)
    _from_own_places(*given, np.empty((2, _OWN_PLACES), np.float32), np.zeros(_OWN_PLACES + batch.size, np.int32))
