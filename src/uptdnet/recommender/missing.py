"""Notes on why a list lacks what a request seems to expect."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from uptdnet.data.geo import distance_km
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.models.query import Query
from uptdnet.ranking.candidates import Wishes, all_rules
from uptdnet.recommender.asked import Asked

_FAR_KM = 100


def _on_position(asked: Asked, near: tuple[float, float], is_empty: bool) -> Iterator[str]:
    query, places, public = asked.query, asked.query.places, asked.query.index.public[asked.query.span]
    middle = query.index.places.city(query.city).origin[:2]
    if (is_empty or distance_km(*near, *middle) > _FAR_KM) and public.any():
        lat, lon = places.lat[query.span][public], places.lon[query.span][public]
        km, swapped = (distance_km(*each, lat, lon).min() for each in (near, near[::-1]))
        if km > min(asked.request.radius_km or _FAR_KM, _FAR_KM):
            slip = " Its lat and lon look swapped." * bool(swapped < _FAR_KM < km)
            yield f"The nearest place in {places.cities[query.city]} is {km:,.1f} km from near.{slip}"


def _on_candidates(asked: Asked, wishes: Wishes, ids: list[str], listed: set[int]) -> Iterator[str]:
    """Unknown ids have their note already."""
    query, rules, missing = asked.query, all_rules(asked.query, wishes), defaultdict(list)
    extras = {each.poi: slot for slot, each in enumerate(asked.extras, query.size - len(asked.extras))}
    sent = {each.poi for each in asked.unknown}
    for poi, place in dict(zip(ids, asked.gazetteer.known_places(ids, asked.stored).tolist(), strict=True)).items():
        slot = place - query.span.start if query.span.start <= place < query.span.stop else extras.get(poi)
        if slot is None and (place != UNKNOWN or poi in sent):
            missing["not in this city"].append(poi)
        elif slot is not None and slot not in listed:
            missing[next((rule.failure for rule in rules if not rule.passes[slot]), "beyond k")].append(poi)
    return (f"Candidates left out as {why}: {', '.join(map(repr, each))}." for why, each in missing.items())


def why_empty(query: Query, wishes: Wishes) -> str | None:
    """The rule that leaves no place."""
    left = np.ones(query.size, bool)
    for number, (passes, failure) in enumerate(all_rules(query, wishes)):
        if not (left := left & passes).any():
            cure = " `fit --all-public` or a table of places declares venues." * (failure == "private")
            return f"all {'remaining ' * (number > 1)}places are {failure}.{cure}"
    return None


def why_missing(asked: Asked, wishes: Wishes, listed: list[int]) -> Iterator[str]:
    """On a position far from the city, on each of `candidates` that is not returned, and on an empty list."""
    query, candidates = asked.query, asked.request.candidates
    if query.near:
        yield from _on_position(asked, query.near, not listed)
    if candidates and len(listed) < len(candidates):
        yield from _on_candidates(asked, wishes, candidates, set(listed))
    elif not listed and (cause := why_empty(query, wishes)):
        yield f"The list is empty: {cause}"
