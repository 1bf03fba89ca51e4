"""The bodies of writes. Their rows are checked later, one by one."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uptdnet.errors import invalid
from uptdnet.recommender.request import Id
from uptdnet.server.limits import MAX_ROWS, check_values

Body = TypeVar("Body", bound=BaseModel)
_FEW_VALUES_BYTES = 4_096


def _config(example: dict[str, Any]) -> ConfigDict:
    return ConfigDict(extra="forbid", json_schema_extra={"examples": [example]})


class Checkins(BaseModel):
    model_config = _config({"checkins": [{"user": "42", "poi": "p3", "time": "2025-03-01T19:30:00Z"}]})

    checkins: list[Any] = Field(
        max_length=MAX_ROWS,
        description="Each has `user`, `poi` and `time`. A new place needs `lat` and `lon`, and may have `city`, "
        "`category`, `name`, `kind` and `private`.",
    )
    wait: bool = Field(False, description="Answer only once they count in the crowd too.")


class PlaceChanges(BaseModel):
    model_config = _config({"places": [{"poi": "p3", "closed": True}]})

    places: list[Any] = Field(
        max_length=MAX_ROWS, description="Rows of a table of places: `poi`, and the columns to set."
    )


class Forget(BaseModel):
    model_config = _config({"user": "42"})

    user: Id


def parse(kind: type[Body], body: bytes) -> Body:
    if len(body) > _FEW_VALUES_BYTES:
        check_values(body)
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise invalid(error, "body") from None
