"""An evaluation as text."""

from collections.abc import Mapping
from typing import Any

from uptdnet.evaluation.metrics import METRICS
from uptdnet.text import table

_MOST_DESTINATIONS = 6


def _with_interval(value: float, interval: list[float], sign: str = "") -> str:
    return f"{value:{sign}.3f} ({interval[0]:{sign}.3f} to {interval[1]:{sign}.3f})"


def tables(evaluation: Mapping[str, Any]) -> str:
    models = evaluation["models"]
    labels = {name: f"{name} [LEAK]" if figures["leak"] else name for name, figures in models.items()}
    best = max(models, key=lambda name: (not models[name]["leak"], models[name]["mrr"]))

    overall = []
    for name, figures in models.items():
        gap = figures["differences"].get(best)
        overall.append(
            [
                labels[name],
                _with_interval(figures["mrr"], figures["intervals"]["mrr"]),
                *(f"{figures[metric]:.3f}" for metric in (*METRICS[1:], "coverage")),
                f"{figures['fit_seconds']:.1f}",
                _with_interval(gap["mrr"], gap["interval"], "+") if gap else "-",
            ]
        )

    slices = models[best]["slices"]
    destinations = sorted(
        (each for each in slices if each.startswith("to ")), key=lambda each: -slices[each]["queries"]
    )
    shown = [each for each in slices if each not in destinations] + destinations[:_MOST_DESTINATIONS]
    sliced = [["(queries)", *(slices[title]["queries"] for title in shown)]]
    sliced += [[labels[name], *(f"{models[name]['slices'][title]['mrr']:.3f}" for title in shown)] for name in models]

    conditions = ", validation rows" * evaluation["validation"] + ", times withheld" * evaluation["blind_time"]
    header = ["Model", "MRR (95% interval)", "Rec@1", "Rec@5", "Rec@10", "NDCG@10", "Coverage", "Fit, s"]
    return "\n\n".join(
        [
            f"Protocol {evaluation['protocol']}{conditions}: {evaluation['train']:,} training rows, and "
            f"{evaluation['queries']:,} queries from {evaluation['users']:,} visitors "
            f"({evaluation['unreachable']:,} for places that no model could know).",
            table([*header, f"MRR against {labels[best]}"], overall),
            table(["MRR by slice", *shown], sliced),
            *(f"{labels[name]}: {figures['leak']}" for name, figures in models.items() if figures["leak"]),
        ]
    )
