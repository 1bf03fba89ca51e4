"""`uptdnet download`."""

from pathlib import Path
from typing import Annotated

import typer

from uptdnet.cli.output import show
from uptdnet.data.downloads import ADDRESS, FILES, fetch


def download(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(FILES)}.")],
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", envvar="UPTDNET_CACHE", help="Where to keep the file.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", envvar="UPTDNET_MIRROR", help="Another address that has the files.")
    ] = None,
) -> None:
    """Fetch one of the paper's public files, verify it, cache it and print its path."""
    show(str(fetch(name, cache, mirror or ADDRESS)))
