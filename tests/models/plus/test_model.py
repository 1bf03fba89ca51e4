"""The default model, on planted data."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uptdnet
from uptdnet.data.clock import to_datetime
from uptdnet.data.geo import distance_km
from uptdnet.data.splits import by_time
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.models.plus import examples
from uptdnet.models.plus.batch import CHECKIN, batch_of
from uptdnet.models.plus.features import describe
from uptdnet.models.plus.features.lately import BUSY_NOW, JUST_NOW, NEW, THIS_WEEK, TODAY
from uptdnet.models.plus.inputs import Inputs
from uptdnet.models.plus.model import UptdnetPlus
from uptdnet.models.plus.settings import PlusSettings
from uptdnet.models.query import LONGEST_HISTORY
from uptdnet.recommender import request as limits

NOW = datetime(2025, 1, 25, 19, tzinfo=UTC)
COUNTING = ["popular", "habit", "markov", "nearest"]


@pytest.fixture(scope="module")
def rows():
    return uptdnet.synthetic_checkins(users=150, places=500, cities=2, checkins=9000, seed=5)


@pytest.fixture(scope="module")
def model(rows):
    return uptdnet.fit(rows, epochs=3)


def visits(pois, start=NOW - timedelta(days=40), every=timedelta(days=1)):
    return [{"poi": poi, "time": start + number * every} for number, poi in enumerate(pois)]


def places_of(rows, city, category):
    return rows.filter(city=city, category=category)["poi"].unique().sort().to_list()


def answers(model, **request):
    return {
        each.poi: each
        for each in model.recommend({"city": "Madrid", "time": NOW, "k": 1000, "mode": "checkin"} | request)
    }


def chance_of(category, found):
    return sum(each.score for each in found.values() if each.category == category)


def reviews(rows):
    return rows.unique(["user", "poi"], keep="first", maintain_order=True).with_columns(
        pl.col("time").dt.truncate("1d")
    )


def landmarks(rows):
    """Three check-ins in four are at one of a city's three landmarks, whoever and whenever."""
    random = np.random.default_rng(0)
    marks = rows.unique("poi", keep="first", maintain_order=True).group_by("city", maintain_order=True).head(3)
    chosen = marks[random.choice(3, len(rows), p=[0.6, 0.3, 0.1]) + 3 * (rows["city"] != marks["city"][0]).to_numpy()]
    swapped = pl.Series(random.random(len(rows)) < 0.75)
    return rows.with_columns(
        chosen[name].zip_with(swapped, rows[name]) for name in chosen.columns if name not in ("user", "time")
    )


@pytest.mark.parametrize("kind", [pl.DataFrame.clone, lambda rows: rows.drop("category"), reviews, landmarks])
def test_no_counting_baseline_beats_it_on_any_slice(rows, kind):
    models = {name: name for name in COUNTING} | {"plus": UptdnetPlus(epochs=3)}
    figures = uptdnet.evaluate(kind(rows), models, withhold_users=0.25)["models"]["plus"]
    assert figures["slices"]["withheld"]["queries"] > 50
    for title, part in ({"all": figures} | figures["slices"]).items():
        for rival in COUNTING if part["queries"] >= 200 else ():
            assert part["differences"][rival]["interval"][1] > 0, (title, rival)
    assert all(figures["differences"][rival]["mrr"] > -0.01 for rival in COUNTING)


def test_home_taste_carries_to_a_city_never_visited(model, rows):
    drinker, reader = (answers(model, history=visits(places_of(rows, "Lisbon", each))) for each in ("Bar", "Bookshop"))
    assert chance_of("Bar", drinker) > 1.5 * chance_of("Bar", reader)
    assert chance_of("Bookshop", reader) > 1.5 * chance_of("Bookshop", drinker)


def test_a_group_that_is_switched_off_has_no_effect(rows):
    model = uptdnet.fit(rows, epochs=1, without="taste-home, taste-here, sequence")
    abroad = {"lat": 48.86, "lon": 2.35}
    drinker, reader = (
        answers(model, history=[each | abroad | {"category": category} for each in visits("abcdef")])
        for category in ("Bar", "Bookshop")
    )
    assert drinker == reader


