"""Features from other people: where they went from the user's stops."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from uptdnet.arrays import Array, Ints
from uptdnet.compiled import compiled
from uptdnet.data.clock import DAY
from uptdnet.index.index import Index
from uptdnet.index.links import NEXT, SAME_HOUR, SAME_OUTING, Links, find_links
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.models.plus.batch import Batch, Rows, count_below, fade
from uptdnet.models.plus.features.declare import Features, of_candidate, of_query
from uptdnet.models.plus.features.place import popular

if TYPE_CHECKING:
    from uptdnet.models.plus.reasons import Result

_STOPS = 12  # of the user's
_PEOPLE_ELSEWHERE = 20  # stands in for those of a stop in another city


def _went_next(result: "Result") -> str | None:
    people = int(result.value[NEXT_PEOPLE])
    stop = people and result.others and not result.query.in_plan and result.name_of(-1)
    return f"{people:,} people went here next from {stop}" if stop else None


OTHER_PEOPLE = of_candidate("other_people", "crowd", unit=1, reason=popular)
NEXT_PEOPLE = of_candidate("people_next", "sequence", unit=2, weight=0.5, reason=_went_next)
WITH_LAST = of_candidate("same_outing_as_last_stop", "sequence", unit=0.03, reason=_went_next)
WITH_EARLIER = of_candidate("same_hour_as_earlier_stops", "sequence", unit=0.03)

CITY_PEOPLE = of_query("city_people", "crowd", unit=1)


class _Crowd(NamedTuple):
    people: Ints  # by slot
    pair_user: Ints
    pair_slot: Ints


def _crowd(index: Index, number: int) -> _Crowd:
    city = index.city(number)
    return _Crowd(city.people, city.pair_user.astype(np.int64), city.pair_slot)


@compiled
def _ask_others(rows: Rows, queries: Array, found: Features, crowd: _Crowd, links: Links, marks: Ints) -> None:
    values, size = found.values, len(crowd.people)
    candidate_at, counts_user = marks[0], marks[1]  # The second is q + 1 where the user is one of the crowd.
    for q in range(len(queries)):
        query, slots = queries[q], found.slot[q]
        for pair in range(count_below(crowd.pair_user, query.user), count_below(crowd.pair_user, query.user + 1)):
            counts_user[crowd.pair_slot[pair]] = q + 1
        for k in range(len(slots)):
            slot = slots[k]
            if slot >= size:
                continue
            candidate_at[slot], values[OTHER_PEOPLE, q, k] = k, crowd.people[slot] - (counts_user[slot] == q + 1)

        for row in range(query.end - 1, max(query.begin, query.end - _STOPS) - 1, -1):
            stop, is_last = rows.place[row] + 0, row == query.end - 1 and query.last >= 0
            recency = fade((rows.time[query.end - 1] - rows.time[row]) / (2 * DAY)) * fade((query.end - row) / 8)
            is_here = rows.city[row] == query.city and rows.slot[row] < size
            people = 3 + (crowd.people[rows.slot[row]] if is_here else _PEOPLE_ELSEWHERE)
            for link in range(count_below(links.origin, stop), count_below(links.origin, stop + 1)):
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
