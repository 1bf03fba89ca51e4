"""Addresses of SQLite and PostgreSQL databases, and connections to them. No password leaves this module."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from uptdnet.errors import UptdnetError

_ADDRESS = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)  # SQLAlchemy adds its driver.
_SPELLING = (
    "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE. Percent-encode the password's @ / ? % and spaces, or "
    "give it in PGPASSWORD."
)
# A server that falls silent is given up on, and not waited for as long as the system would.
_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 2, "tcp_user_timeout": 20_000}
_SECONDS_FOR_A_LOCK = 10


class DatabaseError(UptdnetError):
    """The database failed, or refused."""


def is_address(source: Any) -> bool:
    return isinstance(source, str) and _ADDRESS.match(source) is not None


def _postgres_parts(rest: str) -> dict[str, Any]:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        parts = conninfo_to_dict(f"postgresql://{rest}")
    except (ProgrammingError, UnicodeError):  # Its message quotes the address.
        parts = None
    # After an unescaped @ or /, the rest of a password would be taken for the host or the database, and be shown.
    if parts is None or "@" in "".join(str(parts.get(each, "")) for each in ("host", "port", "dbname")):
        raise UptdnetError(f"Cannot read the database's address. {_SPELLING}")
    return parts


class Database:
    """`postgresql://…`, `sqlite:///FILE`, or the path of an SQLite file. As text it is safe to show."""

    def __init__(self, address: str | os.PathLike[str]) -> None:
        found = _ADDRESS.match(address) if isinstance(address, str) else None
        scheme, rest = (found[1].lower(), found[2]) if found else ("sqlite", f"/{os.fspath(address)}")
        self.file: Path | None = None
        if scheme in ("postgresql", "postgres"):
            self._parts = parts = _postgres_parts(rest)
            port = f":{parts['port']}" if "port" in parts else ""
            self._name = f"postgresql://{parts.get('host', '')}{port}/{parts.get('dbname', '')}"
        elif scheme == "sqlite" and rest.startswith("/") and rest[1:]:
            self._name, self.file = rest[1:], Path(os.path.expanduser(rest[1:])).resolve()  # noqa: PTH111
        else:
            raise UptdnetError(f"Cannot open this {scheme}:// address. Give postgresql://… or sqlite:///FILE.")

    def __repr__(self) -> str:
        return self._name

    def connect(self, *, read_only: bool = False) -> Any:
        """A connection in autocommit mode, to a database that exists. Call it within `failures`."""
        if self.file:
            address = f"{self.file.as_uri()}?mode={'ro' if read_only else 'rw'}"
            return sqlite3.connect(
                address, _SECONDS_FOR_A_LOCK, isolation_level=None, check_same_thread=False, uri=True
            )
        import psycopg

        parts: dict[str, Any] = _TIMEOUTS | {"application_name": "uptdnet"} | self._parts
        connection = psycopg.connect(autocommit=True, **parts)
        connection.read_only = read_only  # It holds within `connection.transaction()`.
        return connection

    @contextmanager
    def failures(self, doing: str) -> Iterator[None]:
        """Turn the driver's errors into "Cannot `doing` NAME: cause"."""
        if self.file:
            kind: type[Exception] = sqlite3.Error
        else:
            from psycopg import Error as kind
        try:
            yield
        except kind as error:
            cause = str(error).partition("\n")[0].rstrip(".")[:300]  # Further lines may quote a row.
            raise DatabaseError(f"Cannot {doing} {self}: {cause}.") from None
