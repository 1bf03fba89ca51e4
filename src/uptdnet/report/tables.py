"""The study's tables of data and accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from uptdnet.evaluation.metrics import METRICS
from uptdnet.models.registry import DEFAULT_MODEL
from uptdnet.report.lineup import GROUPS, PAPERS_MODEL
from uptdnet.report.sheet import Cell, Figure, Row, Sheet
from uptdnet.report.study import Study

MOST_DIRECTIONS = 6
_MOST_FLOWS = 20
_COMPARED = ("counting", "baselines", PAPERS_MODEL, DEFAULT_MODEL, "yours")
_TITLES = dict(zip(METRICS, ("MRR", "Rec@1", "Rec@5", "Rec@10", "NDCG@10"), strict=True))
_SLICES = {"revisit": "Revisits", "new": "New places", "discovery": "Discovery", "arrival": "Arrivals"}
_INTERVALS = "Intervals are 95%, from a bootstrap over users, and differences are paired."


def marked(study: Study, label: str) -> str:
    """A model's label, as every output shows it."""
    return f"{label} [LEAK]" if study.models[label].leak else label


def figures_of(study: Study, label: str, part: str | None = None) -> dict[str, Any]:
    """A model's figures on all queries, or on one slice."""
    figures: dict[str, Any] = study.figures["models"][label]
    return figures["slices"][part] if part else figures


def gap(study: Study, label: str, other: str | None, part: str | None = None) -> Figure | None:
    """By how much a model's MRR exceeds another's."""
    found = figures_of(study, label, part)["differences"].get(other)
    return Figure(found["mrr"], found["interval"], "+.3f") if found else None


def strongest(study: Study, labels: Sequence[str], part: str | None = None, metric: str = "mrr") -> str:
    return max(labels, key=lambda label: figures_of(study, label, part)[metric])


def _metric(study: Study, label: str, metric: str, part: str | None, among: Sequence[str] = ()) -> Figure:
    figures = figures_of(study, label, part)
    best = len(among) > 1 and figures[metric] == figures_of(study, strongest(study, among, part, metric), part)[metric]
    return Figure(figures[metric], figures["intervals"][metric], best=best, brief=metric != "mrr")


def _row(study: Study, label: str, cells: Sequence[Cell]) -> Row:
    return Row([marked(study, label), *cells], GROUPS[study.group(label)], bool(study.models[label].leak))


def _accuracy(study: Study, title: str, caption: str, labels: list[str], part: str | None = None) -> Sheet | None:
    if not labels:
        return None
    yardstick = PAPERS_MODEL if PAPERS_MODEL in labels else strongest(study, labels)
    rows = [
        _row(
            study,
            label,
            [*(_metric(study, label, metric, part, labels) for metric in METRICS), gap(study, label, yardstick, part)],
        )
        for label in labels
    ]
    caption = f"{figures_of(study, yardstick, part)['queries']:,} queries. {caption} {_INTERVALS}"
    return Sheet(title, caption, ["Model", *_TITLES.values(), f"MRR against {yardstick}"], rows)


def statistics(study: Study, homes: list[str | None]) -> Sheet:
    benchmark, log = study.benchmark, study.benchmark.log
    rows = pl.DataFrame(
        {
            "Home": pl.Series(homes, dtype=pl.String).gather(log.user).fill_null("(no training rows)"),
            "Visited": pl.Series(log.places.cities.ids).gather(log.city),
            "Users": log.user,
            "Places": log.place,
            "Training rows": benchmark.trains,
            "Queries": np.bincount(benchmark.asked, minlength=len(log)),
        }
    )
    counts = pl.col("Users", "Places").n_unique(), pl.len().alias("Check-ins"), pl.col("Training rows", "Queries").sum()
    pairs = rows.group_by("Home", "Visited").agg(counts).sort("Check-ins", "Home", "Visited", descending=True)
    caption = f"The {len(log):,} check-ins that the protocol keeps. Where the cities differ, they are visitors'."
    caption += f" These are the busiest {_MOST_FLOWS} of {len(pairs):,} pairs." * (len(pairs) > _MOST_FLOWS)
    return Sheet(
        "Who checks in where", caption, pairs.columns, [Row(list(each)) for each in pairs[:_MOST_FLOWS].rows()]
    )


def overall(study: Study) -> Sheet | None:
    return _accuracy(study, "All directions", "The best of each column is bold.", study.labels(*_COMPARED))


