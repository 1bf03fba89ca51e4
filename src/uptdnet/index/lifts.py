"""When each place is visited: its share of check-ins in a period, over that of all places."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.index.index import Index
from uptdnet.index.visits import HOUR_BLUR, shares, table


class Lifts(NamedTuple):
    """By period and slot, with a last slot of ones for the extras. A place with few check-ins is like its category."""

    hour: Floats
    weekend: Floats


def lifts(index: Index, number: int) -> Lifts:
    city, stats = index.city(number), index.categories

    def lift(period: Ints, blur: Floats, overall: Floats, by_category: Floats) -> Floats:
        counts = table(city.slot, period, (city.size, len(blur)), np.sqrt(city.vote)) @ blur.astype(np.float32)
        found = np.ones((len(blur), city.size + 1), np.float32)
        found[:, :-1] = (shares(counts, by_category[city.layout.category], 4) / overall).T
        return found

    return Lifts(lift(city.hour, HOUR_BLUR, *stats.hours), lift(city.weekend, np.eye(2), *stats.weekends))
