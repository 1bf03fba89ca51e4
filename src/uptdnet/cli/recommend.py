"""`uptdnet recommend`."""

import logging
from typing import Annotated, Any

import typer

from uptdnet.cli.options import AsJson, ModelFile, Store
from uptdnet.cli.output import show
from uptdnet.cli.requests import Requests, given, print_lines, takes_request

logger = logging.getLogger("uptdnet")


@takes_request
def recommend(
    fields: dict[str, Any],
    model: ModelFile,
    mode: Annotated[
        str | None,
        typer.Option(
            help="suggest (the default): where to go; predict: the next check-in; checkin: the one at --time."
        ),
    ] = None,
    k: Annotated[int | None, typer.Option("-k", "--k", help="How many places; 10 by default.")] = None,
    requests: Requests = None,
    store: Store = None,
    as_json: AsJson = False,
) -> None:
    """Say where to go next."""
    from uptdnet.recommender.recommender import load
    from uptdnet.recommender.request import parse_request

    fields = given(fields | {"mode": mode, "k": k}, requests is not None)
    if requests is not None:
        print_lines(load(model, store=store).recommend_many(line for line in requests if line.strip()))
        return
    request = parse_request(fields)
    response = load(model, store=store).recommend(request)
    for note in response.notes:
        logger.warning("%s", note)
    show(response.to_json().decode() if as_json else str(response))
