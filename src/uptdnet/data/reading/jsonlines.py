"""JSON Lines, and a JSON array of records."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import polars as pl

from uptdnet.data.reading.table import Table
from uptdnet.data.reading.unpack import as_text, blocks
from uptdnet.errors import UptdnetError

_KEYS_WITHIN = 10_000  # records
_PRIVATE_KEY, _FLAGGED = r'(?i)private\w*"\s*:', 100  # records a block
_DEEPEST = 3  # as in venue.location.lat


def _record(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _paths(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        if isinstance(value, dict) and len(above) + 1 < _DEEPEST:
            yield from _paths(value, (*above, key))
        elif value is not None or not above:
            yield (*above, key)


def _parsed(lines: pl.Series, keys: Iterable[str]) -> pl.DataFrame:
    """The values of `keys` as text, so that no id is taken for a number, and `broken`."""
    record = pl.Struct(dict.fromkeys(keys, pl.String))
    broken = ~lines.str.starts_with("{")

    def parse() -> pl.DataFrame:
        content = lines.set(broken, "{}").str.join("\n").cast(pl.Binary).item()
        return pl.read_ndjson(content, schema=record.to_schema()).select(record=pl.struct(pl.all()), broken=broken)

    try:
        return parse()
    except pl.exceptions.PolarsError:
        broken |= lines.str.json_path_match("$").is_null()
        return parse()


def _table(name: str, unit: str, read: Callable[[], Iterator[pl.Series]]) -> Table:
    first = islice((line for lines in read() for line in lines), _KEYS_WITHIN)
    # Some exports write `private` only where it is true, and missing it would show the place.
    private = (line for lines in read() for line in lines.filter(lines.str.contains(_PRIVATE_KEY)).head(_FLAGGED))
    paths = list(dict.fromkeys(path for line in chain(first, private) for path in _paths(_record(line) or {})))
    paths = [path for path in paths if len(path) > 1 or not any(len(each) > 1 and each[0] == path[0] for each in paths)]
    if not paths:
        raise UptdnetError(f"{name} holds no JSON records. Write one object a line, or an array of objects.")

    def value(path: tuple[str, ...]) -> pl.Expr:
        outer = pl.col("record").struct.field(path[0])
        return outer.str.json_path_match("$" + "".join(f"[{key!r}]" for key in path[1:])) if path[1:] else outer

    def batches(fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        line = 1
        for lines in read():
            lines = lines.str.strip_chars().replace("", "{}")
            # Python writes NaN for a missing number, which is not JSON.
            lines = lines.str.replace_all(r'(":\s*)(NaN|-?Infinity)(\s*[,}])', "${1}null${3}")
            yield _parsed(lines, (paths[position][0] for position in fields.values())).select(
                "broken",
                line=pl.int_range(line, line + len(lines)),
                **{each: value(paths[position]) for each, position in fields.items()},
            )
            line += len(lines)

    nested = frozenset(".".join(path) for path in paths if path[1:])
    return Table(name, [".".join(path) for path in paths], batches, unit, nested=nested)


def open_json_lines(data: bytes, encoding: str, name: str) -> Table:
    def read() -> Iterator[pl.Series]:
        for block in blocks(as_text(data, encoding)):
            yield pl.Series(block.removesuffix("\n").split("\n"))

    return _table(name, "line", read)


def open_json_array(data: bytes, encoding: str, name: str) -> Table:
    try:
        lines = pl.Series(map(json.dumps, json.load(as_text(data, encoding))), dtype=pl.String)
    except (json.JSONDecodeError, RecursionError) as error:
        raise UptdnetError(f"{name} is not valid JSON ({error}). Export it again, best as JSON Lines.") from error
    return _table(name, "record", lambda: iter([lines]))
