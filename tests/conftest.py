import logging
import os
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

# Compiled code trusts its indexes. Here, and in every process that a test starts, a bad one raises an error instead.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

import polars as pl
import pytest
from hypothesis import settings

import uptdnet
from benchmarks.postgres import programs, running_postgres
from uptdnet.live.store import Store

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_file():
    """Find a file of real check-ins under $UPTDNET_TEST_DATA, or skip the test."""

    def find(name):
        folder = os.environ.get("UPTDNET_TEST_DATA")
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"needs real check-ins: set UPTDNET_TEST_DATA to a folder that holds {name}")
        return Path(folder).resolve() / name

    return find


@pytest.fixture(scope="session")
def washington_baltimore(real_file):
    return uptdnet.read_checkins(real_file("data/Foursquare_Washington_Baltimore.csv"))


@pytest.fixture(scope="session")
def gowalla(real_file):
    return uptdnet.read_checkins(real_file("data/gowalla_1000_users.csv.gz"))


@pytest.fixture(scope="session")
def travellers():
    """A small synthetic table: users u0.., places p0.., in Lisbon and Madrid."""
    return uptdnet.synthetic_checkins(users=60, places=120, cities=2, checkins=3600, seed=1)


@pytest.fixture(scope="session")
def log(travellers):
    return uptdnet.read_checkins(travellers)


@pytest.fixture(scope="session")
def town():
    """Make a table of check-ins in Austin from {poi: (category, "ann ann bo")}: who went there, a day apart each."""

    def make(places, **columns):
        visits = [
            (user, number, poi) for number, (poi, (_, users)) in enumerate(places.items()) for user in users.split()
        ]
        random.Random(0).shuffle(visits)
        start = datetime(2024, 1, 1, 18, tzinfo=UTC)
        rows = [
            {"user": user, "poi": poi, "time": start + timedelta(days=day), "lat": 30.27 + number / 1000, "lon": -97.74}
            | {"venue_city": "Austin", "category": places[poi][0]}
            | {title: values.get(poi) for title, values in columns.items()}
            for day, (user, number, poi) in enumerate(visits)
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    return make


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("needs PostgreSQL's initdb and pg_ctl")
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def make_store(request, tmp_path_factory):
    """The address of a new, empty store."""

    def make(kind="sqlite"):
        if kind == "sqlite":
            address = str(tmp_path_factory.mktemp("store") / "live.db")
        else:
            address = request.getfixturevalue("postgres").new_database()
        Store(address, create=True).close()
        return address

    return make


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, make_store):
    return make_store(request.param)


@pytest.fixture(scope="session")
def run():
    """Run the real command in a new process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "uptdnet", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=300, **options)

    return run


@pytest.fixture(autouse=True)
def _quiet_logger():
    """A command or a worker's task that ran in this process has set the level, and `caplog` would then see progress."""
    logging.getLogger("uptdnet").setLevel(logging.NOTSET)
