"""Favouring places for what a request says of taste: its `interests`, and places that it would `like` more of."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.kinds import KINDS
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index
from uptdnet.index.links import SAME_OUTING, find_links
from uptdnet.index.places import SUBKIND_NAMES
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.index.visits import HOUR_BLUR, shares, table
from uptdnet.models.query import Query
from uptdnet.ranking.candidates import Wishes, worths

_STRONGEST = 200  # how many times an interest can multiply the odds
_RELATED = 0.25  # what the same subkind gets of that, in a category of another name
_ALIKE = {"category": 1, "shared category": 0.3, "subkind": 0.1, "kind": 0.01, "none": 0.0005}


class Interest(NamedTuple):
    exact: Bools  # by known slot: of that very category or kind
    subkind: int
    name: str


def _apply(query: Query, wishes: Wishes, tilt: Floats, named: Bools, extras: float) -> None:
    padded = query.with_extras(tilt, extras).astype(np.float32)
    wishes.tilt = padded if wishes.tilt is None else wishes.tilt * padded
    wishes.named = (query.with_extras(named * 1, 0) > 0) | (False if wishes.named is None else wishes.named)


def towards_interests(query: Query, interests: list[Interest], wishes: Wishes) -> None:
    """The interests together get about as much weight as all else, shared equally, however rare each is."""
    layout, crowd = query.index.places.city(query.city), query.index.city(query.city).votes + 0.1
    weight, tilt, named = (
        crowd * worths(query, wishes)[: layout.size],
        np.ones(layout.size),
        np.zeros(layout.size, bool),
    )
    for exact, subkind, name in interests:
        related = (layout.subkind == subkind) & (subkind != UNKNOWN)
        # "Sushi Bar" is no interest in all restaurants, unless the city's categories cannot tell them apart.
        match = exact if exact.any() else related * _RELATED
        share = (weight @ match + 1e-9) / (weight.sum() + 1e-9)
        tilt += match * min(max(1 / (len(interests) * share), 2), _STRONGEST)
        named |= exact
        wishes.reasons.append((exact, f"matches your interest in {name}"))
    _apply(query, wishes, tilt, named, 1)


def _rhythms(index: Index, number: int) -> Floats:
    """(slot, 48): the square roots of each place's shares of check-ins by hour, on weekdays and at weekends."""
    city, blur = index.city(number), np.kron(np.eye(2), HOUR_BLUR)
    counts = table(city.slot, city.weekend * 24 + city.hour, (city.size, 48), city.vote) @ blur
    return np.sqrt(shares(counts, shares(counts.sum(axis=0), 1 / 48, 1), 2))


def _resemblance(query: Query, place: int) -> Floats:
    index, places, layout = query.index, query.places, query.index.places.city(query.city)
    owner, other = places.other_categories
    category, subkind, kind = places.category[place], index.places.subkind[place], index.places.kind[place]
    wanted = np.zeros(len(places.categories) + 1, bool)
    wanted[[category, *other[slice(*owner.searchsorted([place, place + 1]))]]] = True
    wanted[UNKNOWN] = False
    levels = (
        (layout.category == category) & (category != UNKNOWN),
        index.places.with_category(wanted, query.span),
        (layout.subkind == subkind) & (subkind != UNKNOWN) & (SUBKIND_NAMES[subkind] not in KINDS),
        (index.places.kind[query.span] == kind) & (kind != UNKNOWN),
    )
    *weights, unlike = _ALIKE.values()
    alike = np.select(levels, weights, unlike)
    home, slot = places.city.item(place), place - places.span(places.city.item(place)).start
    if not index.public[place] or index.city(home).people[slot] <= FEWEST_PEOPLE:
        return alike
    # Others' behaviour tells places of one category apart, and is all there is where they have none.
    alike *= np.exp(20 * (index.derived(_rhythms, query.city) @ index.derived(_rhythms, home)[slot] - 1))
    links = index.derived(find_links, query.city)
    found = slice(*links.origin.searchsorted([place, place + 1]))
    target, people = links.target[found], links.people[found, SAME_OUTING] - 1  # The user may be one of them.
    alike[target] *= 1 + 20 * (people >= FEWEST_PEOPLE) * people / index.city(query.city).people[target]
    return alike


def towards_places(query: Query, liked: Ints, wishes: Wishes) -> None:
    if not len(liked):
        return
    places, subkind = query.places, query.index.places.subkind
    alike = np.array([_resemblance(query, place) for place in liked.tolist()])
    named = np.zeros(alike.shape[1], bool)
    for place in liked.tolist():
        same = (subkind[query.span] == subkind[place]) & (subkind[place] != UNKNOWN)
        wishes.reasons.append((same, f"like {places.name[place] or places.ids[place]}"))
        named |= same
    _apply(query, wishes, alike.max(axis=0), named, alike.min())
