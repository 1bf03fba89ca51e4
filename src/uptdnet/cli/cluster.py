"""The `--cluster` option, declared once."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Annotated, Any

import typer

from uptdnet import parallel

_OPTION = inspect.Parameter(
    "cluster",
    inspect.Parameter.KEYWORD_ONLY,
    default=None,
    annotation=Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Share the work out over Ray: local (this machine), auto or HOST:PORT."),
    ],
)


def on_cluster(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--cluster`. With `--device cuda`, each task reserves a GPU."""

    @wraps(command)
    def with_cluster(*, cluster: str | None, **arguments: Any) -> None:
        gpus = int(arguments.get("device", "cpu").startswith("cuda"))
        with nullcontext() if cluster is None else parallel.cluster(cluster, gpus=gpus):
            command(**arguments)

    parameters = [*inspect.signature(command).parameters.values(), _OPTION]
    with_cluster.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_cluster.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_cluster
