"""Joining the check-ins sent with a request to the stored ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import offset_at, to_time
from uptdnet.data.geo import zones_at
from uptdnet.data.log import repeats
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary
from uptdnet.models.query import History
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.request import Checkin

_ABOUT_THE_PLACE = ("lat", "lon", "city", "category", "name")
_about = attrgetter(*_ABOUT_THE_PLACE)


def _gathered(checkins: Iterable[Checkin]) -> list[Checkin]:
    """One description of each of these places, gathered from all of its check-ins, in order of id."""
    found: dict[str, Checkin] = {}
    for checkin in checkins:
        earlier = found.setdefault(checkin.poi, checkin)
        if earlier is not checkin and _about(earlier) != _about(checkin):
            merged = (new if old is None else old for old, new in zip(_about(earlier), _about(checkin), strict=True))
            found[checkin.poi] = replace(earlier, **dict(zip(_ABOUT_THE_PLACE, merged, strict=True)))
    return [found[poi] for poi in sorted(found)]


def read_sent(
    sent: Sequence[Checkin], gazetteer: Gazetteer, stored: Ints, default_zone: str
) -> tuple[History, list[Checkin]]:
    """The sent check-ins in numbers, as they came, and the places that they number from `len(places)` on.

    Those are the places that the model lacks, and the private ones that are not among the user's `stored` places.
    """
    places = gazetteer.places
    place = gazetteer.known_places([each.poi for each in sent], stored)
    lat, lon, city, category = places.lat[place], places.lon[place], places.city[place], places.category[place]
    zones = [places.zones.ids[zone] for zone in places.zone[place].tolist()]

    rows = (place == UNKNOWN).nonzero()[0].tolist()
    unknown = _gathered(sent[row] for row in rows)
    if unknown:
        numbered = {each.poi: (number, each) for number, each in enumerate(unknown, len(places))}
        for row in rows:
            place[row], about = numbered[sent[row].poi]
            lat[row], lon[row] = about.lat, about.lon
            city[row], category[row] = (
                gazetteer.cities.number(about.city),
                gazetteer.categories.number(about.category),
            )
            zones[row] = default_zone
        if unplaced := [row for row in rows if city[row] == UNKNOWN and not np.isnan(lat[row])]:
            city[unplaced] = gazetteer.cities_at(lat[unplaced], lon[unplaced])
        if remote := [row for row in unplaced if city[row] == UNKNOWN]:
            for row, zone in zip(remote, zones_at(lat=lat[remote], lon=lon[remote]), strict=True):
                zones[row] = zone
        for row in rows:
            if city[row] != UNKNOWN:
                zones[row] = places.city_zones[city[row]]

    times = list(map(to_time, [each.time for each in sent], zones))
    offsets = np.fromiter(map(offset_at, times, zones), np.int32)
    return History(place, np.array(times, np.int64), offsets, lat, lon, city, category), unknown


def join_history(stored: History, fresh: History, unknown: list[Checkin], known: Vocabulary, before: int) -> History:
    """Both in order, cleaned as a log is."""
    both = History(*(np.concatenate([getattr(stored, name), getattr(fresh, name)]) for name in History.__slots__))
    rows: Ints = both.time.argsort(kind="stable")
    rows = rows[: both.time[rows].searchsorted(before)]
    place, time = both.place[rows], both.time[rows]
    if ((time[1:] == time[:-1]) & (place[1:] != place[:-1])).any():
        ids = [known[each] if each < len(known) else unknown[each - len(known)].poi for each in place.tolist()]
        rows = np.array([row for _, _, row in sorted(zip(time.tolist(), ids, rows.tolist(), strict=True))])
        place = both.place[rows]
    return both[rows[~repeats(place, time)]]
