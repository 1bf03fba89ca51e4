"""The request and the response: one definition for Python, the command line and HTTP."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NotRequired, Self, TypeAlias, TypeVar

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
from pydantic_core import PydanticCustomError, core_schema, to_json
from typing_extensions import TypedDict

from uptdnet.data.kinds import KINDS, label
from uptdnet.data.moments import ISO, read_moment
from uptdnet.errors import invalid, nearest_names
from uptdnet.models.query import Mode
from uptdnet.recommender.shortcut import Shortcut
from uptdnet.text import printable, table

MAX_K = 1_000
MAX_HISTORY = 50_000
MAX_EXCLUDE = 50_000
MAX_CATEGORIES = 2_000
MAX_TEXT = 1_000
MAX_TASTES = 100
MAX_COLUMNS = 100


def _whole_number_as_text(value: Any) -> Any:
    return str(value) if type(value) not in (str, bool) and isinstance(value, Integral) else value


def _not_a_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number, not true or false")
    return value


def _cell_as_text(value: Any) -> Any:
    """As a cell of the table of places is read."""
    if isinstance(value, bool):
        return str(value).lower()
    return (
        str(int(value) if value % 1 == 0 else value) if isinstance(value, int | float) else _whole_number_as_text(value)
    )


def _known_kind(name: str) -> str:
    if (kind := name.strip().lower()) not in KINDS:
        raise ValueError(
            f"there is no such kind. The nearest: {nearest_names(name, KINDS, 2)}. All: {', '.join(KINDS)}"
        )
    return kind


def _degrees(most: int) -> Shortcut:
    return Shortcut(core_schema.float_schema(strict=True, ge=-most, le=most, allow_inf_nan=False))


def _list(most: int, description: str) -> Any:
    return Field(default_factory=list, fail_fast=True, max_length=most, description=description)


Text: TypeAlias = Annotated[str, Field(max_length=MAX_TEXT)]
_PLAIN_TEXT = core_schema.str_schema(strict=True, max_length=MAX_TEXT)
_ISO_TEXT = core_schema.str_schema(strict=True, pattern=ISO.replace("[0-9]{4}", "(?:19|2[0-9])[0-9]{2}"))
_ISO_TIME = core_schema.no_info_after_validator_function(datetime.fromisoformat, _ISO_TEXT)
Id: TypeAlias = Annotated[Text, BeforeValidator(_whole_number_as_text), Shortcut(_PLAIN_TEXT)]
Moment: TypeAlias = Annotated[datetime, BeforeValidator(read_moment), Shortcut(_ISO_TIME)]
Kind: TypeAlias = Annotated[Text, AfterValidator(_known_kind), Field(json_schema_extra={"enum": list(KINDS)})]
Cells: TypeAlias = Annotated[
    list[Annotated[Text, BeforeValidator(_cell_as_text)]],
    Field(fail_fast=True, max_length=MAX_CATEGORIES),
    BeforeValidator(lambda cells: [cells] if isinstance(cells, str | Real) else cells),
]
NUMBER = BeforeValidator(_not_a_boolean)
Count: TypeAlias = Annotated[int, Field(ge=1, le=MAX_K), NUMBER]
Latitude: TypeAlias = Annotated[float, Field(ge=-90, le=90), NUMBER, _degrees(90)]
Longitude: TypeAlias = Annotated[float, Field(ge=-180, le=180), NUMBER, _degrees(180)]
_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Input(BaseModel):
    model_config = _STRICT | ConfigDict(frozen=True)


class Position(_Input):
    lat: Latitude
    lon: Longitude


@with_config(_STRICT)
class Checkin(TypedDict):
    """A check-in sent with a request. All but `poi` and `time` is read only for a place unknown to the model."""

    poi: Id
    time: Annotated[Moment, Field(description="ISO 8601. Without a zone, it is local to the place.")]
    lat: NotRequired[Latitude | None]
    lon: NotRequired[Longitude | None]
    city: NotRequired[Id | None]
    category: NotRequired[Text | None]
    name: NotRequired[Text | None]


def _whole_positions(history: list[Checkin]) -> list[Checkin]:
    for number, each in enumerate(history):
        if (each.get("lat") is None) is not (each.get("lon") is None):
            fault = PydanticCustomError("value_error", "give both lat and lon, or neither")
            raise ValidationError.from_exception_data("history", [{"type": fault, "loc": (number,), "input": None}])
    return history


class Request(_Input):
    """Where should this person go next? A field that is null counts as absent."""

    city: Id | None = Field(None, description="Case and spacing do not matter. `near` can stand in for it.")
    user: Id | None = Field(None, description="Whose stored history to use. An unknown user, or none, is normal.")
    time: Moment | None = Field(None, description="ISO 8601; now by default. Without a zone, it is local to the city.")
    mode: Mode = Field(
        "suggest",
        description="`suggest`: where is it worth going from `time` on? `predict`: where will the next check-in after "
        "`time` be? `checkin`: where is the check-in at `time`?",
    )
    k: Count | None = Field(None, description="How many places to return: by default 10, or all of `candidates`.")
    new_only: bool = Field(False, description="Leave out the places in the history.")
    history: Annotated[
        list[Checkin],
        Field(fail_fast=True, max_length=MAX_HISTORY),
        AfterValidator(_whole_positions),
    ] = Field(default_factory=list, description="Check-ins to add to the stored ones, in any order.")
    near: Position | None = Field(None, description="Where the person is now.")
    radius_km: Annotated[float, Field(gt=0), NUMBER] | None = Field(
        None, description="Keep to places this close to `near`."
    )
    kinds: list[Kind] = _list(MAX_TASTES, "Keep to these broad kinds.")
    categories: list[Text] = _list(MAX_CATEGORIES, "Keep to these. Case and spacing do not matter.")
    exclude_categories: list[Text] = _list(MAX_CATEGORIES, "Leave these out.")
    exclude: list[Id] = _list(MAX_EXCLUDE, "Place ids to leave out.")
    where: dict[Text, Cells] = Field(
        default_factory=dict,
        max_length=MAX_COLUMNS,
        description="Keep to places whose columns in the table of places hold one of these values.",
    )
    candidates: list[Id] | None = Field(
        None, fail_fast=True, max_length=MAX_K, description="Rank just these. Each returns, or a note says why not."
    )
    interests: list[Text] = _list(MAX_TASTES, "Categories or kinds to favour. They filter nothing.")
    like: list[Id] = _list(MAX_TASTES, "Places to resemble, in any city. They are not returned themselves.")
    max_per_category: Count | None = Field(
        None, description="For variety; in `suggest`, 3 in every ten by default. It gives way to keep the list full."
    )

    @property
    def most(self) -> int:
        """How many places to return."""
        return self.k or len(self.candidates or ()) or 10

    @property
    def most_of_a_category(self) -> int | None:
        """None for the mode's default. A search's own results are re-ranked, and not thinned for variety."""
        return self.max_per_category or (MAX_K if self.candidates else None)

    @property
    def is_located(self) -> bool:
        return self.city is not None or self.near is not None

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping):
            return fields
        known = cls.model_fields
        return {name: value for name, value in fields.items() if value is not None or name not in known}

    @model_validator(mode="after")
    def _says_where(self) -> Self:
        if not self.is_located:
            raise ValueError("give a city, or a position as near")
        if self.radius_km is not None and self.near is None:
            raise ValueError("radius_km needs near, the position to measure from")
        return self


R = TypeVar("R", bound=Request)
RequestLike: TypeAlias = Request | Mapping[str, Any] | str | bytes


def parse_as(kind: type[R], request: RequestLike) -> R:
    """Check a mapping or a JSON text."""
    try:
        return kind.model_validate_json(request) if isinstance(request, str | bytes) else kind.model_validate(request)
    except ValidationError as error:
        raise invalid(error, "request") from None


parse_request = partial(parse_as, Request)


# Puts the docstrings of a dataclass's fields into the API's schema. Making an instance costs no more.
documented = with_config(ConfigDict(use_attribute_docstrings=True))


@documented
@dataclass(slots=True)
class Recommendation:
    poi: str
    """The place's id."""
    score: float
    """Higher is better. It is a probability among the candidates if the model gives those, as the default one does."""
    lat: float
    """Its latitude, in degrees."""
    lon: float
    """Its longitude, in degrees."""
    category: str | None
    """Its first category, if it has one."""
    name: str | None
    """Its name, if the data has one."""
    new: bool
    """Whether it is absent from the user's history."""
    reasons: list[str]
    """Up to three, in words to show to the user."""
    kind: str | None
    """Its broad kind, such as `food` or `sights`, if that is known."""
    categories: list[str]
    """All of its categories."""


