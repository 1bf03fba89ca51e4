"""A database as a log."""

import csv
import sqlite3
import threading
import traceback
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from uptdnet import UptdnetError, read_checkins
from uptdnet.data.reading import sql
from uptdnet.data.stored import fingerprint

ALL, VENUES = "SELECT * FROM checkins", "SELECT * FROM venues"
SCHEMA = """
CREATE TABLE venues
  (id uuid, name text, lat numeric, lon float8, categories text[], private bool, price numeric, wifi bool);
INSERT INTO venues SELECT md5(n::text)::uuid, 'Café "100%", ' || n, 38.7 + n / 1000.0, -9.14 + n / 3000.0::float8,
  CASE WHEN n > 0 THEN ARRAY['Beer, Wine & Spirits', 'Bar', NULL] END, nullif(n, 2) = 1, n * 1.50, n > 1
  FROM generate_series(0, 4) n;
CREATE TABLE checkins (user_id bigint, venue_id uuid, time timestamptz, about jsonb);
INSERT INTO checkins SELECT 9007199254740993 + n % 3, md5((n % 5)::text)::uuid,
  timestamptz '2024-03-01 09:00:00.25+00' + n * interval '25 hours', '{"a": 1}' FROM generate_series(1, 40) n;
INSERT INTO checkins VALUES (NULL, md5('1')::uuid, '2024-03-01'), (1, md5('1')::uuid, 'infinity');
CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM checkins RETURNING 1';
"""


@pytest.fixture(scope="module")
def address(postgres):
    address = postgres.new_database()
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute(SCHEMA)
    return address


@pytest.fixture
def lite(tmp_path):
    path = tmp_path / "app.db"
    users, times = [7, "7", "007", 2**62 + 1, 1.5, None], [1709283600, "2024-03-02 10:00:00", 1709483600.5]
    rows = [(user, f"p{n}", time, [38.71, "38.72", 39][n], -9.14) for user in users for n, time in enumerate(times)]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE checkins (user, poi, time, lat, lon)")
        connection.executemany("INSERT INTO checkins VALUES (?, ?, ?, ?, ?)", rows)
    return path


def exported(address, query, path):
    with (
        psycopg.connect(address) as connection,
        connection.cursor().copy(f"COPY ({query}) TO STDOUT CSV HEADER") as rows,
    ):
        path.write_bytes(b"".join(rows))
    return path


def same(one, other):
    return (fingerprint(one), one.dropped) == (fingerprint(other), other.dropped)


@pytest.mark.parametrize("time", ["time", "time::timestamp", "time::date", "extract(epoch FROM time)"])
def test_postgres_gives_the_log_of_its_csv_export(address, tmp_path, monkeypatch, time):
    monkeypatch.setattr(sql, "_ROWS_A_FETCH", 16)
    query = f"SELECT user_id, venue_id, {time} AS time, about, about FROM checkins WHERE '5%s' LIKE '5%'"
    log = read_checkins(address, query=f"{query}; -- all", places_query=f"{VENUES};")
    files = exported(address, query, tmp_path / "log.csv"), exported(address, VENUES, tmp_path / "venues.csv")
    assert same(log, read_checkins(files[0], places=files[1]))
    assert (len(log), log.dropped) == (40, {"no user id": 1, "unreadable time": 1})
    assert log.users.ids[0] == "9007199254740993"
    assert log.places.categories.ids == ["Bar", "Beer, Wine & Spirits"]
    assert sorted(log.places.private) == [-1, 0, 0, 0, 1]
    assert any("no user id: 1, first at row 41 of the result of --query" in note for note in log.notes)


def test_the_servers_settings_change_nothing(address):
    options = "?options=-cDateStyle%3DGerman%20-cTimeZone%3DAsia/Kolkata%20-cextra_float_digits%3D-9"
    assert same(*(read_checkins(each, query=ALL, places_query=VENUES) for each in (address, address + options)))


