"""Evidence from the user's own visits in this city: habits, and the present trip."""

import math
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import DAY, HOUR, MINUTE
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import (
    LONGEST_PAUSE,
    NIGHT,
    Case,
    fade,
    hour_of,
    is_weekend,
    like_hour,
    like_pause,
    local_day,
    pause_of,
    root,
)
from uptdnet.models.plus.compiled import part

_PAUSE_THAT_ENDS_A_TRIP = 4 * DAY


class Own(NamedTuple):
    """The places that the user has been to in this city, the latest first."""

    of_slot: Ints  # each slot's entry, or -1
    last_row: Ints  # each entry's latest row in the history
    first_row: Ints
    counts: Floats  # (entry, OWN_END), of which the columns from KIND_END are used
    arrival: int  # the row at which the present trip began, or -1 on arrival


@part
def survey_own(case: Case, glance: Floats, context: Floats) -> Own:
    place, time, city, rows = case.place, case.time, case.city, len(case.place)
    pause = pause_of(case)
    now = time[-1] + pause if rows else case.now
    hour, today = hour_of(case.now, case.now_offset), local_day(case.now, case.now_offset)

    arrival, later = -1, case.now
    for row in range(rows - 1, -1, -1):
        if city[row] != case.here or later - time[row] > _PAUSE_THAT_ENDS_A_TRIP:
            break
        arrival, later = row, time[row]

    of_slot = np.full(case.size, -1, np.int32)
    last_row, first_row = np.empty(rows, np.int64), np.empty(rows, np.int64)
    places = 0
    for row in range(rows - 1, -1, -1):
        if case.slot[row] >= 0 and of_slot[case.slot[row]] < 0:
            of_slot[case.slot[row]], last_row[places] = places, row
            places += 1

    counts = np.zeros((places, col.OWN_END), np.float32)
    steps = trips = 0
    for row in range(rows - 1, -1, -1):
        if case.slot[row] < 0:
            continue
        entry = of_slot[case.slot[row]]
        age, day = now - time[row], local_day(time[row], case.offset[row])
        month, at_hour = fade(age, 45.0 * DAY), like_hour(hour_of(time[row], case.offset[row]), hour)
        before = time[row] - time[row - 1] if row else LONGEST_PAUSE
        after = time[row + 1] - time[row] if row < rows - 1 else pause
        arrives = row == 0 or city[row - 1] != case.here
        follows_last = row > 0 and place[row - 1] == place[-1]
        counts[entry, col.OWN_DAYS] += row == last_row[entry] or time[first_row[entry]] - time[row] > 12 * HOUR
        counts[entry, col.OWN_VISITS] += 1
        counts[entry, col.OWN_DAY] += fade(age, 1.5 * DAY)
        counts[entry, col.OWN_WEEK] += fade(age, 10.0 * DAY)
        counts[entry, col.OWN_MONTH] += month
        counts[entry, col.OWN_SEASON] += fade(age, 200.0 * DAY)
        counts[entry, col.OWN_RECENT_STEPS] += fade(steps, 15.0)
        counts[entry, col.OWN_HOUR] += at_hour
        counts[entry, col.OWN_HOUR_LATELY] += at_hour * month
        counts[entry, col.OWN_HOUR_AND_DAY] += at_hour * (is_weekend(day) == is_weekend(today))
        counts[entry, col.OWN_WEEKDAY] += (day != today and (day - today) % 7 == 0) * (0.3 + at_hour)
        counts[entry, col.OWN_PAUSE] += like_pause(min(before, 2 * DAY), min(pause, 2 * DAY)) ** 2
        counts[entry, col.OWN_TODAY] += day == today
        counts[entry, col.OWN_THIS_TRIP] += 0 <= arrival <= row
        counts[entry, col.OWN_ARRIVALS] += arrives
        counts[entry, col.OWN_DEPARTURES] += row < rows - 1 and city[row + 1] != case.here
        counts[entry, col.OWN_OVERNIGHT] += (NIGHT < before < 3 * NIGHT) + (NIGHT < after < 3 * NIGHT)
        if follows_last:
            counts[entry, col.OWN_NEXT] += 1
            counts[entry, col.OWN_NEXT_LATELY] += month * like_pause(before, pause)
            counts[entry, col.OWN_NEXT_AFTER_TWO] += row > 1 and place[row - 2] == place[-2]
        for back in range(2, min(row, 4) + 1):
            counts[entry, col.OWN_SOON_AFTER] += place[row - back] == place[-1] and time[row] - time[row - back] < DAY
        counts[entry, col.OWN_PREVIOUS] += row < rows - 1 and place[row + 1] == place[-1]
        if row == last_row[entry]:
            counts[entry, col.OWN_STEPS_SINCE], counts[entry, col.OWN_LAST_HOUR] = steps, at_hour
        first_row[entry] = row
        steps += 1
        trips += arrives

    new_lately = 0.0
    for entry in range(places):
        slot = case.slot[last_row[entry]]
        counts[entry, col.OWN_SHARE] = counts[entry, col.OWN_VISITS] / steps
        glance[col.BEEN, slot] = 1
        glance[col.HABIT, slot] = root(counts[entry, col.OWN_RECENT_STEPS] + 0.1 * counts[entry, col.OWN_SEASON])
        new_lately += first_row[entry] >= rows - 8
    here_lately = stays_put = last_visits = 0
    for row in range(rows):
        here_lately += row >= rows - 8 and case.slot[row] >= 0
        stays_put += row > 0 and place[row] == place[row - 1]
        last_visits += place[row] == place[-1]

    context[col.PAUSE] = math.log(pause / HOUR + 0.01)
    context[col.PAUSE_MINUTES] = fade(pause, 15.0 * MINUTE)
    context[col.PAUSE_HOURS] = fade(pause, 5.0 * HOUR)
    context[col.PAUSE_EARLIER] = math.log(min(time[-1] - time[-2] if rows > 1 else DAY, LONGEST_PAUSE) / HOUR + 0.01)
    context[col.HOUR_SINE], context[col.HOUR_COSINE] = math.sin(hour * math.pi / 12), math.cos(hour * math.pi / 12)
    context[col.WEEKEND] = is_weekend(today)
    context[col.SAME_DAY] = rows > 0 and local_day(time[-1], case.offset[-1]) == today
    context[col.HISTORY], context[col.HISTORY_HERE] = math.log1p(rows), math.log1p(steps)
    context[col.SHARE_HERE] = steps / (rows + 2)
    context[col.PLACES_HERE] = math.log1p(places)
    context[col.LAST_IS_HERE] = rows > 0 and city[-1] == case.here
    context[col.NOVELTY_HERE] = (places + 1.5) / (steps + 2)
    context[col.NOVELTY_LATELY] = (new_lately + 0.7) / (here_lately + 1)
    context[col.STAYS_PUT] = math.sqrt(stays_put / (rows + 3))
    context[col.LAST_VISITS] = math.log1p(last_visits)
    context[col.TRIPS] = math.log1p(trips)
    context[col.ABSENCE] = math.log((now - time[last_row[0]] if places else LONGEST_PAUSE) / HOUR + 0.1)
    if arrival >= 0:
        context[col.TRIP_STEPS] = math.log1p(rows - arrival)
        context[col.TRIP_DAYS] = math.log1p((now - time[arrival]) / DAY)
    return Own(of_slot, last_row[:places], first_row[:places], counts, arrival)


