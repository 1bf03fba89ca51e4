"""`uptdnet reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from uptdnet.cli.options import Device, Protocol, settings_from
from uptdnet.cli.output import show
from uptdnet.cli.reading import ReadLog, reads_log
from uptdnet.errors import UptdnetError


@reads_log
def reproduce(
    read: ReadLog,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The study's folder. Name it again to resume.")
    ],
    protocol: Protocol = "paper",
    cities: Annotated[
        str | None, typer.Option(metavar="A,B", help="These cities, or all. By default the pair with most travel.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="Average this many fits of each model: 3, or 1 with --quick.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model, or counting, baselines, ablations, leaks or all (the default). Repeat for more."),
    ] = None,
    without: Annotated[list[str] | None, typer.Option(help="Leave out a model or a group. Repeat for more.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="[MODEL.]KEY=VALUE", help="A setting, for one model or for all that have it."),
    ] = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="The visitor of the case study.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Cut training short, for a first look.")] = False,
    device: Device = "cpu",
) -> None:
    """Rerun the paper's study on a log, and write one HTML report with its tables as CSV and LaTeX."""
    from uptdnet.report import reproduce as study
    from uptdnet.report.lineup import line_up

    models = line_up(model, without or (), settings_from(settings))
    result = study.reproduce(
        read(), output, models, protocol, cities=cities, seeds=seeds, user=user, quick=quick, device=device
    )
    show("QUICK RUN: any network's training was cut short, so it is not at its best.\n\n" * quick + str(result))
    show(f"\nWrote {output / study.REPORT}, and its tables into {output / 'tables'}.")
    if user is None and result["case_user"] is not None:
        show(f"Its case study is of user {result['case_user']!r}, whom it does not name.")
    if result["failures"]:
        failures = " ".join(f"{label}: {why}" for label, why in result["failures"].items())
        raise UptdnetError(f"The report lacks the models that failed; the same command tries them again. {failures}")
