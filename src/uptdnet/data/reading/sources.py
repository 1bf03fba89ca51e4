"""Opening whatever the user gave. A file's kind is told from its content, since its name often misleads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from uptdnet.data.reading.delimited import open_delimited
from uptdnet.data.reading.frames import open_frame, open_pandas
from uptdnet.data.reading.jsonlines import open_json
from uptdnet.data.reading.layouts import Wanted
from uptdnet.data.reading.table import NoTable, Table
from uptdnet.data.reading.unpack import File, files_in
from uptdnet.data.reading.workbook import open_workbook
from uptdnet.errors import UptdnetError


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn what the libraries raise over a bad file into one message."""
    try:
        yield
    except UnicodeError as error:
        raise UptdnetError(
            f"{name} is not text in the encoding used ({error}). Name its own with --encoding."
        ) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise UptdnetError(f"Cannot read {name}: {cause}. Export it again, best as CSV.") from error


def _open_file(file: File, wanted: Wanted, encoding: str | None, notes: list[str]) -> list[Table]:
    start, name = file.read(16), file.name
    if start.startswith(b"PAR1"):
        from uptdnet.data.reading.parquet import open_parquet

        return [open_parquet(file)]
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(file, wanted)
    if start == b"SQLite format 3\0":
        path = file.content if isinstance(file.content, Path) else "FILE, once unpacked"
        raise NoTable(f"{name} is an SQLite database. Give it as sqlite:///{path}, with --query SQL.")
    codec = encoding or file.encoding()
    if codec is None:
        raise NoTable(
            f"{name} is not CSV, JSON, Parquet or xlsx, nor a zip, tar, gzip, zstd, xz or bzip2 file. Unpack it or "
            "save it as one of them, or give --encoding if it is text with control characters in it."
        )
    try:
        top = next(file.blocks(codec), "").lstrip()
    except LookupError as error:
        raise UptdnetError(f"There is no text encoding {codec!r}. Give --encoding one such as cp1251.") from error
    if not top:
        raise NoTable(f"{name} is empty. Export it again.")
    if not encoding and not codec.lower().startswith(("utf", "ascii")):
        notes.append(f"{name} is not UTF-8 and was read as {codec}. If its names look wrong, give --encoding.")
    return [open_json(file, codec, top, wanted) or open_delimited(file, codec, wanted)]


def _open_path(path: Path, wanted: Wanted, encoding: str | None, notes: list[str], doubts: list[str]) -> list[Table]:
    """Of several files or sheets, all that have the columns. Where none has, the one that comes nearest."""
    tables, failures = [], {}
    for file in files_in(path):
        try:
            with blaming(file.name):
                tables += _open_file(file, wanted, encoding, notes)
        except NoTable as error:
            failures[file.name] = error
    if not tables:
        raise next(iter(failures.values()), UptdnetError(f"{path} is empty. Export it again."))
    fitting = [table for table in tables if wanted.fits(table.header)]
    fitting = fitting or [max(tables, key=lambda table: len(wanted.find(table.header)))]
    if skipped := [*(table.name for table in tables if table not in fitting), *failures]:
        names, what = ", ".join(skipped[:5]), "places" if wanted.of_places else "check-ins"
        doubts.append(f"Files or sheets that lack the columns of {what} were skipped: {len(skipped):,}, as {names}.")
    return fitting


def path_of(source: str | os.PathLike[str]) -> Path:
    """`Path.expanduser` fails on a name such as `~export.csv`, which stands for nobody's home folder."""
    return Path(os.path.expanduser(source))  # noqa: PTH111


def listed(sources: Any) -> list[Any]:
    return [] if sources is None else list(sources) if isinstance(sources, list | tuple | Iterator) else [sources]


def open_tables(source: Any, wanted: Wanted, encoding: str | None, notes: list[str], doubts: list[str]) -> list[Table]:
    if isinstance(source, Table):
        return [source]
    if isinstance(source, str | os.PathLike):
        return _open_path(path_of(source), wanted, encoding, notes, doubts)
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
