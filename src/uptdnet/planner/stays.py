"""How long people stay at a place: the time to their next check-in, less the way there."""

import numpy as np

from uptdnet.arrays import Bools, Floats
from uptdnet.index.index import Index
from uptdnet.index.privacy import FEWEST_PEOPLE
from uptdnet.index.visits import Visits
from uptdnet.planner import customs
from uptdnet.planner.travel import travel_minutes

# In minutes. After less, someone was passing by or catching up on check-ins. After more, they left a stop untold.
_SHORTEST, _LONGEST = 10, 270
_PEOPLE_OF_A_SUBKIND, _PEOPLE_OF_A_PLACE = 10, 4  # So many weigh as much as what would be assumed without them.
_NEXT_STOP_KM = 10


def _log_minutes(visits: Visits) -> tuple[Floats, Bools]:
    """For each check-in, the logarithm of its stay, and whether that is known."""
    after = visits.after
    minutes = 60 * after.hours - travel_minutes(after.km, "drive")
    known = after.exists & (after.km > 0) & (after.km < _NEXT_STOP_KM) & (minutes >= _SHORTEST) & (minutes <= _LONGEST)
    return np.log(minutes.clip(_SHORTEST)), known


def _by_subkind(index: Index) -> Floats:
    """Over all cities."""
    stats, assumed = index.categories, np.log(customs.MINUTES)
    logs, known = _log_minutes(stats)
    total, people = stats.by_subkind(stats.count(logs * known)), stats.by_subkind(stats.count(known))
    learned = (total + _PEOPLE_OF_A_SUBKIND * assumed) / (people + _PEOPLE_OF_A_SUBKIND)
    return np.asarray(np.where(people >= FEWEST_PEOPLE, learned, assumed))


def stay_minutes(index: Index, number: int) -> Floats:
    """By slot: a geometric mean over people, drawn towards its subkind's."""
    city = index.city(number)
    (logs, known), assumed = _log_minutes(city), index.derived(_by_subkind)[city.layout.subkind]
    times = np.bincount(city.pair, known, len(city.pair_slot))
    people = np.bincount(city.pair_slot, times > 0, city.size)
    total = np.bincount(city.slot, logs * known / np.maximum(times, 1)[city.pair], city.size)
    learned = (total + _PEOPLE_OF_A_PLACE * assumed) / (people + _PEOPLE_OF_A_PLACE)
    return np.asarray(np.exp(np.where(people >= FEWEST_PEOPLE, learned, assumed)))
