"""Why a place is recommended: the pieces of evidence without which its score would fall most."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.models.plus import inputs as col

MOST_REASONS = 3
_LEAST_EFFECT = 0.15  # on the logarithm of the probability


class Reason(NamedTuple):
    columns: tuple[int, ...]  # the evidence
    shown_by: int  # The reason is true of a place only where this column is above...
    above: float  # ...this value.
    words: Callable[[float, str], str]  # from that column's value, and the name of the user's position


def _distance(within_2_km: float, origin: str) -> str:
    km = 2 / within_2_km - 2
    return f"{max(10, round(km * 100) * 10)} m from {origin}" if km < 0.995 else f"{km:.1f} km from {origin}"


def _visits(root: float, origin: str) -> str:
    visits = round(root**4)
    return "you have been here " + {1: "before", 2: "twice"}.get(visits, f"{visits:,} times")


def _says(text: str) -> Callable[[float, str], str]:
    return lambda value, origin: text


_NEAR_KM = 2.5
_THREE_PEOPLE = math.log1p(2.5)
_CLOSENESS = (*range(col.WITHIN_50_M, col.WITHIN_12_KM + 1), col.DISTANCE, col.DISTANCE_BEFORE, col.SPEED, col.RIVALS)
_POPULARITY = (col.PEOPLE, col.LATELY, col.VISITS, col.CASUAL, col.REACH, col.OTHER_PEOPLE, col.BUSY_DAYS)
REASONS = (
    Reason((col.BEEN, col.HABIT, *range(col.KIND_END, col.OWN_END)), col.OWN_VISITS, 0, _visits),
    Reason(_CLOSENESS, col.WITHIN_2_KM, 2 / (2 + _NEAR_KM), _distance),
    Reason(
        (col.TOURISTS, col.TOURIST_REACH, *_POPULARITY), col.TOURISTS, _THREE_PEOPLE, _says("popular with visitors")
    ),
    Reason((col.LOCALS, *_POPULARITY), col.LOCALS, _THREE_PEOPLE, _says("popular with locals")),
    Reason((col.ARRIVALS, col.ARRIVAL_SHARE), col.ARRIVALS, _THREE_PEOPLE, _says("often a visitor's first stop")),
    Reason((col.HOUR_LIFT, col.KIND_HOUR_LIFT), col.HOUR_LIFT, 0.2, _says("busy at this hour")),
    Reason(
        (*range(col.NEXT, col.AROUND_LAST + 1), col.NEXT_SHARE),
        col.NEXT,
        2**0.25,
        _says("people often go there from your last stop"),
    ),
    Reason(
        (col.NEAR_HAUNTS, col.DISTANCE_OWN, *range(col.ATTENTION, col.ATTENTION + 9)),
        col.NEAR_HAUNTS,
        0.5,
        _says("close to places where you spend time"),
    ),
    Reason(
        (col.CATEGORY_APPEAL, col.KIND_AT_HOME, col.KIND_NEAR_HOME, col.KIND_HERE, col.KIND_AT_HOUR),
        col.CATEGORY_APPEAL,
        0.08,
        _says("a kind of place that you like"),
    ),
    Reason((col.SIMILAR_HOME,), col.SIMILAR_HOME, 0.5, _says("liked by people with your taste at home")),
)
_EVIDENCE = np.array([np.isin(np.arange(col.WIDTH), reason.columns) for reason in REASONS])  # (reason, WIDTH)
_SHOWN_BY = np.array([reason.shown_by for reason in REASONS])
_VISITORS, _LOCALS = (_SHOWN_BY.tolist().index(column) for column in (col.TOURISTS, col.LOCALS))
_ABOVE = np.array([reason.above for reason in REASONS], np.float32)


def find_reasons(
    places: Floats, typical: Floats, score: Callable[[Floats, Ints], Floats], origin: str
) -> list[list[str]]:
    """Rescore each place with each piece of its evidence made typical, and word the pieces that it misses most.

    `places` has shape (place, WIDTH). `score` takes rows like those, and the place that each stands for.
    """
    count, shown = len(places), places[:, _SHOWN_BY]
    holds = shown > _ABOVE
    holds[:, _LOCALS] &= ~holds[:, _VISITORS]  # The two share most of their evidence.
    place, reason = holds.nonzero()
    without = np.where(_EVIDENCE[reason], typical, places[place])
    scores = score(np.concatenate([places, without]), np.concatenate([np.arange(count), place]))
    effect = scores[place] - scores[count:]
    order = (-effect).argsort(kind="stable")[: np.count_nonzero(effect > _LEAST_EFFECT)]
    place, reason = place[order], reason[order]
    found: list[list[str]] = [[] for _ in range(count)]
    for index, which, value in zip(place.tolist(), reason.tolist(), shown[place, reason].tolist(), strict=True):
        if len(found[index]) < MOST_REASONS:
            found[index].append(REASONS[which].words(value, origin))
    return found
