import csv
import shutil

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from uptdnet.report.reproduce import reproduce

MARKUP = '=1+1"></svg></title><img src=x><script>document.title=1</script>\\input{x}'
MODELS = ["popular", "habit", "flashback", "flashback-r", "uptdnet", "uptdnet:LT-H", "uptdnet:leak", "flashback-r:leak"]


@pytest.fixture(scope="session")
def rows(travellers):
    """Hotels and monuments, where visitors go most, become residences. Each user also has a den, in each city."""
    residence, den = pl.col("category").is_in(["Hotel", "Monument"]), pl.int_range(pl.len()).over("user") % 4 == 1
    rows = travellers.with_columns(
        poi=pl.when(den).then(pl.format("den {} {}", "user", "city")).otherwise("poi"),
        category=pl.when(den).then(pl.lit("Den")).when(residence).then(pl.lit("Home (private)")).otherwise("category"),
    )
    secret = (pl.col("category") == "Home (private)") | ((pl.col("category") == "Den") & (pl.len().over("poi") >= 3))
    return rows.with_columns(
        name=pl.when(secret).then(pl.lit("SECRET")).otherwise(MARKUP + pl.col("poi")),
        poi=pl.when(secret).then("SECRET" + pl.col("poi")).otherwise("poi"),
        category=pl.when(secret).then("category").otherwise(MARKUP + pl.col("category").replace("Den", "Nook")),
        city=MARKUP + pl.col("city"),
        user=MARKUP + pl.col("user"),
    )


@pytest.fixture(scope="session")
def folder(rows, tmp_path_factory):
    """One small, quick study of a log with private places and long, awkward names."""
    folder = tmp_path_factory.mktemp("study")
    user = reproduce(rows, folder, ["habit"], "temporal", seeds=1)["case_user"]
    reproduce(rows, folder, MODELS, "temporal", user=user, settings={"epochs": 2}, quick=True)
    return folder


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="module")  # While it runs, Playwright has this thread's event loop.
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=[*quiet, "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture(scope="session")
def table():
    """The rows of one of a study's CSV files."""

    def table(folder, name):
        with (folder / "tables" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return table