@part
def describe_own(case: Case, own: Own, slots: Ints, out: Floats) -> None:
    for index in range(len(slots)):
        entry = own.of_slot[slots[index]]
        if entry < 0:
            continue
        now, counts = case.time[-1] + pause_of(case), own.counts
        for column in range(col.KIND_END, col.OWN_COUNTS_END):
            out[index, column] = root(counts[entry, column])
        out[index, col.OWN_SINCE_LAST] = math.log((now - case.time[own.last_row[entry]]) / DAY + 0.01) / 2
        out[index, col.OWN_SINCE_FIRST] = math.log((now - case.time[own.first_row[entry]]) / DAY + 0.01) / 2
        out[index, col.OWN_STEPS_SINCE] = math.log(counts[entry, col.OWN_STEPS_SINCE] + 1) / 2
        out[index, col.OWN_IS_LAST] = own.last_row[entry] == len(case.time) - 1
        out[index, col.OWN_LAST_HOUR] = counts[entry, col.OWN_LAST_HOUR]
        out[index, col.OWN_HOUR_SHARE] = counts[entry, col.OWN_HOUR] / (counts[entry, col.OWN_VISITS] + 1)
        out[index, col.OWN_OPENED_TRIP] = own.arrival >= 0 and case.slot[own.arrival] == slots[index]
