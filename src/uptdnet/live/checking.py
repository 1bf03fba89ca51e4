"""From written rows to changes: placing each, in the light of what is known already."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import polars as pl

from uptdnet.arrays import Floats
from uptdnet.data.clock import DAY, MINUTE, now, offset_at, to_datetime, to_time
from uptdnet.data.geo import distance_km, zone_at
from uptdnet.data.kinds import interpret
from uptdnet.data.reading.categories import split_categories
from uptdnet.data.reading.clashes import ANOTHER_TOWN_KM, some_ids
from uptdnet.data.reading.declared import check_opening_hours
from uptdnet.data.reading.rows import Fault
from uptdnet.errors import UptdnetError
from uptdnet.live.changes import Changes, Details, NothingAccepted, Receipt, Rejection, Row, details_in, is_forgotten
from uptdnet.live.records import Record, place_fields, read_records

_EARLIEST = 365 * DAY
_FURTHEST_AHEAD = DAY  # A wrong time zone explains no more.
_UNPLACED = f"{Fault.NO_POSITION}: the place is new, so give its lat and lon"


class Known(Protocol):
    forgotten: dict[str, int]

    def details(self, poi: str) -> Details | None: ...

    def may_be_told(self, poi: str) -> bool: ...

    def city_named(self, name: str) -> str | None: ...

    def are_in_cities(self, lat: Floats, lon: Floats) -> bool: ...


@lru_cache(2**12)
def is_residence(categories: str) -> bool:
    return any(interpret(each).kind == "home" for each in split_categories(categories))


def is_unplaced(rejection: Rejection) -> bool:
    return _UNPLACED in rejection.error


def _position(record: Record) -> tuple[float, float] | None:
    lat, lon = record.get("lat"), record.get("lon")
    if (lat is None) != (lon is None):
        raise UptdnetError("give both lat and lon, or neither", "lat" if lat is None else "lon")
    return None if lat is None or lon is None else (lat, lon)


def _far_apart(pairs: list[tuple[str, float, float, float, float]]) -> list[str]:
    """A note on the ids whose two positions are far apart. It tells neither position, nor how far."""
    if not pairs:
        return []
    ids, *degrees = zip(*pairs, strict=True)
    far = pl.Series(ids).filter(distance_km(*np.array(degrees)) > ANOTHER_TOWN_KM)
    if not len(far):
        return []
    return [
        f"{far.n_unique():,} place ids, such as {some_ids(far)}, stand at positions over {ANOTHER_TOWN_KM} km apart: "
        "these rows put them far from where other rows or tables do. Each id is still one place, so give any other "
        "place an id of its own."
    ]


def _one_by_one(
    records: dict[int, Record | UptdnetError], what: str, take: Callable[[Record], None], notes: list[str]
) -> Receipt:
    """Rows with a position go first, since they tell of the places in the others."""
    faults = {number: each for number, each in records.items() if isinstance(each, UptdnetError)}
    for placed in True, False:
        for number, record in records.items():
            if isinstance(record, dict) and (record.get("lat") is not None) == placed:
                try:
                    take(record)
                except UptdnetError as error:
                    faults[number] = error.with_traceback(None)
    rejected = []
    for number, fault in sorted(faults.items()):
        field = f"{what}.{number}" + (f".{fault.field}" if fault.field else "")
        rejected.append(Rejection(number, f"Invalid row: {field}: {fault}.", field))
    if rejected and len(rejected) == len(records):
        raise NothingAccepted(rejected)
    return Receipt(len(records) - len(rejected), rejected, notes)


class _Placer:
    def __init__(self, known: Known) -> None:
        self.known, self.changes = known, Changes()
        self.places: dict[str, tuple[Details, str]] = {}  # with its time zone
        self.cityless: list[tuple[float, float]] = []  # the new places that came without one
        self.elsewhere: list[tuple[str, float, float, float, float]] = []  # an id, its position, and a row's other one
        self.latest = now() + _FURTHEST_AHEAD

    def described(self, record: Record) -> Details | None:
        """What a row says of its place, if anything."""
        _position(record)
        if city := record.get("city"):
            record["city"] = self.known.city_named(city) or city
        said = details_in(record)
        return said if said.count(None) < len(said) else None

    def place(self, poi: str, said: Details | None) -> tuple[Details, str]:
        if (details := self.known.details(poi)) is None:
            if said is None or said[0] is None:
                raise UptdnetError(_UNPLACED, "poi")
            details = said
            if said[2] is None:
                self.cityless.append(said[:2])
            self.changes.urgent |= bool(said[5] or (said[2] and not self.known.city_named(said[2])))
        found = self.places[poi] = details, zone_at(lat=details[0], lon=details[1])
        return found

    def row(self, record: Record) -> Row:
        user, poi, time, offset = record["user"], record["poi"], record["time"], record.get("offset")
        said = self.described(record) if len(record) > 4 else None
        details, zone = self.places.get(poi) or self.place(poi, said)
        if not record["zoned"]:
            wall = to_datetime(time).replace(tzinfo=None)
            time = to_time(wall, zone) if offset is None else time - offset * MINUTE
        if not _EARLIEST <= time <= self.latest:
            raise UptdnetError(Fault.TIME if time < _EARLIEST else f"{Fault.FUTURE}: over a day from now", "time")
        if is_forgotten(user, time, self.known.forgotten):
            raise UptdnetError("its user has since been forgotten", "user")
        if said is not None:
            if said[5] or (said[3] and is_residence(said[3])):
                self.changes.urgent |= self.known.may_be_told(poi)
            # Only a row that is accepted: its user may then see the place, so the note tells nothing new.
            if said[0] is not None and said[:2] != details[:2]:
                self.elsewhere.append((poi, *details[:2], *said[:2]))
            # Its own position has a say in where the place is, and so in which city.
            usual = details if said[0] is None else (*details[:2], None, *details[3:])
            details = tuple(old if new is None else new for old, new in zip(usual, said, strict=True))
        return user, poi, time, offset_at(time, zone) if offset is None else offset, *details


def check_checkins(given: Any, known: Known) -> tuple[Changes, Receipt]:
    placer, notes = _Placer(known), list[str]()
    changes, records = placer.changes, read_records(given, False, notes)
    receipt = _one_by_one(records, "checkins", lambda record: changes.checkins.append(placer.row(record)), notes)
    notes += _far_apart(placer.elsewhere)
    if placer.cityless and not changes.urgent:
        changes.urgent = not known.are_in_cities(*np.array(placer.cityless).T)
    return changes, receipt


def check_places(given: Any, known: Known) -> tuple[Changes, Receipt]:
    notes: list[str] = []
    records, placed, elsewhere = read_records(given, True, notes), dict[str, tuple[float, float]](), []

    def take(record: Record) -> None:
        if position := _position(record):
            if (first := placed.setdefault(record["poi"], position)) != position:
                elsewhere.append((record["poi"], *first, *position))
        elif record["poi"] not in placed and known.details(record["poi"]) is None:
            raise UptdnetError(_UNPLACED, "poi")

    changes, receipt = Changes(), _one_by_one(records, "places", take, notes)
    for number in sorted(records.keys() - {each.row for each in receipt.rejected}):
        fields = place_fields(records[number])  # type: ignore[arg-type]
        if "city" in fields:
            fields["city"] = known.city_named(fields["city"]) or fields["city"]
        changes.include(Changes(places={fields.pop("poi"): fields}, urgent=True))
    hours = [each.get("opening_hours") for each in changes.places.values()]
    notes += _far_apart(elsewhere) + check_opening_hours(
        pl.DataFrame({"opening_hours": hours}, {"opening_hours": pl.String})
    )
    return changes, receipt
