"""`uptdnet plan`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from uptdnet.cli.options import AsJson, ModelFile, Store
from uptdnet.cli.output import show
from uptdnet.cli.requests import check_output, given, lines_of, print_lines, takes_request
from uptdnet.errors import UptdnetError
from uptdnet.files import write_atomically

logger = logging.getLogger("uptdnet")

_WRITERS = {".json": "to_json", ".geojson": "to_geojson", ".ics": "to_icalendar"}


@takes_request
def plan(
    fields: dict[str, Any],
    model: ModelFile,
    until: Annotated[str | None, typer.Option(help="When it must be over, written like --time.")] = None,
    stops: Annotated[int | None, typer.Option(help="How many stops lie between start and end.")] = None,
    start: Annotated[str | None, typer.Option(help="The place where it begins.")] = None,
    end: Annotated[str | None, typer.Option(help="The place where it ends.")] = None,
    include: Annotated[list[str] | None, typer.Option(help="A place that must be a stop; repeat for more.")] = None,
    travel: Annotated[str | None, typer.Option(help="walk (the default), bike or drive.")] = None,
    mode: Annotated[
        str | None, typer.Option(help="suggest (the default): a day worth having; predict: the likeliest trip.")
    ] = None,
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", help="Also write a .geojson, .ics or .json file.")
    ] = None,
    requests: Annotated[
        str | None, typer.Option(help="Plan a JSON Lines file of requests; - for standard input.")
    ] = None,
    store: Store = None,
    as_json: AsJson = False,
) -> None:
    """Plan a day out."""
    from uptdnet.planner.request import PlanRequest
    from uptdnet.recommender.loading import load
    from uptdnet.recommender.request import parse_as

    own = {"until": until, "stops": stops, "start": start, "end": end, "include": include or None, "travel": travel}
    fields = given(fields | own | {"mode": mode}, requests is not None)
    for path in output or ():
        if path.suffix.lower() not in _WRITERS:
            raise UptdnetError(f"--output takes a name that ends in {', '.join(_WRITERS)}, not {path.name!r}.")
        check_output(path, model)
    if requests is not None:
        if output:
            raise UptdnetError("--output writes one plan. With --requests, the plans go to standard output.")
        print_lines(load(model, store=store).plan_many(lines_of(requests)))
        return
    request = parse_as(PlanRequest, fields)
    found = load(model, store=store).plan(request)
    for path in output or ():
        write_atomically(path, getattr(found, _WRITERS[path.suffix.lower()])())
    for note in found.notes:
        logger.warning("%s", note)
    show(found.to_json().decode() if as_json else str(found))
