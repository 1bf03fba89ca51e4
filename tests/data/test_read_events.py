"""Tables that mix visits with other events."""

import json
import re
import shlex

import polars as pl
import pytest

import uptdnet
from uptdnet import UptdnetError, read_checkins


def table(**columns):
    size = len(next(iter(columns.values())))
    rows = {"user": "u", "poi": [f"p{n}" for n in range(size)], "time": [1709283600 + 3600 * n for n in range(size)]}
    return pl.DataFrame(rows | {"lat": 38.71, "lon": -9.14} | columns)


@pytest.mark.parametrize("writer", ["write_csv", "write_ndjson", "write_parquet"])
def test_only_visits_are_kept(tmp_path, writer):
    rows = table(Event=["checkin", " Visit", "view", None, "checkin"], cancelled=[False, None, False, False, True])
    getattr(rows, writer)(tmp_path / "log")
    log = read_checkins(tmp_path / "log", visits={"event": ["CheckIn", "visit"], "cancelled": False})
    assert (log.places.ids.ids, log.dropped) == (["p0", "p1"], {"not a visit": 3})


def test_other_events_count_neither_for_nor_against_the_limit(tmp_path):
    rows, visits = table(event=["checkin"] * 10 + ["search"] * 90), {"event": "checkin"}
    searches = rows.with_columns(poi=pl.when(pl.col("event") == "checkin").then("poi"))
    assert read_checkins(searches, visits=visits, rejected=tmp_path / "bad.csv").dropped == {"not a visit": 90}
    assert len((tmp_path / "bad.csv").read_text().splitlines()) == 1
    with pytest.raises(UptdnetError, match="5 of 10 rows cannot be used"):
        read_checkins(rows.with_columns(user=pl.when(pl.int_range(100) >= 5).then("user")), visits=visits)


@pytest.mark.parametrize(
    ("columns", "listed", "option", "kept"),
    [
        ({"event": ["checkin", "view", "view", "save"]}, "view: 2, checkin: 1, save: 1", "event=checkin", 1),
        ({"Event Name": ["Checked In", "Restaurant Viewed"]}, "Restaurant Viewed: 1", "Event Name=Checked In", 1),
        ({"type": ["check_in", "placeView", "check_in"]}, "placeView: 1", "type=check_in", 2),
        ({"status": ["honoured", "honoured", None, "NO-SHOW"]}, "(empty): 1", "status=honoured,", 3),
        ({"is_cancelled": [0, 1, 0]}, "0: 2, 1: 1", "is_cancelled=false", 2),
        ({"deleted_at": [None, "2024-05-01 10:00", None]}, "(empty): 2", "deleted_at=false", 2),
    ],
)
def test_other_events_stop_reading_with_an_option_that_works(columns, listed, option, kept):
    rows = table(**columns)
    with pytest.raises(UptdnetError, match=re.escape(listed)) as caught:
        read_checkins(rows)
    assert f"--visits {shlex.quote(option)}, or add --all-visits" in str(caught.value)
    name, values = option.split("=")
    assert len(read_checkins(rows, visits={name: values.split(",")})) == kept
    assert len(read_checkins(rows, all_visits=True)) == len(rows)


@pytest.mark.parametrize(
    "columns",
    [
        {"type": ["restaurant", "view", "bike share", "museum", "bar"]},
        {"type": ["review", "tip", "checkin"]},
        {"event": ["Jazz night", "A Room with a View", None]},
        {"status": ["open", "closed"], "state": ["OK", "TX"]},
        {"cancelled": ["f", None], "deleted_at": [None, "0000-00-00 00:00:00"]},
        {"comment": ["view", "cancelled"]},
    ],
)
def test_no_false_alarm(columns):
    assert read_checkins(table(**columns)).dropped == {}


def test_the_other_columns_are_checked_on_the_visits_alone():
    visits = {"event": ["checkin"]}
    assert len(read_checkins(table(event=["checkin", "save"], deleted=[False, True]), visits=visits)) == 1
    with pytest.raises(UptdnetError, match="--visits deleted=false"):
        read_checkins(table(event=["checkin", "checkin"], deleted=[False, True]), visits=visits)


def test_each_of_two_columns_of_one_name_is_checked(read):
    text = table(status=["open", "open"], second=["done", "cancelled"]).write_csv().replace("second", "status")
    with pytest.raises(UptdnetError, match=re.escape("--visits 'status (2)=done'")):
        read(text)
    assert len(read(text, visits={"status (2)": "done"})) == 1


@pytest.mark.parametrize(
    ("visits", "words"),
    [
        ({"evnt": "checkin"}, "no column 'evnt'. The nearest are: event"),
        ({"event": ["checkin", "veiw"]}, "no row has 'veiw' as its event. The nearest are: view"),
        ({"event": "checkin", "poi": "p1"}, "No row has a visit's value in every column"),
        ("checkin", "takes columns with their values"),
    ],
)
def test_a_wrong_column_or_value_is_named(visits, words):
    with pytest.raises(UptdnetError, match=words):
        read_checkins(table(event=["checkin", "view"]), visits=visits)


def test_a_model_file_beside_the_events_is_taken_whole(tmp_path):
    uptdnet.fit(table(user=["a", "b"]), "popular").save(tmp_path / "old.uptd")
    assert (
        len(read_checkins([tmp_path / "old.uptd", table(event=["checkin", "view"])], visits={"event": "checkin"})) == 3
    )


def test_the_option_may_be_repeated(run, tmp_path):
    table(event=["a", "b", "c", "d", "a"], deleted_at=[None] * 4 + ["2024-05-01"]).write_csv(tmp_path / "log.csv")
    visits = ["--visits", "event=a,b", "--visits", "event=c", "--visits", "deleted_at="]
    assert json.loads(run("inspect", tmp_path / "log.csv", *visits, "--json").stdout)["dropped"] == {"not a visit": 2}
