"""The result of an SQL query as a table. Its cells are text, spelled as the database's own CSV export spells them."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from uptdnet import progress
from uptdnet.data.databases import Database, is_address
from uptdnet.data.reading.frames import open_frame
from uptdnet.data.reading.sources import path_of
from uptdnet.data.reading.table import Table
from uptdnet.errors import UptdnetError

_ROWS_A_FETCH = 50_000
# Also what a slip or a `Path` leaves of an address, and JDBC's and libpq's other spellings.
_MAY_HOLD_A_PASSWORD = re.compile(r"\w\w:/|//.*:.*@|password\s*=", re.IGNORECASE)


def refuse_stray_addresses(files: Sequence[Any]) -> None:
    """An error about a missing file would quote its name, password and all."""
    for each in files:
        named = isinstance(each, str | os.PathLike) and _MAY_HOLD_A_PASSWORD.search(os.fspath(each))
        if named and not os.path.exists(path_of(each)):  # noqa: PTH110  `Path.exists` fails on a long name, and quotes it.
            raise UptdnetError(
                "A file's name looks like a database's address. Only a log can be one: give it as text, in the form "
                "postgresql://USER@HOST:PORT/DATABASE or sqlite:///FILE, with --query and perhaps --places-query."
            )


@contextmanager
def _snapshot(database: Database) -> Iterator[Any]:
    """A connection within a read-only transaction, which is never committed."""
    with database.failures("open"):
        connection = database.connect(read_only=True)
    with closing(connection):
        with database.failures("open"):
            if database.file:
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH would create a file.
                connection.execute("BEGIN")
            else:
                connection.execute(
                    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL DateStyle = ISO; "
                    "SET LOCAL extra_float_digits = 3; SET LOCAL client_encoding = UTF8; "
                    "SET LOCAL cursor_tuple_fraction = 1"  # Plan for all the rows, and not for the first few.
                )
        yield connection


def _cursor(database: Database, connection: Any, query: str) -> Any:
    """Both kinds refuse a second statement, which could otherwise end the transaction and then write."""
    if database.file:
        return connection.execute(query)
    from psycopg.types.string import TextLoader

    cursor = connection.cursor("uptdnet")  # With a name, it leaves the rows on the server until they are fetched.
    try:
        cursor.execute(query)
    except BaseException:
        cursor.close()
        raise
    for column in cursor.description or ():
        cursor.adapters.register_loader(column.type_code, TextLoader)
    return cursor


def _texts(cells: Sequence[Any]) -> pl.Series:
    """In SQLite each cell has a type of its own."""
    types = set(map(type, cells)) - {type(None)}
    if len(types) > 1 or bytes in types:
        cells = [each.hex() if isinstance(each, bytes) else each if each is None else str(each) for each in cells]
    return pl.Series(cells).cast(pl.String)


def _fetch(cursor: Any, name: str) -> Table:
    """Rejected rows are looked up again after the transaction, so the rows are kept, but compressed."""
    header, packed = [column[0] for column in cursor.description], []
    for rows in chain([list[Any]()], iter(lambda: cursor.fetchmany(_ROWS_A_FETCH), [])):  # A result may be empty.
        frame = pl.DataFrame({str(at): _texts([row[at] for row in rows]) for at in range(len(header))})
        packed.append(frame.write_ipc(None, compression="lz4").getvalue())
    return replace(open_frame(pl.scan_ipc(packed), name, is_large=True), header=header)


def _run(database: Database, connection: Any, query: str, option: str) -> Table:
    progress.step(f"Running {option} on {database}")
    cure = f"Give {option} one SELECT statement that the database can run."
    try:
        with database.failures(f"run {option} on"), closing(_cursor(database, connection, query)) as cursor:
            if cursor.description:
                return _fetch(cursor, f"the result of {option}")
    except UptdnetError as error:
        if getattr(connection, "broken", False):
            cure = "The connection was lost: try again."
        raise type(error)(f"{error} {cure}") from None
    except UnicodeEncodeError:
        raise UptdnetError(f"{option} is not valid text. Write it in UTF-8.") from None
    raise UptdnetError(f"{option} returns no columns. {cure}")


def run_queries(
    sources: list[Any], places: list[Any], query: str | None, places_query: str | None
) -> tuple[list[Any], list[Any]]:
    """The sources of check-ins and of places, with the queries' results in place of a database's address."""
    databases = [Database(each) for each in sources if is_address(each)]
    if not databases:
        if query is not None or places_query is not None:
            raise UptdnetError(
                "--query and --places-query need a database. Give postgresql://… or sqlite:///FILE as the log."
            )
        return sources, places
    database, *others = databases
    if others:
        raise UptdnetError("A log can come from only one database. Export the others' rows, and add them as files.")
    if not (query and query.strip()):
        raise UptdnetError(f"Say which rows of {database} are the check-ins: add --query 'SELECT * FROM checkins'.")
    with _snapshot(database) as connection:
        rows = _run(database, connection, query, "--query")
        listing = [_run(database, connection, places_query, "--places-query")] if places_query is not None else []
    return [rows if is_address(each) else each for each in sources], [*places, *listing]
