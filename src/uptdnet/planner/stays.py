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
_PLAUSIBLE_EXCESS = 0.2  # of the logarithm of all stays, over the customary ones


def _log_minutes(visits: Visits) -> tuple[Floats, Bools]:
    """For each check-in, the logarithm of its stay, and whether that is known."""
    after = visits.after
    minutes = 60 * after.hours - travel_minutes(after.km, "drive")
    known = after.exists & (after.km > 0) & (after.km < _NEXT_STOP_KM) & (minutes >= _SHORTEST) & (minutes <= _LONGEST)
    return np.log(minutes.clip(_SHORTEST)), known


def _low_mean(people: Array, total: Array, squares: Array) -> Floats:
    """From sums of logarithms over people. An untold stop only ever lengthens a gap, so this is below their mean."""
    mean, square = (each / np.maximum(people, 1e-9) for each in (total, squares))
    return np.asarray(mean - _DEVIATIONS_BELOW * np.sqrt(np.maximum(square - mean**2, 0)))


def _drawn_towards(assumed: Floats, strength: float, learned: Floats, people: Array) -> Floats:
    weight = np.where(people + 1e-6 >= FEWEST_PEOPLE, people / (people + strength), 0)
    return np.asarray(assumed + weight * (learned - assumed))


def _by_subkind(index: Index) -> tuple[Floats, float]:
    """Over all cities. Where people check in only every few hours, all gaps are too long: the second is by how much."""
    (logs, known), assumed = _log_minutes(stats := index.categories), np.log(customs.MINUTES)
    sums = [stats.by_subkind(stats.count(known * logs**power)) for power in range(3)]
    people, learned = sums[0], _low_mean(*sums)
    excess = max(float(people @ (learned - assumed) / (people.sum() + _PEOPLE_OF_A_SUBKIND)) - _PLAUSIBLE_EXCESS, 0)
    return _drawn_towards(assumed, _PEOPLE_OF_A_SUBKIND, learned - excess, people), excess


def stay_minutes(index: Index, number: int) -> Floats:
    """By slot, drawn towards its subkind's. Each person counts once."""
    (logs, known), (assumed, excess) = _log_minutes(city := index.city(number)), index.derived(_by_subkind)
    share = known / np.maximum(np.bincount(city.pair, known), 1)[city.pair]
    sums = [np.bincount(city.slot, share * logs**power, city.size) for power in range(3)]
    learned = _drawn_towards(assumed[city.layout.subkind], _PEOPLE_OF_A_PLACE, _low_mean(*sums) - excess, sums[0])
    return np.asarray(np.exp(learned))
