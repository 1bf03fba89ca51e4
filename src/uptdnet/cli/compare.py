"""`uptdnet compare`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from uptdnet.cli.options import AsJson, Seed
from uptdnet.cli.output import show, show_json
from uptdnet.cli.reading import ReadLog, reads_log

_WORSE = 3  # An error exits with 1, and a wrong option with 2.
_On = Annotated[
    list[str], typer.Option("--on", metavar="LOG", help="A log with later check-ins: a file or an address. Repeatable.")
]


@partial(reads_log, log=_On)
def compare(
    read: ReadLog,
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The model file in use.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The model file that would replace it.")],
    sample: Annotated[int, typer.Option(min=100, metavar="N", help="The most queries in each mode.")] = 5_000,
    seed: Seed = 0,
    tolerance: Annotated[
        float, typer.Option(metavar="SHARE", help="A loss of up to this share of the old model's score passes.")
    ] = 0.01,
    as_json: AsJson = False,
) -> None:
    """Score two model files on check-ins that neither has seen. Exits with 3 if the new one is worse."""
    from uptdnet.evaluation import compare as comparing

    models = comparing.opened(old), comparing.opened(new)
    result = comparing.compare(*models, read(), sample=sample, seed=seed, tolerance=tolerance)
    if as_json:
        show_json(result)
    else:
        show(str(result))
    if result["worse"]:
        raise typer.Exit(_WORSE)
