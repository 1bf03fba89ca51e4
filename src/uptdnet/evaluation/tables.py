"""An evaluation as text."""

from collections.abc import Mapping
from typing import Any

from uptdnet.evaluation.metrics import METRICS
from uptdnet.text import table

_MOST_DESTINATIONS = 6


def with_interval(value: float, interval: list[float], sign: str = "") -> str:
    return f"{value:{sign}.3f} ({interval[0]:{sign}.3f} to {interval[1]:{sign}.3f})"


def _outings(outings: Mapping[str, Any]) -> list[str]:
    rows = [
        [
            name,
            asker,
            with_interval(each["mrr@10"], each["intervals"]["mrr@10"]),
            f"{each['duds']:.1%}",
            f"{each['crowded']:.1%}",
        ]
        for name, askers in outings["models"].items()
        for asker, each in askers.items()
    ]
    title = f"Mode suggest: {outings['queries']:,} first visits to places worth an outing, asked ahead of time."
    header = ["Model", "User", "MRR@10 (95% interval)", "Errands or transit", "Crowded lists"]
    return [title, table(header, rows)] if rows else []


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
                with_interval(figures["mrr"], figures["intervals"]["mrr"]),
                *(f"{figures[metric]:.3f}" for metric in (*METRICS[1:], "coverage")),
                f"{figures['fit_seconds']:.1f}",
                with_interval(gap["mrr"], gap["interval"], "+") if gap else "-",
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
    if evaluation.get("live"):
        conditions += f", live with a delay of {evaluation['delay']:,g} s" if evaluation["delay"] else ", live"
    asked = "users, locals included" if evaluation["everyone"] else "visitors"
    question = (
        "predict: the next check-in, asked a second after the last"
        if evaluation["blind_time"]
        else "checkin: a check-in, given its time"
    )
    header = ["Model", "MRR (95% interval)", "Rec@1", "Rec@5", "Rec@10", "NDCG@10", "Coverage", "Fit, s"]
    return "\n\n".join(
        [
            f"Protocol {evaluation['protocol']}{conditions}: {evaluation['train']:,} training rows, and "
            f"{evaluation['queries']:,} queries from {evaluation['users']:,} {asked} "
            f"({evaluation['unreachable']:,} for places that no model could know).",
            *_outings(evaluation.get("outings", {"queries": 0, "models": {}})),
            f"Mode {question}.",
            table([*header, f"MRR against {labels[best]}"], overall),
            table(["MRR by slice", *shown], sliced),
            *(f"{labels[name]}: {figures['leak']}" for name, figures in models.items() if figures["leak"]),
        ]
    )
