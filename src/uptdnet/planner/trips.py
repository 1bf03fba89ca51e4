"""Which places a trip is likely to pass: a Markov chain over places, conditioned on where the trip starts and ends."""

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import HOUR
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index
from uptdnet.index.links import SAME_HOUR, find_links
from uptdnet.planner.brief import Brief

TRIP_GAP = 8 * HOUR  # A longer pause ends a trip.
# Where few people have moved between places, a gravity model stands in, and weighs as much as so many people.
_PEOPLE_OF_GRAVITY, _NEAR_KM, _DECAY = 25, 0.3, 1.3
_PERSONAL = 0.3  # how far a place's attraction is the model's chance for this user, and not its popularity


def _people_on_trips(index: Index, number: int) -> Floats:
    """By slot: the people who came on a trip of several stops."""
    city = index.city(number)
    before, after = (side.exists & (side.hours < TRIP_GAP / HOUR) & (side.km > 0) for side in (city.before, city.after))
    on_a_trip = np.bincount(city.pair, before | after, len(city.pair_slot)) > 0
    return np.asarray(np.bincount(city.pair_slot, on_a_trip, city.size), np.float64)


def _people_at_both(brief: Brief, slots: Ints) -> Floats:
    """(place, place): how many were at both within an hour. A slot may be unknown."""
    query = brief.asked.query
    links, people = query.index.derived(find_links, query.city), np.zeros((len(slots), len(slots)))
    for row, slot in enumerate(slots.tolist()):
        if slot != UNKNOWN and query.index.public[place := query.span.start + slot]:
            found = slice(*links.origin.searchsorted([place, place + 1]))
            people[row] = (links.target[found] == slots[:, None]) @ links.people[found, SAME_HOUR]
    return people


def chances_on_the_way(brief: Brief, slots: Ints, chances: Floats) -> Floats:
    """How often the trip is expected to pass each place, beside the likeliest. `chances` are the model's."""
    query, count = brief.asked.query, len(slots)
    if not count:
        return chances
    crowd = query.index.derived(_people_on_trips, query.city)[slots] + 0.5
    attraction = (crowd / crowd.mean()) ** (1 - _PERSONAL) * (chances / chances.mean()) ** _PERSONAL
    pull = np.append(attraction, [0, brief.end is not None]) / (brief.km_between(slots) + _NEAR_KM) ** _DECAY
    np.fill_diagonal(pull, 0)
    people = _people_at_both(brief, np.append(slots, [each.slot if each else UNKNOWN for each in brief.ends]))
    np.fill_diagonal(people, 0)
    moves = people + _PEOPLE_OF_GRAVITY * pull / pull.sum(axis=1, keepdims=True).clip(1e-300)
    moves /= moves.sum(axis=1, keepdims=True).clip(1e-300)
    forward = [moves[-2, :count] if brief.start else attraction]
    backward = [moves[:count, -1] if brief.end else np.ones(count)]
    for _ in range(brief.most_stops - 1):
        forward.append(forward[-1] @ moves[:count, :count])
        backward.append(moves[:count, :count] @ backward[-1])
    passing = np.sum(np.multiply(forward, backward[::-1]), axis=0) + 1e-300
    return np.asarray(passing / passing.max())
