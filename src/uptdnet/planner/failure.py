"""Which wish stands in the way, where no plan was found."""

import numpy as np

from uptdnet.errors import UptdnetError
from uptdnet.planner.brief import Brief
from uptdnet.planner.candidates import Candidates
from uptdnet.planner.day import STEP_MINUTES, local_clock
from uptdnet.planner.search import Problem, Route
from uptdnet.recommender.missing import why_empty


class NoFit(UptdnetError):
    """The wishes do not fit into the time. At another time, they might."""


def why_not(brief: Brief, candidates: Candidates, problem: Problem, route: Route) -> UptdnetError:
    """`route` is the best that was found."""
    request, day, query, last = brief.request, brief.day, brief.asked.query, len(brief.day) - 1
    span = "between " + " and ".join(local_clock(day.times.item(step), day.zone) for step in (0, last))
    cure = "Give more time" + (", or a quicker way of travel" if request.travel != "drive" else "")
    if (steps := problem.steps[-2, -1]) > last:
        return NoFit(
            f"The end, {(request.end or '')[:100]!r}, is out of reach {span}: it is "
            f"{problem.km[-2, -1]:,.1f} km from the start, or {steps * STEP_MINUTES:,} minutes. "
            f"{cure}.",
            "end",
        )
    for node in np.setdiff1d(np.arange(len(brief.include)), route.stops).tolist():
        there, back = problem.steps[-2, node], problem.stay[node] + problem.steps[node, -1]
        if not day.stated(candidates.slots[[node]])[1].any():
            cause = f"is shut {span}, by its opening hours"
        elif there + back > last:
            cause = f"is out of reach {span}, with a stay of {problem.stay[node] * STEP_MINUTES} minutes. {cure}"
        elif problem.begins[node, there] + back > last:
            cause = f"is not open for long enough {span}, once it is reached"
        else:
            cause = f"does not fit beside the others {span}. {cure}, or include fewer"
        poi = query.places.ids[query.span.start + candidates.slots[node]]
        return NoFit(f"The place {poi[:100]!r} in include {cause}.", "include")
    if not brief.prior.any():
        return UptdnetError(f"No plan can be made: {why_empty(query, brief.wishes) or 'no other place is known.'}")
    if (offered := np.count_nonzero(brief.prior)) < (request.stops or 0):
        return UptdnetError(f"stops is {request.stops}, and only {offered} places pass the filters.", "stops")
    if brief.start and len(candidates.slots) and problem.steps[-2, :-2].min() >= last > 0:
        field, km = "start" if request.start else "near", problem.km[-2, :-2].min()
        return NoFit(f"Nothing can be reached {span}: {field} is {km:,.1f} km from the nearest stop. {cure}.", field)
    fitting = f"only {len(route.stops)} of the {request.stops} stops fit" if len(route.stops) else "no stop fits"
    return NoFit(
        f"With the stays, the ways between them and the places' hours, {fitting} {span}. "
        f"{cure}, another time of day or fewer filters.",
        "stops" if request.stops else "until",
    )
