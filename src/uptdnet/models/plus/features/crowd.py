"""Features from other people: where they went from the user's stops, and where they are now."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from uptdnet.arrays import Array, Ints, starts_of
from uptdnet.compiled import compiled, helper
from uptdnet.data.clock import DAY, HOUR
from uptdnet.index.index import Index
from uptdnet.index.links import NEXT, SAME_HOUR, SAME_OUTING, Links, find_links
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.models.plus.batch import LONGEST_PAUSE, Batch, Rows, fade
from uptdnet.models.plus.features.declare import Features, of_candidate, of_query
from uptdnet.models.plus.features.place import popular

if TYPE_CHECKING:
    from uptdnet.models.plus.reasons import Result

_STOPS, _LATEST_VISITS = 12, 8  # of the user's, and at a place
_PEOPLE_ELSEWHERE = 20  # stands in for those of a stop in another city


def _went_next(result: "Result") -> str | None:
    people = int(result.value[NEXT_PEOPLE])
    stop = people and result.others and result.name_of(-1)
    return f"{people:,} people went here next from {stop}" if stop else None


OTHER_PEOPLE = of_candidate("other_people", "crowd", unit=1, reason=popular)
NEXT_PEOPLE = of_candidate("people_next", "sequence", unit=2, weight=0.5, reason=_went_next)
WITH_LAST = of_candidate("same_outing_as_last_stop", "sequence", unit=0.03, reason=_went_next)
WITH_EARLIER = of_candidate("same_hour_as_earlier_stops", "sequence", unit=0.03)
BUSY_NOW = of_candidate("busy_now", "trend", unit=0.05)

CITY_PEOPLE = of_query("city_people", "crowd", unit=1)
QUIET_FOR = of_query("city_quiet_hours", "trend", unit=1)  # how stale the index is


class _Crowd(NamedTuple):
    people: Ints  # by slot
    pair_user: Ints
    pair_slot: Ints
    starts: Ints  # of each slot's check-ins in the next two, oldest first
    time: Ints
    user: Ints
    city_time: Ints  # of all check-ins, in order


def _crowd(index: Index, number: int) -> _Crowd:
    city = index.city(number)
    order = city.by_time[np.argsort(city.slot[city.by_time].astype(np.min_scalar_type(city.size)), kind="stable")]
    visits = starts_of(city.slot, city.size), city.time[order], city.user[order], city.time[city.by_time]
    return _Crowd(city.people, city.pair_user.astype(np.int64), city.pair_slot, *visits)


@helper
def _count_below(values: Ints, value: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low


@compiled
def _ask_others(rows: Rows, queries: Array, found: Features, crowd: _Crowd, links: Links, marks: Ints) -> None:
    values, context, size = found.values, found.context, len(crowd.people)
    candidate_at, counts_user = marks[0], marks[1]  # The second is q + 1 where the user is one of the crowd.
    for q in range(len(queries)):
        query, slots = queries[q], found.slot[q]
        for pair in range(_count_below(crowd.pair_user, query.user), _count_below(crowd.pair_user, query.user + 1)):
            counts_user[crowd.pair_slot[pair]] = q + 1
        earlier = _count_below(crowd.city_time, query.time)
        quiet = query.time - crowd.city_time[earlier - 5] if earlier >= 5 else LONGEST_PAUSE
        context[QUIET_FOR, q] = min(quiet, LONGEST_PAUSE) / HOUR
        for k in range(len(slots)):
            slot = slots[k]
            if slot >= size:
                continue
            candidate_at[slot], values[OTHER_PEOPLE, q, k] = k, crowd.people[slot] - (counts_user[slot] == q + 1)
            if quiet < 2 * DAY:
                first = crowd.starts[slot]
                end = first + _count_below(crowd.time[first : crowd.starts[slot + 1]], query.time)
                start, busy, came = max(first, end - _LATEST_VISITS), 0.0, 0
                for visit in range(start, end):
                    age, user = (query.time - crowd.time[visit]) / HOUR, crowd.user[visit]
                    is_latest = age < 48 and user != query.user
                    for later in range(visit + 1, end):
                        is_latest = is_latest and crowd.user[later] != user
                    busy, came = busy + fade(age) * is_latest, came + is_latest
                # With fewer, requests about past times would tell when one person was there.
                values[BUSY_NOW, q, k] = busy * (came >= FEWEST_PEOPLE)

        for row in range(query.end - 1, max(query.begin, query.end - _STOPS) - 1, -1):
            stop, is_last = rows.place[row] + 0, row == query.end - 1 and query.last >= 0
            recency = fade((rows.time[query.end - 1] - rows.time[row]) / (2 * DAY)) * fade((query.end - row) / 8)
            is_here = rows.city[row] == query.city and rows.slot[row] < size
            people = 3 + (crowd.people[rows.slot[row]] if is_here else _PEOPLE_ELSEWHERE)
            for link in range(_count_below(links.origin, stop), _count_below(links.origin, stop + 1)):
                target = links.target[link]
                k, own = candidate_at[target], counts_user[target] == q + 1  # The user may be one of its people.
                went_next, with_it = (
                    links.people[link, NEXT] - own,
                    links.people[link, SAME_OUTING if is_last else SAME_HOUR] - own,
                )
                if slots[k] == target and is_last and went_next >= FEWEST_PEOPLE:
                    values[NEXT_PEOPLE, q, k] = went_next
                if slots[k] == target and with_it >= FEWEST_PEOPLE:
                    values[WITH_LAST if is_last else WITH_EARLIER, q, k] += (
                        (1 if is_last else recency) * with_it / people
                    )


def describe(batch: Batch, found: Features) -> None:
    index, city = batch.source, batch.source.city(batch.city)
    crowd, links = index.derived(_crowd, batch.city), index.derived(find_links, batch.city)
    _ask_others(batch.rows, batch.queries, found, crowd, links, np.zeros((2, city.size), np.int32))
    found.context[CITY_PEOPLE] = len(city.places_of_person)
