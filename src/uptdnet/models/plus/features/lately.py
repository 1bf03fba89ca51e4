"""Features from other people's latest check-ins, strictly before the query's time: what is busy, and what is new."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Array, Ints, starts_of
from uptdnet.compiled import compiled
from uptdnet.data.clock import DAY, HOUR
from uptdnet.index.index import Index
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.models.plus.batch import LONGEST_PAUSE, Batch, count_below, fade
from uptdnet.models.plus.features.declare import Features, of_candidate, of_query

_LATEST_VISITS = 8  # at a place
_LATELY, _NOW_HOURS = 14 * DAY, 48
_STRAYS = 2  # So many of a city's check-ins may be dated ahead.

BUSY_NOW = of_candidate("busy_now", "trend", unit=0.05)
# These need no more than one person. They are 0 for a time within the log, or asking would tell when that person came.
JUST_NOW = of_candidate("people_just_now", "trend", unit=0.05)
TODAY = of_candidate("people_today", "trend", unit=0.1)
THIS_WEEK = of_candidate("people_this_week", "trend", unit=0.2)
NEW = of_candidate("first_visited_lately", "trend")

QUIET_FOR = of_query("city_quiet_hours", "trend", unit=1)  # how stale the index is
WITHIN_LOG = of_query("later_checkins_known", "trend")


class _Timeline(NamedTuple):
    starts: Ints  # of each slot's check-ins in the next two, oldest first
    time: Ints
    user: Ints
    city_time: Ints  # of all check-ins, in order


def _timeline(index: Index, number: int) -> _Timeline:
    log, layout, rows = index.log, index.places.city(number), index.rows_in(number)
    rows = rows[np.argsort(log.time[rows], kind="stable")]
    slot = (log.place[rows] - layout.span.start).astype(np.min_scalar_type(layout.size))
    by_slot = rows[np.argsort(slot, kind="stable")]
    return _Timeline(starts_of(slot, layout.size), log.time[by_slot], log.user[by_slot], log.time[rows])


@compiled
def _count_latest(queries: Array, found: Features, visits: _Timeline, is_whole: bool) -> None:
    values, context, city_time = found.values, found.context, visits.city_time
    for q in range(len(queries)):
        query, slots = queries[q], found.slot[q]
        earlier = count_below(city_time, query.time)
        quiet = query.time - city_time[earlier - 5] if earlier >= 5 else LONGEST_PAUSE
        within_log = is_whole and len(city_time) - earlier > _STRAYS
        context[QUIET_FOR, q], context[WITHIN_LOG, q] = min(quiet, LONGEST_PAUSE) / HOUR, within_log
        reach = _NOW_HOURS * HOUR if within_log else _LATELY
        if earlier == 0 or query.time - city_time[earlier - 1] >= reach:
            continue
        for k in range(len(slots)):
            if slots[k] >= len(visits.starts) - 1:
                continue
            first = visits.starts[slots[k]]
            end = first + count_below(visits.time[first : visits.starts[slots[k] + 1]], query.time)
            busy, came = 0.0, 0
            for visit in range(end - 1, max(first, end - _LATEST_VISITS) - 1, -1):
                if query.time - visits.time[visit] >= reach:
                    break
                age, user = (query.time - visits.time[visit]) / HOUR, visits.user[visit]
                is_latest = user != query.user
                for later in range(visit + 1, end):
                    is_latest = is_latest and visits.user[later] != user
                if is_latest and age < _NOW_HOURS:
                    busy, came = busy + fade(age), came + 1
                if is_latest and not within_log:
                    values[JUST_NOW, q, k] += fade(age)
                    values[TODAY, q, k] += fade(age / 15)
                    values[THIS_WEEK, q, k] += fade(age / 120)
                    values[NEW, q, k] = (visit == first) * fade(age / 120)
            values[BUSY_NOW, q, k] = busy * (came >= FEWEST_PEOPLE)


def describe(batch: Batch, found: Features) -> None:
    _count_latest(batch.queries, found, (batch.live or batch.source).derived(_timeline, batch.city), batch.live is None)
