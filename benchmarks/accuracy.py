"""Print the tables of docs/accuracy.md and docs/model.md, on test rows. Make no choice by them."""

import argparse
import csv
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

import uptdnet
from benchmarks.inputs import REAL
from uptdnet.data.read import read_checkins
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.evaluation.evaluate import compare, labelled
from uptdnet.evaluation.metrics import resampled_means
from uptdnet.evaluation.outings import ASKERS, Outings
from uptdnet.evaluation.protocols import Benchmark, make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.models.plus.features.declare import Group
from uptdnet.models.plus.model import UptdnetPlus
from uptdnet.ranking.candidates import Wishes, prior_of

BENCHMARKS = {
    "W-B paper": ("washington", "paper", None),
    "W-B temporal": ("washington", "temporal", None),
    "Dallas + Austin paper": ("gowalla", "paper", ["Dallas", "Austin"]),
    "Gowalla temporal": ("gowalla", "temporal", None),
}
COUNTING = ("popular", "habit", "markov", "nearest")
PLUS = UptdnetPlus.name
_ON_OUTINGS = ("popular", "nearest", PLUS)
_LEAST_QUERIES = 200


def _table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    header = list(header)
    print(
        "",
        *(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows]),
        sep="\n",
        flush=True,
    )


def _figure(value: float, interval: list[float], sign: str = "") -> str:
    return "{:{s}.3f} ({:{s}.3f} to {:{s}.3f})".format(value, *interval, s=sign).replace("0.", ".")


def _mrr(figures: dict[str, Any], key: str = "mrr") -> str:
    return _figure(figures[key], figures["intervals"][key])


def _gain(figures: dict[str, Any], other: str, key: str = "mrr") -> str:
    return _figure(figures["differences"][other][key], figures["differences"][other]["interval"], "+")


