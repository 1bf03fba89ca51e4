"""A history can hold thousands of values, so the usual spelling of each is checked without a call into Python."""

from dataclasses import dataclass
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from uptdnet.errors import SHORTCUT, THE_LONG_WAY


@dataclass(frozen=True, eq=False)
class Shortcut:
    """Whatever `usual` does not take goes through the annotated type, which also words the errors."""

    usual: CoreSchema

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        choices: Any = [(self.usual, SHORTCUT), (handler(source), THE_LONG_WAY)]
        return core_schema.union_schema(choices, mode="left_to_right", serialization={"type": "any"})

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(schema["choices"][1][0])
