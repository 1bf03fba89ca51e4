"""The request and the response: one definition for Python, the command line and HTTP."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from numbers import Integral
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
    with_config,
)
from pydantic_core import to_json

from uptdnet.errors import invalid
from uptdnet.text import printable, table

MAX_K = 1_000
MAX_HISTORY = 50_000
MAX_EXCLUDE = 50_000
MAX_CATEGORIES = 2_000
MAX_TEXT = 1_000
_YEARS = range(1900, 3000)
_DIGITS_OF_UNIX_TIME = (10, 13)  # in seconds and in milliseconds


def _whole_number_as_text(value: Any) -> Any:
    return str(value) if type(value) not in (str, bool) and isinstance(value, Integral) else value


def _not_a_compact_date(value: Any) -> Any:
    """Pydantic takes any digits as Unix time, which would put 20250301 in 1970."""
    if type(value) is str and value.isdigit() and len(value) not in _DIGITS_OF_UNIX_TIME:
        raise ValueError("write it as 2025-03-01T19:30:00")
    return value


def _plausible(moment: datetime) -> datetime:
    if moment.year not in _YEARS:
        raise ValueError(f"the year must be from {_YEARS[0]} to {_YEARS[-1]}")
    return moment


Text: TypeAlias = Annotated[str, Field(max_length=MAX_TEXT)]
Id: TypeAlias = Annotated[Text, BeforeValidator(_whole_number_as_text)]
Moment: TypeAlias = Annotated[datetime, BeforeValidator(_not_a_compact_date), AfterValidator(_plausible)]
Latitude: TypeAlias = Annotated[float, Field(ge=-90, le=90)]
Longitude: TypeAlias = Annotated[float, Field(ge=-180, le=180)]
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Input(BaseModel):
    model_config = _STRICT | ConfigDict(frozen=True)


class Position(_Input):
    lat: Latitude
    lon: Longitude


# A history can hold thousands of these, and a plain class with slots takes a third of a BaseModel's time.
@with_config(_STRICT)
@dataclass(slots=True)
class Checkin:
    """A check-in sent with a request. All but `poi` and `time` is read only for a place unknown to the model."""

    poi: Id
    time: Annotated[Moment, Field(description="ISO 8601. Without a zone, it is local to the place.")]
    lat: Latitude | None = None
    lon: Longitude | None = None
    city: Id | None = None
    category: Text | None = None
    name: Text | None = None

    def __post_init__(self) -> None:
        if (self.lat is None) != (self.lon is None):
            raise ValueError("give both lat and lon, or neither")


class Request(_Input):
    """Where should this person go next?"""

    city: Id | None = Field(None, description="Case and spacing do not matter. `near` can stand in for it.")
    user: Id | None = Field(None, description="Whose stored history to use. An unknown user, or none, is normal.")
    time: Moment | None = Field(None, description="ISO 8601; now by default. Without a zone, it is local to the city.")
    k: int = Field(10, ge=1, le=MAX_K, description="How many places to return.")
    new_only: bool = Field(False, description="Leave out the places in the history.")
    history: list[Checkin] = Field(
        default_factory=list,
        fail_fast=True,
        max_length=MAX_HISTORY,
        description="Check-ins to add to the stored ones, in any order.",
    )
    near: Position | None = Field(None, description="Where the person is now.")
    radius_km: float | None = Field(None, gt=0, description="Keep to places this close to `near`.")
    categories: list[Text] = Field(
        default_factory=list,
        fail_fast=True,
        max_length=MAX_CATEGORIES,
        description="Keep to these. Case and spacing do not matter.",
    )
    exclude: list[Id] = Field(
        default_factory=list, fail_fast=True, max_length=MAX_EXCLUDE, description="Place ids to leave out."
    )

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if self.city is None and self.near is None:
            raise ValueError("give a city, or a position as near")
        if self.radius_km is not None and self.near is None:
            raise ValueError("radius_km needs near, the position to measure from")
        return self


RequestLike: TypeAlias = Request | Mapping[str, Any] | str | bytes


def parse_request(request: RequestLike) -> Request:
    """Check a mapping or a JSON text."""
    try:
        if isinstance(request, str | bytes):
            return Request.model_validate_json(request)
        return Request.model_validate(request)
    except ValidationError as error:
        raise invalid(error, "request") from None


@dataclass(slots=True)
class Recommendation:
    poi: str
    score: float
    lat: float
    lon: float
    category: str | None
    name: str | None
    new: bool
    reasons: list[str]


Basis: TypeAlias = Literal["stored and sent history", "stored history", "sent history", "the crowd alone"]


@dataclass(slots=True)
class Response:
    """The best places first, and what the answer rests on."""

    recommendations: list[Recommendation]
    city: str
    time: str
    basis: Basis
    known_user: bool
    checkins: int
    notes: list[str]

    def __iter__(self) -> Iterator[Recommendation]:
        return iter(self.recommendations)

    def __len__(self) -> int:
        return len(self.recommendations)

    def __getitem__(self, index: int) -> Recommendation:
        return self.recommendations[index]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> bytes:
        return to_json(self)

    def __str__(self) -> str:
        columns: dict[str, list[Any]] = {
            "#": list(range(1, len(self) + 1)),
            "Place": [each.poi for each in self],
            "Name": [each.name or "" for each in self],
            "Category": [each.category or "" for each in self],
            "Score": [f"{each.score:.4f}" for each in self],
            "Visit": ["new" if each.new else "again" for each in self],
            "Why": ["; ".join(each.reasons) for each in self],
        }
        shown = {title: cells for title, cells in columns.items() if any(cells)}
        found = table(list(shown), zip(*shown.values(), strict=True)) if shown else "No place passes the filters."
        rows = f" ({self.checkins:,} check-ins)" if self.checkins else ""
        return f"{printable(self.city)} at {self.time}, from {self.basis}{rows}\n\n{found}"
