"""Print the tables of docs/accuracy.md and docs/model.md, on test rows. Make no choice by them."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

import uptdnet
from benchmarks.inputs import REAL
from uptdnet.models.plus.inputs import Group
from uptdnet.models.plus.model import UptdnetPlus

BENCHMARKS = {
    "W-B paper": ("washington", "paper", None),
    "W-B temporal": ("washington", "temporal", None),
    "Dallas + Austin paper": ("gowalla", "paper", ["Dallas", "Austin"]),
    "Gowalla temporal": ("gowalla", "temporal", None),
}
COUNTING = ("popular", "habit", "markov", "nearest")
PLUS = UptdnetPlus.name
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


def _mrr(figures: dict[str, Any]) -> str:
    return _figure(figures["mrr"], figures["intervals"]["mrr"])


def _gain(figures: dict[str, Any], other: str) -> str:
    return _figure(figures["differences"][other]["mrr"], figures["differences"][other]["interval"], "+")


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


def headline(data: Path) -> None:
    """Every simple model and UPTDNet against the default, and the default on every large slice."""
    names, sliced = [*COUNTING, "uptdnet", PLUS], []
    for benchmark in BENCHMARKS:
        result = _evaluate(data, benchmark, names, seeds=3)
        slices, shown = _slices(result), ("all", "revisit", "new", "discovery")
        print(f"\n{benchmark}:", {key: value for key, value in result.items() if key != "models"})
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


def withheld(data: Path) -> None:
    """Users of whom the model has seen no row."""
    results = {
        each: _evaluate(data, each, [*COUNTING, PLUS], seeds=3, withhold_users=0.3) for each in list(BENCHMARKS)[1::2]
    }
    rows = [_against_counting(benchmark, _slices(result)["withheld"]) for benchmark, result in results.items()]
    _table(["Withheld users", "Queries", PLUS, "Best counting", "Difference"], rows)


def worth(data: Path) -> None:
    """The change in MRR when a group of inputs is switched off and the model is fitted again."""
    groups = [*get_args(Group), "taste-here,taste-home"]
    models = {PLUS: UptdnetPlus()} | {group: UptdnetPlus(without=group) for group in groups}
    results = {
        "Gowalla temporal": _evaluate(data, "Gowalla temporal", models),
        "W-B temporal": _evaluate(data, "W-B temporal", models, seeds=3),
        "Synthetic": uptdnet.evaluate(uptdnet.synthetic_checkins(), models),
    }
    columns = {
        f"{name}, {title}": _slices(each)[title] for name, each in results.items() for title in ("all", "discovery")
    }
    rows = [[f"`{group}`", *(_gain(each[group], PLUS) for each in columns.values())] for group in groups]
    _table(["Without", *columns], [["nothing", *(_mrr(each[PLUS]) for each in columns.values())], *rows])


if __name__ == "__main__":
    parts = {each.__name__: each for each in (headline, withheld, worth)}
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=os.environ.get("UPTDNET_TEST_DATA", "."), help="holds data/")
    options = parser.parse_args()
    parts[options.part](options.data)
