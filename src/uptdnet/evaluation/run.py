"""Fitting one model on a benchmark, and finding where it ranks each target."""

import time
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.outings import Outings
from uptdnet.evaluation.protocols import SPLITS, Benchmark
from uptdnet.models.base import FitOptions, Model
from uptdnet.models.query import Mode, Query
from uptdnet.models.registry import make_model
from uptdnet.progress import track

_BATCH = 256
_LIST_LENGTH = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """One model with one seed."""

    ranks: Floats  # of each query's target, from 1; infinite for a miss
    discovery_ranks: Floats  # the same, among the places that the user has not been to
    coverage: float  # the share of the destinations' known places that stand in some top ten
    fit_seconds: float
    leak: str | None
    outings: Floats | None = None  # see `Outings.judge`
    time_withheld: "Run | None" = None  # the same fit, asked again without the times


def ranks_of(
    model: Model, query: Query, target: int, scores: Floats, candidates: Ints | slice = slice(None)
) -> tuple[float, float]:
    """The target's rank among the candidates, and among those new to the user. Ties count against it."""
    if np.shape(scores) != (query.size,) or not np.isfinite(scores).all():
        raise UptdnetError(f"Model {model.name} must return query.size finite scores, and did not.")
    if target == UNKNOWN:
        return np.inf, np.inf
    rank = int(np.count_nonzero(scores[candidates] >= scores[target]))
    return rank, rank - int(np.count_nonzero(scores[query.visited()] >= scores[target]))


def top_ten(query: Query, scores: Floats) -> Ints:
    """The known places among them, in no order."""
    top = np.argpartition(-scores, min(_LIST_LENGTH, query.size) - 1)[:_LIST_LENGTH] + query.span.start
    return np.asarray(top[top < query.span.stop])


def rank_targets(benchmark: Benchmark, model: Model, fit_seconds: float = 0, mode: Mode | None = None) -> Run:
    """Ask a model that is fitted on `benchmark.train`, by default in the benchmark's own mode."""
    ranks, discovery_ranks = np.full((2, len(benchmark.asked)), np.inf)
    offered, listed = np.zeros((2, len(benchmark.train.places)), bool)
    questions = enumerate(
        track(benchmark.questions(mode=mode, leak=bool(model.leak)), f"Asking {model.name}", len(ranks))
    )
    while batch := list(islice(questions, _BATCH)):
        answers = model.score_batch([question.query for _, question in batch])
        for (index, (query, target, candidates)), scores in zip(batch, answers, strict=True):
            ranks[index], discovery_ranks[index] = ranks_of(model, query, target, scores, candidates)
            if isinstance(candidates, slice):
                offered[query.span], listed[top_ten(query, scores)] = True, True
    discovery_ranks[~benchmark.slices["new"]] = np.inf
    coverage = float(listed.sum() / max(1, offered.sum()))
    return Run(
        ranks=ranks, discovery_ranks=discovery_ranks, coverage=coverage, fit_seconds=fit_seconds, leak=model.leak
    )


def fit_on(benchmark: Benchmark, model: Model, seed: int = 0, device: str = "cpu") -> Model:
    """A copy of `model`, fitted on the benchmark's training rows, with validation rows cut by its protocol."""
    options = FitOptions(seed=seed, split=SPLITS[benchmark.protocol], device=device)
    return make_model(model).fit(benchmark.train, options)


def fit_timed(benchmark: Benchmark, task: tuple[Model, int, str]) -> tuple[Model, float]:
    """The task is (model, seed, device), in the form that `spread` takes."""
    benchmark.train  # noqa: B018  Cutting the training rows is no part of the fit's time.
    started = time.perf_counter()
    return fit_on(benchmark, *task), time.perf_counter() - started


def run_model(benchmark: Benchmark, task: tuple[Model, int, str]) -> Run:
    """Fit and ask."""
    return rank_targets(benchmark, *fit_timed(benchmark, task))


def run_with_outings(outings: Outings, task: tuple[Model, int, str]) -> Run:
    """Fit, and ask all that `evaluate` reports. Published figures for `sessions` are with the time and without it."""
    benchmark = outings.benchmark
    fitted, seconds = fit_timed(benchmark, task)
    run = rank_targets(benchmark, fitted, seconds)
    if benchmark.protocol == "sessions" and not benchmark.blind_time:
        run = replace(run, time_withheld=rank_targets(benchmark, fitted, seconds, "predict"))
    return replace(run, outings=outings.judge(fitted)) if len(outings.asked) and not fitted.leak else run
