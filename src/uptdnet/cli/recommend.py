"""`uptdnet recommend`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer

from uptdnet.cli.options import AsJson, ModelFile, Store
from uptdnet.cli.output import show
from uptdnet.cli.requests import check_output, given, lines_of, print_lines, takes_request, write_table
from uptdnet.errors import UptdnetError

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
    requests: Annotated[
        str | None, typer.Option(help="Answer a JSON Lines file of requests (- for standard input), or a Parquet file.")
    ] = None,
    every_user: Annotated[
        bool, typer.Option("--every-user", help="A list for each user, by default in the city of their last check-in.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="For a table of requests or every user: a Parquet file.")
    ] = None,
    store: Store = None,
    as_json: AsJson = False,
) -> None:
    """Say where to go next."""
    from uptdnet.recommender.loading import load
    from uptdnet.recommender.request import parse_request

    is_table = every_user or (requests or "").lower().endswith(".parquet")
    fields = given(fields | {"mode": mode, "k": k}, requests is not None and not is_table)
    if (every_user and (requests or "user" in fields)) or is_table != (output is not None):
        raise UptdnetError("--output goes with one of --every-user and a Parquet file as --requests, and they need it.")
    if output:
        if output.suffix.lower() != ".parquet":
            raise UptdnetError(f"--output takes a name that ends in .parquet, not {output.name!r}.")
        check_output(output, model, requests)
        write_table(load(model, store=store).recommend_table(requests, **fields), output)
        return
    if requests is not None:
        print_lines(load(model, store=store).recommend_many(lines_of(requests)))
        return
    request = parse_request(fields)
    response = load(model, store=store).recommend(request)
    for note in response.notes:
        logger.warning("%s", note)
    show(response.to_json().decode() if as_json else str(response))
