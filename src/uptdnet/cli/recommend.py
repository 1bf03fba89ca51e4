"""`uptdnet recommend`."""

import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from uptdnet.cli.options import AsJson, ModelFile, Store, split_pair
from uptdnet.cli.output import show
from uptdnet.errors import UptdnetError
from uptdnet.progress import track

if TYPE_CHECKING:
    from uptdnet.recommender.recommender import Recommender

logger = logging.getLogger("uptdnet")


def _position(text: str) -> dict[str, str]:
    lat, comma, lon = text.partition(",")
    if not comma:
        raise UptdnetError(f"--near takes LAT,LON, such as 30.27,-97.74, not {text!r}.")
    return {"lat": lat, "lon": lon}


def _columns(pairs: list[str]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for title, value in (split_pair(pair, "--where takes COLUMN=VALUE") for pair in pairs):
        columns.setdefault(title, []).append(value)
    return columns


def _history(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UptdnetError(f"{path} must hold a JSON list of check-ins: {error}") from None


def _answer_lines(recommender: "Recommender", lines: TextIO) -> None:
    failed = 0
    for answer in track(recommender.recommend_many(line for line in lines if line.strip()), "Answering requests"):
        failed += isinstance(answer, UptdnetError)
        line = json.dumps(answer.to_dict()).encode() if isinstance(answer, UptdnetError) else answer.to_json()
        sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
    if failed:
        raise UptdnetError(f"{failed:,} of the requests failed. Each has its error on its own line of the output.")


def recommend(
    model: ModelFile,
    city: Annotated[str | None, typer.Option(help="Where the visitor is.")] = None,
    user: Annotated[str | None, typer.Option(help="Whose stored history to use.")] = None,
    time: Annotated[str | None, typer.Option(help="ISO 8601; now by default. Without a zone, the city's time.")] = None,
    mode: Annotated[
        str | None,
        typer.Option(
            help="suggest (the default): where to go; predict: the next check-in; checkin: the one at --time."
        ),
    ] = None,
    k: Annotated[int | None, typer.Option("-k", "--k", help="How many places; 10 by default.")] = None,
    new_only: Annotated[bool, typer.Option("--new-only", help="Leave out places that the user has been to.")] = False,
    near: Annotated[str | None, typer.Option(metavar="LAT,LON", help="The present position.")] = None,
    radius_km: Annotated[float | None, typer.Option(help="Keep to places this close to --near.")] = None,
    category: Annotated[list[str] | None, typer.Option(help="Keep to this category; repeat for more.")] = None,
    kind: Annotated[
        list[str] | None, typer.Option(help="Keep to this kind, such as food or sights; repeat for more.")
    ] = None,
    exclude_category: Annotated[
        list[str] | None, typer.Option(help="Leave out this category; repeat for more.")
    ] = None,
    max_per_category: Annotated[int | None, typer.Option(help="In suggest, 3 in every ten by default.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Keep to places with this value; repeat for more.")
    ] = None,
    interest: Annotated[list[str] | None, typer.Option(help="Favour this category or kind; repeat for more.")] = None,
    like: Annotated[list[str] | None, typer.Option(help="Resemble this place; repeat for more.")] = None,
    candidate: Annotated[list[str] | None, typer.Option(help="Rank just this place; repeat for more.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Leave out this place; repeat for more.")] = None,
    history: Annotated[Path | None, typer.Option(help="A JSON list of fresh check-ins.")] = None,
    requests: Annotated[
        typer.FileText | None,
        typer.Option(
            encoding="utf-8-sig",
            errors="surrogateescape",
            help="Answer a JSON Lines file of requests, a line each; - for standard input.",
        ),
    ] = None,
    store: Store = None,
    as_json: AsJson = False,
) -> None:
    """Say where to go next."""
    from uptdnet.recommender.recommender import load
    from uptdnet.recommender.request import parse_request

    fields = {
        "city": city,
        "user": user,
        "time": time,
        "mode": mode,
        "k": k,
        "new_only": new_only or None,
        "near": near and _position(near),
        "radius_km": radius_km,
        "categories": category or None,
        "kinds": kind or None,
        "exclude_categories": exclude_category or None,
        "max_per_category": max_per_category,
        "where": _columns(where) if where else None,
        "interests": interest or None,
        "like": like or None,
        "candidates": candidate or None,
        "exclude": exclude or None,
        "history": history and _history(history),
    }
    fields = {name: value for name, value in fields.items() if value is not None}
    if requests is not None:
        if fields:
            raise UptdnetError(f"With --requests, each line is a whole request: put {min(fields)} there.")
        _answer_lines(load(model, store=store), requests)
        return
    request = parse_request(fields)
    response = load(model, store=store).recommend(request)
    for note in response.notes:
        logger.warning("%s", note)
    show(response.to_json().decode() if as_json else str(response))