Basis: TypeAlias = Literal["stored and sent history", "stored history", "sent history", "the crowd alone"]


@documented
@dataclass(slots=True)
class Response:
    """The best places first, and what the answer rests on."""

    recommendations: list[Recommendation]
    """`k` places, unless fewer pass the filters."""
    city: str
    """The city, as the model spells it."""
    time: str
    """The time that was answered for, in ISO 8601 and UTC."""
    basis: Basis
    """Which history the answer rests on."""
    known_user: bool
    """Whether the model has stored this user."""
    checkins: int
    """How many check-ins that history holds."""
    notes: list[str]
    """Likely slips in the request, such as an unknown user, category or id, and why the list is empty if it is."""
    mode: Mode
    """The question that was answered."""
    model: str
    """The model's id. It changes whenever a fit's data, settings or seed do."""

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
            "Category": [label(each.category) if each.category else "" for each in self],
            "Kind": [each.kind or "" for each in self],
            "Score": [f"{each.score:.4f}" for each in self],
            "Visit": ["new" if each.new else "again" for each in self] * (not all(each.new for each in self)),
            "Why": ["; ".join(each.reasons) for each in self],
        }
        shown = {title: cells for title, cells in columns.items() if any(cells)}
        found = table(list(shown), zip(*shown.values(), strict=True)) if shown else "No place passes the filters."
        rows = f" ({self.checkins:,} check-ins)" if self.checkins else ""
        return f"{printable(self.city)} at {self.time}, from {self.basis}{rows}\n\n{found}"
