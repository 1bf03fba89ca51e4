"""Links from one place to another, each resting on several people."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import DAY, HOUR
from uptdnet.index.index import Index
from uptdnet.index.privacy import FEWEST_PEOPLE

# Each type of link: how many check-ins after its origin (or before it) the target may be, and how far apart in time.
_TYPES = (((1,), 30 * DAY), ((-3, -2, -1, 1, 2, 3), HOUR), ((-4, -3, -2, -1, 1, 2, 3, 4), 2 * DAY))
NEXT, SAME_HOUR, SAME_OUTING = range(len(_TYPES))


class Links(NamedTuple):
    """The links that end in one city, in order of origin."""

    origin: Ints  # a place, in any city
    target: Ints  # a slot
    people: Ints  # (link, type), 0 where there are too few


def find_links(index: Index, number: int) -> Links:
    city, log = index.city(number), index.log
    shared = city.people[city.slot] >= FEWEST_PEOPLE
    rows, user, time, pair = city.rows[shared], city.user[shared], city.time[shared], city.pair[shared]
    moves = {}
    for step in {step for steps, _ in _TYPES for step in steps}:
        other = np.clip(rows - step, 0, len(log) - 1)
        real = (log.user[other] == user) & (other == rows - step)
        moves[step] = (pair << 32 | log.place[other])[real], np.abs(log.time[other] - time)[real]
    found = []
    for steps, within in _TYPES:
        # Asked for counts, NumPy sorts. Otherwise it hashes, which is many times slower.
        made, _ = np.unique(np.concatenate([moves[n][0][moves[n][1] <= within] for n in steps]), return_counts=True)
        links, people = np.unique((made & 0xFFFFFFFF) << 32 | city.pair_slot[made >> 32], return_counts=True)
        found.append((links[people >= FEWEST_PEOPLE], people[people >= FEWEST_PEOPLE]))
    everything, _ = np.unique(np.concatenate([links for links, _ in found]), return_counts=True)
    table = np.zeros((len(everything), len(_TYPES)), np.int32)
    for column, (links, people) in enumerate(found):
        table[everything.searchsorted(links), column] = people
    return Links(everything >> 32, (everything & 0xFFFFFFFF).astype(np.int32), table)