@pytest.mark.parametrize("mode", ["suggest", "predict", "checkin"])
def test_scores_are_probabilities_among_the_candidates(model, mode):
    everything, bars = (answers(model, user="u0", mode=mode, categories=each) for each in ([], ["Bar"]))
    assert sum(each.score for each in everything.values()) == pytest.approx(1)
    for each in bars.values():
        assert each.score == pytest.approx(everything[each.poi].score / chance_of("Bar", everything), rel=1e-3)


def test_a_filtered_request_has_its_own_candidates_scored_in_full(model):
    narrow = uptdnet.Recommender(UptdnetPlus(shortlist=20).restore(model.model.state), model.log)
    request = {"user": "u0", "categories": ["Bookshop"], "k": 5}
    found, expected = answers(narrow, **request), answers(model, **request)
    assert {poi: each.score for poi, each in found.items()} == pytest.approx(
        {poi: each.score for poi, each in expected.items()}
    )


def test_each_mode_answers_its_own_question():
    """After the museum, one in four has a coffee at once. The rest check in next at their hotel, hours later."""
    random, rows = np.random.default_rng(0), []
    for user, day in product(range(40), range(20)):
        time = datetime(2024, 1, 1, 12, tzinfo=UTC) + timedelta(days=day, minutes=user)
        after = ("Cafe", timedelta(minutes=20)) if random.random() < 0.25 else ("Hotel", timedelta(hours=8))
        for poi, later in ("Museum", timedelta()), after:
            rows.append((f"u{user}", poi, time + later, 40.42 + len(poi) / 1000, -3.7, poi))
    model = uptdnet.fit(pl.DataFrame(rows, ["user", "poi", "time", "lat", "lon", "category"], orient="row"))
    history = visits(["Museum"], NOW.replace(hour=12))
    request = {"city": "Madrid", "history": history, "time": NOW.replace(hour=12, minute=20), "new_only": True}
    assert model.recommend(request, mode="checkin")[0].poi == "Cafe"
    assert model.recommend(request, mode="predict", time=NOW.replace(hour=12, second=1))[0].poi == "Hotel"
    assert [each.poi for each in model.recommend(request)] == ["Cafe"]


def test_explaining_needs_no_earlier_scoring(model):
    query, fresh = (model.ask({"city": "Madrid", "user": "u0", "time": NOW}).query for _ in range(2))
    slots = [*np.argsort(-model.model.score(query))[[0, 1, -1]].tolist()]
    assert model.model.explain(fresh, slots) == model.model.explain(query, slots)
    assert all(model.model.explain(fresh, slots))


@pytest.mark.parametrize("user", [None, "u0", "u1", "u2"])
def test_each_suggestion_has_reasons_that_tell_it_apart(model, user):
    reasons = [tuple(each.reasons) for each in model.recommend(city="Madrid", user=user, time=NOW)]
    assert all(1 <= len(each) <= 3 for each in reasons)
    assert len(set(reasons)) == 10


def test_weights_find_their_features_by_name(model):
    state, order = dict(model.model.state), np.arange(len(model.model.weights.first))
    candidate, query = json.loads(state["features"].tobytes())
    order[:2], linear = (1, 0), state["control"].shape[1] - len(order)
    swapped = dict(list(candidate.items())[each] for each in order)
    state |= {
        name: state[name][..., np.append(np.arange(linear), linear + order)] for name in ("control", "control_bias")
    }
    state |= {
        "first": state["first"][order],
        "features": np.frombuffer(json.dumps([swapped, query]).encode(), np.uint8),
    }
    asked = model.ask({"city": "Madrid", "user": "u0", "time": NOW}).query
    np.testing.assert_allclose(UptdnetPlus().restore(state).score(asked), model.model.score(asked), atol=1e-4)
    state["features"] = np.frombuffer(json.dumps([{"dropped": None}, query]).encode(), np.uint8)
    assert not UptdnetPlus().fits_code(state)


