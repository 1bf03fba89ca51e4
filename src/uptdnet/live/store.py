"""The store: live data in SQLite or PostgreSQL, by the same SQL.

Each write takes the next *version* under a lock, so versions appear in order. A reader asks for those after its own.
"""

import json
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from uptdnet.data import clock
from uptdnet.data.databases import Database, DatabaseError
from uptdnet.errors import UptdnetError
from uptdnet.live.changes import DETAILS, Changes, hashed, is_forgotten

T = TypeVar("T")

FORMAT = 1
_TABLES = (
    "CREATE TABLE uptdnet_store (format INTEGER NOT NULL, id TEXT NOT NULL, version BIGINT NOT NULL,"
    " urgent BIGINT NOT NULL)",
    "CREATE TABLE uptdnet_checkins (version BIGINT NOT NULL, user_id TEXT NOT NULL, poi TEXT NOT NULL,"
    " time BIGINT NOT NULL, utc_offset INTEGER NOT NULL, lat DOUBLE PRECISION NOT NULL, lon DOUBLE PRECISION NOT NULL,"
    " city TEXT, category TEXT, name TEXT, private INTEGER, kind TEXT, UNIQUE (user_id, time, poi))",
    "CREATE INDEX uptdnet_checkins_version ON uptdnet_checkins (version)",
    "CREATE TABLE uptdnet_places (version BIGINT NOT NULL, poi TEXT NOT NULL, field TEXT NOT NULL, value TEXT NOT NULL,"
    " PRIMARY KEY (poi, field))",
    "CREATE TABLE uptdnet_forgotten (version BIGINT NOT NULL, user_hash TEXT PRIMARY KEY, until BIGINT NOT NULL)",
)
_COLUMNS = ", ".join(("user_id", "poi", "time", "utc_offset", *DETAILS))
_SQLITE = "PRAGMA synchronous = FULL", "PRAGMA secure_delete = ON", "PRAGMA cache_size = -65536"
_POSTGRES = (
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
    "SET default_transaction_isolation = 'read committed'",
    "SET lock_timeout = '10s'",
    "SET idle_in_transaction_session_timeout = '30s'",  # A replica that freezes must not keep the lock.
)
_ROWS_AT_ONCE = 20_000


