"""Evidence from other people: where they went from the same stops, what similar ones like, and what is busy."""

import math

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import DAY, HOUR
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import Case, fade, first_from, largest, like_pause, pause_of, root
from uptdnet.models.plus.compiled import part
from uptdnet.models.plus.crowd import Crowd

# These bound the work of a query, however large the log is.
_STOPS = 4  # of the user's, from which other people's outings are followed
_OUTINGS_OF_LAST, _OUTINGS_OF_EARLIER = 400, 100  # the latest ones
_STEPS_OF_OUTING = 4  # each way
_GUESTS_OF_PLACE = 100
_SIMILAR_PEOPLE = 24
_PLACES_OF_PERSON = 500
_STALEST = 30 * DAY  # A request later than this after the log's end finds places no quieter.


@part
def _follow_outings(crowd: Crowd, case: Case, glance: Floats, context: Floats) -> None:
    """Find other people's check-ins at the user's last stops, and let the check-ins around them vote."""
    user, place, time = crowd.user, crowd.place, crowd.time
    rows, pause, total = len(case.place), pause_of(case), 0.0
    is_away = context[col.SHARE_HERE] < 0.4
    for back in range(1, min(rows, _STOPS) + 1):
        stop = case.place[rows - back]
        if stop >= crowd.xyz.shape[1]:
            continue
        end = crowd.visit_starts[stop + 1]
        begin = max(crowd.visit_starts[stop], end - (_OUTINGS_OF_LAST if back == 1 else _OUTINGS_OF_EARLIER))
        column = col.AROUND_LAST if back == 1 else col.AROUND_EARLIER
        recency = fade(case.time[-1] - case.time[rows - back], 2.0 * DAY)
        for row in crowd.visits[begin:end]:
            if user[row] == case.user:
                continue
            weight = crowd.weight[row]
            for way in (1, -1):
                for steps in range(1, _STEPS_OF_OUTING + 1):
                    other = row + way * steps
                    if not 0 <= other < len(user) or user[other] != user[row]:
                        break
                    slot, apart = place[other] - case.start, abs(time[other] - time[row])
                    if steps > 1 and apart > 2 * DAY:
                        break
                    if not 0 <= slot < case.known:
                        continue
                    glance[column, slot] += recency * weight * fade(apart, 1.0 * DAY) / steps
                    if back > 1 or steps > 1:
                        continue
                    if way < 0:
                        glance[col.PREVIOUS, slot] += weight * fade(apart, 2.0 * DAY)
                        continue
                    total += weight
                    glance[col.NEXT, slot] += weight
                    same_role = 1.0 if crowd.away[other] == is_away else 0.4
                    glance[col.NEXT_ALIKE, slot] += weight * same_role * like_pause(apart, pause)
                    if rows > 1 and row > 0 and user[row - 1] == user[row] and place[row - 1] == case.place[-2]:
                        glance[col.NEXT_AFTER_TWO, slot] += weight
    context[col.NEXT_TOTAL] = math.log1p(total)


