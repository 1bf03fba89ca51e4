"""A plan for other programs: a map's, or a calendar's."""

import hashlib
from datetime import UTC, datetime

import geojson
import icalendar

from uptdnet.planner.request import Plan
from uptdnet.text import printable


def as_geojson(plan: Plan) -> bytes:
    whole = plan.to_dict()
    stops = [{"role": "stop", "order": order} | each for order, each in enumerate(whole["stops"], 1)]
    start, end = ([{"role": role} | whole[role]] if whole[role] else [] for role in ("start", "end"))
    points = [*start, *stops, *end]
    positions = [(each.pop("lon"), each.pop("lat")) for each in points]
    features = [geojson.Feature(None, geojson.Point(at), each) for at, each in zip(positions, points, strict=True)]
    if len(positions) > 1:
        about = {"role": "route", "city": plan.city, "km": plan.km, "travel": plan.travel}
        features.append(geojson.Feature(None, geojson.LineString(positions), about))
    return str(geojson.dumps(geojson.FeatureCollection(features))).encode()


def as_icalendar(plan: Plan) -> bytes:
    """Times are in UTC, since a bare offset is no time zone to a calendar."""
    calendar = icalendar.Calendar()
    calendar.add("prodid", "-//uptdnet//plan//EN")
    calendar.add("version", "2.0")
    for stop in plan:
        event = icalendar.Event()
        # The same visit keeps its id, so that importing a plan twice does not double it.
        event.add("uid", hashlib.sha256(f"{stop.poi} {stop.arrive}".encode()).hexdigest()[:32] + "@uptdnet")
        event.add("dtstamp", datetime.now(UTC))
        event.add("dtstart", datetime.fromisoformat(stop.arrive).astimezone(UTC))
        event.add("dtend", datetime.fromisoformat(stop.leave).astimezone(UTC))
        event.add("summary", printable(stop.title))
        event.add("location", printable(f"{stop.title}, {plan.city}"))
        event.add("description", "\n".join(map(printable, stop.reasons)))
        event.add("geo", (stop.lat, stop.lon))
        calendar.add_component(event)
    return bytes(calendar.to_ical())