class Store:
    """One connection, for one thread at a time. It connects again after a failure."""

    def __init__(self, address: str | os.PathLike[str], *, create: bool = False) -> None:
        self.address, self._database = address, Database(address)
        self._connection: Any = None
        self._forgotten: dict[str, int] = {}
        self._forgotten_as_of = 0
        if file := self._database.file:
            if not (create or file.exists()):
                raise self._absent()
            try:
                if not file.exists():
                    file.touch(0o600)
                self._inode = file.stat().st_ino
            except OSError as error:
                raise UptdnetError(f"Cannot open the store {self}: {error.strerror}.") from None
        self.id: str = self._attempt("open the store", lambda: self._identify(create))

    def __repr__(self) -> str:
        return repr(self._database)

    def _absent(self) -> UptdnetError:
        return UptdnetError(f"There is no store in {self}. Check the name. `uptdnet serve --store` makes a new one.")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(DatabaseError), self._database.failures("close"):
                connection.close()

    def _run(self, sql: str, *values: Any) -> Any:
        return self._connection.execute(sql if self._database.file else sql.replace("?", "%s"), values)

    def _run_for_each(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self._connection.cursor().executemany(sql if self._database.file else sql.replace("?", "%s"), rows)

    def _attempt(self, doing: str, work: Callable[[], T]) -> T:
        """Closing a connection rolls back what it had begun. All work here can be repeated."""
        while True:
            may_be_stale = self._connection is not None and not self._database.file  # The server may have restarted.
            try:
                with self._database.failures(doing):
                    if self._connection is None:
                        self._connection = self._database.connect()
                        for setting in _SQLITE if self._database.file else _POSTGRES:
                            self._run(setting)
                    return work()
            except BaseException as error:
                is_stale = may_be_stale and isinstance(error, DatabaseError) and self._connection.broken
                self.close()
                if not is_stale:
                    raise

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._run("BEGIN IMMEDIATE" if self._database.file else "BEGIN")
        yield
        self._run("COMMIT")

    def _tables(self) -> list[str]:
        if self._database.file:
            return [name for (name,) in self._run("SELECT name FROM sqlite_master").fetchall()]
        return ["uptdnet_store"] * self._run("SELECT to_regclass('uptdnet_store') IS NOT NULL").fetchone()[0]

    def _create(self) -> None:
        if file := self._database.file:
            file.chmod(0o600)  # Its journal takes the same permissions.
            self._run("PRAGMA journal_mode = WAL")
        with self._transaction():
            if not file:
                self._run("SELECT pg_advisory_xact_lock(hashtext('uptdnet_store'))")  # Replicas may start together.
                self._run("SELECT 1 FROM pg_class LIMIT 1")  # This brings the session's view of the tables up to date.
            if not self._tables():
                for statement in _TABLES:
                    self._run(statement)
                self._run("INSERT INTO uptdnet_store VALUES (?, ?, 0, 0)", FORMAT, secrets.token_hex(8))
                if not file:
                    self._run(
                        "REVOKE ALL ON uptdnet_store, uptdnet_checkins, uptdnet_places, uptdnet_forgotten FROM PUBLIC"
                    )

    def _identify(self, create: bool) -> str:
        if not (tables := self._tables()):
            if not create:
                raise self._absent()
            self._create()
        elif "uptdnet_store" not in tables:
            raise UptdnetError(f"{self} is a database, but not a store. Give the store a file of its own.")
        if (found := self._run("SELECT format FROM uptdnet_store").fetchall()[0][0]) > FORMAT:
            raise UptdnetError(f"The store {self} has format {found}, which is newer than this uptdnet. Upgrade it.")
        return str(self._run("SELECT id FROM uptdnet_store").fetchall()[0][0])

    def _versions(self, sql: str, *values: Any) -> tuple[int, int]:
        """The latest version, and the latest urgent one."""
        found: list[tuple[int, int]] = self._run(sql, *values, FORMAT, self.id).fetchall()
        file = self._database.file  # SQLite would go on writing to a file that has been deleted.
        if not found or (file and not (file.exists() and file.stat().st_ino == self._inode)):
            raise DatabaseError(f"The store {self} was removed, replaced or upgraded while in use. Restart the server.")
        return found[0]

    def _forgotten_after(self, version: int) -> dict[str, int]:
        return dict(self._run("SELECT user_hash, until FROM uptdnet_forgotten WHERE version > ?", version).fetchall())

    def write(self, changes: Changes, forget: dict[str, int] | None = None) -> int:
        """Durably, and all or nothing. `forget` gives each user's id and the time of asking. Returns the version."""

        def work() -> int:
            with self._transaction():
                # Versions follow the clock, so that none is given again after a restore from a backup.
                now, is_urgent = clock.now(), changes.urgent or bool(forget)
                version, urgent = self._versions(
                    "UPDATE uptdnet_store SET version = CASE WHEN version < ? THEN ? ELSE version + 1 END"
                    " WHERE format = ? AND id = ? RETURNING version, urgent",
                    now,
                    now,
                )
                if urgent > self._forgotten_as_of:
                    self._forgotten |= self._forgotten_after(self._forgotten_as_of)
                    self._forgotten_as_of = urgent
                if is_urgent:
                    self._run("UPDATE uptdnet_store SET urgent = version")
                self._add(version, changes)
                for user, until in (forget or {}).items():
                    self._forget(version, user, until)
            if forget and self._database.file:  # The journal still holds their rows.
                with suppress(DatabaseError), self._database.failures("empty the journal of"):
                    self._run("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            return version

        return self._attempt("write to the store", work)

    def _add(self, version: int, changes: Changes) -> None:
        self._run_for_each(
            f"INSERT INTO uptdnet_checkins (version, {_COLUMNS}) VALUES (?{', ?' * (4 + len(DETAILS))})"
            " ON CONFLICT DO NOTHING",
            [(version, *row) for row in changes.checkins if not is_forgotten(row[0], row[2], self._forgotten)],
        )
        self._run_for_each(
            "INSERT INTO uptdnet_places VALUES (?, ?, ?, ?)"
            " ON CONFLICT (poi, field) DO UPDATE SET version = excluded.version, value = excluded.value",
            [
                (version, poi, name, json.dumps(value))
                for poi, fields in changes.places.items()
                for name, value in fields.items()
            ],
        )

    def _forget(self, version: int, user: str, until: int) -> None:
        gone = self._run("DELETE FROM uptdnet_checkins WHERE user_id = ? RETURNING time", user).fetchall()
        self._run(
            "INSERT INTO uptdnet_forgotten VALUES (?, ?, ?)"
            " ON CONFLICT (user_hash) DO UPDATE SET version = excluded.version, until = excluded.until",
            version,
            hashed(user),
            max(until, self._forgotten.get(hashed(user), until), *(each for (each,) in gone)),
        )

    def read(self, take: Callable[[Changes], object], after: int = 0, checkins_after: int = 0) -> int:
        """Hand the changes after a version to `take`, in parts. Returns the version that they reach."""

        def work() -> int:
            version, urgent = self._versions("SELECT version, urgent FROM uptdnet_store WHERE format = ? AND id = ?")
            if version > after:
                sql = f"SELECT {_COLUMNS} FROM uptdnet_checkins WHERE version > ? AND version <= ?"
                found = self._run(sql, max(after, checkins_after), version)
                while rows := found.fetchmany(_ROWS_AT_ONCE):
                    take(Changes(rows))
            if urgent > after:
                changes = Changes(forgotten=self._forgotten_after(after), urgent=True)
                sql = "SELECT poi, field, value FROM uptdnet_places WHERE version > ?"
                for poi, name, value in self._run(sql, after).fetchall():
                    changes.places.setdefault(poi, {})[name] = json.loads(value)
                take(changes)
            return max(version, after)

        return self._attempt("read the store", work)
