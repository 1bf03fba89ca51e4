"""Which places are private: shown and recommended only to those who have been there."""

import re

import numpy as np

from uptdnet.arrays import Bools
from uptdnet.data.log import Log

_RESIDENCE = re.compile(
    r"(my |private |friend'?s )?(home|house|residence|apartment|condo|condominium|flat)s?( ?\(private\))?"
    r"|(residential|apartment)\b.*"
    r"|.*\bhome \(private\).*"  # in a list of categories
    r"|4bf58dd8d48988d103941735"  # Foursquare's id for it, in a log that has no category names
)
_CHECKINS_THAT_MARK_ONE_PERSON = 3


def is_residence(category: str) -> bool:
    """`Home (private)`, `Apartment` and `Places > Home` are; `Furniture / Home Store` and `Home > Decor` are not."""
    name = " ".join(category.casefold().replace("_", " ").split())
    return any(_RESIDENCE.fullmatch(each) for each in (name, re.split("[>:]", name)[-1].strip()))


def private_places(log: Log) -> Bools:
    """Residences, and places with three or more check-ins that are all one person's."""
    residences = np.array([*map(is_residence, log.places.categories.ids), False])  # The last stands for UNKNOWN.
    checkins = np.bincount(log.place, minlength=len(log.places))
    one_persons = (checkins >= _CHECKINS_THAT_MARK_ONE_PERSON) & (log.visitors == 1)
    return np.asarray(residences[log.places.category] | one_persons)
