"""Who may be told of a place. A place is private unless something shows it to be public."""

import numpy as np

from uptdnet.arrays import Bools, Ints
from uptdnet.data.log import Log
from uptdnet.index.places import PlaceIndex

FEWEST_PEOPLE = 3  # on whom anything that is told of others must rest
_KEEPS_COMING = 3  # check-ins
_HOUSEHOLD, _MOSTLY = 4, 2 / 3


def _visits_by_person(log: Log) -> tuple[Ints, Ints, Ints]:
    """Each pair of a place and a user, in that order, with its number of check-ins."""
    pairs, visits = np.unique(log.place.astype(np.int64) << 32 | log.user, return_counts=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, visits


def _one_households(place: Ints, visits: Ints, size: int) -> Bools:
    """Whether the few people who come most, and keep coming, make most of a place's check-ins."""
    regular = visits >= _KEEPS_COMING
    busiest_first = np.sort(place[regular] << 32 | 0xFFFFFFFF - visits[regular])
    where, count = busiest_first >> 32, 0xFFFFFFFF - (busiest_first & 0xFFFFFFFF)
    household = np.arange(len(where)) - where.searchsorted(where) < _HOUSEHOLD
    return np.asarray(np.bincount(where, count * household, size) > _MOSTLY * np.bincount(place, visits, size))


def public_places(log: Log, index: PlaceIndex, counted: Bools) -> Bools:
    """The first rule that applies decides. An account that is not `counted` cannot make a place public."""
    places, size = log.places, len(log.places)
    place, user, visits = _visits_by_person(log)
    someone_keeps_coming = np.bincount(place, visits >= _KEEPS_COMING, size) > 0
    place, visits = place[counted[user]], visits[counted[user]]
    people, one_households = np.bincount(place, minlength=size), _one_households(place, visits, size)
    one_persons = np.where(people == 0, someone_keeps_coming, (people == 1) & one_households)
    rules = (
        (places.private >= 0, places.private == 0),
        (index.residence, False),
        (places.listed, True),
        (index.venue & ~one_persons, True),
        ((people >= FEWEST_PEOPLE) & ~one_households, True),
    )
    return np.select([applies for applies, _ in rules], [public for _, public in rules], False)
