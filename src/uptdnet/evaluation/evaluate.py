"""Comparing models on a log."""

from collections.abc import Mapping, Sequence
from typing import Any

from uptdnet.data.read import read_checkins
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.metrics import summarise, summarise_outings
from uptdnet.evaluation.outings import Outings, by_own_kinds
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import Run, run_with_outings
from uptdnet.evaluation.tables import tables
from uptdnet.models.base import Model
from uptdnet.models.registry import DEFAULT_MODEL, ModelLike, make_model
from uptdnet.parallel import spread
from uptdnet.progress import step

DEFAULT_MODELS = ("popular", "habit", "nearest", DEFAULT_MODEL)


class Evaluation(dict[str, Any]):
    """The figures, as `evaluate --json` prints them. Printed, it is a set of tables."""

    def __str__(self) -> str:
        return tables(self)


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
    device: str = "cpu",
) -> Evaluation:
    """Fit each model on the earlier rows of a log, with seeds 0, 1…, and rank visitors' later check-ins and outings.

    A model is a name, a `Model` subclass, or an instance with your settings. `validation` scores on rows cut from the
    training rows, which is what to use for any choice. `withhold_users` keeps that share of users out of training.
    `everyone` asks about locals too, as is done anyway where nobody travels.
    """
    chosen = labelled(models)
    if not (chosen and isinstance(seeds, int) and seeds >= 1):
        raise UptdnetError("An evaluation needs at least one model and one seed.")
    benchmark = make_benchmark(
        read_checkins(log),
        protocol,
        cities=cities,
        validation=validation,
        blind_time=blind_time,
        withhold_users=withhold_users,
        everyone=everyone or None,
    )
    return compare(by_own_kinds(benchmark), chosen, seeds, device)


def compare(outings: Outings, chosen: Mapping[str, Model], seeds: int, device: str = "cpu") -> Evaluation:
    """Fit each model once a seed, and ask it about a benchmark's check-ins and about the outings among them."""
    tasks = [(label, seed) for label in chosen for seed in range(seeds)]
    results = spread(run_with_outings, outings, [(chosen[label], seed, device) for label, seed in tasks])
    runs: dict[str, list[Run]] = {label: [] for label in chosen}
    for done, (label, seed) in enumerate(tasks, 1):
        step(f"Evaluating {label}, seed {seed} ({done} of {len(tasks)})")
        runs[label].append(next(results))
    return Evaluation(summarise(outings.benchmark, runs) | {"outings": summarise_outings(outings, runs)})
