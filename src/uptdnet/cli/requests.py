"""The options that make a request, for `recommend` and `plan`."""

import inspect
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import typer

from uptdnet.cli.options import split_pair
from uptdnet.cli.signatures import with_parameters
from uptdnet.errors import UptdnetError
from uptdnet.files import check_writable, replacing
from uptdnet.progress import track

if TYPE_CHECKING:
    import polars as pl


class _Answer(Protocol):
    def to_json(self) -> bytes: ...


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


def _fields(
    city: Annotated[str | None, typer.Option(help="Where the visitor is.")] = None,
    user: Annotated[str | None, typer.Option(help="Whose stored history to use.")] = None,
    time: Annotated[str | None, typer.Option(help="ISO 8601; now by default. Without a zone, the city's time.")] = None,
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
    max_per_category: Annotated[
        int | None, typer.Option(help="At most this many of a category; in a list of suggest, 3 in every ten.")
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Keep to places with this value; repeat for more.")
    ] = None,
    interest: Annotated[list[str] | None, typer.Option(help="Favour this category or kind; repeat for more.")] = None,
    like: Annotated[list[str] | None, typer.Option(help="Resemble this place; repeat for more.")] = None,
    candidate: Annotated[list[str] | None, typer.Option(help="Rank just this place; repeat for more.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Leave out this place; repeat for more.")] = None,
    history: Annotated[Path | None, typer.Option(help="A JSON list of fresh check-ins.")] = None,
) -> dict[str, Any]:
    return {
        "city": city,
        "user": user,
        "time": time,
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


def takes_request(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a request's options in place of its first argument, which receives them as fields."""
    shared = inspect.signature(_fields).parameters
    _, model, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def with_fields(**arguments: Any) -> None:
        command(_fields(**{name: arguments.pop(name) for name in shared}), **arguments)

    return with_parameters(with_fields, [model, *shared.values(), *own])


def given(fields: dict[str, Any], has_file: bool) -> dict[str, Any]:
    fields = {name: value for name, value in fields.items() if value is not None}
    if fields and has_file:
        raise UptdnetError(f"With --requests, each line is a whole request: put {min(fields)} there.")
    return fields


def lines_of(name: str) -> Iterator[str]:
    source = sys.stdin.fileno() if name == "-" else name
    with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=name != "-") as file:
        yield from filter(str.strip, file)


def check_output(path: Path, *inputs: Path | str | None) -> None:
    check_writable(path)
    if any(each and Path(each).resolve() == path.resolve() for each in inputs):
        raise UptdnetError(f"--output would overwrite {path}, which this command reads. Give another name.")


def write_table(results: "pl.DataFrame", path: Path) -> None:
    with replacing(path) as draft:
        results.write_parquet(draft)
    if len(errors := results["error"].drop_nulls()):
        raise UptdnetError(
            f"{len(errors):,} of the requests failed, and have an error in {path}. The first: {errors[0]}"
        )


def print_lines(answers: Iterable[_Answer | UptdnetError]) -> None:
    failed = 0
    for answer in track(answers, "Answering requests"):
        failed += isinstance(answer, UptdnetError)
        line = json.dumps(answer.to_dict()).encode() if isinstance(answer, UptdnetError) else answer.to_json()
        sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
    if failed:
        raise UptdnetError(f"{failed:,} of the requests failed. Each has its error on its own line of the output.")
