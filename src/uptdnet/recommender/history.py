"""Joining the check-ins sent with a request to the stored ones."""

from collections.abc import Sequence

import numpy as np

from uptdnet.data.clock import offset_at, to_time
from uptdnet.data.geo import zone_at
from uptdnet.data.log import repeats
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.models.query import History
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.request import Checkin


def _strangers(sent: Sequence[Checkin], gazetteer: Gazetteer) -> list[Checkin]:
    """One description of each place unknown to the model, gathered from all of its check-ins, in order of id."""
    found: dict[str, Checkin] = {}
    for checkin in sent:
        if gazetteer.places.ids.number(checkin.poi) == UNKNOWN:
            earlier = found.get(checkin.poi)
            found[checkin.poi] = (
                checkin if earlier is None else checkin.model_copy(update=earlier.model_dump(exclude_none=True))
            )
    return [found[poi] for poi in sorted(found)]


def join_history(
    stored: History, sent: Sequence[Checkin], gazetteer: Gazetteer, *, before: int, default_zone: str
) -> tuple[History, list[Checkin], int]:
    """Return the clean history, the places that it numbers from `len(places)` on, and how many sent rows count."""
    places, known = gazetteer.places, len(gazetteer.places)
    strangers = _strangers(sent, gazetteer)
    lat = np.array([each.lat for each in strangers], float)
    lon = np.array([each.lon for each in strangers], float)
    city = np.array([gazetteer.cities.number(each.city) for each in strangers], np.int32)
    category = np.array([gazetteer.categories.number(each.category) for each in strangers], np.int32)
    if (unplaced := (city == UNKNOWN) & ~np.isnan(lat)).any():
        city[unplaced] = gazetteer.cities_at(lat[unplaced], lon[unplaced])

    def zone_of(place: int) -> str:
        if place < known:
            return places.zones[places.zone[place]]
        if city[place - known] != UNKNOWN:
            return places.city_zones[city[place - known]]
        at_lat, at_lon = lat[place - known], lon[place - known]
        return default_zone if np.isnan(at_lat) else zone_at(lat=at_lat, lon=at_lon)

    stranger_numbers = {each.poi: number for number, each in enumerate(strangers, known)}
    numbers = [stranger_numbers.get(each.poi, places.ids.number(each.poi)) for each in sent]
    zones = {place: zone_of(place) for place in set(numbers)}
    times = [to_time(each.time, zones[place]) for each, place in zip(sent, numbers, strict=True)]
    offsets = [offset_at(time, zones[place]) for time, place in zip(times, numbers, strict=True)]

    place = np.concatenate([stored.place, numbers], dtype=np.int32)
    time = np.concatenate([stored.time, times], dtype=np.int64)
    rows = np.argsort(time, kind="stable")
    rows = rows[: time[rows].searchsorted(before)]
    if ((np.diff(time[rows]) == 0) & (np.diff(place[rows]) != 0)).any():
        ids = [places.ids[each] if each < known else strangers[each - known].poi for each in place.tolist()]
        rows = np.array(sorted(rows.tolist(), key=lambda row: (time[row], ids[row])))
    rows = rows[~repeats(place[rows], time[rows])]

    place, strange = place[rows], place[rows] >= known
    about = []
    for of_known, of_strangers in (
        (places.lat, lat),
        (places.lon, lon),
        (places.city, city),
        (places.category, category),
    ):
        column = of_known.take(place, mode="clip")
        column[strange] = of_strangers[place[strange] - known]
        about.append(column)
    offset = np.concatenate([stored.offset, offsets], dtype=np.int32)
    return History(place, time[rows], offset[rows], *about), strangers, sum(each < before for each in times)
