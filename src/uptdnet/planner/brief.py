"""A request for a plan, put into a model's numbers. A wish that can never be met is refused here, by name."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import DAY, HOUR, MINUTE, offset_at, to_datetime, to_time
from uptdnet.data.geo import distance_km
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError
from uptdnet.models.query import Query
from uptdnet.planner.day import NIGHT_ENDS, STEP, Day, local_iso
from uptdnet.planner.request import MAX_HOURS, MAX_STOPS, PlanRequest
from uptdnet.ranking.candidates import Wishes, all_rules, prior_of
from uptdnet.recommender.asked import Asked, ask
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.wishes import read_wishes


class Terminus(NamedTuple):
    poi: str | None
    name: str | None
    lat: float
    lon: float
    slot: int = UNKNOWN


@dataclass(slots=True)
class Brief:
    request: PlanRequest
    asked: Asked
    wishes: Wishes
    day: Day
    start: Terminus | None
    end: Terminus | None
    include: Ints  # slots
    prior: Floats  # by slot: 0 for all that may not be a stop

    def query_at(self, step: int, prior: Floats, k: int) -> Query:
        time = self.day.times.item(step)
        return replace(self.asked.query, time=time, offset=offset_at(time, self.day.zone), prior=prior, k=k)

    @property
    def ends(self) -> tuple[Terminus | None, Terminus | None]:
        return self.start, self.end

    @property
    def most_stops(self) -> int:
        """Where the number is left open, a likely trip has one for every two hours."""
        usual = MAX_STOPS if self.request.mode == "suggest" else max(len(self.day) * STEP // (2 * HOUR), 1)
        return self.request.stops or max(usual, len(self.include))

    def km_between(self, slots: Ints) -> Floats:
        """(node, node), with the start and the end last. Where there is none, it is 0 km from everywhere."""
        places, first = self.asked.query.places, self.asked.query.span.start
        ends = np.array([each[2:4] if each else (np.nan, np.nan) for each in self.ends])
        lat, lon = np.append(places.lat[first + slots], ends[:, 0]), np.append(places.lon[first + slots], ends[:, 1])
        return np.nan_to_num(distance_km(lat[:, None], lon[:, None], lat, lon))


def next_hour(time: int, hour: int, zone: str) -> int:
    """The first time after this one at which the city's clock strikes the hour."""
    clock = time + offset_at(time, zone) * MINUTE
    return to_time(to_datetime(clock + DAY - (clock - hour * HOUR) % DAY).replace(tzinfo=None), zone)


def _unknown(poi: str, field: str, gazetteer: Gazetteer) -> UptdnetError:
    nearest = gazetteer.nearest_ids(poi)
    return UptdnetError(
        f"Unknown place in {field}: {poi[:100]!r}." + f" The nearest ids: {nearest}." * bool(nearest), field
    )


def _with_city(request: PlanRequest, gazetteer: Gazetteer) -> PlanRequest:
    """Without a city or a position, the plan is where it starts or ends."""
    if request.city is not None or request.near:
        return request
    log, (field, poi) = gazetteer.index.log, ("start", request.start) if request.start else ("end", request.end or "")
    user = log.users.number(request.user)
    if (place := gazetteer.known_places([poi], log.place[slice(0) if user == UNKNOWN else log.span(user)])[0]) < 0:
        raise UptdnetError(f"{_unknown(poi, field, gazetteer)} For a place in the history, give the city too.", field)
    return request.model_copy(update={"city": log.places.cities[log.places.city[place]]})


def _slot(poi: str, field: str, asked: Asked) -> int:
    gazetteer, places, span = asked.gazetteer, asked.query.places, asked.query.span
    if (place := gazetteer.known_places([poi], asked.stored).item()) == UNKNOWN:
        raise _unknown(poi, field, gazetteer)
    if not span.start <= place < span.stop:
        there, here = (places.cities[each] for each in (places.city[place], asked.query.city))
        raise UptdnetError(f"The place {poi[:100]!r} in {field} is in {there}, and the plan is for {here}.", field)
    return int(place - span.start)


def _terminus(poi: str | None, field: str, asked: Asked) -> Terminus | None:
    """It may be a place that only the sent history tells of, such as a hotel."""
    if poi is None:
        return None
    for sent in asked.unknown:
        if sent.poi == poi and sent.lat is not None and sent.lon is not None:
            return Terminus(poi, sent.name, sent.lat, sent.lon)
    places, slot = asked.query.places, _slot(poi, field, asked)
    place = asked.query.span.start + slot
    return Terminus(poi, places.name[place], places.lat.item(place), places.lon.item(place), slot)


def _until(request: PlanRequest, begin: int, zone: str) -> int:
    longest = begin + MAX_HOURS * HOUR
    if request.until is None:
        return longest if request.mode == "predict" else min(next_hour(begin + HOUR, NIGHT_ENDS - 1, zone), longest)
    if not begin < (until := to_time(request.until, zone)) <= longest:
        raise UptdnetError(
            f"until, {local_iso(until, zone)}, must be after time, {local_iso(begin, zone)}, by at most {MAX_HOURS} "
            "hours." + " Give time too: it is now by default." * (request.time is None),
            "until",
        )
    return until


def _check_included(brief: Brief, ids: list[str]) -> None:
    request, ends = brief.request, {each.slot for each in brief.ends if each}
    if request.stops is not None and len(ids) > request.stops:
        raise UptdnetError(f"include has {len(ids)} places, and stops is {request.stops}.", "include")
    for poi, slot in zip(ids, brief.include.tolist(), strict=True):
        if not brief.prior[slot]:
            rules = all_rules(brief.asked.query, brief.wishes)
            failures = (rule.failure for rule in rules if not rule.passes[slot])
            cause = "the start or the end, and so no stop" if slot in ends else next(failures, "never offered")
            raise UptdnetError(f"The place {poi[:100]!r} in include is {cause}.", "include")


def read_brief(request: PlanRequest, gazetteer: Gazetteer) -> Brief:
    asked = ask(_with_city(request, gazetteer), gazetteer)
    query, wishes, ids = asked.query, read_wishes(asked), list(dict.fromkeys(request.include))
    start, end = _terminus(request.start, "start", asked), _terminus(request.end, "end", asked)
    start = start or (Terminus(None, None, *query.near) if query.near else None)
    include = np.array([_slot(poi, "include", asked) for poi in ids], np.intp)
    if ids:
        wishes.named = np.isin(np.arange(query.size), include) | (False if wishes.named is None else wishes.named)
    query.in_plan, zone = True, query.places.city_zones[query.city]
    prior = prior_of(query, wishes)
    prior[query.size - len(query.extras) :] = 0  # Nothing is known of their hours or their stays.
    prior[[each.slot for each in (start, end) if each and each.slot != UNKNOWN]] = 0
    query.near = None  # To the model it would mean a next stop within minutes of here.
    day = Day(query.index, query.city, query.time, _until(request, query.time, zone))
    brief = Brief(request, asked, wishes, day, start, end, include, prior)
    _check_included(brief, ids)
    return brief
