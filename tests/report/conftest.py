import csv

import pytest


@pytest.fixture(scope="session")
def table():
    """The rows of one of a study's CSV files."""

    def table(folder, name):
        with (folder / "tables" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return table
