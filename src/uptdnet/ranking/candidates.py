"""Choosing a query's candidates, before any is scored, and how much each is favoured."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Bools, Floats
from uptdnet.data.clock import HOUR, local_hour
from uptdnet.index.index import Index
from uptdnet.index.places import SUBKIND_NAMES
from uptdnet.index.worth import still_going, worth
from uptdnet.models.query import Query
from uptdnet.ranking.hours import timetable

_WORTH_OF_THE_NAMED = np.float32(0.15)  # at least
_UNVISITED = 0.5  # A place that nobody has visited is at most this likely beside one that one person has.
_USUAL_HOUR = 0.4  # A category with less than this share of the usual check-ins at an hour is out of place then.
# Someone new to the city, with no position, is taken to be in its middle, and not to have come for what any town has.
_REACH_KM = 20
_ANYWHERE, _WORTH_OF_ANYWHERE = SUBKIND_NAMES.numbers(["cinema", "casino", "games venue", "mall"]), 0.7
_MEALS = SUBKIND_NAMES.numbers(
    ["restaurant", "pizzeria", "burger restaurant", "diner", "fast food", "food court"]
).tolist()
_BETWEEN_MEALS, _SECOND_MEAL = 3 * HOUR, 0.25


class Rule(NamedTuple):
    passes: Bools  # by slot; where it is shorter, the extras pass
    failure: str  # completes "all places are ..."


@dataclass(kw_only=True, slots=True)
class Wishes:
    """What a request asks of ranking, by slot."""

    new_only: bool = False
    filters: list[Rule] = field(default_factory=list)
    named: Bools | None = None  # asked for in so many words, and so never held back as not worth an outing
    tilt: Floats | None = None
    reasons: list[tuple[Bools, str]] = field(default_factory=list)  # for the known slots that the tilt favours
    worth_of_extras: list[float] = field(default_factory=list)


class _Priors(NamedTuple):
    """Of a city's known places, before any request has had its say."""

    plain: Floats  # 0 for a private place, and for one that has closed down
    worth: Floats
    going: Floats
    for_newcomers: Floats
    after_a_meal: Floats


def _priors(index: Index, number: int) -> _Priors:
    layout, people = index.places.city(number), index.city(number).people
    # However long the catalogue, the places never seen hold about as much chance as those seen once (Good-Turing).
    unvisited = _UNVISITED * min(1, (np.count_nonzero(people == 1) + 1) / (np.count_nonzero(people == 0) + 1))
    offered = index.public[layout.span] & ~index.log.places.closed[layout.span]
    central = 1 / (1 + (np.hypot(layout.x, layout.y) / _REACH_KM) ** 3)
    priors = (
        offered * np.where(people, 1, unvisited if people.any() else 1),
        worth(index, number),
        still_going(index, number),
        central * np.where(np.isin(layout.subkind, _ANYWHERE), _WORTH_OF_ANYWHERE, 1),
        np.where(np.isin(layout.subkind, _MEALS), _SECOND_MEAL, 1),
    )
    return _Priors(*(each.astype(np.float32) for each in priors))


def _timely(index: Index, number: int, hour: int) -> Floats:
    """All of a known place's prior in `suggest` but its worth."""
    priors, (overall, by_category) = index.derived(_priors, number), index.categories.hours
    hours = [hour, (hour + 1) % 24]
    lift = by_category[:, hours].sum(axis=1) / overall[hours].sum()
    return np.asarray(
        priors.plain * priors.going * np.minimum(1, lift / _USUAL_HOUR)[index.places.city(number).category] ** 2
    )


def _has_just_eaten(query: Query) -> bool:
    history, subkind = query.history, query.index.places.subkind_of_category
    lately = history.category[history.time.searchsorted(query.time - _BETWEEN_MEALS) :]
    return any(subkind.item(each) in _MEALS for each in lately.tolist())


def worths(query: Query, wishes: Wishes) -> Floats:
    found = query.index.derived(_priors, query.city).worth
    if len(query.extras):
        found = np.append(found, np.array(wishes.worth_of_extras or [0] * len(query.extras), np.float32))
    return found if wishes.named is None else np.maximum(found, wishes.named * _WORTH_OF_THE_NAMED)


def _rules(query: Query, wishes: Wishes) -> list[Rule]:
    rules = wishes.filters.copy()
    if wishes.new_only:
        rules.append(Rule(~query.visited(), "already visited, and new_only is set"))
    if query.mode == "suggest" and not query.in_plan and (hours := query.index.derived(timetable, query.city)):
        rules.append(Rule(hours.open_at(query.time), "shut at this time"))
    return rules


def prior_of(query: Query, wishes: Wishes) -> Floats:
    """What each slot's odds are multiplied by. It is 0 for all but the candidates.

    A private place in the history is offered, so the history may hold one only if the user's stored check-ins do.
    """
    priors, known = query.index.derived(_priors, query.city), query.size - len(query.extras)
    if query.mode == "suggest":
        prior = worths(query, wishes).copy()
        if query.in_plan:
            prior[:known] *= priors.plain * priors.going
        else:
            prior[:known] *= query.index.derived(_timely, query.city, local_hour(query.time, query.offset))
        if not (query.near or (query.slots >= 0).any()):
            prior[:known] *= priors.for_newcomers
        if not query.in_plan and _has_just_eaten(query):
            prior[:known] *= priors.after_a_meal
    else:
        prior = query.visited().astype(np.float32)
        prior[:known] = np.maximum(prior[:known] * ~query.places.closed[query.span], priors.plain)
    for passes, _ in _rules(query, wishes):
        prior[: len(passes)] *= passes
    return prior if wishes.tilt is None else prior * wishes.tilt


def all_rules(query: Query, wishes: Wishes) -> list[Rule]:
    """Every rule that `prior_of` applies, for saying why a place is missing. Privacy comes first."""
    public = np.append(query.index.public[query.span], np.ones(len(query.extras), bool))
    rules = [Rule(public if query.mode == "suggest" else public | query.visited(), "private")]
    rules += Rule(~query.places.closed[query.span], "closed"), *_rules(query, wishes)
    if query.mode == "suggest":
        rules.append(Rule(worths(query, wishes) > 0, "of no kind that is worth an outing"))
    return [Rule(np.append(passes, np.ones(query.size - len(passes), bool)), failure) for passes, failure in rules]
