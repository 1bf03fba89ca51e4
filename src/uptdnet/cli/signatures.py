"""Options that several commands share are declared once, as the parameters of a function."""

import inspect
from collections.abc import Callable, Iterable


def with_parameters(command: Callable[..., None], parameters: Iterable[inspect.Parameter]) -> Callable[..., None]:
    """Make Typer take these for the command's parameters."""
    listed = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    command.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in listed}
    return command
