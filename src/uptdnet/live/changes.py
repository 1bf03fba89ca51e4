"""What has been written since a log was made. A repeat has no effect, and order counts only within a place's field."""

from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, TypeAlias

from uptdnet.data.catalogue import Places
from uptdnet.data.reading.categories import BEFORE_ITEM
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError

# Each check-in describes its place, so that it still counts under an older model that lacks the place.
DETAILS = ("lat", "lon", "city", "category", "name", "private", "kind")
Details: TypeAlias = tuple[Any, ...]
Row: TypeAlias = tuple[Any, ...]  # the user, the place's id, the time and its offset, and then the `Details`


def details_in(fields: dict[str, Any]) -> Details:
    """Only a place's own row can declare it public: in a check-in, `private` may be about the check-in."""
    get = fields.get
    return get("lat"), get("lon"), get("city"), get("category"), get("name"), 1 if get("private") else None, get("kind")


def details_of(places: Places, place: int) -> Details:
    categories, kinds, kind = places.categories_of(place), places.columns.get("kind"), None
    if kinds and (number := kinds.numbers.item(place)) != UNKNOWN:
        kind = kinds.values[number]
    return (
        places.lat.item(place),
        places.lon.item(place),
        places.cities.ids[places.city.item(place)],
        BEFORE_ITEM + BEFORE_ITEM.join(categories) if categories else None,
        places.name[place],
        1 if places.private.item(place) == 1 else None,
        kind,
    )


def hashed(user: str) -> str:
    """What is kept of a forgotten user's id."""
    return blake2b(user.encode(), digest_size=16).hexdigest()


def is_forgotten(user: str, time: int, forgotten: dict[str, int]) -> bool:
    return bool(forgotten) and time <= forgotten.get(hashed(user), -1)


@dataclass
class Changes:
    checkins: list[Row] = field(default_factory=list)
    places: dict[str, dict[str, Any]] = field(default_factory=dict)  # by id, the latest value of each field
    forgotten: dict[str, int] = field(default_factory=dict)  # by hashed id, the time up to which check-ins are gone
    urgent: bool = False  # whether the index must be rebuilt before they can count at all

    def include(self, later: "Changes") -> None:
        self.checkins += later.checkins
        for poi, fields in later.places.items():
            self.places[poi] = self.places.get(poi, {}) | fields
        for user, until in later.forgotten.items():
            self.forgotten[user] = max(until, self.forgotten.get(user, until))
        self.urgent |= later.urgent


@dataclass
class Rejection:
    """`row` counts from 0."""

    row: int
    error: str
    field: str | None


@dataclass
class Receipt:
    """`accepted` includes rows that were there already."""

    accepted: int
    rejected: list[Rejection]
    notes: list[str]


class NothingAccepted(UptdnetError):
    def __init__(self, rejected: list[Rejection]) -> None:
        super().__init__(f"Nothing was written. {rejected[0].error}", rejected[0].field)
        self.rejected = rejected

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"accepted": 0, "rejected": list(map(vars, self.rejected))}
