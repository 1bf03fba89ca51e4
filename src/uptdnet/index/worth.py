"""How far each place is worth an outing: by its kind or else by how people use it, and by whether they still come."""

import numpy as np

from uptdnet.arrays import Floats
from uptdnet.data.kinds import SUBKINDS
from uptdnet.index.city import CityIndex
from uptdnet.index.index import Index
from uptdnet.index.places import SUBKIND_NAMES
from uptdnet.index.visits import Neighbour

WORTH_OF_SUBKIND = np.array([*(each.worth for each in SUBKINDS.values()), np.nan], np.float32)

# A logistic regression from behaviour to kind, as `python -m benchmarks.behaviour` fits it on Washington-Baltimore.
_INTERCEPT = 0.7
_WEIGHTS = {
    "returning": -1.1,
    "repeats": -0.9,
    "early": -3.4,
    "working_morning": -1.7,
    "lunchtime": 0.6,
    "working_afternoon": -1.0,
    "evening": 1.4,
    "weekend": 0.8,
    "in_transit": -3.0,
    "soon_left": -2.7,
    "soon_reached": -0.1,
}
# Nobody in that log comes from afar, so the weight of being where trips begin or end is set by hand.
_GATEWAY, _FAR_KM = -5.0, 100
_SHARPNESS = 3  # A doubtful place is kept well behind a sure one.
_PEOPLE_OF_A_CATEGORY = 20

_RECENT, _EXPECTED = 0.15, 0.4  # of the city's check-ins; of the people that its earlier rate would bring in them
_SEASONAL = SUBKIND_NAMES.numbers(["stadium", "festival", "ski area"])  # Out of season there is nothing to see.


def behaviour(city: CityIndex) -> dict[str, Floats]:
    """By place. But for the first two, each is a share of its people, less that of the city's."""
    hour, working = city.hour, city.weekend == 0

    def in_transit(side: Neighbour) -> Floats:
        return city.mean(side.exists & (side.km > 3) & (side.hours < 1))

    return {
        "returning": city.count(1 - 1 / city.repeats) / (city.votes + 1),
        "repeats": np.log((city.count(city.repeats) + 1) / (city.votes + 1)),
        "early": city.mean((hour >= 4) & (hour < 9)),
        "working_morning": city.mean(working & (hour >= 9) & (hour < 12)),
        "lunchtime": city.mean((hour >= 12) & (hour < 14)),
        "working_afternoon": city.mean(working & (hour >= 14) & (hour < 18)),
        "evening": city.mean((hour >= 19) | (hour < 2)),
        "weekend": city.mean(~working),
        "in_transit": in_transit(city.before) + in_transit(city.after),
        "soon_left": city.mean(city.after.hours < 0.75, city.after.exists),
        "soon_reached": city.mean(city.before.hours < 0.75, city.before.exists),
    }


def outing_chance(index: Index, number: int) -> Floats:
    """By behaviour alone. A place with few people borrows from the others in its category."""
    city = index.city(number)
    logit = sum(_WEIGHTS[name] * values for name, values in behaviour(city).items())
    gateway = sum(city.mean(side.exists & (side.km > _FAR_KM)) for side in (city.before, city.after))
    logit, category = logit + _GATEWAY * np.maximum(gateway, 0), city.layout.category + 1
    pooled = np.bincount(category, logit * city.votes) / (np.bincount(category, city.votes) + _PEOPLE_OF_A_CATEGORY)
    logit += (category > 0) * pooled[category] * 2 / (city.votes + 2)
    return np.asarray(1 / (1 + np.exp(-_INTERCEPT - logit)))


def worth(index: Index, number: int) -> Floats:
    """From 0 to 1. It is 0 only for a known kind."""
    known = WORTH_OF_SUBKIND[index.places.city(number).subkind]
    if np.isnan(known).any():
        return np.where(np.isnan(known), outing_chance(index, number) ** _SHARPNESS + 1e-6, known).astype(np.float32)
    return known


def still_going(index: Index, number: int) -> Floats:
    """1, or less where far fewer people have come lately than used to: the place has shut, or is out of season."""
    city = index.city(number)
    (first, last), lately = city.active, city.age < _RECENT
    recent = np.bincount(city.pair_slot, np.bincount(city.pair, lately, len(city.pair_slot)) > 0, city.size)
    expected = city.count(~lately) * _RECENT / np.maximum(first - np.maximum(last, _RECENT), _RECENT)
    seasonal = np.isin(city.layout.subkind, _SEASONAL)
    return np.asarray(np.minimum(1, (recent + 1) / (np.where(seasonal, 1, _EXPECTED) * expected + 0.01)) ** 2)
