"""The world's towns of 15,000 people or more, from GeoNames (https://www.geonames.org, CC BY 4.0).

`towns.xz` holds a line each of names, countries and states, then four rows of whole numbers. `rebuild.py` writes it.
"""

import lzma
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Array, Floats, Ints

FILE = Path(__file__).with_name("towns.xz")
STEPS_A_DEGREE = 100_000  # GeoNames has five decimals.


class Towns(NamedTuple):
    """One entry a town, the largest first."""

    name: Array
    country: Array
    state: Array
    people: Ints
    lat: Floats
    lon: Floats


@cache
def towns() -> Towns:
    *lines, planes = lzma.decompress(FILE.read_bytes()).split(b"\n", 3)
    numbers = np.frombuffer(planes, np.uint8).reshape(4, 4, -1).transpose(0, 2, 1).copy().view("<i4")
    people, among_equals, lat, lon = numbers[..., 0]
    order = np.lexsort((among_equals, -people))
    name, country, state = (np.array(line.decode().split("\t"))[order] for line in lines)
    return Towns(name, country, state, people[order], lat[order] / STEPS_A_DEGREE, lon[order] / STEPS_A_DEGREE)
