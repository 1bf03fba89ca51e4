"""Who may be told of a place. A place is private unless something shows it to be public."""

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.log import Log
from uptdnet.index.places import PlaceIndex

FEWEST_PEOPLE = 3  # on whom anything that is told of others must rest
_KEEPS_COMING = 3  # check-ins
_HOUSEHOLD, _MOSTLY = 4, 2 / 3


def _one_households(regulars: Ints, checkins: Floats) -> Bools:
    """Whether the few people who come most, and keep coming, make most of a place's check-ins."""
    busiest_first = np.sort(regulars)
    where, count = busiest_first >> 32, 0xFFFFFFFF - (busiest_first & 0xFFFFFFFF)
    household = np.arange(len(where)) - where.searchsorted(where) < _HOUSEHOLD
    return np.asarray(np.bincount(where, count * household, len(checkins)) > _MOSTLY * checkins)


def public_places(log: Log, index: PlaceIndex, counted: Bools) -> Bools:
    """The first rule that applies decides. An account that is not `counted` cannot make a place public."""
    places, size = log.places, len(log.places)
    someone_keeps_coming, people, checkins = np.zeros(size, bool), np.zeros(size), np.zeros(size)
    regulars = [np.zeros(0, np.int64)]  # a place, and below it the visits of someone who keeps coming
    for place, user, visits in map(Log.visits, log.parts()):
        counts, keeps_coming = counted[user], visits >= _KEEPS_COMING
        someone_keeps_coming[place[keeps_coming]] = True
        people += np.bincount(place, counts, size)
        checkins += np.bincount(place, visits * counts, size)
        regulars.append(place[counts & keeps_coming] << 32 | 0xFFFFFFFF - visits[counts & keeps_coming])
    one_households = _one_households(np.concatenate(regulars), checkins)
    one_persons = np.where(people == 0, someone_keeps_coming, (people == 1) & one_households)
    rules = (
        (places.private >= 0, places.private == 0),
        (index.residence, False),
        (places.listed, True),
        (index.venue & ~one_persons, True),
        ((people >= FEWEST_PEOPLE) & ~one_households, True),
    )
    return np.select([applies for applies, _ in rules], [public for _, public in rules], False)
