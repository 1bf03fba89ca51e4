"""How long it takes to get from one place to another. There is no street map, so it follows from the distance."""

from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats
from uptdnet.planner.request import Travel

_DETOUR = 1.3  # of streets, over the straight line
_OPEN_ROAD_KM = 10


class Way(NamedTuple):
    km_an_hour: float
    out_of_town: float  # its speed after the first 10 km
    minutes_to_park: float
    reach_km: float  # how far from the middle of a day its stops usually lie


WAYS: dict[Travel, Way] = {"walk": Way(4.8, 4.8, 0, 2.5), "bike": Way(15, 15, 3, 5), "drive": Way(25, 60, 8, 12)}


def travel_minutes(km: Floats, travel: Travel) -> Floats:
    """What is quicker on foot is walked."""
    way, road = WAYS[travel], km * _DETOUR
    hours = np.minimum(road, _OPEN_ROAD_KM) / way.km_an_hour + np.maximum(road - _OPEN_ROAD_KM, 0) / way.out_of_town
    return np.asarray(np.minimum(60 * hours + way.minutes_to_park, 60 * road / WAYS["walk"].km_an_hour))
