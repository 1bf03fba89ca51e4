"""What the search is given: what each visit is worth and when, and what travel and sameness cost."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.places import KIND_OF_SUBKIND
from uptdnet.planner import customs
from uptdnet.planner.brief import Brief
from uptdnet.planner.candidates import Candidates
from uptdnet.planner.day import STEP_MINUTES, first_from, whole_stays
from uptdnet.planner.search import WISH, Problem
from uptdnet.planner.stays import stay_minutes
from uptdnet.planner.travel import travel_minutes
from uptdnet.ranking.lists import CATEGORY, NAME, groups_of

# All in the worth of an hour at a very good place.
_HOUR_OF_TRAVEL, _HOUR_OF_WAITING, _MEAL = 0.5, 0.35, 0.7
_ZIGZAG = 6.0  # It is felt beside the length of the whole way, however short that is.
_LONG_LEG = 25  # minutes, at which a leg costs twice as much a minute
_SAME_KIND, _SAME_SUBKIND, _SAME_CATEGORY, _IN_A_ROW = 0.08, 0.25, 0.2, 0.25  # of the lesser of two stops' worth
_TOO_MUCH = 10.0  # for a second branch of a chain
_HURRIED = 0.6


class Leeway(NamedTuple):
    """How custom gives way to a request's wishes."""

    short_stays: bool = False
    any_hour: bool = False

    def notes(self) -> list[str]:
        return [
            *["The stays are shorter than usual, so that all stops fit."] * self.short_stays,
            *["A place that the request names is visited outside its usual hours."] * self.any_hour,
        ]


def _overlap(brief: Brief, slots: Ints, worth: Floats) -> tuple[Floats, Floats]:
    """What is lost by having two candidates in one plan, and by having one straight after the other."""

    def same(values: Ints) -> Floats:
        return np.asarray((values[:, None] == values) & (values != UNKNOWN), np.float32)

    index, city = brief.day.index, brief.day.city
    subkind, groups = index.places.city(city).subkind[slots], index.derived(groups_of, city)[:, slots]
    is_meal, lesser = customs.IS_MEAL[subkind], np.minimum(worth[:, None], worth)
    kind, category = same(KIND_OF_SUBKIND[subkind]), same(groups[CATEGORY])
    alike = (_SAME_KIND * kind + _SAME_SUBKIND * same(subkind)) * ~(is_meal[:, None] | is_meal)
    return (alike + _SAME_CATEGORY * category) * lesser + _TOO_MUCH * same(groups[NAME]), _IN_A_ROW * kind * lesser


def problem_of(brief: Brief, candidates: Candidates, leeway: Leeway) -> Problem:
    request, day, (slots, merit, named) = brief.request, brief.day, candidates
    minutes = day.index.derived(stay_minutes, day.city)[slots]
    stay = np.maximum(np.rint(minutes * (_HURRIED if leeway.short_stays else 1) / STEP_MINUTES), 2).astype(np.int32)
    travel = travel_minutes(km := brief.km_between(slots), request.travel)
    cost: Floats = _HOUR_OF_TRAVEL * travel / 60 * (1 + travel / _LONG_LEG)
    has_hours, there = day.stated(slots)
    if request.mode == "suggest":
        free = named & leeway.any_hour
        is_meal = customs.IS_MEAL[day.index.places.city(day.city).subkind[slots]] & ~free
        usual, arrives = (each | free[:, None] for each in day.usual(slots, has_hours))
        worth = merit * np.sqrt(minutes / 60)  # A longer stay is worth more, but less than two short ones.
        value = worth[:, None] * day.lift(slots).clip(0.5, 1.5) ** 0.25 + _MEAL * (is_meal[:, None] & (day.meal > 0))
        overlap, in_a_row = _overlap(brief, slots, worth)
        cost[:-2, :-2] += in_a_row
        possible, waiting = whole_stays(there & usual, stay) & arrives, _HOUR_OF_WAITING * STEP_MINUTES / 60
    else:  # The likeliest places, by the shortest way.
        value, overlap = np.repeat(10 * merit[:, None], len(day), axis=1), np.zeros((len(slots), len(slots)))
        is_meal, possible, waiting, cost = np.zeros(len(slots), bool), whole_stays(there, stay), 1e-4, travel / 1e4
    value[: len(brief.include)] += WISH
    return Problem(
        value=np.ascontiguousarray(value, np.float32),
        begins=first_from(possible),
        stay=stay,
        is_meal=is_meal,
        next_meal=day.next_meal(),
        steps=np.ceil(travel / STEP_MINUTES).astype(np.int32),
        cost=cost.astype(np.float32),
        km=km.astype(np.float32),
        zigzag=_ZIGZAG * (request.mode == "suggest"),
        overlap=overlap.astype(np.float32),
        category=day.index.places.city(day.city).category[slots],
        of_a_category=request.max_per_category or brief.most_stops,
        waiting=waiting,
        stops=request.stops or 0,
        most=brief.most_stops,
    )
