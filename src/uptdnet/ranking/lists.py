"""From scores to the list: the best candidates, with variety."""

import math

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.compiled import compiled
from uptdnet.data.kinds import KINDS
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary
from uptdnet.errors import UptdnetError
from uptdnet.index.index import Index
from uptdnet.models.base import Model
from uptdnet.models.query import Query

PAGE, PER_PAGE = 10, 3  # By default, `suggest` lists at most three places of a category in every ten.
_SOFTENING = 6  # Where plain scores have to be weighed, the best places count 1/6, 1/7 and so on.
_POOL = 50  # how many candidates a varied list is first chosen from, besides three for each result
CATEGORY, NAME, _KIND = range(3)


def best_of(values: Floats, count: int) -> Ints:
    """The indexes of the `count` largest. Of equal ones, the earlier comes first."""
    last = -min(count, len(values))
    good: Ints = (values >= np.partition(values, last)[last]).nonzero()[0]
    return good.take((-values.take(good)).argsort(kind="stable")[:count])


def groups_of(index: Index, number: int) -> Ints:
    """(3, slot): each place's category, name and kind, as numbers."""
    places, span = index.log.places, index.log.places.span(number)
    names = Vocabulary(dict.fromkeys(filter(None, places.name[span]))).numbers(places.name[span])
    return np.array([places.category[span], names, index.places.kind[span]], np.int32)


@compiled
def _vary(
    slots: Ints, chances: Floats, best: Ints, groups: Ints, most: int, shares: Floats, work: Ints, listed: Ints
) -> bool:
    """Fill `listed` from `best`, a page at a time. Returns whether the limits on categories and names held.

    With `most`, all is one page. Without, a page has one branch of a chain, and each kind in about the share that the
    chances give it. Where a page would be short, kinds give way first, then names, then categories.
    """
    page_of, on_page, held, done = work[0], work[1], True, 0
    for at in range(0 if most else len(slots)):
        shares[groups[_KIND, slots[at]]] += chances[at]
    while done < len(listed):
        count, page, room = 0, done + 1, min(len(listed) if most else PAGE, len(best) - done)
        leeway = strictest = 2 if most else 0
        while count < room:
            held, limit = held and leeway <= max(strictest, 1), (most if most else PER_PAGE) << max(leeway - 2, 0)
            for item in range(len(best)):
                if page_of[item] or count == room:
                    continue
                slot, category, name, kind = slots[best[item]], 0, 0, 0
                for other in on_page[:count]:
                    category += groups[CATEGORY, other] == groups[CATEGORY, slot] != UNKNOWN
                    name += groups[NAME, other] == groups[NAME, slot] != UNKNOWN
                    kind += groups[_KIND, other] == groups[_KIND, slot]
                has_room = (leeway > 0 or kind <= PAGE * shares[groups[_KIND, slot]]) and (leeway > 1 or not name)
                if has_room and category < limit:
                    page_of[item], on_page[count], count = page, slot, count + 1
            leeway += 1
        for item in range(len(best)):
            if page_of[item] == page and done < len(listed):
                listed[done], done = best[item], done + 1
    return held


def _varied(query: Query, slots: Ints, values: Floats, most: int) -> Ints:
    groups, listed = query.index.derived(groups_of, query.city), np.empty(min(query.k, len(slots)), np.intp)
    if len(query.extras):
        extras = np.full((3, len(query.extras)), UNKNOWN, np.int32)
        extras[CATEGORY] = query.history.category[query.extras]
        groups = np.concatenate([groups, extras], axis=1)
    pool = _POOL + 3 * query.k
    for count in pool, 10 * pool, len(slots):
        best = best_of(values, count)
        shares, work = np.zeros(len(KINDS) + 1), np.zeros((2, len(best)), np.intp)
        if _vary(slots, values, best, groups, most, shares, work, listed) or count >= len(slots):
            break
    return listed


def chances_of(model: Model, query: Query, scores: Floats) -> tuple[Ints, Floats]:
    """The candidates' slots, and their scores as weighed by the prior."""
    assert query.prior is not None
    slots = (query.prior > 0).nonzero()[0]
    if not len(slots):
        return slots, scores[:0]
    prior, values = query.prior.take(slots), scores.take(slots).astype(np.float64)
    if not math.isfinite(best := values.max()):
        raise UptdnetError(f"Model {model.name} gave scores that are not finite. Fit it anew.")
    if model.logits:
        values = np.exp(values - best) * prior
        values /= values.sum()
    elif query.mode == "suggest" or query.in_plan or (prior != 1).any():
        # A plain score has no scale to weigh it on, but its rank has.
        values = prior / (len(values) + _SOFTENING - np.sort(values).searchsorted(values, "right"))
        values /= values.sum()
    return slots, values


def top(model: Model, query: Query, scores: Floats, max_per_category: int | None = None) -> tuple[Ints, Floats]:
    """The slots of the list, and the score that is shown for each."""
    slots, values = chances_of(model, query, scores)
    if not len(slots):
        return slots, values
    if query.mode == "suggest" if max_per_category is None else max_per_category < query.k:
        order = _varied(query, slots, values, max_per_category or 0)
    else:
        order = best_of(values, query.k)
    return slots.take(order), values.take(order)
