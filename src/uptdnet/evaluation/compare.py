"""Whether a new model is worse than the one that it would replace, judged by their answers to the same requests."""

import os
from typing import Any

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import to_iso
from uptdnet.data.read import read_checkins
from uptdnet.data.reading.sql import refuse_stray_addresses
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.metrics import interval_of, resampled_means
from uptdnet.evaluation.tables import with_interval
from uptdnet.evaluation.unseen import FEWEST_USERS, Unseen
from uptdnet.models.query import Mode
from uptdnet.progress import track
from uptdnet.recommender.loading import load
from uptdnet.recommender.recommender import Recommender
from uptdnet.text import table

_SIDES = ("old", "new")


class Comparison(dict[str, Any]):
    """Plain data, which prints as a table. `comparison["worse"]` is the verdict."""

    def __str__(self) -> str:
        modes = self["modes"]
        models = [
            [side, *(self[side][key] for key in ("id", "model", "checkins", "cities", "last"))] for side in _SIDES
        ]
        figures = [
            [
                mode,
                each["queries"],
                each["users"],
                *(f"{each[side]:.3f}" for side in _SIDES),
                with_interval(each["difference"], each["interval"], "+"),
                *(f"{each[key]:.0%}" for key in ("overlap", "first_changed")),
            ]
            for mode, each in modes.items()
        ]
        notes = [
            f"The {side} model lacks the city of {missed:,} of the {sum(each['queries'] for each in modes.values()):,} "
            "queries, which count as misses."
            for side in _SIDES
            if (missed := sum(each["unanswered"][side] for each in modes.values()))
        ]
        if "suggest" not in modes:
            notes.append(f"Fewer than {FEWEST_USERS} users went on an outing, so suggest was not judged.")
        worse = ", ".join(mode for mode, each in modes.items() if each["worse"])
        margin = f"beyond noise and a tolerance of {100 * self['tolerance']:g}%"
        verdict = f"The new model is worse in {worse}, {margin}." if worse else f"The new model is not worse {margin}."
        header = ["Mode", "Queries", "Users", "Old MRR@10", "New MRR@10", "Difference (95% interval)"]
        return "\n\n".join(
            [
                table(["Model", "Id", "Name", "Check-ins", "Cities", "Last check-in"], models),
                f"Neither has seen {self['checkins']:,} check-ins by {self['users']:,} users, "
                f"from {self['first']} to {self['last']}.",
                table([*header, "Top ten shared", "First changed"], figures),
                "\n".join([*notes, verdict]),
            ]
        )


def _lists(model: Recommender, side: str, unseen: Unseen, rows: Ints, mode: Mode) -> list[list[str] | None]:
    """Each request's top ten, or None where the model lacks the city."""
    lists: list[list[str] | None] = []
    answers = model.recommend_many(unseen.requests(model.log, rows, mode))
    for answer in track(answers, f"Asking the {side} model in {mode}", len(rows)):
        if isinstance(answer, UptdnetError) and answer.field != "city":
            raise answer
        lists.append(None if isinstance(answer, UptdnetError) else [each.poi for each in answer])
    return lists


def _judge(models: list[Recommender], unseen: Unseen, rows: Ints, mode: Mode, tolerance: float) -> dict[str, Any]:
    log = unseen.log
    answers = {side: _lists(model, side, unseen, rows, mode) for side, model in zip(_SIDES, models, strict=True)}
    pairs = [(old or [], new or []) for old, new in zip(*answers.values(), strict=True)]
    targets = [log.places.ids[place] for place in log.place[rows].tolist()]
    old, new = np.transpose(
        [
            [1 / (each.index(target) + 1) if target in each else 0.0 for each in pair]
            for pair, target in zip(pairs, targets, strict=True)
        ]
    )
    interval = interval_of(resampled_means((new - old)[:, None], log.user[rows])[:, 0])
    return {
        "queries": len(rows),
        "users": len(np.unique(log.user[rows])),
        "old": float(old.mean()),
        "new": float(new.mean()),
        "difference": float((new - old).mean()),
        "interval": interval,
        "overlap": float(np.mean([len({*a} & {*b}) / max(len(a), len(b)) if a or b else 1 for a, b in pairs])),
        "first_changed": float(np.mean([a[:1] != b[:1] for a, b in pairs])),
        "unanswered": {side: lists.count(None) for side, lists in answers.items()},
        "worse": bool(interval[1] < -tolerance * old.mean()),
    }


def opened(model: Recommender | str | os.PathLike[str]) -> Recommender:
    refuse_stray_addresses([model])
    return model if isinstance(model, Recommender) else load(model)


def compare(
    old: Recommender | str | os.PathLike[str],
    new: Recommender | str | os.PathLike[str],
    on: Any,
    *,
    sample: int = 5_000,
    seed: int = 0,
    tolerance: float = 0.01,
) -> Comparison:
    """Score two models, or their files, on the check-ins of a log that are later than all that they were fitted on.

    Args:
        on: A `Log`, or anything that `read_checkins` takes.
        sample: The most queries in each mode. `seed` chooses them.
        tolerance: The new model is worse if, in some mode, the whole interval of the difference shows a loss of more
            than this share of the old one's score.
    """
    if sample < 100 or seed < 0 or not 0 <= tolerance < 1:
        raise UptdnetError("Give a sample of 100 or more, a seed of 0 or more, and a tolerance from 0 to below 1.")
    models = [opened(old), opened(new)]
    unseen = Unseen(models[0].log, models[1].log, read_checkins(on))
    asked: dict[Mode, Ints] = {"suggest": unseen.outings(), "predict": unseen.rows, "checkin": unseen.rows}
    modes = {
        mode: _judge(models, unseen, np.sort(np.random.default_rng(seed).permutation(rows)[:sample]), mode, tolerance)
        for mode, rows in asked.items()
        if len(np.unique(unseen.log.user[rows])) >= FEWEST_USERS
    }
    times = unseen.log.time[unseen.rows]
    return Comparison(
        {side: model.info() for side, model in zip(_SIDES, models, strict=True)},
        checkins=len(times),
        users=unseen.users,
        first=to_iso(times.min()),
        last=to_iso(times.max()),
        modes=modes,
        tolerance=tolerance,
        worse=any(each["worse"] for each in modes.values()),
    )
