"""The best route through some candidates: orienteering with time windows, by simulated annealing.

Time is counted in steps from the plan's beginning. The last two nodes stand for the start and the end.
"""

import math
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.compiled import compiled, helper

WISH = 1_000.0  # What a place that must be included is worth, and a tenth of it each stop that was asked for.
_HOTTEST, _COLDEST = 0.35, 0.02  # A good stop of an hour is worth about 1.
_SHORT_ROUTE_KM = 0.3
_ROUNDS, _MOVES_A_STOP = 4, 1_800
_STOPS_IF_OPEN = 16  # A search for the number of stops too is as hard as one for so many.


class Problem(NamedTuple):
    value: Floats  # (candidate, step): of a visit that begins then
    begins: Ints  # (candidate, step): the first step from then on at which one can; past the last step if none
    stay: Ints  # by candidate
    is_meal: Bools
    next_meal: Ints  # by step: after a meal that begins then, when the next one may
    steps: Ints  # (node, node) of travel
    cost: Floats  # (node, node) of going straight from one to the other
    km: Floats  # (node, node)
    zigzag: float  # the cost of a route whose whole length a better order would save
    overlap: Floats  # (candidate, candidate): what is lost by having both
    category: Ints  # by candidate
    of_a_category: int  # at most
    waiting: float  # the cost of a step
    stops: int  # how many were asked for, or 0
    most: int


@helper
def _zigzag(km: Floats, route: Ints, count: int) -> float:
    """The share of the way that reversing one part of the route would save, at best."""
    start, end, length, saving = len(km) - 2, len(km) - 1, _SHORT_ROUTE_KM, 0.0
    for first in range(count):
        before, one = route[first - 1] if first else start, route[first]
        length += km[before, one]
        for last in range(first + 1, count):
            other, after = route[last], route[last + 1] if last + 1 < count else end
            saving = max(saving, km[before, one] + km[other, after] - km[before, other] - km[one, after])
    return float(saving / length)


@helper
def _follow(problem: Problem, route: Ints, count: int, begun: Ints) -> float:
    """The value of the first `count` stops, or minus infinity if they cannot be done. Fills in when each begins."""
    last, at = problem.value.shape[1] - 1, len(problem.stay)
    time, hungry = 0, 0
    total = WISH / 10 * count if problem.stops else 0.0
    for stop in range(count):
        place = route[stop]
        arrival = time + problem.steps[at, place]
        ready = max(arrival, hungry) if problem.is_meal[place] else arrival
        begin = problem.begins[place, min(ready, last)]
        if max(ready, begin) > last:
            return -math.inf
        if problem.is_meal[place]:
            hungry = problem.next_meal[begin]
        total += problem.value[place, begin] - problem.cost[at, place] - problem.waiting * (begin - arrival)
        alike = 0
        for earlier in range(stop):
            total -= problem.overlap[place, route[earlier]]
            alike += problem.category[route[earlier]] == problem.category[place] >= 0
        if alike >= problem.of_a_category:
            return -math.inf
        begun[stop], time, at = begin, begin + problem.stay[place], place
    end = len(problem.stay) + 1
    if time + problem.steps[at, end] > last:
        return -math.inf
    return total - float(problem.cost[at, end]) - problem.zigzag * _zigzag(problem.km, route, count)


@helper
def _change(route: Ints, count: int, most: int, pool: Ints, dice: int, out: Ints) -> int:
    """Write a neighbour of the route to `out`. Returns its length, or -1 if this throw of the dice gives none."""
    move, one, other, pick = dice & 15, (dice >> 4) & 1023, (dice >> 14) & 1023, (dice >> 24) & 65535
    for stop in range(count):
        out[stop] = route[stop]
    one, place = one * count >> 10, pool[(pick * pick >> 16) * len(pool) >> 16]  # The better ones come first.
    if move < 2:  # Reverse a part.
        other = other * count >> 10
        low, high = min(one, other), max(one, other)
        for stop in range(low, high + 1 if count else 0):
            out[stop] = route[low + high - stop]
        return count if low < high else -1
    if move < 13 and count:  # Take one out,
        if move < 5:
            place = route[one]
        count -= 1
        for stop in range(one, count):
            out[stop] = out[stop + 1]
        if move == 12:
            return count
    if count == most:
        return -1
    at = one if 5 <= move < 9 else other * (count + 1) >> 10  # and put one in: there, or anywhere.
    for stop in range(count):
        if out[stop] == place:
            return -1
    for stop in range(count, at, -1):
        out[stop] = out[stop - 1]
    out[at] = place
    return count + 1


@compiled
def _anneal(problem: Problem, pool: Ints, best: Ints, length: int, moves: int, work: Ints) -> tuple[int, float]:
    """Improve the route in `best` with places from `pool`. The last row of `work` gets when its stops begin."""
    route, other, first, begun = work[0], work[1], work[2], work[3]
    highest, dice, given = _follow(problem, best, length, begun), np.uint64(1), length
    for stop in range(length):
        first[stop] = best[stop]
    for _ in range(_ROUNDS if moves else 0):
        for stop in range(given):
            route[stop] = first[stop]
        count, heat, cooling = given, _HOTTEST, (_COLDEST / _HOTTEST) ** (1 / moves)
        value = _follow(problem, route, count, begun)
        for _ in range(moves):
            dice = dice * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's generator
            thrown, heat = np.int64((dice ^ dice >> np.uint64(29)) >> np.uint64(8)), heat * cooling
            changed = _change(route, count, problem.most, pool, int(thrown), other)
            if changed < 0:
                continue
            found = _follow(problem, other, changed, begun)
            if found > value or (found > value - 12 * heat and math.exp((found - value) / heat) * 65536 > thrown >> 40):
                count, value = changed, found
                for stop in range(count):
                    route[stop] = other[stop]
                if value > highest:
                    length, highest = count, value
                    for stop in range(count):
                        best[stop] = route[stop]
    _follow(problem, best, length, begun)
    return length, highest


class Route(NamedTuple):
    stops: Ints  # candidates
    begins: Ints
    value: float


def improve(problem: Problem, stops: Ints, pool: Ints, effort: float = 1) -> Route:
    """The best route found from these stops on, with places from `pool`. Without effort, the stops as they are."""
    best, work = np.zeros(problem.most + 1, np.int64), np.zeros((4, problem.most + 1), np.int64)
    best[: len(stops)] = stops
    moves = int(effort * _MOVES_A_STOP * min(problem.stops or _STOPS_IF_OPEN, len(pool)))
    length, value = _anneal(problem, pool, best, len(stops), moves, work)
    return Route(best[:length], work[-1, :length], value)


def search(problem: Problem, wished: int) -> Route:
    """Candidates are in order of merit, after the first `wished`, which are to be included."""
    nodes = np.arange(len(problem.stay))
    route = improve(problem, nodes[:0], nodes[:wished], 0.2)
    if len(route.stops) < wished:
        route = improve(problem, route.stops, nodes[:wished], 2)
    return route if len(route.stops) < wished else improve(problem, route.stops, nodes)
