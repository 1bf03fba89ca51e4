"""Running a study: every model with every seed, each run saved as soon as it ends."""

import logging
import time
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from uptdnet.data.log import Log
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.metrics import summarise
from uptdnet.evaluation.protocols import Benchmark
from uptdnet.evaluation.run import fit_on, rank_targets
from uptdnet.index.summary import flows
from uptdnet.models.base import Model
from uptdnet.models.neural.uptdnet import Uptdnet
from uptdnet.models.registry import make_model
from uptdnet.parallel import spread
from uptdnet.progress import step
from uptdnet.report.lineup import PAPERS_MODEL, group_of
from uptdnet.report.sheet import counted
from uptdnet.report.store import Result, Store, read_result, write_result

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Study:
    benchmark: Benchmark
    models: dict[str, Model]  # unfitted, by label
    results: dict[str, list[Result]]  # by label and seed, of the models that finished with every seed
    failures: dict[str, str]  # what went wrong, by label
    seeds: int
    quick: bool
    device: str

    @cached_property
    def figures(self) -> dict[str, Any]:
        """As `evaluate --json` prints them."""
        return summarise(self.benchmark, {label: [one.run for one in each] for label, each in self.results.items()})

    @cached_property
    def uptdnet(self) -> Uptdnet | None:
        """The paper's model as it was fitted with seed 0, if it took part."""
        if PAPERS_MODEL not in self.labels(PAPERS_MODEL):
            return None
        model = make_model(self.models[PAPERS_MODEL])
        state = self.results[PAPERS_MODEL][0].state
        return model.restore(state) if isinstance(model, Uptdnet) else None

    def group(self, label: str) -> str:
        return group_of(label, self.models[label])

    def labels(self, *groups: str) -> list[str]:
        return [label for label in self.results if self.group(label) in groups]

    @cached_property
    def directions(self) -> dict[str, str]:
        """The slice of each destination and its title, the one with most queries first."""
        slices, cities = self.benchmark.slices, self.benchmark.log.places.cities.ids
        asked = sorted((city for city in cities if f"to {city}" in slices), key=lambda c: -slices[f"to {c}"].sum())
        if self.benchmark.everyone:
            return {f"to {city}": f"Everyone in {city}" for city in asked}
        homes = {city: f" from {cities[1 - cities.index(city)]}" if len(cities) == 2 else "" for city in asked}
        return {f"to {city}": f"Visitors{homes[city]} in {city}" for city in asked}

    @property
    def where(self) -> str:
        cities = self.benchmark.log.places.cities.ids
        return " and ".join(cities) if len(cities) <= 3 else f"{len(cities):,} cities"

    @property
    def person(self) -> str:
        """Whose check-in a query is."""
        return "user" if self.benchmark.everyone else "visitor"

    def most(self, setting: str) -> int:
        """The highest value that any model was run with, or 0 if none has the setting."""
        return max(getattr(self.models[label].settings, setting, 0) for label in self.results)

    @property
    def conditions(self) -> str:
        """What a reader of any one table must know."""
        quick = f"QUICK RUN{', training cut short' * bool(self.most('epochs'))}: " if self.quick else ""
        return f"{quick}{self.where}, {self.benchmark.protocol} protocol, {counted(self.seeds, 'seed')}"


def busiest_pair(log: Log) -> list[str]:
    """The two cities whose people check in most in each other's. Empty if nobody travels."""
    checkins: Counter[tuple[str, ...]] = Counter()
    for flow in flows(log):
        if flow["home"] != flow["city"]:
            checkins[tuple(sorted((flow["home"], flow["city"])))] += flow["checkins"]
    return [city for pair, _ in checkins.most_common(1) for city in pair]


def home_names(whole: Log, benchmark: Benchmark) -> list[str | None]:
    """The home of each of the benchmark's users, as its protocol finds it. The filtered rows may suggest another."""
    source = whole if benchmark.protocol == "paper" else benchmark.train
    homes = dict(zip(source.users.ids, (source.places.cities[city] for city in source.homes), strict=True))
    return [homes.get(user) for user in benchmark.log.users.ids]


def attempt(benchmark: Benchmark, task: tuple[Model, int, str]) -> Result | str:
    """One run, or what went wrong with it: a broken model must not cost the others theirs."""
    model, seed, _ = task
    benchmark.train  # noqa: B018  Cutting the training rows is no part of the fit's time.
    try:
        started, cpu_started = time.perf_counter(), time.process_time()
        fitted = fit_on(benchmark, *task)
        cpu_seconds = time.process_time() - cpu_started
        run = rank_targets(benchmark, fitted, time.perf_counter() - started)
    except Exception as error:
        logger.debug("%s failed", model.name, exc_info=True)
        return str(error) if isinstance(error, UptdnetError) else f"{type(error).__name__}: {error}"
    drawn = isinstance(model, Uptdnet) and seed == 0  # Kept whole, so that the figures need no second fit.
    state = {name: array for name, array in fitted.state.items() if drawn or name == "epochs"}
    return Result(run=run, cpu_seconds=cpu_seconds, state=state)


def run_study(
    benchmark: Benchmark, models: dict[str, Model], store: Store, *, seeds: int, quick: bool, device: str
) -> Study:
    # Seed by seed, so that an interrupted study already holds a whole table for fewer seeds.
    paths = {(label, seed): store.path(model, seed) for seed in range(seeds) for label, model in models.items()}
    done = {task: result for task, path in paths.items() if path and (result := read_result(path))}
    todo = [task for task in paths if task not in done]
    if done:
        logger.info("%d of %d runs are already in %s.", len(done), len(paths), store.folder)
    outcomes = spread(attempt, benchmark, [(models[label], seed, device) for label, seed in todo])
    failures: dict[str, str] = {}
    for number, (label, seed) in enumerate(todo, 1):
        step(f"Running {label}, seed {seed} ({number} of {len(todo)})")
        outcome = next(outcomes)
        if isinstance(outcome, str):
            logger.warning("%s failed with seed %d, and is left out. %s", label, seed, outcome)
            failures.setdefault(label, outcome)
            continue
        done[label, seed] = outcome
        if path := paths[label, seed]:
            write_result(path, outcome)
    results = {label: [done[label, seed] for seed in range(seeds)] for label in models if label not in failures}
    if not results:
        raise UptdnetError("Every model failed. " + " ".join(f"{label}: {why}" for label, why in failures.items()))
    return Study(
        benchmark=benchmark, models=models, results=results, failures=failures, seeds=seeds, quick=quick, device=device
    )
