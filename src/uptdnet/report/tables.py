"""The study's tables of data and accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from uptdnet.evaluation.metrics import METRICS
from uptdnet.models.registry import DEFAULT_MODEL
from uptdnet.report.glossary import describe
from uptdnet.report.lineup import GROUPS, PAPERS_MODEL
from uptdnet.report.sheet import Cell, Figure, Row, Sheet, counted
from uptdnet.report.study import Study

MOST_DIRECTIONS = 6
_MOST_FLOWS = 20
COMPARED = ("counting", "baselines", PAPERS_MODEL, DEFAULT_MODEL, "yours")
_TITLES = dict(zip(METRICS, ("MRR", "Rec@1", "Rec@5", "Rec@10", "NDCG@10"), strict=True))
_SLICES = {
    "revisit": ("Revisits", "The {} has been to the answer before."),
    "new": ("New places", "The {} has never been to the answer. It is ranked among all places, their own included."),
    "discovery": ("Discovery", "The same queries as new places, with the {}'s own places taken off the list."),
    "arrival": ("Arrivals", "The answer is the {}'s first check-in in the city."),
}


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


def _accuracy(study: Study, title: str, labels: list[str], part: str | None = None) -> Sheet | None:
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
    caption = f"Accuracy on {counted(figures_of(study, yardstick, part)['queries'], 'query', 'queries')}."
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
    caption = f"The {len(log):,} check-ins that the protocol keeps, by their user's home and the city visited."
    caption += f" These are the busiest {_MOST_FLOWS} of {len(pairs):,} pairs." * (len(pairs) > _MOST_FLOWS)
    meanings = {"Home": "The city where the user checks in most. They are a local there, and a visitor elsewhere."}
    shown = [Row(list(each)) for each in pairs[:_MOST_FLOWS].rows()]
    return Sheet("Who checks in where", caption, pairs.columns, shown, meanings, names=("Home", "Visited"))


def overall(study: Study) -> Sheet | None:
    return _accuracy(study, f"All {study.person}s", study.labels(*COMPARED))


def directions(study: Study) -> list[Sheet | None]:
    """`MOST_DIRECTIONS` entries, of which the spare ones are None."""
    if len(study.benchmark.log.places.cities) == 1:  # It would repeat the overall table.
        return [None] * MOST_DIRECTIONS
    sheets = [
        _accuracy(study, title, study.labels(*COMPARED), part)
        for part, title in list(study.directions.items())[:MOST_DIRECTIONS]
    ]
    return sheets + [None] * (MOST_DIRECTIONS - len(sheets))


def slices(study: Study) -> Sheet:
    labels = study.labels(*COMPARED)
    sizes = {part: size for part in _SLICES if (size := int(study.benchmark.slices[part].sum()))}
    meanings = {f"{_SLICES[part][0]} ({size:,})": _SLICES[part][1].format(study.person) for part, size in sizes.items()}
    rows = [_row(study, label, [_metric(study, label, "mrr", part, labels) for part in sizes]) for label in labels]
    caption = "MRR on each kind of query. A column's title gives the number of such queries."
    return Sheet("Kinds of query", caption, ["Model", *meanings], rows, meanings)


def ablations(study: Study) -> Sheet | None:
    if not study.labels("ablations"):
        return None
    return _accuracy(study, "Ablations", study.labels("ablations", PAPERS_MODEL))


def leaks(study: Study) -> Sheet:
    rows = []
    for label in study.labels("leaks"):
        honest = study.models[label].name
        for each in [honest, label] if honest in study.results and honest != label else [label]:
            cells = [*(_metric(study, each, metric, None) for metric in METRICS), gap(study, each, honest)]
            rows.append(_row(study, each, cells)._replace(group=""))
    seen = " or ".join(dict.fromkeys(str(study.models[label].leak) for label in study.labels("leaks")))
    caption = f"A model marked [LEAK] is given {seen}."
    meanings = {"MRR gained by the leak": "The row's MRR minus that of the same model without the leak, above it."}
    return Sheet("The leak experiment", caption, ["Model", *_TITLES.values(), *meanings], rows, meanings)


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
    caption = "One fit covers all cities." + f" Figures are means over {study.seeds} seeds." * (study.seeds > 1)
    validated = study.most("patience") > 0
    meanings = {
        "Trains on": "Whose check-ins the model learns a city from.",
        "Most epochs": "The limit on passes over the training rows.",
        "Epochs used": "The mean over the cities' networks."
        + " They are chosen on validation rows, which are held out of the training rows." * validated,
        "Fit, s": "Seconds on the clock." + " They include choosing the epochs." * validated,
        "CPU, s": "Seconds of processor time.",
        "Coverage": "The share of places that stand in some query's top ten.",
        "Between seeds": "The standard deviation of MRR.",
    }
    return Sheet("Training", caption, ["Model", *meanings], rows, meanings)


def models(study: Study) -> Sheet:
    rows = [_row(study, label, [describe(label, study.models[label])]) for label in study.results]
    return Sheet("The models", "What each name stands for.", ["Model", "What it is"], rows)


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
    return Sheet("All figures", "Every model on every slice of the queries.", columns, rows)
