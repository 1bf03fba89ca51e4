"""The one exception that stands for a user's mistake, and helpers for wording it."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING

from uptdnet.text import escape_log_records, escaped, printable

if TYPE_CHECKING:
    from pydantic import ValidationError

SHORTCUT, THE_LONG_WAY = "\0shortcut", "\0long way"  # Labels of two ways to check one field. No error names them.

escape_log_records()  # Warnings name users' text as errors do, and whatever can warn imports this module.


class UptdnetError(ValueError):
    """Bad input. The message names the cause and the cure; `field` is the request's field at fault, if any."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(printable(message))
        self.field = field
        cause = sys.exception()
        while cause:  # A traceback also prints the errors that led to this one, and they may quote the same text.
            cause.args = tuple(escaped(each) if type(each) is str else each for each in cause.args)
            cause = cause.__context__

    def to_dict(self) -> dict[str, str | None]:
        """The error as it stands in a batch or an HTTP response."""
        return {"error": str(self), "field": self.field}


class MissingExtra(UptdnetError, ImportError):
    """A library of one of the package's extras is not installed."""


def install_command(extra: str) -> str:
    return f'In a clone of the project, run: pip install ".[{extra}]"'


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Fail with the command to run, unless these modules can be imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtra(f"{purpose} needs the extra {extra!r}: {missing[0]} is missing. {install_command(extra)}")


def nearest_names(name: str, known: Iterable[str], count: int = 5) -> str:
    """The known names most like `name`, listed for an error message."""
    by_lower = {each.lower(): each for each in known}
    name = name[:100].lower()
    nearest = get_close_matches(name, by_lower, count, 0.5) or get_close_matches(name, by_lower, count, 0)
    return ", ".join(by_lower[each] for each in nearest)


def invalid(error: "ValidationError", what: str) -> UptdnetError:
    """Word pydantic's findings by field, without echoing the input: it may hold someone's movements."""
    found = (each for each in error.errors(include_input=False) if SHORTCUT not in each["loc"])
    faults = [
        (".".join(str(part) for part in loc if part != THE_LONG_WAY)[:100], message.removeprefix("Value error, "))
        for loc, message in map(itemgetter("loc", "msg"), islice(found, 3))
    ]
    listed = "; ".join(f"{field}: {message}" if field else message for field, message in faults)
    return UptdnetError(f"Invalid {what}: {listed}", faults[0][0] or None)
