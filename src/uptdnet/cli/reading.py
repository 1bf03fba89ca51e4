"""The arguments of every command that reads a log, declared once."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

if TYPE_CHECKING:
    from uptdnet.data.log import Log

ReadLog: TypeAlias = Callable[[], "Log"]


def _read(*, log: Annotated[Path, typer.Argument(help="The check-ins.")]) -> "Log":
    from uptdnet.data.read import read_checkins

    return read_checkins(log)


def reads_log(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the arguments of `_read` in place of its first, which receives a function that reads the log.

    The command calls that once it has checked its own arguments, so that a slip there costs no wait.
    """
    reading = inspect.signature(_read).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def with_log(**arguments: Any) -> None:
        command(partial(_read, **{name: arguments.pop(name) for name in reading}), **arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*reading.values(), *own)]
    with_log.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_log.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_log