def _slices(result: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each slice's figures by model."""
    models = result["models"]
    return {"all": models} | {
        title: {name: each["slices"][title] for name, each in models.items()} for title in models[PLUS]["slices"]
    }


def _against_counting(title: str, models: dict[str, Any]) -> list[Any]:
    best, plus = max(COUNTING, key=lambda name: models[name]["mrr"]), models[PLUS]
    return [
        title,
        f"{plus['queries']:,}",
        _mrr(plus),
        f"`{best}` {models[best]['mrr']:.3f}".replace("0.", "."),
        _gain(plus, best),
    ]


def _evaluate(data: Path, benchmark: str, models: Any, **options: Any) -> dict[str, Any]:
    log, protocol, cities = BENCHMARKS[benchmark]
    return uptdnet.evaluate(data / "data" / REAL[log], models, protocol, cities=cities, **options)


def _new_york(data: Path, **columns: str) -> Benchmark:
    """The file's own training rows train, and all of its test rows are asked about. Its names are left out."""
    path = data / "data" / "foursquare_nyc.csv.gz"
    log = read_checkins(path, columns={"name": ""} | columns)
    rows = pl.read_csv(path, schema_overrides={"user": pl.String}, try_parse_dates=True)
    split = dict(zip(rows.select("user", "poi", pl.col("time").dt.epoch()).iter_rows(), rows["split"], strict=True))
    keys = zip(log.user.tolist(), log.place.tolist(), log.time.tolist(), strict=True)
    part = np.array([split[log.users[user], log.places.ids[place], time] for user, place, time in keys])
    asked, nobody = np.flatnonzero(part == "test"), np.zeros(len(log.users), bool)
    return Benchmark(protocol="temporal", log=log, trains=part == "train", asked=asked, withheld=nobody, everyone=True)


def _by_labels(data: Path, benchmark: Benchmark, categorised: uptdnet.Log | None = None) -> Outings:
    """Outings and duds by the benchmark's labels of categories, which the product never reads."""
    with (data / "data" / "categories" / "labels.csv").open(encoding="utf-8") as file:
        labels, places = dict(csv.reader(file)), (categorised or benchmark.log).places
    category = places.category[places.ids.numbers(benchmark.log.places.ids.ids)]
    label = np.array([*map(labels.get, places.categories.ids), None])[category]
    return Outings(benchmark=benchmark, outing=label == "outing", dud=label == "dud", category=category)


def _labelled_logs(data: Path) -> dict[str, Outings]:
    washington, new_york = make_benchmark(read_checkins(data / "data" / REAL["washington"])), _new_york(data)
    return {
        "W-B": _by_labels(data, washington),
        "New York": _by_labels(data, new_york),
        "New York, categories blanked": _by_labels(data, _new_york(data, category=""), new_york.log),
    }


def _share(figures: dict[str, Any], key: str) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(figures[key], *figures["intervals"][key])


def _outings_table(results: dict[str, dict[str, Any]]) -> None:
    rows = []
    for title, result in results.items():
        for asker in ASKERS:
            models = {name: askers[asker] for name, askers in result["models"].items()}
            ranked = [_mrr(models[name], "mrr@10") for name in _ON_OUTINGS]
            shares = [_share(models[PLUS], key) for key in ("duds", "crowded")]
            gain = _gain(models[PLUS], "popular", "mrr@10")
            rows.append([f"{title} ({result['queries']:,})", asker, *ranked, gain, *shares])
    _table(["Outings", "User", *(f"`{name}`" for name in _ON_OUTINGS), "Less `popular`", "Duds", "Crowded"], rows)


def outings(data: Path) -> None:
    """The mode `suggest`, for known users and for newcomers."""
    logs = _labelled_logs(data).items()
    _outings_table({title: compare(each, labelled(_ON_OUTINGS), seeds=3)["outings"] for title, each in logs})


def predict(data: Path) -> None:
    """The next check-in, asked a second after the last."""
    rows = []
    for benchmark in list(BENCHMARKS)[1::2]:
        slices = _slices(_evaluate(data, benchmark, [*COUNTING, PLUS], seeds=3, blind_time=True))
        rows += [_against_counting(f"{benchmark}, {title}", slices[title]) for title in ("all", "revisit", "discovery")]
    _table(["Slice", "Queries", PLUS, "Best counting", "Difference"], rows)


def live(data: Path) -> None:
    """Each query sees everyone's earlier check-ins."""
    rows, suggested = [], {}
    for benchmark in list(BENCHMARKS)[1::2]:
        result = _evaluate(data, benchmark, [*COUNTING, PLUS], seeds=3, live=True)
        slices, suggested[benchmark] = _slices(result), result["outings"]
        print(f"{benchmark}: {result['unreachable']:,} unreachable")
        rows += [_against_counting(f"{benchmark}, {title}", slices[title]) for title in ("all", "revisit", "discovery")]
    _table(["Slice", "Queries", PLUS, "Best counting", "Difference"], rows)
    _outings_table(suggested)


def privacy(data: Path) -> None:
    """What the privacy rule keeps from requests, which `evaluate` leaves in when it ranks check-ins."""
    rows = []
    for title in list(BENCHMARKS)[1::2]:
        benchmark = make_benchmark(read_checkins(data / "data" / REAL[BENCHMARKS[title][0]]))
        public, model, found = benchmark.index.public, fit_on(benchmark, UptdnetPlus()), []
        for query, target, _ in benchmark.questions():
            scores, offered = model.score(query), prior_of(query, Wishes()) > 0
            ranks = [np.count_nonzero(scores[among] >= scores[target]) for among in (slice(None), offered)]
            reached = target != UNKNOWN
            found.append(
                [reached and not offered[target], (reached and offered[target]) / max(ranks[1], 1) - reached / ranks[0]]
            )
        user = benchmark.log.user[benchmark.asked]
        means, ends = np.mean(found, axis=0), np.percentile(resampled_means(np.array(found), user), [2.5, 97.5], axis=0)
        rows.append([title, f"{1 - public.mean():.0%}", f"{means[0]:.1%}", _figure(means[1], ends[:, 1].tolist(), "+")])
    _table(["Benchmark", "Private places", "Answers withheld", "Change in MRR"], rows)


def headline(data: Path) -> None:
    """Every simple model and UPTDNet against the default, and the default on every large slice."""
    names, sliced, suggested = [*COUNTING, "uptdnet", PLUS], [], {}
    for benchmark in BENCHMARKS:
        result = _evaluate(data, benchmark, names, seeds=3)
        slices, shown = _slices(result), ("all", "revisit", "new", "discovery")
        suggested[benchmark] = result["outings"]
        print(f"\n{benchmark}:", {key: value for key, value in result.items() if key not in ("models", "outings")})
        print("MRR by seed:", result["models"][PLUS]["mrr_by_seed"])
        rows = [
            [
                f"`{name}`",
                *(_mrr(slices[each][name]) for each in shown),
                _figure(figures["rec@10"], figures["intervals"]["rec@10"]),
            ]
            for name, figures in result["models"].items()
        ]
        _table(["Model", *(f"{each} ({slices[each][PLUS]['queries']:,})" for each in shown), "Rec@10"], rows)
        large = {title: each for title, each in slices.items() if each[PLUS]["queries"] >= _LEAST_QUERIES}
        sliced += [_against_counting(f"{benchmark}, {title}", each) for title, each in large.items()]
    _table(["Slice", "Queries", PLUS, "Best counting", "Difference"], sliced)
    _outings_table(suggested)


def withheld(data: Path) -> None:
    """Users of whom the model has seen no row."""
    results = {
        each: _evaluate(data, each, [*COUNTING, PLUS], seeds=3, withhold_users=0.3) for each in list(BENCHMARKS)[1::2]
    }
    rows = [_against_counting(benchmark, _slices(result)["withheld"]) for benchmark, result in results.items()]
    _table(["Withheld users", "Queries", PLUS, "Best counting", "Difference"], rows)


def worth(data: Path) -> None:
    """The change in MRR when a group of features is switched off and the model is fitted again."""
    groups = [*get_args(Group), "taste-here,taste-home"]
    models = {PLUS: UptdnetPlus()} | {group: UptdnetPlus(without=group) for group in groups}
    columns = {"Gowalla, `checkin`": (_evaluate(data, "Gowalla temporal", models, seeds=3)["models"], "mrr")}
    for title, each in list(_labelled_logs(data).items())[:2]:
        result = compare(each, models, seeds=3)
        known = {name: askers["known"] for name, askers in result["outings"]["models"].items()}
        columns |= {f"{title}, `checkin`": (result["models"], "mrr"), f"{title}, `suggest`": (known, "mrr@10")}
    rows = [[f"`{group}`", *(_gain(each[group], PLUS, key) for each, key in columns.values())] for group in groups]
    _table(["Without", *columns], [["nothing", *(_mrr(each[PLUS], key) for each, key in columns.values())], *rows])


if __name__ == "__main__":
    parts = {each.__name__: each for each in (outings, predict, live, privacy, headline, withheld, worth)}
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=os.environ.get("UPTDNET_TEST_DATA", "."), help="holds data/")
    options = parser.parse_args()
    with uptdnet.cluster("local"):
        parts[options.part](options.data)
