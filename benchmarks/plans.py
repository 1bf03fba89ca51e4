"""Plans: how long they take, and how near the search comes to the best route."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import uptdnet
from benchmarks.inputs import Bench, day_requests
from benchmarks.measure import Figure, command, latency
from uptdnet.planner.brief import read_brief
from uptdnet.planner.candidates import worthwhile
from uptdnet.planner.problem import Leeway, problem_of
from uptdnet.planner.search import WISH, Problem, improve, search


def problem_for(model: uptdnet.Recommender, request: dict[str, Any], most: int | None = None) -> Problem:
    """What the search is given, from the first `most` candidates."""
    brief = read_brief(uptdnet.PlanRequest(**request), model.gazetteer)
    candidates = worthwhile(model.model, brief)
    return problem_of(brief, candidates._make(each[:most] for each in candidates), Leeway())


def value_of(problem: Problem, stops: Any) -> float:
    """Without the reward for having the number of stops that was asked for."""
    found = improve(problem, np.array(stops, int), np.zeros(0, int), 0).value
    return found - WISH / 10 * len(stops) * bool(problem.stops)


def share_of_the_best(problem: Problem) -> float:
    """The search's value, over that of the best of all routes of its length, or of any length if that is open."""
    found, nodes = search(problem, 0).stops, range(len(problem.stay))
    best, routes = -np.inf, [()]
    while routes:  # A route that cannot be done cannot be made longer either, since no end is set.
        values = {(*route, node): 0.0 for route in routes for node in nodes if node not in route}
        values = {route: value_of(problem, route) for route in values if len(route) <= problem.most}
        routes = [route for route, value in values.items() if value > -np.inf]
        if routes:
            best = max(*(values[route] for route in routes), -np.inf if problem.stops else best)
    return value_of(problem, found) / best


def plans(bench: Bench) -> Iterator[Figure]:
    """In the largest city of each log. Gowalla's is Austin."""
    for name in "gowalla", "washington", "metropolis":
        model = uptdnet.load(path := bench.fitted(name)[0])
        eight, whole = day_requests(model.log, 100, stops=8), day_requests(model.log, 100, until="22:00")
        yield latency(f"{name}: eight stops", model.plan, eight, 2 * bench.seconds, most=50)
        yield latency(f"{name}: from 10:00 until 22:00", model.plan, whole, bench.seconds)
        if name == "metropolis":
            return
        options = [f"--{key}={value}" for key, value in eight[0].items()]
        yield command("plan", path, *options, repeats=bench.repeats).figure(f"{name}: eight stops, as a command")
        count = 2 if bench.smoke else 20
        small = [*day_requests(model.log, count, stops=4), *day_requests(model.log, count, until="15:30")]
        shares = [share_of_the_best(problem_for(model, each, 10)) for each in small]
        detail = f"{len(small)} cases of 10 candidates; the worst {min(shares):.1%}"
        yield Figure(f"{name}: value against exhaustive search", 100 * float(np.mean(shares)), "%", detail, least=97)
        problems = [problem_for(model, each) for each in (*eight[: count // 2], *whole[: count // 2])]
        shares = [
            value_of(each, search(each, 0).stops)
            / value_of(each, improve(each, (), np.arange(len(each.stay)), 30).stops)
            for each in problems
        ]
        detail = f"{len(shares)} whole days; the worst {min(shares):.1%}"
        yield Figure(f"{name}: value against 30 times the search", 100 * float(np.mean(shares)), "%", detail)
