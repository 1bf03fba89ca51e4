import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import uptdnet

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
def run():
    """Run the real command in a new process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "uptdnet", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=300, **options)

    return run
