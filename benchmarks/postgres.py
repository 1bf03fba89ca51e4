"""A real PostgreSQL on loopback, for the benchmarks and the tests."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

PASSWORD = "s3cret-of-the-database"


def programs():
    """The folder of PostgreSQL's programs, or None. Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).parent


class Postgres:
    password = PASSWORD

    def __init__(self, folder):
        self.folder, self._numbers = folder, count()
        self._user = "nobody" if os.getuid() == 0 else None  # It refuses to run as root.
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--username=app", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-sync")

    def _run(self, program, *arguments):
        command = [programs() / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -c port={self.port} -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--log=log", "--options", options)

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def address(self, database="postgres"):
        return f"postgresql://app:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The address of an empty one."""
        name = f"test{next(self._numbers)}"
        with psycopg.connect(self.address(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.address(name)


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
