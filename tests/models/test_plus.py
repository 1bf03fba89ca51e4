"""The default model, on planted data."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import torch

import uptdnet
from uptdnet.data.clock import to_datetime
from uptdnet.data.geo import distance_km
from uptdnet.data.splits import by_time
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.models.plus.case import LONGEST_HISTORY
from uptdnet.models.plus.crowd import Atlas
from uptdnet.models.plus.model import UptdnetPlus
from uptdnet.models.plus.network import Weights, glance_at, look_closer, take_stance
from uptdnet.models.plus.rehearsal import make_examples
from uptdnet.models.plus.training import train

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
    return {each.poi: each for each in model.recommend({"city": "Madrid", "time": NOW, "k": 1000} | request)}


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


def test_scores_are_probabilities_that_filters_leave_alone(model):
    everything = answers(model, user="u0")
    assert 0.98 < sum(each.score for each in everything.values()) <= 1 + 1e-6
    for each in answers(model, user="u0", new_only=True, categories=["Bar"]).values():
        assert (each.score, each.reasons) == (everything[each.poi].score, everything[each.poi].reasons)
    assert max(len(each.reasons) for each in everything.values()) == 3


def test_the_probabilities_are_calibrated(rows):
    benchmark = make_benchmark(uptdnet.read_checkins(rows))
    fitted, said, happened = fit_on(benchmark, UptdnetPlus(epochs=3)), 0, 0
    for query, target, _ in benchmark.questions():
        chances = np.exp(fitted.score(query).astype(float))
        top = np.argsort(-chances)[:10]
        said, happened = said + chances[top].sum() / chances.sum(), happened + (target in top)
    assert said == pytest.approx(happened, rel=0.2)


@pytest.mark.parametrize("words", ["you have been here", "m from your last stop", "kind of place", "this hour"])
def test_removing_the_evidence_that_a_reason_names_lowers_the_score(model, rows, words):
    last = visits(places_of(rows, "Madrid", "Park")[:1], NOW - timedelta(hours=2))
    request, without = {
        "you have been here": ({"history": visits(places_of(rows, "Madrid", "Restaurant")[:3] * 2)}, {}),
        "m from your last stop": ({"history": last}, {"history": [last[0] | {"poi": "far", "lat": 40.7, "lon": -3.7}]}),
        "kind of place": ({"history": visits(places_of(rows, "Lisbon", "Bar"))}, {}),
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
    assert "bar" in list(found)[:20]


def test_a_log_of_200_rows_gives_a_useful_model(rows):
    few = rows.filter(pl.col("user").is_in(["u0", "u1", "u2", "u3"])).head(200)
    favourite = few.filter(user="u0", city="Lisbon")["poi"].mode().sort()[0]
    assert favourite in [each.poi for each in uptdnet.fit(few).recommend(city="Lisbon", user="u0", k=15)]


@pytest.mark.parametrize("city", ["Lisbon", "A town with no other place"])
def test_a_return_to_a_place_last_visited_beyond_the_history_that_is_read_does_not_spoil_training(rows, city):
    here = rows.filter(city="Lisbon").unique("poi", keep="first", maintain_order=True)
    # One person opens and closes a very long history at places that nobody else visits.
    secret = here.head(60).with_columns(poi="own " + pl.col("poi"), city=pl.lit(city))
    trail = pl.concat([secret, here[np.arange(LONGEST_HISTORY + 100) % 50], secret])
    start = datetime(2024, 1, 1, tzinfo=UTC)
    trail = trail.with_columns(user=pl.lit("heavy"), time=start + pl.duration(hours=pl.int_range(pl.len())))
    log = uptdnet.read_checkins(pl.concat([rows.head(600), trail]))
    listed = np.array([not each.startswith("own") for each in log.places.ids.ids])
    asked = np.flatnonzero(~listed[log.place])
    examples = make_examples(Atlas(log), [(listed[log.place], listed, asked[60:])], np.random.default_rng(0), scant=0)
    weights = train(examples, UptdnetPlus().settings, 0, "cpu")
    assert all(np.isfinite(each).all() for each in weights.values())


def test_training_sees_the_inputs_that_a_request_gets(log):
    """An example from a rehearsal, against a request to a model of the rehearsal's rows alone."""
    past = by_time(log)
    served = uptdnet.fit(log.select(past), epochs=1)
    weights = Weights(*map(torch.from_numpy, served.model.weights))
    atlas, places = Atlas(log), log.places
    listed = np.bincount(log.place[past], minlength=len(places)) > 0
    rows = np.flatnonzero(~past & listed[log.place])[::25]
    examples = make_examples(atlas, [(past, listed, rows)], np.random.default_rng(0), scant=0)
    for row, context, candidates in zip(rows, examples.contexts, examples.candidates, strict=True):
        own = log.span(log.user[row])
        history = [
            {"poi": places.ids[place], "time": to_datetime(time), "lat": places.lat[place], "lon": places.lon[place]}
            | {"category": places.categories[places.category[place]]}
            for place, time in zip(log.place[own], log.time[own], strict=True)
        ]
        request = {"user": log.users[log.user[row]], "city": places.cities[log.city[row]], "history": history}
        query = served.ask(request | {"time": to_datetime(log.time[row])}).query
        slot = served.log.places.ids.number(places.ids[log.place[row]]) - query.span.start
        _, looks = served.model.look([query], [slot])
        np.testing.assert_allclose(candidates[0].float(), looks.places[0, looks.counts[0]], atol=0.02)
        stance = take_stance(weights, context.clamp(weights.lowest, weights.highest)[None])
        np.testing.assert_allclose(stance, looks.stances[0], atol=0.002)
        # PyTorch and compiled code agree on the scores too.
        inputs = torch.from_numpy(looks.places[0, : looks.counts[0]])
        trained = glance_at(stance, inputs) + look_closer(weights, stance, inputs)
        assert np.ptp(trained.numpy() - served.model.score(query)[looks.slots[0, : len(inputs)]]) < 0.02
