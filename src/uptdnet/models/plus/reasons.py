"""Why a place is recommended: the pieces of evidence without which its score would fall most."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import largest
from uptdnet.models.plus.compiled import entry
from uptdnet.models.plus.network import Weights, glance_at, look_closer
from uptdnet.models.plus.scoring import Looks

MOST_REASONS = 3
_LEAST_EFFECT = 0.15  # on the logarithm of the probability


class Reason(NamedTuple):
    columns: tuple[int, ...]  # the evidence
    shown_by: int  # The reason is true of a place only where this column is above...
    above: float  # ...this value.
    words: str | Callable[[float, str], str]  # perhaps from that column's value, and a name for the user's position


def _distance(within_2_km: float, origin: str) -> str:
    km = 2 / within_2_km - 2
    return f"{max(10, round(km * 100) * 10)} m from {origin}" if km < 0.995 else f"{km:.1f} km from {origin}"


def _visits(root: float, origin: str) -> str:
    visits = round(root**4)
    return "you have been here " + {1: "before", 2: "twice"}.get(visits, f"{visits:,} times")


_NEAR_KM = 2.5
_THREE_PEOPLE = math.log1p(2.5)
_CLOSENESS = (*range(col.WITHIN_50_M, col.WITHIN_12_KM + 1), col.DISTANCE, col.DISTANCE_BEFORE, col.SPEED, col.RIVALS)
_POPULARITY = (col.PEOPLE, col.LATELY, col.VISITS, col.CASUAL, col.REACH, col.OTHER_PEOPLE, col.BUSY_DAYS)
REASONS = (
    Reason((col.BEEN, col.HABIT, *range(col.KIND_END, col.OWN_END)), col.OWN_VISITS, 0, _visits),
    Reason(_CLOSENESS, col.WITHIN_2_KM, 2 / (2 + _NEAR_KM), _distance),
    Reason((col.TOURISTS, col.TOURIST_REACH, *_POPULARITY), col.TOURISTS, _THREE_PEOPLE, "popular with visitors"),
    Reason((col.LOCALS, *_POPULARITY), col.LOCALS, _THREE_PEOPLE, "popular with locals"),
    Reason((col.ARRIVALS, col.ARRIVAL_SHARE), col.ARRIVALS, _THREE_PEOPLE, "often a visitor's first stop"),
    Reason((col.HOUR_LIFT, col.KIND_HOUR_LIFT), col.HOUR_LIFT, 0.2, "suits this hour"),
    Reason(
        (*range(col.NEXT, col.AROUND_LAST + 1), col.NEXT_SHARE),
        col.NEXT,
        2**0.25,
        "people often go there from your last stop",
    ),
    Reason(
        (col.NEAR_HAUNTS, col.DISTANCE_OWN, *range(col.ATTENTION, col.ATTENTION + 9)),
        col.NEAR_HAUNTS,
        0.5,
        "close to places where you spend time",
    ),
    Reason(
        (col.CATEGORY_APPEAL, col.KIND_AT_HOME, col.KIND_NEAR_HOME, col.KIND_HERE, col.KIND_AT_HOUR),
        col.CATEGORY_APPEAL,
        0.08,
        "a kind of place that you like",
    ),
    Reason((col.SIMILAR_HOME,), col.SIMILAR_HOME, 0.5, "liked by people with your taste at home"),
)
_EVIDENCE = np.array([np.isin(np.arange(col.WIDTH), each) for each in (*(each.columns for each in REASONS), ())])
_SHOWN_BY = np.array([reason.shown_by for reason in REASONS])
_WORDS = [reason.words for reason in REASONS]
_ABOVE = np.array([reason.above for reason in REASONS], np.float32)


@entry
def _strongest(weights: Weights, looks: Looks, query: int, entries: Ints) -> Ints:
    """Rescore each place with each piece of its evidence made typical, and rank the pieces that it misses most."""
    places, typical, stance = looks.places[query], looks.typical[query], looks.stances[query]
    rows = np.empty((len(entries) * (len(_ABOVE) + 1), col.WIDTH), np.float32)
    removed, count = np.empty(len(rows), np.int64), 0
    for index in entries:
        place = places[index]
        for reason in range(-1, len(_ABOVE)):  # -1 removes nothing.
            # The two kinds of popularity share most of their evidence, so only one is named.
            redundant = _SHOWN_BY[reason] == col.LOCALS and place[col.TOURISTS] > _THREE_PEOPLE
            if reason < 0 or (place[_SHOWN_BY[reason]] > _ABOVE[reason] and not redundant):
                for column in range(col.WIDTH):
                    rows[count, column] = typical[column] if _EVIDENCE[reason, column] else place[column]
                removed[count] = reason
                count += 1
    glanced, closer = glance_at(stance, rows[:count]), look_closer(weights, stance, rows[:count])

    found, whole = np.full((len(entries), MOST_REASONS), -1), 0
    for index in range(len(entries)):
        effects, row = np.zeros(len(_ABOVE), np.float32), whole + 1
        while row < count and removed[row] >= 0:
            fall = (closer[whole] - closer[row]) * (entries[index] < looks.counts[query])
            effects[removed[row]] = glanced[whole] - glanced[row] + fall - _LEAST_EFFECT
            row += 1
        for rank, reason in enumerate(largest(effects, len(effects), MOST_REASONS)):
            found[index, rank] = reason
        whole = row
    return found


def find_reasons(weights: Weights, looks: Looks, query: int, entries: list[int], origin: str) -> list[list[str]]:
    """The reasons for these entries of a query's `Looks`. `origin` is what to call the user's position."""
    value = looks.places[query].item
    strongest = _strongest(weights, looks, query, np.array(entries, np.int64)).tolist()
    return [
        [
            words if isinstance(words := _WORDS[each], str) else words(value(index, REASONS[each].shown_by), origin)
            for each in reasons
            if each >= 0
        ]
        for index, reasons in zip(entries, strongest, strict=True)
    ]
