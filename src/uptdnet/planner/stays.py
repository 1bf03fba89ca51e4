"""How long people stay at a place: the time to their next check-in, less the way there."""

import numpy as np

from uptdnet.arrays import Array, Bools, Floats
from uptdnet.index.index import Index
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.index.visits import Visits
from uptdnet.planner import customs
from uptdnet.planner.travel import travel_minutes

# In minutes. After less, someone was passing by or catching up on check-ins. After more, they left a stop untold.
_SHORTEST, _LONGEST = 10, 270
_PEOPLE_OF_A_SUBKIND, _PEOPLE_OF_A_PLACE = 10, 4  # So many weigh as much as what would be assumed without them.
_NEXT_STOP_KM, _DEVIATIONS_BELOW = 10, 0.4


def _log_minutes(visits: Visits) -> tuple[Floats, Bools]:
    """For each check-in, the logarithm of its stay, and whether that is known."""
    after = visits.after
    minutes = 60 * after.hours - travel_minutes(after.km, "drive")
    known = after.exists & (after.km > 0) & (after.km < _NEXT_STOP_KM) & (minutes >= _SHORTEST) & (minutes <= _LONGEST)
    return np.log(minutes.clip(_SHORTEST)), known


def _typical(people: Array, total: Array, squares: Array, assumed: Floats, strength: float) -> Floats:
    """From sums of logarithms over people. An untold stop only ever lengthens a gap, so this is below their mean."""
    mean = total / np.maximum(people, 1e-9)
    low = mean - _DEVIATIONS_BELOW * np.sqrt(np.maximum(squares / np.maximum(people, 1e-9) - mean**2, 0))
    learned = (people * low + strength * assumed) / (people + strength)
    return np.asarray(np.where(people >= FEWEST_PEOPLE, learned, assumed))


def _by_subkind(index: Index) -> Floats:
    """Over all cities."""
    logs, known = _log_minutes(stats := index.categories)
    people, total, squares = (stats.by_subkind(stats.count(known * logs**power)) for power in range(3))
    return _typical(people, total, squares, np.log(customs.MINUTES), _PEOPLE_OF_A_SUBKIND)


def stay_minutes(index: Index, number: int) -> Floats:
    """By slot, drawn towards its subkind's. Each person counts once."""
    logs, known = _log_minutes(city := index.city(number))
    share = known / np.maximum(np.bincount(city.pair, known), 1)[city.pair]
    people, total, squares = (np.bincount(city.slot, share * logs**power, city.size) for power in range(3))
    assumed = index.derived(_by_subkind)[city.layout.subkind]
    return np.asarray(np.exp(_typical(people + 1e-6, total, squares, assumed, _PEOPLE_OF_A_PLACE)))
