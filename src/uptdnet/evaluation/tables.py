"""An evaluation as text."""

from collections.abc import Mapping
from typing import Any

from uptdnet.evaluation.metrics import METRICS
from uptdnet.evaluation.protocols import filter_note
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


def _checkins(models: Mapping[str, Any], blind_time: bool, as_accuracy: bool) -> list[str]:
    """The tables of one mode. Papers that use `sessions` call Rec@k Acc@k, and lead with Acc@1."""
    labels = {name: f"{name} [LEAK]" if figures["leak"] else name for name, figures in models.items()}
    best = max(models, key=lambda name: (not models[name]["leak"], models[name]["mrr"]))
    recall, leading = ("Acc", ("rec@1", "mrr")) if as_accuracy else ("Rec", ("mrr",))
    titles = {each: each.upper().replace("REC", recall) for each in METRICS}
    others = [each for each in METRICS if each not in leading]

    overall = []
    for name, figures in models.items():
        gap = figures["differences"].get(best)
        overall.append(
            [
                labels[name],
                *(with_interval(figures[metric], figures["intervals"][metric]) for metric in leading),
                *(f"{figures[metric]:.3f}" for metric in (*others, "coverage")),
                f"{figures['fit_seconds']:.1f}",
                with_interval(gap["mrr"], gap["interval"], "+") if gap else "-",
            ]
        )
    header = ["Model", *(f"{titles[each]} (95% interval)" for each in leading), *(titles[each] for each in others)]

    slices = models[best]["slices"]
    destinations = sorted(
        (each for each in slices if each.startswith("to ")), key=lambda each: -slices[each]["queries"]
    )
    shown = [each for each in slices if each not in destinations] + destinations[:_MOST_DESTINATIONS]

    def sliced(metric: str) -> str:
        rows = [["(queries)", *(slices[title]["queries"] for title in shown)]]
        rows += [[labels[name], *(f"{models[name]['slices'][each][metric]:.3f}" for each in shown)] for name in models]
        return table([f"{titles[metric]} by slice", *shown], rows)

    return [
        "Mode predict: the next check-in, asked a second after the last, with its time withheld."
        if blind_time
        else "Mode checkin: a check-in, given its time.",
        table([*header, "Coverage", "Fit, s", f"MRR against {labels[best]}"], overall),
        *map(sliced, leading),
    ]


def _heading(evaluation: Mapping[str, Any]) -> str:
    conditions = ", validation rows" * evaluation["validation"] + ", times withheld" * evaluation["blind_time"]
    if evaluation.get("live"):
        conditions += f", live with a delay of {evaluation['delay']:,g} s" if evaluation["delay"] else ", live"
    asked = "users, locals included" if evaluation["everyone"] else "visitors"
    lines = [
        f"Protocol {evaluation['protocol']}{conditions}: {evaluation['train']:,} training rows, and "
        f"{evaluation['queries']:,} queries from {evaluation['users']:,} {asked} "
        f"({evaluation['unreachable']:,} for places that no model could know)."
    ]
    if evaluation["filter"]:
        lines.append(filter_note(evaluation["protocol"], **evaluation["filter"]))
    if evaluation["columns"]:
        lines.append(f"It follows the log's own columns ({', '.join(evaluation['columns'])}), and filters nothing.")
    return "\n".join(lines)


def _trips(evaluation: Mapping[str, Any]) -> str:
    models = evaluation["models"]
    best = max(models, key=lambda name: models[name]["inner_f1"])
    slices = models[best]["slices"]
    cities = sorted(slices, key=lambda city: -slices[city]["queries"])[:_MOST_DESTINATIONS]
    overall, sliced = [], [["(trips)", *(slices[city]["queries"] for city in cities)]]
    for name, figures in models.items():
        gap = figures["differences"].get(best)
        shown = (with_interval(figures[each], figures["intervals"][each]) for each in ("inner_f1", "f1"))
        overall.append([name, *shown, with_interval(gap["inner_f1"], gap["interval"], "+") if gap else "-"])
        sliced.append([name, *(f"{figures['slices'][city]['inner_f1']:.3f}" for city in cities)])
    header = ["Method", "F1 on inner stops (95% interval)", "F1 with the given ends", f"Inner F1 against {best}"]
    title = (
        f"Protocol trips{', validation trips' * evaluation['validation']}: {evaluation['queries']:,} trips by "
        f"{evaluation['users']:,} users, in {evaluation['folds']} folds. A model's figures are those of its plans in "
        "the mode predict."
    )
    return "\n\n".join([title, table(header, overall), table(["Inner F1 by city", *cities], sliced)])


def tables(evaluation: Mapping[str, Any]) -> str:
    if evaluation["protocol"] == "trips":
        return _trips(evaluation)
    models, is_sessions = evaluation["models"], evaluation["protocol"] == "sessions"
    outings = _outings(evaluation.get("outings", {"queries": 0, "models": {}}))
    checkins = _checkins(models, evaluation["blind_time"], is_sessions)
    if "time_withheld" in evaluation:
        checkins += _checkins(evaluation["time_withheld"]["models"], True, is_sessions)
    return "\n\n".join(
        [
            _heading(evaluation),
            *([*checkins, *outings] if is_sessions else [*outings, *checkins]),
            *(f"{name} [LEAK]: {figures['leak']}" for name, figures in models.items() if figures["leak"]),
        ]
    )
