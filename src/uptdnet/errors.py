"""The one exception that stands for a user's mistake, and helpers for wording it."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UptdnetError(ValueError):
    """Bad input. The message names the cause and the cure; `field` is the request's field at fault, if any."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field

    def to_dict(self) -> dict[str, str | None]:
        """The error as it stands in a batch or an HTTP response."""
        return {"error": str(self), "field": self.field}


def nearest_names(name: str, known: Iterable[str], count: int = 5) -> str:
    """The known names most like `name`, listed for an error message."""
    by_lower = {each.lower(): each for each in known}
    name = name[:100].lower()
    nearest = get_close_matches(name, by_lower, count, 0.5) or get_close_matches(name, by_lower, count, 0)
    return ", ".join(by_lower[each] for each in nearest)


def invalid(error: "ValidationError", what: str) -> UptdnetError:
    """Word pydantic's findings by field, without echoing the input: it may hold someone's movements."""
    faults = [
        (".".join(map(str, fault["loc"]))[:100], fault["msg"].removeprefix("Value error, "))
        for fault in error.errors(include_input=False)[:3]
    ]
    listed = "; ".join(f"{field}: {message}" if field else message for field, message in faults)
    return UptdnetError(f"Invalid {what}: {listed}", faults[0][0] or None)
