"""The arguments of every command that reads a log, declared once."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from uptdnet.cli.options import Store, split_pair
from uptdnet.cli.signatures import with_parameters

if TYPE_CHECKING:
    from uptdnet.data.log import Log

ReadLog: TypeAlias = Callable[[], "Log"]


def _read(
    *,
    log: Annotated[
        list[str],  # A `Path` would make one slash of an address's two.
        typer.Argument(
            help="Check-ins: CSV, JSON, Parquet or xlsx, also compressed or in an archive or folder; a model file; "
            "or a database, with --query: postgresql://USER@HOST/DATABASE or sqlite:///FILE."
        ),
    ],
    places: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A separate table of places. May be repeated.")
    ] = None,
    query: Annotated[str | None, typer.Option(metavar="SQL", help="Selects the check-ins from a database.")] = None,
    places_query: Annotated[str | None, typer.Option(metavar="SQL", help="Selects a table of places from it.")] = None,
    visits: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=A,B", help="Only rows with these values are visits. May be repeated."),
    ] = None,
    all_visits: Annotated[
        bool, typer.Option("--all-visits", help="Take rows for visits although they look like views or cancellations.")
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=NAME", help="A column with an unusual name: user=member_no. May be repeated."),
    ] = None,
    layout: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="The layout of files with no header: snap, tsmc2014, tist2015."),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The zone of times that state none, if not that of the place.")
    ] = None,
    local_times: Annotated[
        bool, typer.Option("--local-times", help="Times that claim to be UTC are what the local clock showed.")
    ] = False,
    shift_hours: Annotated[
        float, typer.Option(metavar="HOURS", help="Add this to every time, for a clock that was off.")
    ] = 0,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy|ymd", help="How to read dates such as 01/02/2024.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="For text that is neither Unicode nor Windows-1252.")
    ] = None,
    regions: Annotated[Path | None, typer.Option(metavar="FILE", help="GeoJSON polygons to use as the cities.")] = None,
    detect_cities: Annotated[
        bool, typer.Option("--detect-cities", help="Find metro areas from coordinates, despite a city column.")
    ] = False,
    all_public: Annotated[
        bool, typer.Option("--all-public", help="Declare every place a venue, but for residences and private ones.")
    ] = False,
    rejected: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the unusable rows here, as CSV.")] = None,
    max_rejected: Annotated[
        float, typer.Option(metavar="SHARE", help="Stop if more than this share of the rows is unusable.")
    ] = 0.1,
    store: Store = None,
) -> "Log":
    from uptdnet.data.read import read_checkins

    pairs = (split_pair(pair, "--column takes FIELD=NAME, as in --column user=member_no") for pair in column or ())
    columns = {field.lower(): name for field, name in pairs}
    events: dict[str, list[str]] = {}
    for pair in visits or ():
        name, values = split_pair(pair, "--visits takes COLUMN=A,B, as in --visits event=checkin")
        events.setdefault(name, []).extend(values.split(","))
    return read_checkins(
        log,
        places=places,
        query=query,
        places_query=places_query,
        visits=events,
        all_visits=all_visits,
        columns=columns,
        format=layout,
        timezone=timezone,
        local_times=local_times,
        shift_hours=shift_hours,
        date_order=date_order,
        encoding=encoding,
        regions=regions,
        detect_cities=detect_cities,
        all_public=all_public,
        rejected=rejected,
        max_rejected=max_rejected,
        store=store,
    )


def reads_log(command: Callable[..., None], log: Any = None) -> Callable[..., None]:
    """Give a command the arguments of `_read` in place of its first, which receives a function that reads the log.

    The command calls that once it has checked its own arguments, so that a slip there costs no wait. `log` is the
    annotation of an option that names the log, where that is not the command's argument.
    """
    reading = dict(inspect.signature(_read).parameters)
    if log:
        reading["log"] = reading["log"].replace(annotation=log)
    declared = dict(list(inspect.signature(command).parameters.items())[1:])  # It may ask for some of `_read`'s too.
    own = [each for name, each in declared.items() if name not in reading]

    @wraps(command)
    def with_log(**arguments: Any) -> None:
        read = partial(_read, **{name: arguments[name] for name in reading})
        command(read, **{name: arguments[name] for name in declared})

    return with_parameters(with_log, [*reading.values(), *own])
