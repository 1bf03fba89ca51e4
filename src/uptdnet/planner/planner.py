"""From a request to a plan: its wishes in numbers, the search, and the stops in words."""

from itertools import pairwise, product

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import now, to_datetime
from uptdnet.data.geo import distance_km
from uptdnet.models.base import MOST_REASONS, Model
from uptdnet.planner import customs
from uptdnet.planner.brief import Brief, Terminus, next_hour, read_brief
from uptdnet.planner.candidates import Candidates, likeliest, worthwhile
from uptdnet.planner.day import local_iso
from uptdnet.planner.failure import NoFit, why_not
from uptdnet.planner.problem import Leeway, problem_of
from uptdnet.planner.request import Plan, PlanRequest, Point, Stop
from uptdnet.planner.search import Problem, Route, search
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.responses import described

_MORNING = 9  # the hour at which a plan without a time begins, if too little of today is left
_MEALS = list(customs.MEALTIMES)


def _solve(brief: Brief, candidates: Candidates) -> tuple[Problem, Route]:
    """Custom gives way only where the wishes cannot be met otherwise, and a note says so."""
    request, wished, tries = brief.request, len(brief.include), []
    may_be_any_hour = bool(candidates.named.any()) and request.mode == "suggest"
    for any_hour, short_stays in product((False, True)[: 1 + may_be_any_hour], (False, True)):
        problem = problem_of(brief, candidates, leeway := Leeway(short_stays, any_hour))
        route = search(problem, wished)
        if np.count_nonzero(route.stops < wished) == wished and len(route.stops) >= (request.stops or 1):
            brief.asked.notes += leeway.notes()
            return problem, route
        tries.append((problem, route))
    raise why_not(brief, candidates, *max(reversed(tries), key=lambda each: each[1].value))


def _stops(model: Model, brief: Brief, slots: Ints, problem: Problem, route: Route) -> list[Stop]:
    day, begins = brief.day, route.begins
    alone = (np.arange(brief.asked.query.size) == slots[:, None]).astype(np.float32)
    queries = [brief.query_at(*each, 1) for each in zip(begins, alone, strict=True)]
    reasons, stops = model.scored(queries).explain(list(slots[:, None])), []
    for at, (each, why, node, begin) in enumerate(zip(queries, reasons, route.stops, begins, strict=True)):
        [found] = described(brief.asked, each, brief.wishes, (slots[at : at + 1], np.zeros(1)), why)
        purpose = [_MEALS[day.meal[begin]]] if problem.is_meal[node] else []
        stops.append(
            Stop(
                **{name: getattr(found, name) for name in ("poi", "name", "category", "kind", "lat", "lon", "new")},
                km=0,
                arrive=local_iso(each.time, day.zone),
                leave=local_iso(day.times.item(begin + problem.stay[node]), day.zone),
                reasons=[*purpose, *found.reasons][:MOST_REASONS],
            )
        )
    return stops


def _plan(model: Model, model_id: str, gazetteer: Gazetteer, request: PlanRequest) -> Plan:
    brief = read_brief(request, gazetteer)
    asked, day = brief.asked, brief.day
    candidates = (worthwhile if request.mode == "suggest" else likeliest)(model, brief)
    problem, route = _solve(brief, candidates)
    stops = _stops(model, brief, candidates.slots[route.stops], problem, route)

    def point(terminus: Terminus | None, step: int) -> Point | None:
        time = local_iso(day.times.item(step), day.zone)
        return terminus and Point(terminus.poi, terminus.name, terminus.lat, terminus.lon, 0.0, time)

    first, last = route.stops[[0, -1]]
    start = point(brief.start, route.begins[0] - problem.steps[-2, first])
    end = point(brief.end, route.begins[-1] + problem.stay[last] + problem.steps[last, -1])
    points: list[Point | Stop] = [*filter(None, [start]), *stops, *filter(None, [end])]
    for before, each in pairwise(points):
        each.km = round(float(distance_km(before.lat, before.lon, each.lat, each.lon)), 2)
    return Plan(
        stops,
        start,
        end,
        km=round(sum(each.km for each in points), 2),
        travel=request.travel,
        city=asked.query.places.cities[asked.query.city],
        time=local_iso(day.times.item(0), day.zone),
        basis=asked.basis,
        known_user=asked.known_user,
        checkins=asked.checkins,
        notes=asked.notes,
        mode=request.mode,
        model=model_id,
    )


def plan(model: Model, model_id: str, gazetteer: Gazetteer, request: PlanRequest) -> Plan:
    try:
        return _plan(model, model_id, gazetteer, request)
    except NoFit:
        if request.time or request.until:
            raise
    zone = read_brief(request, gazetteer).day.zone
    morning = request.model_copy(update={"time": to_datetime(next_hour(now(), _MORNING, zone))})
    found = _plan(model, model_id, gazetteer, morning)
    found.notes.append("The stops do not fit into what is left of today, so the plan is for the next morning.")
    return found