def directions(study: Study) -> list[Sheet | None]:
    """`MOST_DIRECTIONS` entries, of which the spare ones are None."""
    sheets = [
        _accuracy(study, title, "The best of each column is bold.", study.labels(*_COMPARED), part)
        for part, title in list(study.directions.items())[:MOST_DIRECTIONS]
    ]
    return sheets + [None] * (MOST_DIRECTIONS - len(sheets))


def slices(study: Study) -> Sheet:
    labels = study.labels(*_COMPARED)
    sizes = {part: int(study.benchmark.slices[part].sum()) for part in _SLICES}
    parts = [part for part in _SLICES if sizes[part]]
    return Sheet(
        "New places and revisits",
        "MRR by whether the visitor has been to the answer before. Discovery ranks the same new places with the "
        "visitor's own taken off the list. An arrival is a first check-in in the city.",
        ["Model", *(f"{_SLICES[part]} ({sizes[part]:,})" for part in parts)],
        [_row(study, label, [_metric(study, label, "mrr", part, labels) for part in parts]) for label in labels],
    )


def ablations(study: Study) -> Sheet | None:
    if not study.labels("ablations"):
        return None
    caption = (
        "ST is short-term transfer, SD short-term drift, LT long-term transfer and US user similarity. "
        "C adds the locals' check-ins, and H the visitors' check-ins at home. "
        "All build on Flashback-R, trained on visitors alone."
    )
    return _accuracy(study, "Ablations", caption, study.labels("ablations", PAPERS_MODEL))


def leaks(study: Study) -> Sheet:
    rows = []
    for label in study.labels("leaks"):
        honest = study.models[label].name
        for each in [honest, label] if honest in study.results and honest != label else [label]:
            cells = [*(_metric(study, each, metric, None) for metric in METRICS), gap(study, each, honest)]
            rows.append(_row(study, each, cells)._replace(group=""))
    seen = " or ".join(dict.fromkeys(str(study.models[label].leak) for label in study.labels("leaks")))
    caption = f"A model marked LEAK is given {seen}. No deployed model could reach its figures. {_INTERVALS}"
    return Sheet("The leak experiment", caption, ["Model", *_TITLES.values(), "MRR gained by the leak"], rows)


def training(study: Study) -> Sheet:
    rows = []
    for label, results in study.results.items():
        model, figures = study.models[label], figures_of(study, label)
        trains_on = getattr(model.settings, "trains_on", None)
        data = {"visitors": "visitors", "everyone": "visitors and locals"}.get(str(trains_on), "all rows")
        data += ", visitors at home" * getattr(model, "uses_homes", False)
        stops = np.concatenate([np.ravel(each.state.get("epochs", [])) for each in results])
        cells: list[Cell] = [
            data,
            getattr(model.settings, "epochs", None),
            Figure(float(stops[stops > 0].mean()), spelling=".1f") if stops.any() else None,
            Figure(figures["fit_seconds"], spelling=".1f"),
            Figure(float(np.mean([each.cpu_seconds for each in results])), spelling=".1f"),
            Figure(figures["coverage"]),
            Figure(float(np.std(figures["mrr_by_seed"], ddof=1))) if study.seeds > 1 else None,
        ]
        rows.append(_row(study, label, cells))
    caption = (
        "Means of one fit for all cities. A fit's time includes choosing its epochs on validation rows. Coverage is "
        "the share of places that stand in some top ten, and the last column is the standard deviation of MRR."
    )
    columns = ["Model", "Trains on", "Most epochs", "Epochs used", "Fit, s", "CPU, s", "Coverage", "Between seeds"]
    return Sheet("Training", caption, columns, rows)


def settings(study: Study) -> Sheet:
    rows = [
        _row(study, label, [" ".join(f"{key}={value}" for key, value in chosen.items())])
        for label in study.results
        if (chosen := study.models[label].settings.model_dump(mode="json"))
    ]
    return Sheet("Settings", "Each model's settings, as it was run.", ["Model", "Settings"], rows)


def everything(study: Study) -> Sheet:
    """Every metric of every model on every slice."""
    rows = [
        _row(
            study,
            label,
            [
                part or "all",
                figures_of(study, label, part)["queries"],
                *(_metric(study, label, metric, part) for metric in METRICS),
                gap(study, label, PAPERS_MODEL, part),
            ],
        )
        for label in study.results
        for part in (None, *figures_of(study, label)["slices"])
    ]
    columns = ["Model", "Slice", "Queries", *_TITLES.values(), f"MRR against {PAPERS_MODEL}"]
    return Sheet("All figures", _INTERVALS, columns, rows)
