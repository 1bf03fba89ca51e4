"""Searching a model's settings with Optuna, on validation rows alone."""

import logging
import math
import random
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uptdnet.data.read import read_checkins
from uptdnet.errors import UptdnetError, require_extra
from uptdnet.evaluation.metrics import summarise
from uptdnet.evaluation.protocols import Benchmark, make_benchmark
from uptdnet.evaluation.run import Run, run_model
from uptdnet.models.base import FitOptions, Model
from uptdnet.models.registry import DEFAULT_MODEL, ModelLike, make_model
from uptdnet.parallel import spread
from uptdnet.progress import step
from uptdnet.text import table

logger = logging.getLogger(__name__)

ROUND = 4  # trials proposed at a time; it is fixed, so that the number of workers cannot change a result


def _as_typed(value: Any) -> str:
    """A setting as `--set` takes it."""
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


class Tuning(dict[str, Any]):
    """The result, as `tune --json` prints it. `uptdnet.fit(log, model, **result["settings"])` uses the best trial."""

    def __str__(self) -> str:
        rows = [
            [each["number"], "-" if each["error"] else f"{each['mrr']:.4f}", *map(_as_typed, each["settings"].values())]
            for each in self["trials"]
        ]
        low, high = self["gain"]["interval"]
        outcome = (
            f"Trial {self['best']} is best, {self['gain']['mrr']:+.4f} ({low:+.4f} to {high:+.4f}) over trial 0. The "
            "best of many flatters itself: `uptdnet evaluate` measures it on test rows."
            if self["best"]
            else "No trial beat the defaults, which are trial 0."
        )
        return "\n\n".join(
            [
                f"Protocol {self['protocol']}, validation rows: {self['train']:,} train, {self['queries']:,} queries.",
                table(["Trial", "MRR", *self["trials"][0]["settings"]], rows),
                f"{outcome} For `uptdnet fit`:",
                shlex.join(self["arguments"]),
            ]
        )


class _Search:
    """Optuna's tree-structured Parzen estimator, made to propose the first values first, and nothing twice."""

    def __init__(self, space: Mapping[str, Sequence[Any]], seed: int) -> None:
        require_extra("tune", "Tuning", "optuna")
        import optuna

        self._space, self._random = space, random.Random(seed)
        self._failed = optuna.trial.TrialState.FAIL
        # Optuna sees positions in the lists, since it takes only some types of value.
        self._choices: dict[str, Any] = {
            key: optuna.distributions.CategoricalDistribution(range(len(values))) for key, values in space.items()
        }
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=2 * ROUND)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        self._study.enqueue_trial(dict.fromkeys(space, 0))
        self._trials: list[Any] = []

    def ask(self) -> dict[str, Any]:
        while (trial := self._study.ask(self._choices)).params in [each.params for each in self._trials]:
            self._study.tell(trial, state=self._failed)
            self._study.enqueue_trial({key: self._random.randrange(len(each)) for key, each in self._space.items()})
        self._trials.append(trial)
        return {key: values[trial.params[key]] for key, values in self._space.items()}

    def tell(self, number: int, mrr: float | None) -> None:
        self._study.tell(self._trials[number], mrr, state=self._failed if mrr is None else None)


def search_space(
    model: ModelLike, held: Mapping[str, Any], space: Mapping[str, Sequence[Any]] | None = None
) -> dict[str, list[Any]]:
    """The values to try of each setting, the model's own first. What is held, or makes a variant, is not searched."""
    start = make_model(model, **held)
    if start.leak:
        raise UptdnetError(f"This model sees {start.leak}, so it is for evaluation alone. Tune it without the leak.")
    variant = str(model).partition(":")[2].lower()
    fixed = {*held, *(key for name, preset in start.variants.items() if name.lower() == variant for key in preset)}
    found = {}
    for key, values in (start.search_space if space is None else space).items():
        if key not in fixed:
            # Each value goes through the model's own checks now, which also turns text into numbers.
            models = [start, *(make_model(start, **{key: value}) for value in values)]
            checked = [getattr(each.settings, key) for each in models]
            found[key] = [value for number, value in enumerate(checked) if value not in checked[:number]]
    if not any(len(values) > 1 for values in found.values()):
        raise UptdnetError(f"Model {start.name} has no setting left to tune. Name values with --try KEY=A,B.")
    return found


def run_trial(benchmark: Benchmark, task: tuple[Model, dict[str, Any], int, str]) -> Run | str:
    """One trial, or why it failed: some settings do not go together, and some make a network diverge."""
    model, settings, seed, device = task
    try:
        return run_model(benchmark, (make_model(model, **settings), seed, device))
    except UptdnetError as error:
        return str(error)


def tune(
    log: Any,
    model: ModelLike = DEFAULT_MODEL,
    protocol: str = "temporal",
    *,
    trials: int = 20,
    space: Mapping[str, Sequence[Any]] | None = None,
    cities: Sequence[str] | None = None,
    seed: int = 0,
    device: str = "cpu",
    **settings: Any,
) -> Tuning:
    """Find the settings with the best MRR on validation rows. The protocol's test rows are set aside first.

    `space` takes the place of the model's `search_space`, and `settings` are held fixed. Trial 0 is the model as it
    is given, and wins a tie.
    """
    if not (isinstance(trials, int) and trials >= 1):
        raise UptdnetError("Tuning needs at least one trial.")
    start, space = make_model(model, **settings), search_space(model, settings, space)
    search = _Search(space, FitOptions(seed=seed).seed)
    benchmark = make_benchmark(read_checkins(log), protocol, cities=cities, validation=True)
    trials = min(trials, math.prod(map(len, space.values())))
    done: list[dict[str, Any]] = []
    runs: dict[int, Run] = {}
    while len(done) < trials:
        proposals = [search.ask() for _ in range(min(ROUND, trials - len(done)))]
        outcomes = spread(run_trial, benchmark, [(start, each, seed, device) for each in proposals])
        for number, proposal in enumerate(proposals, len(done)):
            step(f"Tuning {start.name}: trial {number + 1} of {trials}")
            outcome, mrr, error = next(outcomes), None, None
            if isinstance(outcome, Run):
                runs[number], mrr = outcome, float(np.mean(1 / outcome.ranks))
            elif number:
                logger.warning("Trial %d failed. %s", number, error := outcome)
            else:
                raise UptdnetError(outcome)
            search.tell(number, mrr)
            done.append({"number": number, "mrr": mrr, "error": error, "settings": proposal})

    best = max(runs, key=lambda number: done[number]["mrr"])
    figures = summarise(benchmark, {"first": [runs[0]], "best": [runs[best]]})
    name, chosen = model if isinstance(model, str) else start.name, done[best]["settings"]
    pairs = [f"{key}={_as_typed(value)}" for key, value in (chosen | settings).items()]
    return Tuning(
        {"model": name, "seed": seed, **{key: figures[key] for key in ("protocol", "train", "queries")}},
        best=best,
        mrr=done[best]["mrr"],
        gain=figures["models"]["best"]["differences"]["first"],
        settings=chosen | {key: getattr(start.settings, key) for key in settings},
        arguments=["--model", name, *(word for pair in pairs for word in ("--set", pair))],
        trials=done,
    )