@part
def _ask_similar_people(crowd: Crowd, case: Case, rows: Ints, here: bool, votes: Floats) -> None:
    """Find the people who share most of the user's places, in this city or outside it, and let their places vote."""
    likeness = np.zeros(len(crowd.haunt_starts), np.float32)
    people, found = np.empty(len(rows) * _GUESTS_OF_PLACE, np.int32), 0
    for row in rows:
        place = case.place[row]
        if (case.city[row] == case.here) != here or place >= crowd.xyz.shape[1]:
            continue
        begin, end = crowd.guest_starts[place], crowd.guest_starts[place + 1]
        rarity = (0.3 + fade(case.time[-1] - case.time[row], 5.0 * DAY)) / math.sqrt(end - begin + 1)
        for at in range(begin, end, (end - begin) // _GUESTS_OF_PLACE + 1):
            person = crowd.guests[at]
            if likeness[person] == 0 and person != case.user:
                people[found] = person
                found += 1
            likeness[person] += rarity

    strength, firsts, lasts = np.zeros(found, np.float32), np.empty(found, np.int64), np.empty(found, np.int64)
    for index in range(found):
        begin, end = crowd.haunt_starts[people[index]], crowd.haunt_starts[people[index] + 1]
        firsts[index] = first_from(crowd.haunts, begin, end, case.start)
        lasts[index] = first_from(crowd.haunts, firsts[index], end, case.start + case.known)
        inside = lasts[index] - firsts[index]
        if inside > 0:
            strength[index] = likeness[people[index]] / math.sqrt(5 + (inside if here else end - begin - inside))
    for index in largest(strength, found, _SIMILAR_PEOPLE):
        inside = lasts[index] - firsts[index]
        vote = 100 * strength[index] ** 2 / math.sqrt(inside + 5)
        for at in range(firsts[index], lasts[index], inside // _PLACES_OF_PERSON + 1):
            votes[crowd.haunts[at] - case.start] += vote


@part
def survey_others(crowd: Crowd, case: Case, distinct: Ints, glance: Floats, context: Floats) -> None:
    _follow_outings(crowd, case, glance, context)
    for column in (col.SIMILAR_HERE, col.SIMILAR_HOME):
        _ask_similar_people(crowd, case, distinct, column == col.SIMILAR_HERE, glance[column])
    for column in range(col.VOTES, col.GLANCE):
        votes = glance[column]
        for slot in range(case.known):
            votes[slot] = root(votes[slot])
    context[col.STALENESS] = math.log1p(max(case.now - crowd.end[0], 0) / DAY)
    context[col.WITHIN_LOG] = case.now <= crowd.end[0]


@part
def _visits_before(crowd: Crowd, low: int, high: int, time: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if crowd.time[crowd.visits[middle]] < time:
            low = middle + 1
        else:
            high = middle
    return low


@part
def describe_others(crowd: Crowd, case: Case, context: Floats, slots: Ints, out: Floats) -> None:
    horizon = min(case.now, crowd.end[0] + 1)  # What was busy when the log ended is the best guess for later.
    now = min(case.now, crowd.end[0] + _STALEST)
    followers = math.expm1(context[col.NEXT_TOTAL])
    visits, user, time, weight = crowd.visits, crowd.user, crowd.time, crowd.weight
    for index in range(len(slots)):
        if slots[index] >= case.known:
            continue
        place = case.start + slots[index]
        begin, end = crowd.guest_starts[place], crowd.guest_starts[place + 1]
        people = end - begin
        if out[index, col.BEEN]:
            at = first_from(crowd.guests, begin, end, case.user)
            people -= at < end and crowd.guests[at] == case.user
        out[index, col.OTHER_PEOPLE] = root(people)
        out[index, col.NEXT_SHARE] = out[index, col.NEXT] ** 2 / math.sqrt(followers + 1)

        begin, end = crowd.visit_starts[place], crowd.visit_starts[place + 1]
        if horizon <= crowd.end[0]:
            end = _visits_before(crowd, begin, end, horizon)
        hours = day = week = month = 0.0
        idle = 365 * DAY
        for at in range(end - 1, max(begin, end - 16) - 1, -1):
            row = visits[at]
            if user[row] != case.user:
                hours += fade(now - time[row], 1.0 * HOUR)
                day += fade(now - time[row], 1.0 * DAY)
                week += weight[row] * fade(horizon - time[row], 7.0 * DAY)
                month += weight[row] * fade(horizon - time[row], 40.0 * DAY)
                idle = min(idle, now - time[row])
        out[index, col.BUSY_HOURS], out[index, col.BUSY_DAY] = math.sqrt(hours), math.sqrt(day)
        out[index, col.BUSY_WEEK], out[index, col.BUSY_MONTH] = root(week), root(month)
        out[index, col.IDLE] = math.log(365 * DAY / (idle + 0.05 * HOUR)) / 3
