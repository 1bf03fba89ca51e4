"""The request contract, on a log small enough to work the answers out by eye."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uptdnet
from uptdnet import UptdnetError
from uptdnet.data.clock import to_iso

PLACES = {
    "bar": (30.270, -97.740, "Austin", "Bar"),
    "007": (30.271, -97.740, "Austin", "Coffee Shop"),
    "7": (30.400, -97.740, "Austin", "Bar"),
    "shop": (30.273, -97.740, "Austin", "Furniture / Home Store"),
    "house": (30.274, -97.740, "Austin", "Home (private)"),
    "desk": (30.275, -97.740, "Austin", "Office"),
    "pier": (37.800, -122.410, "San Francisco", "Pier"),
}
VISITS = {
    "ann": ["house", "desk", "bar", "desk", "007", "desk"],
    "bo": ["bar", "007", "7", "house", "shop"],
    "42": ["pier", "pier", "bar"],
    "cy": ["pier"],
}
START = datetime(2020, 1, 1, 12, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


@pytest.fixture(scope="module")
def model():
    rows = [(user, poi, day(n), *PLACES[poi]) for user, pois in VISITS.items() for n, poi in enumerate(pois)]
    columns = ["user", "poi", "time", "lat", "lon", "city", "category"]
    return uptdnet.fit(pl.DataFrame(rows, columns, orient="row"), "habit")


def pois(model, **request):
    return [each.poi for each in model.recommend({"city": "Austin", "mode": "checkin"} | request)]


def test_private_places_go_only_to_those_who_have_been_there(model):
    assert pois(model) == ["bar", "007", "7", "shop"]
    assert pois(model, user="42") == ["bar", "007", "7", "shop"]
    assert set(pois(model, user="ann")) == {"house", "desk", "bar", "007", "7", "shop"}
    assert {"house", "desk"} & set(pois(model, user="bo")) == {"house"}
    assert "house" not in pois(model, user="bo", time=day(3))
    assert pois(model, categories=["Home (private)", "Office"]) == []


def test_filters(model):
    assert pois(model, k=2) == ["bar", "007"]
    assert pois(model, user="42", new_only=True) == ["007", "7", "shop"]
    assert pois(model, exclude=["7", "pier", "unknown"]) == ["bar", "007", "shop"]
    assert pois(model, categories=["coffeeshop", "BAR"]) == ["bar", "007", "7"]
    assert pois(model, near={"lat": 30.27, "lon": -97.74}, radius_km=0.2) == ["bar", "007"]


def test_a_city_by_any_spelling_or_by_position(model):
    for where in {"city": "san francisco"}, {"city": "SanFrancisco "}, {"near": {"lat": 37.7, "lon": -122.3}}:
        assert model.recommend(where).city == "San Francisco"


def test_the_response_says_what_it_rests_on(model):
    sent = [{"poi": "7", "time": day(9)}]
    assert model.recommend(city="Austin", user=42).basis == "stored history"
    assert model.recommend(city="Austin", user="42", history=sent).basis == "stored and sent history"
    assert model.recommend(city="Austin", history=sent).basis == "sent history"
    assert model.recommend(city="Austin", history=sent, time=day(9)).basis == "the crowd alone"
    mistyped = model.recommend(city="Austin", user="042", categories=["Barr"])
    assert (mistyped.basis, mistyped.known_user) == ("the crowd alone", False)
    assert "no stored history" in mistyped.notes[0]
    assert "nearest names: Bar" in mistyped.notes[1]


def test_a_check_in_of_this_very_second_counts(model):
    assert pois(model, history=[{"poi": "shop", "time": datetime.now(UTC)}])[0] == "shop"


def test_a_time_without_a_zone_is_local(model):
    assert model.recommend(city="Austin", time="2020-07-01T12:00").time == "2020-07-01T17:00:00Z"
    asked = model.ask({"city": "Austin", "history": [{"poi": "pier", "time": "1970-01-01T00:00"}]})
    assert asked.query.history.time.tolist() == [8 * 3600 * 10**6]


def test_an_unknown_place_of_the_history_can_be_recommended(model):
    sent = [
        {"poi": "x", "time": day(8)},
        {"poi": "x", "time": day(7), "lat": 30.28, "lon": -97.7, "category": "Food Truck", "name": "Tacos"},
        {"poi": "nowhere", "time": day(9), "city": "Austin"},
        {"poi": "abroad", "time": day(9), "lat": 48.8, "lon": 2.3, "city": "Paris"},
    ]
    response = model.recommend(city="Austin", mode="checkin", history=sent)
    assert [each.poi for each in response] == ["x", "bar", "007", "7", "shop"]
    assert (response[0].lat, response[0].category, response[0].name, response[0].new) == (
        30.28,
        "Food Truck",
        "Tacos",
        False,
    )
    assert pois(model, history=sent, categories=["food truck"]) == ["x"]
    assert "x" not in pois(model, history=sent, exclude=["x"])


@given(st.lists(st.tuples(st.sampled_from([*PLACES, "a", "z"]), st.integers(-3, 6)), max_size=12))
def test_the_history_is_cleaned_as_a_log_is(model, sent):
    rows = [(day(0) + timedelta(minutes=5 * step), poi) for poi, step in sent]
    now = day(0) + timedelta(minutes=25)
    ordered = sorted({row for row in [*rows, (day(0), "pier")] if row[0] < now})
    expected = [
        poi
        for index, (time, poi) in enumerate(ordered)
        if not (index and ordered[index - 1][1] == poi and time - ordered[index - 1][0] <= timedelta(minutes=10))
    ]
    history = [{"poi": poi, "time": time} for time, poi in rows]
    asked = model.ask({"city": "Austin", "user": "cy", "time": now, "history": history})
    ids = model.log.places.ids.ids + [each.poi for each in asked.unknown]
    assert [ids[place] for place in asked.query.history.place] == expected


@pytest.mark.parametrize(
    ("request_", "field", "words"),
    [
        ({}, None, "give a city"),
        ({"city": "Austn"}, "city", "nearest names: Austin"),
        ({"near": {"lat": 0, "lon": 0}}, "near", "no place within 100 km"),
        ({"city": "Austin", "k": 1001}, "k", "1000"),
        ({"city": "Austin", "k": 0}, "k", "1"),
        ({"city": "Austin", "k": True}, "k", "not true or false"),
        ({"city": "Austin", "near": {"lat": True, "lon": 0}}, "near.lat", "not true or false"),
        ({"city": "Austin", "mode": "guess"}, "mode", "suggest"),
        ({"city": "Austin", "kinds": ["fod"]}, "kinds.0", "nearest: food"),
        ({"city": "Austin", "time": "01/02/2024"}, "time", "more than one order"),
        ({"city": "Austin", "usr": None}, "usr", "not permitted"),
        ({"city": "Austin", "usr": "1"}, "usr", "not permitted"),
        ({"city": "Austin", "user": 1.5}, "user", "string"),
        ({"city": "Austin", "time": "0001-01-01T00:00:00Z"}, "time", "year"),
        ({"city": "Austin", "radius_km": 1}, None, "needs near"),
        ({"city": "Austin", "near": {"lat": np.nan, "lon": 0}}, "near.lat", "finite"),
        ({"city": "Austin", "history": [{"poi": "x", "time": START, "lat": 1}]}, "history.0", "both lat and lon"),
        ("[" * 5000, None, "JSON"),
    ],
)
def test_a_bad_request_names_its_fault(model, request_, field, words):
    with pytest.raises(UptdnetError, match=words) as caught:
        model.recommend(request_)
    assert caught.value.field == field


def test_a_batch_keeps_its_order_and_goes_on_after_an_error(model):
    requests = [{"city": "Austin", "k": 1 + n % 3, "time": START} if n % 100 else {} for n in range(600)]
    for request, answer in zip(requests, model.recommend_many(requests), strict=True):
        assert answer == model.recommend(request) if request else isinstance(answer, UptdnetError)


@pytest.mark.parametrize(
    "time", [20250301, "20250301", "20250301193000", "2025-03-01 19:30:00+00", "1 Mar 2025 7:30 PM"]
)
def test_a_request_reads_a_time_as_a_log_does(model, time):
    row = {"user": "u", "poi": "bar", "time": time, "lat": 30.27, "lon": -97.74}
    (expected,) = uptdnet.read_checkins(pl.DataFrame([row])).time
    assert to_iso(expected).startswith("2025-03-0")
    assert model.ask({"city": "Austin", "time": time}).query.time == expected
    assert model.ask({"city": "Austin", "history": [{"poi": "bar", "time": time}]}).query.history.time == [expected]


def test_null_is_absent(model):
    nulls = dict.fromkeys(uptdnet.Request.model_fields) | {"city": "Austin", "time": START}
    assert model.recommend(nulls) == model.recommend(city="Austin", time=START)


def test_a_check_in_from_a_clock_that_is_a_little_ahead_counts_and_a_later_one_gets_a_note(model):
    now = datetime.now(UTC)
    sent = [{"poi": "bar", "time": now + timedelta(seconds=2)}, {"poi": "7", "time": now + timedelta(hours=3)}]
    response = model.recommend(city="Austin", history=sent, new_only=True)
    assert {each.poi for each in response} >= {"7"} and "bar" not in {each.poi for each in response}
    (note,) = response.notes
    assert "left out, since they are not before the request's time" in note and note.endswith(": 1.")


def test_an_empty_list_says_why(model):
    swapped = model.recommend(city="San Francisco", near={"lat": -77.0, "lon": 37.8}, radius_km=2)
    assert "km from near" in swapped.notes[0] and "beyond radius_km" in swapped.notes[1]
    assert "already visited" in model.recommend(city="San Francisco", user="cy", new_only=True).notes[0]


def test_a_swapped_position_is_pointed_out(log):
    response = uptdnet.fit(log, "popular").recommend(city="Lisbon", near={"lat": -9.16, "lon": 38.74}, radius_km=5)
    assert not response and "look swapped" in response.notes[0]


def test_a_response_names_its_mode_and_the_fit_that_gave_it(model, tmp_path):
    model.save(tmp_path / "model.uptd")
    response = uptdnet.load(tmp_path / "model.uptd").recommend(city="Austin")
    assert (response.mode, response.model) == ("suggest", model.info()["id"])
    others = [uptdnet.fit(model.log, "habit", seed=1), uptdnet.fit(model.log.select(model.log.user > 0), "habit")]
    assert len({response.model, *(each.recommend(city="Austin").model for each in others)}) == 3


@pytest.mark.parametrize("time", [1740857400, "1740857400", "1740857400000"])
def test_unix_time(model, time):
    assert model.recommend(city="Austin", time=time).time == "2025-03-01T19:30:00Z"


def test_scores_that_are_not_numbers_do_not_pass_for_an_empty_answer(model):
    class Spoiled(type(model.model)):
        def score(self, query):
            return np.where(np.arange(query.size) == 2, np.nan, 1)

    with pytest.raises(UptdnetError, match="not finite"):
        uptdnet.fit(model.log, Spoiled).recommend(city="Austin")