def test_sqlite_gives_the_log_of_its_csv_export(lite, tmp_path):
    with closing(sqlite3.connect(lite)) as connection, (tmp_path / "log.csv").open("w") as file:
        csv.writer(file).writerows([["user", "poi", "time", "lat", "lon"], *connection.execute(ALL)])
    rejected = tmp_path / "rejected.csv"
    log = read_checkins(f"sqlite:///{lite}", query=f"{ALL};", max_rejected=0.5, rejected=rejected)
    assert same(log, read_checkins(tmp_path / "log.csv", max_rejected=0.5))
    assert log.users.ids == ["007", "1.5", str(2**62 + 1), "7"]
    assert "the result of --query,16,no user id,,p0,1709283600" in rejected.read_text()
    blobs = read_checkins(f"sqlite:///{lite}", query="SELECT x'00ff' AS user, poi, time, lat, lon FROM checkins")
    assert blobs.users.ids == ["00ff"]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM checkins",
        "DELETE FROM checkins RETURNING *",
        "COMMIT; DELETE FROM checkins",
        "SELECT 1; COMMIT; DELETE FROM checkins; COMMIT",
        "WITH gone AS (DELETE FROM checkins RETURNING *) SELECT * FROM gone",
        "SELECT wipe()",
        "COMMIT",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'other.db' AS other",
    ],
)
def test_a_query_changes_nothing(address, lite, monkeypatch, query):
    monkeypatch.chdir(lite.parent)
    before = lite.read_bytes()
    for each in (address, f"sqlite:///{lite}"):
        with pytest.raises(UptdnetError, match="Give --places-query one SELECT"):
            read_checkins(each, query=ALL, places_query=query)
    assert (lite.read_bytes(), list(lite.parent.iterdir())) == (before, [lite])
    assert len(read_checkins(address, query=ALL, places_query=VENUES)) == 40


def test_both_queries_see_one_snapshot(postgres):
    address = postgres.new_database()
    with psycopg.connect(address, autocommit=True) as writer:
        writer.execute(SCHEMA + "SELECT pg_advisory_lock(1)")

        def delete_while_the_first_query_waits():
            while not writer.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone():
                pass
            writer.execute("DELETE FROM venues")
            writer.execute("SELECT pg_advisory_unlock(1)")

        threading.Thread(target=delete_while_the_first_query_waits, daemon=True).start()
        log = read_checkins(address, query=f"{ALL}, pg_advisory_xact_lock(1)", places_query=VENUES)
    assert len(log.places) == 5


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("{address}", {}, "add --query"),
        ("{address}", {"query": "SELECT * FROM checkin"}, 'relation "checkin" does not exist'),
        ("{address}", {"query": f"{ALL} WHERE false", "places_query": VENUES}, "no check-ins in the result"),
        ("{address}", {"query": ALL}, "no column for lat, lon"),
        ("{address}", {"query": "SELECT *, time FROM checkins"}, "two columns named 'time'"),
        ("{address}x", {"query": ALL}, "does not exist"),
        ("{wrong}", {"query": ALL}, "password authentication failed"),
        ("jdbc:{address}", {"query": ALL}, "looks like a database's address"),
        ("log.csv", {"places": "{address}"}, "--places-query"),
        ("log.csv", {"query": ALL}, "need a database"),
        ("sqlite:///missing.db", {"query": ALL}, "Cannot open missing.db"),
        ("app.db", {}, "Give it as sqlite:///app.db"),
    ],
)
def test_a_mistake_is_named_without_the_password(postgres, address, lite, monkeypatch, source, options, words):
    monkeypatch.chdir(lite.parent)
    names = {"address": address, "wrong": address.replace(postgres.password, f"{postgres.password}2")}
    with pytest.raises(UptdnetError, match=words) as caught:
        read_checkins(source.format(**names), **{key: value.format(**names) for key, value in options.items()})
    assert postgres.password not in "".join(traceback.format_exception(caught.value))
    assert list(lite.parent.iterdir()) == [lite]


def test_a_path_made_of_an_address_is_not_quoted(postgres, address):
    with pytest.raises(UptdnetError, match="as text") as caught:
        read_checkins(Path(address), query=ALL)
    assert postgres.password not in str(caught.value)


def test_a_database_that_is_down_is_named(postgres, address):
    postgres.stop()
    try:
        with pytest.raises(UptdnetError, match=f"Cannot open postgresql://127.0.0.1:{postgres.port}/.*refused"):
            read_checkins(address, query=ALL)
    finally:
        postgres.start()


def test_the_command_fits_from_a_database(run, postgres, address, tmp_path):
    model, rejected = tmp_path / "model.uptd", tmp_path / "rejected.csv"
    queries = ["--query", ALL, "--places-query", VENUES]
    done = run("fit", address, *queries, "--model", "popular", "--output", model, "--rejected", rejected)
    assert "on 40 check-ins" in done.stdout, done.stderr
    assert postgres.password not in done.stdout + done.stderr + rejected.read_text() + model.read_text("latin-1")
