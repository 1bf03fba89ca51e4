"""JSON Lines, and the records within a JSON document: an array, an API's pages, or GeoJSON."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import polars as pl

from uptdnet.data.reading.layouts import Wanted
from uptdnet.data.reading.table import NoTable, Table
from uptdnet.data.reading.unpack import File
from uptdnet.errors import UptdnetError

_KEYS_WITHIN, _JUDGED = 10_000, 1_000  # records
_PRIVATE_KEY, _FLAGGED = r'(?i)private\w*"\s*:', 100  # records a block
_DEEPEST = 4  # as in visit.topCandidate.placeLocation.latLng
# The first record, perhaps below a line or two of comment.
_START = re.compile(r'(?:.*\n){0,2}?(?P<json>(?P<array>\[\s*)?(?:\{\s*"[^"]|(?<=\[)\]|\{\}))')
_NEXT_VALUE = re.compile(r"[^\s\x1e]")
_OWN_COLUMNS = ("properties", "tags", "center")


def _record(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _items(record: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The values in a record and in those within it, by their paths. A GeoJSON geometry is one value."""
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, dict) and len(above) + 1 < _DEEPEST and not value.keys() >= {"type", "coordinates"}:
            yield from _items(value, (*above, key))
        elif value is not None or not above:
            yield (*above, key), value


def _paths(records: Iterable[Any]) -> list[tuple[str, ...]]:
    paths = dict.fromkeys(path for record in records for path, _ in _items(record))
    outer = {path[:1] for path in paths if path[1:]}
    return [path for path in paths if path not in outer]


def _flat(record: Any) -> Any:
    """What GeoJSON and OpenStreetMap's Overpass say of a place, as its own columns."""
    if not isinstance(record, dict) or not (
        record.keys() >= {"geometry", "properties"} or record.get("type") in ("node", "way", "relation")
    ):
        return record
    inner = [record[key] for key in _OWN_COLUMNS if isinstance(record.get(key), dict)]
    outer = {key: value for key, value in record.items() if key not in ("type", *_OWN_COLUMNS)}
    return outer | {key: value for each in inner for key, value in each.items()}


def _unwrapped(records: list[Any], name: str, wanted: Wanted) -> list[Any]:
    """The records themselves, or the list under a key of theirs that has more of the columns. It keeps their user."""

    def header(some: list[Any]) -> list[str]:
        return [".".join(path) for path in _paths(map(_flat, some[:_JUDGED]))]

    def fit(some: list[Any]) -> tuple[bool, int, int]:
        known = len(wanted.find(titles := header(some)))
        return wanted.fits(titles), known, 0 if known else len(some)

    def lists(some: list[Any]) -> dict[tuple[str, ...], list[Any]]:
        found: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        for items in (dict(_items(record)) for record in some):
            titles = [".".join(path) for path in items]
            user = wanted.find(titles).get("user")
            told = {} if user is None else {titles[user]: [*items.values()][user]}
            for path, inner in items.items():
                if isinstance(inner, list):
                    outer = {} if not told or "user" in wanted.find(header(inner)) else told
                    found[path] += [outer | each for each in inner if isinstance(each, dict)]
        return found

    fits = {path: fit(inner) for path, inner in lists(records[:10]).items()}
    best = [path for path in fits if fits[path] == max(fits.values()) > fit(records)]
    if len(best) > 1:
        keys = " and ".join(".".join(path)[:40] for path in best[:3])
        raise UptdnetError(f"{name} has like lists under {keys}. Save those that you mean as one list.")
    return lists(records)[best[0]] if best else records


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
    if not (paths := _paths(map(_record, chain(first, private)))):
        raise NoTable(f"{name} holds no JSON records. Write one object a line, or an array of objects.")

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


def _lines(block: str) -> pl.Series:
    return pl.Series(block.removesuffix("\n").split("\n"))


def _documents(text: str, at: int) -> Iterator[Any]:
    """One value after another, as when pages were appended to a file. An array stands for its items."""
    while start := _NEXT_VALUE.search(text, at):
        value, at = json.JSONDecoder().raw_decode(text, start.start())
        yield from value if isinstance(value, list) else [value]


def open_json(file: File, encoding: str, top: str, wanted: Wanted) -> Table | None:
    """None unless `top`, the start of the text, is JSON."""
    if not (start := _START.match(top[:10_000])):
        return None
    first = [_record(line) for line in top[start.start("json") :].split("\n", 10)[:10]]
    is_lines = not start["array"] and (first[0] is not None or sum(each is not None for each in first) > 1)
    if is_lines and _flat(first[0]) is first[0] and _unwrapped(first, file.name, wanted) is first:
        return _table(file.name, "line", lambda: map(_lines, file.blocks(encoding)))
    text = "".join(file.blocks(encoding))
    try:
        records = _unwrapped([*_documents(text, text.index(top[:100]) + start.start("json"))], file.name, wanted)
        lines = pl.Series((json.dumps(_flat(record)) for record in records), dtype=pl.String)
    except UptdnetError:
        raise
    except (ValueError, RecursionError) as error:
        raise UptdnetError(f"{file.name} is not valid JSON ({error}). Export it again, best as JSON Lines.") from error
    return _table(file.name, "record", lambda: iter([lines]))
