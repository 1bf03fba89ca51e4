"""The index stands apart from the weights."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import uptdnet
from uptdnet.index.index import Index
from uptdnet.index.summary import summarise

REQUEST = {"city": "Madrid", "user": "u0", "time": "2025-03-01T12:00:00Z"}


@pytest.fixture(scope="module")
def fitted(log):
    return uptdnet.fit(log, epochs=2)


def same_weights(one, other):
    return all(np.array_equal(array, other.model.state[name]) for name, array in one.model.state.items())


def test_the_weights_hold_nothing_that_grows_with_the_log(fitted, travellers):
    small = uptdnet.fit(travellers.head(50), epochs=1)
    assert {name: each.shape for name, each in small.model.state.items()} == {
        name: each.shape for name, each in fitted.model.state.items()
    }


def test_the_same_weights_work_on_another_log(fitted):
    other = uptdnet.read_checkins(uptdnet.synthetic_checkins(40, 200, 4, 2000, seed=9))
    listed = uptdnet.Recommender(fitted.model, other).recommend(REQUEST, city="Berlin")
    assert len(listed) == 10
    assert all(each.lat > 52 for each in listed)


def test_a_place_that_nobody_has_visited_changes_no_weight(fitted, travellers):
    table = pl.DataFrame({"poi": ["new"], "lat": 40.42, "lon": -3.7, "city": "Madrid", "category": "Zoo"})
    assert same_weights(fitted, uptdnet.fit(uptdnet.read_checkins(travellers, places=table), epochs=2))


def test_a_row_from_the_far_future_has_no_effect(fitted, travellers):
    stray = travellers.head(1).with_columns(time=datetime(2099, 1, 1, tzinfo=UTC))
    model = uptdnet.fit(pl.concat([travellers, stray]), epochs=2)
    assert model.recommend(REQUEST).recommendations == fitted.recommend(REQUEST).recommendations


def test_a_wrong_date_that_is_kept_does_not_make_the_index_forget_what_is_busy(log, travellers):
    stray = travellers.filter(city="Madrid").head(1).with_columns(time=datetime(2026, 6, 1, tzinfo=UTC))
    cities = (Index(each).city(1) for each in (log, uptdnet.read_checkins(pl.concat([travellers, stray]))))
    clean, strayed = (city.count(city.age < 0.2).sum() for city in cities)
    assert strayed == pytest.approx(clean, abs=2)


def test_one_account_with_a_flood_of_rows_moves_nothing_and_is_pointed_out(fitted, travellers, run, tmp_path):
    flood = travellers.sample(20_000, with_replacement=True, seed=0).with_columns(
        user=pl.lit("bot"), time=datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=20) * pl.int_range(pl.len())
    )
    pl.concat([travellers, flood]).write_parquet(tmp_path / "log.parquet")
    model = uptdnet.fit(tmp_path / "log.parquet", epochs=2)
    assert same_weights(fitted, model)
    assert model.recommend(REQUEST).recommendations == fitted.recommend(REQUEST).recommendations
    assert model.recommend(REQUEST, user="bot").basis == "stored history"
    assert "The account 'bot' has" in run("inspect", tmp_path / "log.parquet").stdout
    assert not summarise(fitted.log)["outlier_accounts"]


def test_inspect_says_how_each_category_was_taken(town):
    summary = summarise(uptdnet.read_checkins(town({"a": ("amenity=cafe", "ann"), "b": ("Xanadu", "ann")})))
    assert [(each["category"], each["kind"]) for each in summary["category_kinds"]] == [
        ("Xanadu", None),
        ("amenity=cafe", "food"),
    ]
    assert (summary["kinds"], summary["private_pois"]) == ({"food": 1, "unknown": 1}, 1)


@pytest.mark.parametrize("rows", [1, 100, 1_000])
def test_a_log_that_is_taken_in_parts_gives_the_same(travellers, monkeypatch, rows):
    def facts():
        log = uptdnet.read_checkins(travellers.drop("category"))
        index = Index(log)
        return log.homes, log.visitors, index.public, index.rows_in(0), index.rows_in(1)

    whole = facts()
    monkeypatch.setattr("uptdnet.data.log._ROWS_AT_ONCE", rows)
    monkeypatch.setattr("uptdnet.index.index._CITIES_BEFORE_SORTING", 0)
    assert all(map(np.array_equal, facts(), whole)) and 0 < whole[2].mean() < 1
