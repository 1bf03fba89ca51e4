"""The live protocol: the test period's check-ins are written as they happen, and each query is asked as a request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import to_datetime
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.evaluation.outings import ASKERS, FIGURES, Outings, as_newcomer
from uptdnet.evaluation.protocols import Benchmark, asking_time
from uptdnet.evaluation.run import Run, fit_timed, ranks_of, top_ten
from uptdnet.live.changes import Changes, details_of
from uptdnet.models.base import Model, State
from uptdnet.models.query import Mode, Query
from uptdnet.models.registry import make_model
from uptdnet.parallel import spread
from uptdnet.progress import step, track
from uptdnet.recommender.asked import ask
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.live import Live
from uptdnet.recommender.request import parse_request

_PARTS = 24  # of the test period, which are replayed independently


class Asking(NamedTuple):
    time: int
    number: int  # among the benchmark's queries, or in `suggest` among its outings
    row: int
    mode: Mode


class Answer(NamedTuple):
    asking: Asking
    figures: Floats  # by model: the two ranks, or the outing's figures
    listed: list[list[str]]  # by model, the ids of the top ten
    reachable: bool


def _askings(outings: Outings) -> list[Asking]:
    """In order of time."""
    benchmark = outings.benchmark
    asked: dict[Mode, Ints] = {
        "predict" if benchmark.blind_time else "checkin": benchmark.asked,
        "suggest": benchmark.asked[outings.asked],
    }
    return sorted(
        Asking(asking_time(benchmark.log, row, mode), number, row, mode)
        for mode, rows in asked.items()
        for number, row in enumerate(rows.tolist())
    )


class _Server:
    """Takes the test rows in order of time, as writes."""

    def __init__(self, benchmark: Benchmark, delay: int) -> None:
        log, self._delay = benchmark.log, delay
        self._log, self._live = log, Live[Gazetteer](benchmark.train, lambda each: each)
        later = np.flatnonzero(~benchmark.trains)
        self._rows = later[np.argsort(log.time[later], kind="stable")]
        self._times, self._written, self._indexed = log.time[self._rows], 0, 0

    def _write(self, rows: Ints) -> None:
        log, places, changes = self._log, self._log.places, Changes()
        for user, place, time, offset in zip(
            *(each[rows].tolist() for each in (log.user, log.place, log.time, log.offset)), strict=True
        ):
            poi, details = places.ids[place], details_of(places, place)
            changes.checkins.append((log.users[user], poi, time, offset, *details))
            if places.listed[place] and self._live.details(poi) is None:
                changes.places[poi] = {"lat": details[0], "lon": details[1]}
        self._live.add(changes)

    def at(self, time: int, row: int) -> Gazetteer:
        """The index is rebuilt only if someone else's check-in in this row's city has waited for the whole delay."""
        log, end = self._log, int(self._times.searchsorted(time))
        self._write(self._rows[self._written : end])
        self._written = end
        waiting = self._rows[self._indexed : self._times.searchsorted(time - self._delay)]
        is_new_city = self._live.city_named(log.places.cities[log.city[row]]) is None
        if is_new_city or ((log.city[waiting] == log.city[row]) & (log.user[waiting] != log.user[row])).any():
            self._live.refresh()
            self._indexed = end
        return self._live.current


@dataclass(frozen=True)
class _Replay:
    outings: Outings
    fitted: list[tuple[Model, State]]
    delay: int


def _query(gazetteer: Gazetteer, benchmark: Benchmark, asking: Asking) -> tuple[Query, int] | None:
    """With its target's slot. None in a city where nobody has been yet."""
    log, row = benchmark.log, asking.row
    city, poi = log.places.cities[log.city[row]], log.places.ids[log.place[row]]
    if gazetteer.places.cities.number(city) == UNKNOWN:
        return None
    user, time = log.users[log.user[row]], to_datetime(asking.time)
    request = parse_request({"city": city, "user": user, "time": time, "mode": asking.mode})
    asked, place = ask(request, gazetteer), gazetteer.places.ids.number(poi)
    query, extras = asked.query, [each.poi for each in asked.extras]
    if poi in extras:
        return query, query.size - len(extras) + extras.index(poi)
    return query, place - query.span.start if query.span.start <= place < query.span.stop else UNKNOWN


def _replay_part(replay: _Replay, askings: Sequence[Asking]) -> list[Answer]:
    outings, answers = replay.outings, []
    server, models = (
        _Server(outings.benchmark, replay.delay),
        [make_model(each).restore(state) for each, state in replay.fitted],
    )
    for asking in askings:
        if (found := _query(server.at(asking.time, asking.row), outings.benchmark, asking)) is None:
            continue
        (query, target), figures, listed = found, list[Any](), []
        for model in models:
            if asking.mode == "suggest":
                figures.append(outings.figures(model, [(query, target), (as_newcomer(query), target)]))
            else:
                scores = model.score_batch([query])[0]
                figures.append(ranks_of(model, query, target, scores))
                listed.append([query.places.ids[each] for each in top_ten(query, scores).tolist()])
        answers.append(Answer(asking, np.array(figures), listed, target != UNKNOWN))
    return answers


def _fit(benchmark: Benchmark, task: tuple[Model, int, str]) -> tuple[State, float]:
    fitted, seconds = fit_timed(benchmark, task)
    return fitted.state, seconds


def replay(outings: Outings, tasks: list[tuple[Model, int, str]], delay: int) -> tuple[list[Run], int]:
    """A run for each (model, seed, device), and the number of targets that no model could know."""
    benchmark, places = outings.benchmark, outings.benchmark.log.places
    step("Fitting the models")
    fits, askings = list(spread(_fit, benchmark, tasks)), _askings(outings)
    shared = _Replay(
        outings, [(make_model(task[0]), state) for task, (state, _) in zip(tasks, fits, strict=True)], delay
    )
    cuts = np.linspace(0, len(askings), min(_PARTS, len(askings) // 200 + 1) + 1).astype(int).tolist()
    parts = [askings[start:stop] for start, stop in pairwise(cuts)]

    ranks = np.full((len(benchmark.asked), len(tasks), 2), np.inf)
    judged = np.zeros((len(outings.asked), len(tasks), len(ASKERS), len(FIGURES)))
    listed, reachable = [set[str]() for _ in tasks], 0
    for answers in track(spread(_replay_part, shared, parts), "Replaying the test period", len(parts)):
        for asking, figures, lists, is_reachable in answers:
            (judged if asking.mode == "suggest" else ranks)[asking.number] = figures
            reachable += is_reachable and asking.mode != "suggest"
            for seen, ids in zip(listed, lists, strict=False):
                seen.update(ids)
    ranks[~benchmark.slices["new"], :, 1] = np.inf
    offered = np.isin(places.city, benchmark.log.city[benchmark.asked]).sum()
    runs = [
        Run(
            ranks=ranks[:, at, 0],
            discovery_ranks=ranks[:, at, 1],
            coverage=len(listed[at]) / offered,
            fit_seconds=seconds,
            leak=None,
        )
        for at, (_, seconds) in enumerate(fits)
    ]
    if len(judged):
        runs = [replace(run, outings=judged[:, at]) for at, run in enumerate(runs)]
    return runs, len(benchmark.asked) - reachable
