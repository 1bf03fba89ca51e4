"""The `--cluster` option, declared once."""

import inspect
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from uptdnet import parallel
from uptdnet.cli.signatures import with_parameters

_OPTION = inspect.Parameter(
    "cluster",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Share the work out: local (this machine), or Ray's auto or HOST:PORT."),
    ],
)
# Ray reads these when it is imported.
_RAY_SETTINGS = {
    "RAY_COLOR_PREFIX": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # It would answer SIGTERM with a stack trace.
    "RAY_NUM_REDIS_GET_RETRIES": "1",  # The head has just answered, so trying again only delays the message.
}


def on_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--cluster`. With `--device cuda`, each task reserves a GPU."""

    @wraps(command)
    def with_cluster(*, cluster: str | None, **arguments: Any) -> None:
        if cluster is None:
            command(**arguments)
            return
        for name, value in _RAY_SETTINGS.items():
            os.environ.setdefault(name, value)
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # As an exception, it ends the workers.
        with parallel.cluster(cluster, gpus=int(arguments.get("device", "cpu").startswith("cuda"))):
            command(**arguments)

    return with_parameters(with_cluster, [*inspect.signature(command).parameters.values(), _OPTION])
