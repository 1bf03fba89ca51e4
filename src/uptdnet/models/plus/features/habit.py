"""Features from the user's own visits in this city, and from the request itself."""

import math
from typing import TYPE_CHECKING

import numpy as np

from uptdnet.arrays import Array, Ints
from uptdnet.compiled import compiled
from uptdnet.data.clock import DAY, HOUR, MINUTE
from uptdnet.models.plus import batch
from uptdnet.models.plus.batch import Batch, Rows, fade, hour_of, is_weekend, like_hour, like_pause, local_day
from uptdnet.models.plus.features.declare import Features, of_candidate, of_query

if TYPE_CHECKING:
    from uptdnet.models.plus.reasons import Result


def been_here(result: "Result") -> str | None:
    visits = int(result.value[VISITS])
    return "you have been here " + {1: "before", 2: "twice"}.get(visits, f"{visits:,} times") if visits else None


def _own(name: str, unit: float | None = None, weight: float = 0) -> int:
    return of_candidate(f"own_{name}", "habit", unit, weight, been_here)


BEEN, IS_LAST = _own("been"), _own("is_last")
VISITS = _own("visits", unit=1)
RECENT = _own("visits_recent", unit=0.02, weight=0.6)  # fading with each later check-in in this city
TODAY = _own("visits_today", unit=0.5)
AT_HOUR = _own("at_hour_lately", unit=0.05)
AT_HOUR_AND_DAY = _own("at_hour_and_day", unit=0.1)  # and on a weekday, or at a weekend, like today
WEEKDAY = _own("on_weekday", unit=0.2)
SOON = _own("at_hours_ahead", unit=0.05)
NEXT = _own("after_last_stop", unit=0.05)
NEXT_BUT_ONE = _own("two_after_last_stop", unit=0.3)
PREVIOUS = _own("before_last_stop", unit=0.3)
AFTER_PAUSE = _own("after_like_pause", unit=0.1)
DAYS_SINCE = _own("days_since", unit=0.02)

SUGGESTS, PREDICTS = of_query("mode_suggest", "context"), of_query("mode_predict", "context")
PAUSE, JUST_NOW = of_query("pause_hours", "context", unit=0.01), of_query("just_checked_in", "context")
POSITIONED = of_query("position_given", "context")
QUICK_LATELY = of_query("short_pauses_lately", "context")
QUICK = of_query("short_pauses", "context")
HISTORY, SHARE_HERE = of_query("history", "context", unit=1), of_query("share_here", "context")  # near 1 for a local
HOUR_SINE, HOUR_COSINE = of_query("hour_sine", "hours"), of_query("hour_cosine", "hours")
WEEKEND = of_query("weekend", "hours")
NOVELTY = of_query("novelty", "habit")  # how often the user tries a new place here
LAST_VISITS = of_query("visits_to_last_stop", "habit", unit=1)


@compiled
def _count_visits(rows: Rows, queries: Array, found: Features, candidate_at: Ints, seen_by: Ints) -> None:
    place, time, values, context = rows.place, rows.time, found.values, found.context
    for q in range(len(queries)):
        query = queries[q]
        begin, end, last, pause = query.begin, query.end, query.last, query.pause
        hour, today = hour_of(query.time, query.offset), local_day(query.time, query.offset)
        for k in range(found.slot.shape[1]):
            candidate_at[found.slot[q, k]] = k
        later = places = quick = last_visits = 0
        for row in range(end - 1, begin - 1, -1):
            before = time[row] - time[row - 1] if row > begin else batch.LONGEST_PAUSE
            quick += before < 20 * MINUTE
            last_visits += place[row] == last
            if row >= end - 16:
                context[QUICK_LATELY, q] += fade(before / (3 * HOUR)) / (min(end - begin, 16) + 2)
            if rows.city[row] != query.city:
                continue
            slot = rows.slot[row]
            is_latest, seen_by[slot], k = seen_by[slot] != q, q, candidate_at[slot]
            places, later = places + is_latest, later + 1
            if found.slot[q, k] != slot:
                continue
            age, day = (query.now - time[row]) / DAY, local_day(time[row], rows.offset[row])
            ahead = hour_of(time[row], rows.offset[row]) - hour
            month, at_hour, alike = fade(age / 45), like_hour(ahead), like_pause(before, pause)
            if is_latest:
                values[BEEN, q, k], values[IS_LAST, q, k], values[DAYS_SINCE, q, k] = 1, place[row] == last, age
                found.category[q, k] = rows.category[row]  # which for an extra only the history knows
            values[VISITS, q, k] += 1
            values[RECENT, q, k] += fade(later / 15) + 0.02
            values[TODAY, q, k] += day == today
            values[AT_HOUR, q, k] += at_hour * month
            values[AT_HOUR_AND_DAY, q, k] += at_hour * (is_weekend(day) == is_weekend(today))
            values[WEEKDAY, q, k] += (day != today and (day - today) % 7 == 0) * (0.3 + at_hour)
            values[SOON, q, k] += month * fade((ahead + 24 * (ahead < 0)) / 12)
            values[NEXT, q, k] += (row > begin and place[row - 1] == last) * month * (0.2 + alike)
            values[NEXT_BUT_ONE, q, k] += row > begin + 1 and place[row - 2] == last
            values[PREVIOUS, q, k] += row < end - 1 and place[row + 1] == last
            values[AFTER_PAUSE, q, k] += alike * alike

        context[SUGGESTS, q], context[PREDICTS, q] = query.mode == batch.SUGGEST, query.mode == batch.PREDICT
        context[PAUSE, q], context[JUST_NOW, q] = pause / HOUR, fade(pause / (15 * MINUTE))
        context[POSITIONED, q], context[QUICK, q] = last < 0 and pause < HOUR, quick / (end - begin + 3)
        context[HISTORY, q], context[SHARE_HERE, q] = end - begin, later / (end - begin + 2)
        context[HOUR_SINE, q], context[HOUR_COSINE, q] = math.sin(hour * math.pi / 12), math.cos(hour * math.pi / 12)
        context[WEEKEND, q], context[LAST_VISITS, q] = is_weekend(today), last_visits
        context[NOVELTY, q] = (places + 1.5) / (later + 2)


def describe(batch: Batch, found: Features) -> None:
    slots = batch.size + 1  # Training pads with one more.
    _count_visits(batch.rows, batch.queries, found, np.zeros(slots, np.int32), np.full(slots, -1, np.int32))
