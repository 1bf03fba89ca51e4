"""Opening whatever the user gave. A file's kind is told from its content, since its name often misleads."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from uptdnet.data.reading.delimited import open_delimited
from uptdnet.data.reading.frames import open_frame, open_pandas
from uptdnet.data.reading.jsonlines import open_json_array, open_json_lines
from uptdnet.data.reading.layouts import Wanted
from uptdnet.data.reading.table import Table
from uptdnet.data.reading.unpack import as_text, blocks, check_unpacked_size, encoding_of, load
from uptdnet.data.reading.workbook import open_workbook
from uptdnet.errors import UptdnetError

_LEAST_BYTES_A_ROW = 32
# The first record, perhaps below a line or two of comment.
_JSON = re.compile(r'(?:.*\n){0,2}?(?P<array>\[\s*)?(?:\{\s*"[^"]|(?<=\[)\]|\{\})')


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn what the libraries raise over a bad file into one message."""
    try:
        yield
    except UnicodeError as error:
        raise UptdnetError(
            f"{name} is not text in the encoding used ({error}). Name its own with --encoding."
        ) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0][:200]
        raise UptdnetError(f"Cannot read {name}: {cause}. If it is cut off or damaged, export it again.") from error


def _open_file(path: Path, wanted: Wanted, encoding: str | None) -> list[Table]:
    data, name = load(path), path.name
    if data.startswith(b"PAR1"):
        frame = pl.scan_parquet(data)
        check_unpacked_size(name, len(data), frame.select(pl.len()).collect().item() * _LEAST_BYTES_A_ROW)
        return [open_frame(frame, name)]
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(data, name, wanted)
    if data.startswith(b"SQLite format 3\0"):
        raise UptdnetError(f"{name} is an SQLite database. Give it as sqlite:///{path}, with --query SQL.")
    codec = encoding or (encoding_of(data, name) if data else "utf-8")
    try:
        start = next(blocks(as_text(data, codec)), "").lstrip()
    except LookupError as error:
        raise UptdnetError(f"There is no text encoding {codec!r}. Give --encoding one such as cp1251.") from error
    if not start:
        raise UptdnetError(f"{name} is empty. Export it again.")
    if records := _JSON.match(start[:10_000]):
        table = (open_json_array if records["array"] else open_json_lines)(data, codec, name)
    else:
        table = open_delimited(data, codec, name, wanted)
    if not encoding and not codec.lower().startswith("utf") and not data.isascii():
        note = f"{name} is not UTF-8 and was read as {codec}. If its names look wrong, give --encoding."
        table = replace(table, notes=(*table.notes, note))
    return [table]


def path_of(source: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` fails on a name such as `~export.csv`, which stands for nobody's home folder."""
    return Path(os.path.expanduser(source))  # noqa: PTH111


def listed(sources: Any) -> list[Any]:
    return [] if sources is None else list(sources) if isinstance(sources, list | tuple | Iterator) else [sources]


def open_tables(source: Any, wanted: Wanted, encoding: str | None) -> list[Table]:
    """The tables in a path or a frame: one, unless it is a workbook."""
    if isinstance(source, Table):
        return [source]
    if isinstance(source, str | os.PathLike):
        with blaming(Path(source).name):
            return _open_file(path_of(source), wanted, encoding)
    name = "the table of places" if wanted.of_places else "the table"
    with blaming(name):
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return [open_frame(source.lazy(), name)]
        if hasattr(source, "iloc") and hasattr(source, "columns"):
            return [open_pandas(source, name)]
        if hasattr(source, "__arrow_c_stream__"):
            return [open_frame(pl.DataFrame(source).lazy(), name)]
    raise UptdnetError(
        f"Cannot read a value of type {type(source).__name__}. Give a path, or a pandas, Polars or Arrow table."
    )