@pytest.mark.parametrize("people", [1, 2, 3])
def test_no_link_or_reason_rests_on_fewer_than_three_other_people(model, rows, people):
    """The same people at a clinic and a motel: the one straight after the other, or on days far apart."""
    spot, start = rows.filter(city="Madrid").row(0, named=True), datetime(2024, 3, 1, 12, tzinfo=UTC)

    def motel(linked, user=None):
        stops = [
            spot
            | {"poi": poi, "category": poi, "name": poi, "user": f"x{n}" if poi == "Motel" or linked else f"y{n}"}
            | {"time": start + timedelta(days=day, minutes=40 * (poi == "Motel"))}
            for n in range(people)
            for day in range(20)
            for poi in ("Clinic", "Motel")
        ]
        log = uptdnet.read_checkins(pl.concat([rows, pl.DataFrame(stops, rows.schema)]), all_public=True)
        served, history = uptdnet.Recommender(model.model, log), visits(["Clinic"], NOW - timedelta(minutes=30))
        query = served.ask({"city": "Madrid", "time": NOW, "history": history, "user": user}).query
        slot = log.places.ids.number("Motel") - query.span.start
        values = describe(batch_of([query]), np.array([[slot]], np.int32)).values[:, 0, 0]
        scaling = Inputs.without(()).candidate
        links = [
            values[row] for row, each in zip(scaling.rows, scaling.features, strict=True) if each.group == "sequence"
        ]
        return any(links), any(
            "went here" in each for each in answers(served, history=history, user=user)["Motel"].reasons
        )

    linked, told = motel(linked=True)
    assert linked == (people == 3) >= told
    assert motel(linked=True, user="x0") == motel(linked=False) == (False, False)


def test_on_a_real_log_no_reason_counts_fewer_than_three_people(washington_baltimore):
    log, model = washington_baltimore, uptdnet.fit(washington_baltimore, epochs=2)
    requests = (
        {"city": log.places.cities[log.city[row]], "time": NOW, "mode": ("suggest", "predict")[row % 2]}
        | {"history": visits([log.places.ids[log.place[row]]], NOW - timedelta(minutes=30))}
        for row in range(0, len(log), 29)
    )
    reasons = [why for response in model.recommend_many(requests) for each in response for why in each.reasons]
    assert any("went here next" in why for why in reasons)
    assert min(map(int, re.findall(r"(\d+) (?:people|have been)", " ".join(reasons)))) == 3


@pytest.mark.parametrize("people", [1, 2, 3])
def test_a_place_is_busy_now_only_with_three_other_people(rows, people):
    spot, time = rows.filter(city="Madrid").row(0, named=True), datetime(2024, 6, 1, 12, tzinfo=UTC)
    stops = [
        spot | {"poi": "clinic", "user": f"x{n % people}", "time": time - timedelta(hours=n + 1)} for n in range(6)
    ]
    served = uptdnet.fit(pl.concat([rows, pl.DataFrame(stops, rows.schema)]), "popular")
    query = served.ask({"city": "Madrid", "time": time}).query
    slot = np.array([[served.log.places.ids.number("clinic") - query.span.start]], np.int32)
    values = describe(batch_of([query]), slot).values
    assert (values[BUSY_NOW].item() > 0) == (people == 3)
    assert not values[[JUST_NOW, TODAY, THIS_WEEK, NEW]].any()


def test_it_learns_that_people_go_where_others_have_just_been(rows):
    """Every other day three people meet at a different place, an hour apart."""
    spots, start = rows.filter(city="Madrid").unique("poi", maintain_order=True), datetime(2024, 1, 2, tzinfo=UTC)
    meetings = [
        spots.row(day, named=True)
        | {"user": f"u{(7 * day + hour) % 150}", "time": start + timedelta(2 * day, hours=hour)}
        for day in range(180)
        for hour in range(3)
    ]
    fitted = uptdnet.fit(pl.concat([rows, pl.DataFrame(meetings, rows.schema)]), epochs=3)
    scores = []
    for age in timedelta(days=13), timedelta(hours=1):
        live = uptdnet.Recommender(fitted.model, fitted.log)
        live.observe([{"user": "u1", "poi": spots["poi"][-1], "time": NOW + timedelta(days=20) - age}])
        scores.append(answers(live, user="u2", mode="checkin", time=NOW + timedelta(days=20))[spots["poi"][-1]].score)
    assert scores[1] > 2 * scores[0]


