"""From ranks to metrics, with intervals and differences from a paired bootstrap over users."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.evaluation.outings import ASKERS, FIGURES, Outings
from uptdnet.evaluation.protocols import Benchmark
from uptdnet.evaluation.run import Run

METRICS = ("mrr", "rec@1", "rec@5", "rec@10", "ndcg@10")
RESAMPLES = 1_000
_BLOCK = 100  # resamples drawn at once


def metrics_of(ranks: Floats) -> Floats:
    """Each query's value of each metric, shape (query, metric)."""
    gain = np.where(ranks <= 10, 1 / np.log2(ranks + 1), 0)
    return np.stack([1 / ranks, ranks <= 1, ranks <= 5, ranks <= 10, gain], axis=-1)


def resampled_means(values: Floats, user: Ints) -> Floats:
    """Means over queries (the first axis) for each resample of users, shape (resample, ...)."""
    _, user, queries = np.unique(user, return_inverse=True, return_counts=True)
    sums = np.zeros((len(queries), values[0].size))
    np.add.at(sums, user, values.reshape(len(values), -1))
    random = np.random.default_rng(0)
    blocks = (
        random.multinomial(len(sums), np.full(len(sums), 1 / len(sums)), _BLOCK) for _ in range(RESAMPLES // _BLOCK)
    )
    means = [drawn @ sums / (drawn @ queries)[:, None] for drawn in blocks]
    return np.concatenate(means).reshape(-1, *values.shape[1:])


def interval_of(resampled: Floats) -> Any:
    return np.percentile(resampled, [2.5, 97.5], axis=0).T.tolist()


def _with_intervals(
    metrics: Sequence[str], names: Sequence[str], index: int, means: Floats, resampled: Floats
) -> dict[str, Any]:
    """One model's figures, and its differences from the others in the first. The last two axes are model and metric."""
    gaps = zip(means[index, 0] - means[:, 0], interval_of(resampled[:, [index], 0] - resampled[:, :, 0]), strict=True)
    return {
        **dict(zip(metrics, means[index].tolist(), strict=True)),
        "intervals": dict(zip(metrics, interval_of(resampled[:, index]), strict=True)),
        "differences": {
            other: {metrics[0]: float(gap), "interval": interval}
            for other, (gap, interval) in zip(names, gaps, strict=True)
            if other != names[index]
        },
    }


def figures_of(
    names: Sequence[str], values: Floats, user: Ints, metrics: Sequence[str] = METRICS
) -> dict[str, dict[str, Any]]:
    """Each model's figures on some queries. `values` has shape (query, model, metric)."""
    means, resampled = values.mean(axis=0), resampled_means(values, user)
    return {
        name: {"queries": len(user), **_with_intervals(metrics, names, index, means, resampled)}
        for index, name in enumerate(names)
    }


def summarise_outings(outings: Outings, runs: Mapping[str, Sequence[Run]]) -> dict[str, Any]:
    """Each model's figures in `suggest`, for known users and for newcomers."""
    judged = {name: [run.outings for run in each if run.outings is not None] for name, each in runs.items()}
    names, benchmark = [name for name, each in judged.items() if each], outings.benchmark
    user, models = benchmark.log.user[benchmark.asked[outings.asked]], {}
    if names:
        values = np.stack([np.mean(judged[name], axis=0) for name in names], axis=1)  # (outing, model, asker, figure)
        means, resampled = values.mean(axis=0), resampled_means(values, user)
        for index, name in enumerate(names):
            models[name] = {
                asker: _with_intervals(FIGURES, names, index, means[:, at], resampled[:, :, at])
                for at, asker in enumerate(ASKERS)
            }
    return {"queries": len(user), "users": len(np.unique(user)), "models": models}


def summarise(benchmark: Benchmark, runs: Mapping[str, Sequence[Run]]) -> dict[str, Any]:
    """All figures of a benchmark, as plain data. A model's runs (its seeds) are averaged query by query."""
    names, user = list(runs), benchmark.log.user[benchmark.asked]

    def values_of(ranks: str) -> Floats:
        return np.stack([np.mean([metrics_of(getattr(run, ranks)) for run in each], 0) for each in runs.values()], 1)

    values, discovery = values_of("ranks"), values_of("discovery_ranks")
    slices = {
        title: figures_of(names, (discovery if title == "discovery" else values)[held], user[held])
        for title, held in benchmark.slices.items()
        if held.any()
    }
    models = figures_of(names, values, user)
    for name, figures in models.items():
        figures |= {
            "coverage": float(np.mean([run.coverage for run in runs[name]])),
            "fit_seconds": float(np.mean([run.fit_seconds for run in runs[name]])),
            "mrr_by_seed": [float(np.mean(1 / run.ranks)) for run in runs[name]],
            "leak": runs[name][0].leak,
            "slices": {title: each[name] for title, each in slices.items()},
        }
    return {
        "protocol": benchmark.protocol,
        "validation": benchmark.validation,
        "blind_time": benchmark.blind_time,
        "everyone": benchmark.everyone,
        "filter": benchmark.filtered._asdict() if benchmark.filtered else None,
        "columns": list(benchmark.followed),
        "train": int(benchmark.trains.sum()),
        "queries": len(user),
        "users": len(np.unique(user)),
        "new": int(benchmark.slices["new"].sum()),
        "arrivals": int(benchmark.slices["arrival"].sum()),
        "unreachable": int(benchmark.unreachable.sum()),
        "models": models,
    }
