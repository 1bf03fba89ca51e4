"""The places from which a plan is made, and the merit of each."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints, ranks_within
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index
from uptdnet.index.places import KIND_OF_SUBKIND
from uptdnet.models.base import Model
from uptdnet.planner import customs
from uptdnet.planner.brief import Brief
from uptdnet.planner.travel import WAYS
from uptdnet.planner.trips import chances_on_the_way
from uptdnet.ranking.lists import NAME, best_of, chances_of, groups_of

MOST_CANDIDATES = 72
_POOL = 4 * MOST_CANDIDATES
_HOURS_BETWEEN_QUERIES, _LONGEST_DAY = 4, 13
_FLATTENING = 0.3  # Chances differ a hundredfold between good places, and how much they are enjoyed does not.
_NEXT_OF_A_SUBKIND = 0.93
_APPEAL_OF_THE_NAMED = 1
_BRANCHES, _APPEAL_OF_A_CHAIN = 4, 0.3


class Candidates(NamedTuple):
    """Those of `include` come first, and then the best."""

    slots: Ints
    merit: Floats  # about 1 for the best
    named: Bools  # by the request itself, so that custom may give way for them


def _chances(model: Model, brief: Brief, prior: Floats, steps: Ints) -> Floats:
    """By slot: the mean of the model's chances at these steps."""
    queries, total = [brief.query_at(step, prior, MOST_CANDIDATES) for step in steps.tolist()], np.zeros(len(prior))
    for query, scores in zip(queries, model.score_batch(queries), strict=True):
        slots, chances = chances_of(model, query, scores)
        total[slots] += chances
    return total / len(steps)


def _nearness(brief: Brief, x: Floats, y: Floats) -> Floats:
    """(point, slot): from 1 at each point on the city's map towards 0 beyond a day's reach."""
    layout = brief.asked.query.index.places.city(brief.day.city)
    squares = (layout.x - x[:, None]) ** 2 + (layout.y - y[:, None]) ** 2
    return np.asarray(1 / (1 + squares / WAYS[brief.request.travel].reach_km ** 2) ** 2)


def _around_wishes(brief: Brief) -> Floats | None:
    """By slot: how near it is to the start, the end, the way between them, or a place to include."""
    layout = brief.asked.query.index.places.city(brief.day.city)
    ends = [layout.on_map(each.lat, each.lon) for each in brief.ends if each]
    points = np.linspace(ends[0], ends[-1], 3 * len(ends) - 2).tolist() if ends else []
    points += np.transpose([layout.x[brief.include], layout.y[brief.include]]).tolist()
    return _nearness(brief, *np.array(points, np.float32).T).max(axis=0) if points else None


def _best_area(brief: Brief, chances: Floats, appeal: Floats) -> Floats:
    """By slot: how near it is to the place that has most around it that is worth going to."""
    layout = brief.asked.query.index.places.city(brief.day.city)
    best = best_of(chances[: layout.size], _POOL)
    x, y, reach = layout.x[best], layout.y[best], WAYS[brief.request.travel].reach_km / 2
    close = 1 / (1 + ((x - x[:, None]) ** 2 + (y - y[:, None]) ** 2) / reach**2) ** 2
    middle = np.einsum("ij,j", close, chances[best] ** _FLATTENING * appeal[best]).argmax()  # BLAS would start threads.
    return np.asarray(_nearness(brief, x[[middle]], y[[middle]])[0])


def _named(brief: Brief, slots: Ints) -> Bools:
    return np.isin(slots, brief.include) | bool(brief.request.categories or brief.request.candidates)


def _with_included(brief: Brief, slots: Ints) -> Ints:
    return np.concatenate([brief.include, slots[~np.isin(slots, brief.include)]])


