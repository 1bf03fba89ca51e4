"""Joining the check-ins sent with a request to the stored ones."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import offsets_at, to_times
from uptdnet.data.geo import zone_at
from uptdnet.data.log import repeats
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary
from uptdnet.models.query import History
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.request import Checkin


class SentPlace(NamedTuple):
    """What a history says of a place that the model lacks."""

    poi: str
    lat: float | None
    lon: float | None
    city: str | None
    category: str | None
    name: str | None


def _gathered(checkins: list[Checkin]) -> list[SentPlace]:
    """One description of each of these places, in order of id. Of several values for a field, the first counts."""
    found: dict[str, tuple[object, ...]] = {}
    for checkin in checkins:
        said = tuple(map(checkin.get, SentPlace._fields))
        if (earlier := found.setdefault(checkin["poi"], said)) != said:
            found[checkin["poi"]] = tuple(new if old is None else old for old, new in zip(earlier, said, strict=True))
    return [SentPlace._make(found[poi]) for poi in sorted(found)]


def _describe(history: History, rows: Ints, unknown: list[SentPlace], gazetteer: Gazetteer, zone: str) -> list[str]:
    """Fill in these rows from what was said of their places. Returns their time zones."""
    places, (_, lats, lons, cities, categories, _) = gazetteer.places, zip(*unknown, strict=True)
    lat, lon, city = np.array(lats, np.float64), np.array(lons, np.float64), list(map(gazetteer.cities.number, cities))
    if unplaced := [at for at, each in enumerate(city) if each == UNKNOWN and lats[at] is not None]:
        for at, found in zip(unplaced, gazetteer.cities_at(lat[unplaced], lon[unplaced]).tolist(), strict=True):
            city[at] = found
    zones = [
        places.city_zones[each] if each != UNKNOWN else zone if north is None else zone_at(lat=north, lon=east)
        for each, north, east in zip(city, lats, lons, strict=True)
    ]
    which = history.place[rows] - len(places)
    history.lat[rows], history.lon[rows], history.city[rows] = lat[which], lon[which], np.array(city)[which]
    history.category[rows] = np.array(list(map(gazetteer.categories.number, categories)))[which]
    return [zones[each] for each in which.tolist()]


def read_sent(
    sent: Sequence[Checkin], gazetteer: Gazetteer, stored: Ints, default_zone: str
) -> tuple[History, list[SentPlace]]:
    """The sent check-ins in numbers, as they came, and the places that they number from `len(places)` on.

    Those are the places that the model lacks, and the private ones that are not among the user's `stored` places.
    """
    places, unknown = gazetteer.places, []
    place = gazetteer.known_places(map(itemgetter("poi"), sent), stored)
    history, zones = History.at(places, place, place, place), gazetteer.zone_names.take(places.zone.take(place))
    if len(rows := (place == UNKNOWN).nonzero()[0]):
        unknown = _gathered(lacking := [sent[row] for row in rows.tolist()])
        numbers = {each.poi: number for number, each in enumerate(unknown, len(places))}
        place[rows] = [numbers[each["poi"]] for each in lacking]
        zones[rows] = _describe(history, rows, unknown, gazetteer, default_zone)
    history.time = to_times(list(map(itemgetter("time"), sent)), names := zones.tolist())
    history.offset = offsets_at(history.time, names)
    return history, unknown


def join_history(stored: History, fresh: History, unknown: list[SentPlace], known: Vocabulary, before: int) -> History:
    """Both in order, cleaned as a log is."""
    both = History(*(np.concatenate([getattr(stored, name), getattr(fresh, name)]) for name in History.__slots__))
    rows: Ints = both.time.argsort(kind="stable")
    place, time = both.place.take(rows), both.time.take(rows)
    if len(tied := (time[1:] == time[:-1]).nonzero()[0]) and (place[tied] != place[tied + 1]).any():
        at = np.union1d(tied, tied + 1)
        ids = [known[each] if each < len(known) else unknown[each - len(known)].poi for each in place[at].tolist()]
        rows[at] = [row for _, _, row in sorted(zip(time[at].tolist(), ids, rows[at].tolist(), strict=True))]
        place = both.place.take(rows)
    end = time.searchsorted(before)
    return both[rows[:end][~repeats(place[:end], time[:end])]]
