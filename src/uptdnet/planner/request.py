"""The request for a plan, and the plan: one definition for Python, the command line and HTTP."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, model_validator
from pydantic_core import to_json

from uptdnet.data.kinds import label
from uptdnet.recommender.request import NUMBER, Basis, Id, Moment, Request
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
_Km: TypeAlias = Annotated[float, Field(description="In a straight line from the point before.")]
_Local: TypeAlias = Annotated[str, Field(description="ISO 8601, with the city's offset.")]


@dataclass(slots=True)
class Stop:
    poi: str
    name: str | None
    category: str | None
    kind: str | None
    lat: float
    lon: float
    km: _Km
    arrive: _Local
    leave: _Local
    new: Annotated[bool, Field(description="Whether the user has never been there.")]
    reasons: list[str]

    @property
    def title(self) -> str:
        return self.name or (f"{label(self.category)} ({self.poi})" if self.category else self.poi)


@dataclass(slots=True)
class Point:
    """Where and when a plan starts or ends."""

    poi: Annotated[str | None, Field(description="Null for the position given as `near`.")]
    name: str | None
    lat: float
    lon: float
    km: _Km
    time: _Local


@dataclass(slots=True)
class Plan:
    """The stops in order, and what the plan rests on."""

    stops: Annotated[list[Stop], Field(description="Neither the start nor the end is among them.")]
    start: Point | None
    end: Point | None
    km: Annotated[float, Field(description="In all, in straight lines.")]
    travel: Travel
    city: str
    time: Annotated[str, Field(description="From when it was planned, with the city's offset.")]
    basis: Basis
    known_user: bool
    checkins: int
    notes: list[str]
    mode: Literal["suggest", "predict"]
    model: str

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
