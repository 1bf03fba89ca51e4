"""`uptdnet serve`."""

import os
from typing import Annotated, TypeAlias

import typer

from uptdnet.cli.options import ModelFile, Store
from uptdnet.cli.output import show
from uptdnet.parallel import one_thread_each

Port: TypeAlias = Annotated[int, typer.Option(min=0, max=65535, help="The port to serve on; 0 takes a free one.")]


def announce(url: str) -> None:
    show(f"Serving at {url} (the map; the API is described at /docs). Ctrl-C stops it.")


def serve(
    model: ModelFile,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token in UPTDNET_TOKEN.")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes, each with a copy of the model.")] = 1,
    store: Store = None,
) -> None:
    """Answer requests over HTTP, with a map. Replace the file to swap models."""
    # A request is too small to share among cores, and NumPy's idle threads would spin on those of other workers.
    os.environ.update(one_thread_each())
    from uptdnet.server import run

    run.serve(model, host=host, port=port, workers=workers, store=store, ready=announce)
