"""Comparing models on a log."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from uptdnet.data.clock import SECOND
from uptdnet.data.read import read_checkins
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.metrics import summarise, summarise_outings
from uptdnet.evaluation.outings import Outings, by_own_kinds
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.published import score_predictions
from uptdnet.evaluation.replay import replay
from uptdnet.evaluation.run import Run, run_with_outings
from uptdnet.evaluation.tables import tables
from uptdnet.evaluation.trips import evaluate_trips, find_trips
from uptdnet.models.base import Model, check_takes_live_data
from uptdnet.models.registry import DEFAULT_MODEL, ModelLike, make_model
from uptdnet.parallel import spread
from uptdnet.progress import step

DEFAULT_MODELS = ("popular", "habit", "nearest", DEFAULT_MODEL)


class Evaluation(dict[str, Any]):
    """The figures, as `evaluate --json` prints them. Printed, it is a set of tables."""

    def __str__(self) -> str:
        return tables(self)


def default_models(protocol: str) -> Sequence[str]:
    return [DEFAULT_MODEL] if protocol == "trips" else DEFAULT_MODELS


def labelled(models: Sequence[ModelLike] | Mapping[str, ModelLike] | None) -> dict[str, Model]:
    """Unfitted models by the label that each gets in the results."""
    if isinstance(models, Mapping):
        return {label: make_model(model) for label, model in models.items()}
    found: dict[str, Model] = {}
    for given in [models] if isinstance(models, str | type | Model) else models or DEFAULT_MODELS:
        model = make_model(given)
        label = given if isinstance(given, str) else model.name
        if label in found and not isinstance(given, str):
            raise UptdnetError(f"Two models are both called {label!r}. Pass a dict from label to model.")
        found[label] = model
    return found


def _check_live(chosen: Mapping[str, Model], protocol: str, withhold_users: float, delay: float) -> None:
    for model in chosen.values():
        check_takes_live_data(model)
    if protocol != "temporal" or withhold_users:
        raise UptdnetError(
            "--live replays the temporal protocol, with all users. Leave out --protocol and --withhold-users."
        )
    if not 0 <= delay < 1e10:
        raise UptdnetError(f"--delay is a number of seconds, from 0 up, not {delay}.")


def evaluate(
    log: Any,
    models: Sequence[ModelLike] | Mapping[str, ModelLike] | None = None,
    protocol: str = "temporal",
    *,
    cities: Sequence[str] | None = None,
    seeds: int = 1,
    validation: bool = False,
    blind_time: bool = False,
    withhold_users: float = 0,
    everyone: bool = False,
    live: bool = False,
    delay: float = 0,
    device: str = "cpu",
    predictions: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Fit each model on the earlier rows of a log, with seeds 0, 1…, and rank visitors' later check-ins and outings.

    A model is a name, a `Model` subclass, or an instance with your settings. `validation` scores on rows cut from the
    training rows, which is what to use for any choice. `withhold_users` keeps that share of users out of training.
    `everyone` asks about locals too, as is done anyway where nobody travels. With `live`, a query also sees
    everyone's earlier check-ins: other people's once they are `delay` seconds old. The protocol `sessions` asks each
    query with its time and again without it, which gives the result's `time_withheld`. The protocol `trips` scores
    whole plans, and compares them with any other methods' `predictions`.
    """
    chosen = labelled(default_models(protocol) if models is None else models)
    if not (chosen and isinstance(seeds, int) and seeds >= 1):
        raise UptdnetError("An evaluation needs at least one model and one seed.")
    if protocol == "trips":
        if cities or blind_time or withhold_users or live or delay:
            raise UptdnetError("The trips protocol takes no --cities, --blind-time, --withhold-users or --live.")
        trips = find_trips(read_checkins(log), validation)
        trips, others = score_predictions(predictions, trips) if predictions else (trips, {})
        return Evaluation(evaluate_trips(trips, chosen, seeds, device, others))
    if predictions:
        raise UptdnetError("--predictions is a setting of --protocol trips. Add that.")
    if live:
        _check_live(chosen, protocol, withhold_users, delay)
    elif delay:
        raise UptdnetError("--delay is a setting of --live. Add that.")
    benchmark = make_benchmark(
        read_checkins(log),
        protocol,
        cities=cities,
        validation=validation,
        blind_time=blind_time,
        withhold_users=withhold_users,
        everyone=everyone or None,
    )
    return compare(by_own_kinds(benchmark), chosen, seeds, device, delay if live else None)


def compare(
    outings: Outings, chosen: Mapping[str, Model], seeds: int, device: str = "cpu", delay: float | None = None
) -> Evaluation:
    """Fit each model once a seed, and ask it about a benchmark's check-ins and outings: live, if there is a `delay`."""
    fits = [(label, seed) for label in chosen for seed in range(seeds)]
    tasks, about = [(chosen[label], seed, device) for label, seed in fits], {"live": delay is not None, "delay": delay}
    if delay is None:
        results = spread(run_with_outings, outings, tasks)
    else:
        replayed, about["unreachable"] = replay(outings, tasks, round(delay * SECOND))
        results = iter(replayed)
    runs: dict[str, list[Run]] = {label: [] for label in chosen}
    for done, (label, seed) in enumerate(fits, 1):
        step(f"Evaluating {label}, seed {seed} ({done} of {len(fits)})")
        runs[label].append(next(results))
    result = Evaluation(summarise(outings.benchmark, runs) | about | {"outings": summarise_outings(outings, runs)})
    blind = {label: [run.time_withheld for run in each if run.time_withheld] for label, each in runs.items()}
    if all(blind.values()):
        result["time_withheld"] = {"models": summarise(outings.benchmark, blind)["models"]}
    return result