def test_one_persons_route_is_not_learned_either(rows):
    spot, start = rows.filter(city="Madrid").row(0, named=True), datetime(2024, 3, 1, 12, tzinfo=UTC)
    stops = [
        spot
        | {
            "poi": poi,
            "category": poi,
            "user": "x",
            "lat": spot["lat"] + 0.03 * at,
            "time": start + timedelta(days=day, hours=at),
        }
        for day in range(20)
        for at, poi in enumerate(("Clinic", "Motel"))
    ]
    model = uptdnet.fit(
        uptdnet.read_checkins(pl.concat([rows, pl.DataFrame(stops, rows.schema)]), all_public=True), epochs=3
    )
    for mode in "predict", "checkin":
        assert answers(model, history=visits(["Clinic"], NOW - timedelta(hours=1)), mode=mode)["Motel"].score < 0.01


def test_the_probabilities_are_calibrated(rows):
    benchmark = make_benchmark(uptdnet.read_checkins(rows))
    fitted, said, happened = fit_on(benchmark, UptdnetPlus(epochs=3)), 0, 0
    for query, target, _ in benchmark.questions():
        chances = np.exp(fitted.score(query).astype(float))
        top = np.argsort(-chances)[:10]
        said, happened = said + chances[top].sum() / chances.sum(), happened + (target in top)
    assert said == pytest.approx(happened, rel=0.2)


@pytest.mark.parametrize("words", ["you have been here", "m from your last stop", "you like", "this hour"])
def test_removing_the_evidence_that_a_reason_names_lowers_the_score(model, rows, words):
    last = visits(places_of(rows, "Madrid", "Park")[:1], NOW - timedelta(hours=2))
    request, without = {
        "you have been here": ({"history": visits(places_of(rows, "Madrid", "Restaurant")[:3] * 2)}, {}),
        "m from your last stop": ({"history": last}, {"history": [last[0] | {"poi": "far", "lat": 40.7, "lon": -3.7}]}),
        "you like": ({"history": visits(places_of(rows, "Lisbon", "Bar"))}, {}),
        "this hour": ({}, {"time": NOW - timedelta(hours=11)}),
    }[words]
    named = [each for each in answers(model, k=10, **request).values() if any(words in why for why in each.reasons)]
    assert named
    for each in named:
        assert answers(model, **without)[each.poi].score < each.score


def test_reasons_state_true_figures(model, rows):
    poi = places_of(rows, "Madrid", "Bar")[0]
    found = answers(model, history=visits([poi] * 5, NOW - timedelta(days=4, hours=1)))
    assert "you have been here 5 times" in found[poi].reasons
    stated = [(each, reason.split()) for each in found.values() for reason in each.reasons if "m from your" in reason]
    assert stated
    for each, (figure, unit, *_) in stated:
        km = distance_km(each.lat, each.lon, found[poi].lat, found[poi].lon)
        assert float(figure) / (1000 if unit == "m" else 1) == pytest.approx(km, abs=0.011 if unit == "m" else 0.051)


@pytest.mark.parametrize("user", [None, "u0", "u1"])
def test_near_is_the_present_position(model, rows, user):
    madrid = rows.filter(city="Madrid").sort("lat")
    for here, there in (madrid[0], madrid[-1]), (madrid[-1], madrid[0]):
        near = {"lat": here["lat"].item(), "lon": here["lon"].item()}
        found = model.recommend(near=near, user=user, time=NOW, new_only=True, k=5)
        to_here, to_there = (
            np.median([distance_km(each.lat, each.lon, spot["lat"].item(), spot["lon"].item()) for each in found])
            for spot in (here, there)
        )
        assert to_here < 0.25 * to_there


def test_years_later_the_answer_is_much_like_that_of_months_later(model):
    months, years = (
        {each.poi for each in model.recommend(city="Madrid", user="u0", time=NOW + timedelta(weeks=weeks))}
        for weeks in (52, 52 * 30)
    )
    assert len(months & years) >= 8


