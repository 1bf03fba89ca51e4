"""One traveller's latest stops in a city, and their taste there beside their taste at home."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import local_hour, to_iso
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.recommender.request import Request, documented
from uptdnet.server.catalogue import Catalogue

MAX_STOPS = 100
_MOST_TASTES = 8
_PARTS_OF_DAY = ("Night", "Morning", "Afternoon", "Evening")  # six hours each, from midnight


@documented
@dataclass
class Stop:
    poi: str
    time: str
    """When they checked in, in ISO 8601 and UTC."""
    lat: float
    lon: float
    category: str | None
    name: str | None
    private: bool
    """Whether it is a private place. Only those in this traveller's stored history are shown."""


@dataclass
class Taste:
    """The share of the traveller's check-ins at public places."""

    label: str
    home: float
    here: float


@documented
@dataclass
class Trail:
    city: str
    home: str | None
    """The city where they live, if their history shows it."""
    stops: list[Stop]
    """The latest 100 in this city, oldest first."""
    taste_by: Literal["category", "time of day"]
    """What `taste` is counted by: the time of day, where the places have no categories."""
    taste: list[Taste]
    """Their eight strongest tastes, at home and here."""


def _tastes(labels: list[str], at_home: Ints, here: Ints) -> list[Taste]:
    home, away = (np.bincount(rows, minlength=len(labels)) / max(1, len(rows)) for rows in (at_home, here))
    strongest = np.argsort(-(home + away), kind="stable")[: min(_MOST_TASTES, np.count_nonzero(home + away))]
    return [Taste(labels[number], home.item(number), away.item(number)) for number in strongest.tolist()]


def trail(catalogue: Catalogue, request: Request) -> Trail:
    recommender, log, places = catalogue.recommender, catalogue.recommender.log, catalogue.recommender.log.places
    asked = recommender.ask(request)
    history, city, user = asked.query.history, asked.query.city, asked.query.user
    known = history.place < len(places)
    private = known & ~recommender.index.public.take(history.place, mode="clip")
    shown = (history.city == city) & ~np.isnan(history.lat)

    stops = []
    for row in shown.nonzero()[0][-MAX_STOPS:].tolist():
        place = history.place.item(row)
        if known[row]:
            poi, category, name = places.ids[place], catalogue.category(place), places.name[place]
        else:
            sent = asked.unknown[place - len(places)]
            poi, category, name = sent.poi, sent.category, sent.name
        lat, lon = history.lat.item(row), history.lon.item(row)
        stops.append(Stop(poi, to_iso(history.time[row]), lat, lon, category, name, bool(private[row])))

    by_category = len(places.categories) > 0
    labels = places.categories.ids if by_category else list(_PARTS_OF_DAY)
    label = history.category if by_category else local_hour(history.time, history.offset) // 6
    counted = ~private & (label != UNKNOWN)
    if user != UNKNOWN:
        home = log.homes.item(user)
    elif (history.city[~private] == city).all():
        home = UNKNOWN  # Check-ins sent from this city alone do not show where someone lives.
    else:
        home = history[~private].home()
    at_home = counted & (history.city == home) & (home != UNKNOWN)
    return Trail(
        city=places.cities[city],
        home=None if home == UNKNOWN else places.cities[home],
        stops=stops,
        taste_by="category" if by_category else "time of day",
        taste=_tastes(labels, label[at_home], label[counted & (history.city == city)]),
    )
