"""The request for a plan, and the plan: one definition for Python, the command line and HTTP."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, model_validator
from pydantic_core import to_json

from uptdnet.data.kinds import label
from uptdnet.recommender.request import NUMBER, Basis, Id, Moment, Request, documented
from uptdnet.text import printable, table

MAX_STOPS = 20
MAX_HOURS = 24

Travel: TypeAlias = Literal["walk", "bike", "drive"]


class PlanRequest(Request):
    """What shall this person do from `time` on? A field that is null counts as absent."""

    mode: Literal["suggest", "predict"] = Field(
        "suggest", description="`suggest`: a day worth having. `predict`: the trip that the user is likeliest to make."
    )
    start: Id | None = Field(None, description="Where it begins. Without it, at `near` or wherever suits.")
    end: Id | None = Field(None, description="Where it ends.")
    until: Moment | None = Field(None, description=f"When it must be over, at most {MAX_HOURS} hours after `time`.")
    stops: Annotated[int, Field(ge=1, le=MAX_STOPS), NUMBER] | None = Field(
        None, description="How many stops lie between start and end. Give this, `until` or both."
    )
    include: list[Id] = Field(
        default_factory=list, fail_fast=True, max_length=MAX_STOPS, description="Places that must be among the stops."
    )
    travel: Travel = Field("walk", description="Travel times are estimated from it and the straight distance.")

    @property
    def is_located(self) -> bool:
        return bool(super().is_located or self.start or self.end)

    @model_validator(mode="after")
    def _says_how_long(self) -> Self:
        if self.k is not None:
            raise ValueError("a plan has no k: give stops")
        if self.until is None and self.stops is None:
            raise ValueError("give until, stops or both")
        return self


PlanRequestLike: TypeAlias = PlanRequest | Mapping[str, Any] | str | bytes


@documented
@dataclass(slots=True)
class Stop:
    poi: str
    """The place's id."""
    name: str | None
    category: str | None
    kind: str | None
    lat: float
    lon: float
    km: float
    """In a straight line from the point before."""
    arrive: str
    """ISO 8601, with the city's offset."""
    leave: str
    """ISO 8601, with the city's offset."""
    new: bool
    """Whether it is absent from the user's history."""
    reasons: list[str]
    """Up to three, in words to show to the user. A meal's first is its name."""

    @property
    def title(self) -> str:
        return self.name or (f"{label(self.category)} ({self.poi})" if self.category else self.poi)


@documented
@dataclass(slots=True)
class Point:
    """Where and when a plan starts or ends."""

    poi: str | None
    """Null for the position given as `near`."""
    name: str | None
    lat: float
    lon: float
    km: float
    """In a straight line from the point before."""
    time: str
    """When to set out, or when the end is reached, with the city's offset."""


@documented
@dataclass(slots=True)
class Plan:
    """The stops in order, and what the plan rests on."""

    stops: list[Stop]
    """Neither the start nor the end is among them."""
    start: Point | None
    """Null if the request has neither `start` nor `near`."""
    end: Point | None
    """Null if the request has none."""
    km: float
    """In all, in straight lines."""
    travel: Travel
    """The way of travel."""
    city: str
    """The city, as the model spells it."""
    time: str
    """From when it was planned, with the city's offset."""
    basis: Basis
    """Which history the plan rests on."""
    known_user: bool
    """Whether the model has stored this user."""
    checkins: int
    """How many check-ins that history holds."""
    notes: list[str]
    """Likely slips in the request, and where custom gave way to a wish."""
    mode: Literal["suggest", "predict"]
    """The question that was answered."""
    model: str
    """The model's id."""

    def __iter__(self) -> Iterator[Stop]:
        return iter(self.stops)

    def __len__(self) -> int:
        return len(self.stops)

    def __getitem__(self, index: int) -> Stop:
        return self.stops[index]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> bytes:
        return to_json(self)

    def to_geojson(self) -> bytes:
        """The route, and a point for each stop."""
        from uptdnet.planner.export import as_geojson

        return as_geojson(self)

    def to_icalendar(self) -> bytes:
        """An event for each stop."""
        from uptdnet.planner.export import as_icalendar

        return as_icalendar(self)

    def __str__(self) -> str:
        def row(point: Point | None, why: str) -> list[list[str]]:
            if point is None:
                return []
            return [[point.time[11:16], point.poi or "", point.name or "", "", f"{point.km:.1f}", why]]

        stops = [
            [
                f"{each.arrive[11:16]}-{each.leave[11:16]}",
                each.poi,
                each.name or "",
                label(each.category) if each.category else "",
                f"{each.km:.1f}",
                "; ".join(each.reasons),
            ]
            for each in self
        ]
        rows = *row(self.start, "the start"), *stops, *row(self.end, "the end")
        columns = zip(("When", "Place", "Name", "Category", "km", "Why"), *rows, strict=True)
        header, *cells = zip(*(each for each in columns if any(each[1:])), strict=True)
        way = {"walk": "on foot", "bike": "by bike", "drive": "by car"}[self.travel]
        title = f"{printable(self.city)} on {self.time[:10]}, {self.km:.1f} km {way}, from {self.basis}"
        return f"{title}\n\n{table(header, cells)}"