def test_a_place_that_nobody_has_visited_is_recommended_by_position_and_category(rows):
    spot = rows.filter(city="Madrid", category="Bar").row(0, named=True)
    opened = [("bar", 0.0002, "Bar"), ("gym", 0.0002, "Gym"), ("far bar", 0.15, "Bar")]
    table = pl.DataFrame(
        {"poi": poi, "lat": spot["lat"] + north, "lon": spot["lon"], "city": "Madrid", "category": category}
        for poi, north, category in opened
    )
    model = uptdnet.fit(uptdnet.read_checkins(rows, places=table), epochs=3)
    history = visits(places_of(rows, "Lisbon", "Bar")) + visits([spot["poi"]], NOW - timedelta(hours=1))
    found = answers(model, history=history)
    assert found["bar"].score > 2 * max(found["gym"].score, found["far bar"].score)
    assert "bar" in list(found)[: len(found) // 6]


def test_a_log_of_200_rows_gives_a_useful_model(rows):
    few = rows.filter(pl.col("user").is_in(["u0", "u1", "u2", "u3"])).head(200)
    favourite = few.filter(user="u0", city="Lisbon")["poi"].mode().sort()[0]
    assert favourite in [
        each.poi for each in uptdnet.fit(few).recommend(city="Lisbon", user="u0", mode="predict", k=15)
    ]


def test_a_very_long_history_does_not_spoil_training(rows):
    here = rows.filter(city="Lisbon").unique("poi", keep="first", maintain_order=True)
    # Each of a few people opens and closes one in a town that nobody else visits.
    own = here.head(20).with_columns(poi="own " + pl.col("poi"), city=pl.lit("Elsewhere"))
    trail = pl.concat([own, here[np.arange(LONGEST_HISTORY + 100) % 50], own])
    trail = trail.with_columns(time=datetime(2024, 1, 1, tzinfo=UTC) + pl.duration(hours=pl.int_range(pl.len())))
    table = pl.concat(trail.with_columns(user=pl.lit(user)) for user in "ab")
    model = uptdnet.fit(uptdnet.read_checkins(table, columns={"city": "city"}), epochs=1, examples=5000)
    assert all(np.isfinite(each).all() for each in model.model.weights)


def test_an_unknown_place_from_before_a_very_long_history_is_still_a_candidate(model):
    spot = {"lat": 40.6, "lon": -3.9}
    history = [{"poi": "mine", "time": NOW - timedelta(days=400), **spot}]
    history += visits([f"p{n % 50}" for n in range(LONGEST_HISTORY + 1)], NOW - timedelta(days=300), timedelta(hours=1))
    assert list(answers(model, history=history, near=spot, radius_km=0.1)) == ["mine"]


def _long(sizes, make):
    return st.builds(
        lambda size, seed: make(size, np.random.default_rng(seed)), st.sampled_from(sizes), st.integers(0, 9)
    )


def _history(size, random):
    """Known and unknown places of both cities, with the rare ones at the start, where a cut falls."""
    ids = [*random.choice(["x", "y", "p0", "p499"], 3), *(f"p{n}" for n in random.integers(250, size=size))][:size]
    about = {"x": {"lat": 40.5, "lon": -3.8, "category": "Bar"}, "y": {"city": "Madrid"}}
    step = timedelta(seconds=int(random.choice([0, 700, 90_000])))
    return [{"poi": poi, "time": NOW - step * (size - n)} | about.get(poi, {}) for n, poi in enumerate(ids)]


def _ids(size, random):
    return [f"p{n}" for n in random.integers(600, size=size)]


@given(
    st.fixed_dictionaries(
        {
            "city": st.sampled_from(["Madrid", "Lisbon"]),
            "mode": st.sampled_from(["suggest", "predict", "checkin"]),
            "history": _long([0, 1, 3, LONGEST_HISTORY, LONGEST_HISTORY + 1, LONGEST_HISTORY + 3], _history),
            "time": st.sampled_from([NOW + timedelta(seconds=1), datetime(1900, 1, 1), datetime(2999, 12, 31)]),
            "k": st.sampled_from([1, 10, 127, 251, limits.MAX_K]),
        },
        optional={
            "user": st.just("u0"),
            "new_only": st.booleans(),
            "near": st.sampled_from([(40.5, -3.8), (90, 180), (-90, -180)]).map(
                lambda at: {"lat": at[0], "lon": at[1]}
            ),
            "exclude": _long([1, limits.MAX_EXCLUDE], _ids),
            "candidates": _long([0, 1, limits.MAX_K], _ids),
            "like": _long([1, limits.MAX_TASTES], _ids),
            "interests": st.just(["Bar", "culture"]),
            "max_per_category": st.sampled_from([1, limits.MAX_K]),
        },
    ),
    st.sampled_from([None, 0.01, 1e9]),
)
def test_requests_near_every_limit_stay_within_bounds(model, request, radius):
    assert os.environ["NUMBA_BOUNDSCHECK"] == "1"
    request |= {"radius_km": radius} if "near" in request else {}
    alone, (_, together) = model.recommend(request), model.recommend_many([{"city": request["city"]}, request])
    assert alone == together
    assert len({each.poi for each in alone}) == len(alone) <= request["k"]
    assert all(0 <= each.score <= 1 and each.reasons for each in alone)
    assert alone or alone.notes


def test_training_sees_the_inputs_that_a_request_gets(log, monkeypatch):
    log = uptdnet.read_checkins(log, all_public=True)
    past, inputs, places = by_time(log), Inputs.without(()), log.places
    rows = np.flatnonzero(~past)[::25]
    monkeypatch.setattr(examples, "_folds", lambda *_: [examples.Fold(past, rows, np.full(len(rows), CHECKIN))])
    monkeypatch.setattr(examples, "_SHORT_HISTORY", (0, 0, 0))
    monkeypatch.setattr(examples, "_POSITIONED", 0)
    made = examples.make_examples(log, PlusSettings(), np.random.default_rng(0))
    served = uptdnet.fit(log.with_rows(past), "popular")
    for row, context, candidates in zip(rows, made.context, made.inputs, strict=True):
        own = log.span(log.user[row])
        history = [
            {"poi": places.ids[at], "time": to_datetime(time)}
            for at, time in zip(log.place[own], log.time[own], strict=True)
        ]
        request = {"user": log.users[log.user[row]], "city": places.cities[log.city[row]], "history": history}
        query = served.ask(request | {"time": to_datetime(log.time[row]), "mode": "checkin"}).query
        found = describe(batch_of([query]), np.array([[log.place[row] - query.span.start]], np.int32))
        np.testing.assert_allclose(inputs.candidate(found.values)[0, 0], candidates[0] * examples.STEP, atol=0.002)
        np.testing.assert_allclose(inputs.query(found.context)[0], context, atol=1e-5)


def test_a_cut_off_cache_file_is_compiled_again(tmp_path):
    script = tmp_path / "loops.py"
    script.write_text("from uptdnet.compiled import compiled\nprint(compiled(lambda x: x + 1)(1))")
    for suffix in None, "nbi", "nbc", None:
        for file in (tmp_path / "cache").rglob(f"*.{suffix}"):
            file.write_bytes(file.read_bytes()[:40])
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DEBUG_CACHE": "1"}
        printed = subprocess.check_output([sys.executable, script], env=environment, text=True)
        assert printed.endswith("2\n")
    assert "data loaded" in printed


def test_a_change_to_any_source_file_changes_the_caches_key(tmp_path):
    package = shutil.copytree(
        Path(uptdnet.__file__).parent, tmp_path / "uptdnet", ignore=shutil.ignore_patterns("__pycache__")
    )
    command, keys = [sys.executable, "-c", "from uptdnet.compiled import _SUFFIX; print(_SUFFIX)"], set()
    for name in "data/clock.py", "data/geo.py", "index/privacy.py":
        with (package / name).open("a") as file:
            file.write("# changed\n")
        keys.add(subprocess.check_output(command, cwd=tmp_path))
    assert len(keys) == 3
