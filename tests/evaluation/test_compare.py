"""Comparing a new model with the one that it would replace."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import uptdnet
from uptdnet import UptdnetError
from uptdnet.data.clock import DAY
from uptdnet.evaluation.unseen import Unseen


def until(log, share):
    return log.select(log.time <= np.quantile(log.time, share))


@pytest.fixture(scope="module")
def early(log):
    return until(log, 0.85)


@pytest.fixture(scope="module")
def habit(early):
    return uptdnet.fit(early, "habit")


def test_a_model_equals_itself(habit, early, log):
    result = uptdnet.compare(habit, habit, log, sample=100)
    assert (result["worse"], result["checkins"]) == (False, len(log) - len(early))
    assert list(result["modes"]) == ["suggest", "predict", "checkin"]
    for each in result["modes"].values():
        assert (each["difference"], each["interval"], each["overlap"], each["first_changed"]) == (0, [0, 0], 1, 0)
        assert each["old"] > 0
    assert result["modes"]["checkin"]["queries"] == 100
    assert result == uptdnet.compare(habit, habit, log, sample=100)
    assert result != uptdnet.compare(habit, habit, log, sample=100, seed=1)


def test_a_worse_model_fails_and_a_better_one_passes(habit, early, log):
    nearest = uptdnet.fit(early, "nearest")
    worse = uptdnet.compare(habit, nearest, log, sample=300)
    assert worse["worse"]
    assert "The new model is worse in" in str(worse)
    assert worse["modes"]["checkin"]["first_changed"] > 0.5
    assert not uptdnet.compare(nearest, habit, log, sample=300)["modes"]["checkin"]["worse"]
    assert not uptdnet.compare(habit, nearest, log, sample=300, tolerance=0.99)["worse"]


def test_a_missing_city_is_a_miss(habit, early, log):
    result = uptdnet.compare(habit, uptdnet.fit(early.select(early.city == 0), "habit"), log, sample=200)
    assert result["worse"]
    assert result["modes"]["checkin"]["unanswered"]["old"] == 0 < result["modes"]["checkin"]["unanswered"]["new"]
    assert "The new model lacks the city of" in str(result)


@pytest.mark.parametrize("mode", ["suggest", "predict", "checkin"])
def test_both_models_get_the_whole_history_and_nothing_later(habit, early, log, mode):
    older = until(log, 0.5)
    older = uptdnet.fit(older.select(older.user % 2 == 0), "habit")
    unseen = Unseen(older.log, early, log.select(log.time > early.time.max()))
    rows = unseen.rows[::5]
    assert len(unseen.log) == len(log)
    for model in (older, habit):
        for row, request in zip(rows, unseen.requests(model.log, rows, mode), strict=True):
            query, times = model.ask(request).query, log.time[log.span(log.user[row])]
            assert query.time <= log.time[row]
            assert query.history.time.tolist() == times[times < log.time[row]].tolist()


def test_rows_before_a_models_end_are_not_asked_although_it_lacks_them(habit, early, log):
    some = uptdnet.fit(log.select(log.user % 2 == 0), "habit")
    for old, new, on in [(habit, habit, early), (habit, some, log), (some, habit, log)]:
        with pytest.raises(UptdnetError, match=r"later than both models' own.*without its last days"):
            uptdnet.compare(old, new, on)


def test_a_wrong_date_in_a_model_costs_only_that_users_rows(early, log):
    spoiled = replace(early, time=np.append(early.time[:-1], early.time.max() + 900 * DAY))
    assert Unseen(spoiled, early, log).users >= Unseen(early, early, log).users - 1


def test_a_log_of_other_places_is_refused(habit, travellers):
    later = travellers.with_columns(poi="x" + pl.col("poi"), time=pl.col("time").dt.offset_by("1y"))
    with pytest.raises(UptdnetError, match="Neither model knows any place"):
        uptdnet.compare(habit, habit, later)


def test_the_exit_code_tells_the_verdict_from_an_error(run, habit, early, travellers, tmp_path):
    habit.save(old := tmp_path / "old.uptd")
    uptdnet.fit(early, "nearest").save(new := tmp_path / "new.uptd")
    with closing(sqlite3.connect(tmp_path / "app.db")) as connection, connection:
        connection.execute(f"CREATE TABLE checkins ({', '.join(travellers.columns)})")
        rows = travellers.with_columns(pl.col("time").dt.epoch("s")).rows()
        connection.executemany("INSERT INTO checkins VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    on = ["--on", f"sqlite:///{tmp_path}/app.db", "--query", "SELECT * FROM checkins", "--sample", 300]
    worse, equal = run("compare", old, new, *on, "--json"), run("compare", old, old, *on)
    assert (worse.returncode, json.loads(worse.stdout)["worse"]) == (3, True)
    assert (equal.returncode, "The new model is not worse" in equal.stdout) == (0, True)
    assert run("compare", old, new, "--on", old).returncode == 1


def test_an_address_in_place_of_a_model_is_not_quoted(habit, log):
    with pytest.raises(UptdnetError, match="looks like a database's address") as caught:
        uptdnet.compare(habit, "sqlite:///app.db?password=s3cret", log)
    assert "s3cret" not in str(caught.value)