def _appeal(index: Index, number: int) -> Floats:
    """By slot: its subkind's, or less for a branch of a chain, which a visitor has at home too."""
    name = index.derived(groups_of, number)[NAME]
    is_branch = (np.bincount(name + 1)[name + 1] >= _BRANCHES) & (name != UNKNOWN)
    return np.asarray(customs.APPEAL[index.places.city(number).subkind] * np.where(is_branch, _APPEAL_OF_A_CHAIN, 1))


def worthwhile(model: Model, brief: Brief) -> Candidates:
    """The model's suggestions over the day, in one area, and of many kinds."""
    day, query, wishes = brief.day, brief.asked.query, brief.wishes
    subkind = query.index.places.city(day.city).subkind
    appeal, prior = query.index.derived(_appeal, day.city), brief.prior.copy()
    is_named = _named(brief, np.arange(len(appeal)))
    for liked, _ in wishes.reasons:
        is_named |= liked
    appeal = np.maximum(appeal, is_named * _APPEAL_OF_THE_NAMED)
    known = prior[: len(appeal)]
    # The model expects people back at their daily haunts, and those make no day out.
    visits = np.bincount(query.slots + 1, minlength=len(known) + 1)[1 : len(known) + 1]
    known *= appeal * np.sqrt(query.index.city(day.city).people + 1) / (1 + visits) ** 2
    hours = min(len(day) // 12, _LONGEST_DAY, 2 * (brief.request.stops or _LONGEST_DAY))
    count = hours // _HOURS_BETWEEN_QUERIES + 1
    steps = ((np.arange(count) + 0.5) * hours * 12 / count).astype(np.intp)
    if (nearness := _around_wishes(brief)) is None:
        nearness = _best_area(brief, _chances(model, brief, prior, steps[[count // 2]]), appeal)
    nearness = nearness.clip(1e-9)
    known *= nearness
    chances = _chances(model, brief, prior, steps)[: len(appeal)]

    # A few kinds hold most of the chances, so each has its share of the pool.
    offered = np.flatnonzero(chances)
    offered = offered[best_of(chances[offered], 4 * _POOL)] if len(offered) else offered
    group = np.where(subkind[offered] == UNKNOWN, -2 - np.arange(len(offered)), subkind[offered])
    rank = ranks_within(group, group.argsort(kind="stable"))
    promise = chances[offered] ** _FLATTENING * appeal[offered] * _NEXT_OF_A_SUBKIND**rank
    slots = offered[np.argsort(-promise, kind="stable")[:_POOL]]
    slots = _with_included(brief, slots[_named(brief, slots) | day.can_be_visited(slots)][:MOST_CANDIDATES])

    # The route pays for distance itself. A place is judged beside the best of its kind as well as the best of all.
    liking = (chances[slots] / np.sqrt(nearness[slots])) ** _FLATTENING + 1e-30
    kind, best = KIND_OF_SUBKIND[subkind[slots]], np.zeros(len(KIND_OF_SUBKIND))
    np.maximum.at(best, kind, liking)
    merit = liking / np.sqrt(best[kind] * best.max()) * np.sqrt(appeal[slots])
    return Candidates(slots, merit, _named(brief, slots))


def likeliest(model: Model, brief: Brief) -> Candidates:
    """The merit of a place is its chance of being on the trip."""
    nearness, prior = _around_wishes(brief), brief.prior.copy()
    nearness = np.ones(1) if nearness is None else nearness.clip(1e-9)
    known = prior[: brief.asked.query.size - len(brief.asked.extras)]
    known *= nearness
    chances = _chances(model, brief, prior, np.zeros(1, np.intp))[: len(known)]
    slots = best_of(chances, MOST_CANDIDATES)
    slots = _with_included(brief, slots[chances[slots] > 0])
    merit = chances_on_the_way(brief, slots, (chances / nearness)[slots])
    order = np.append(np.arange(len(brief.include)), np.argsort(-merit[len(brief.include) :]) + len(brief.include))
    return Candidates(slots[order], merit[order], _named(brief, slots[order]))
