import json

import numpy as np
import polars as pl
import pytest

import uptdnet
from uptdnet import UptdnetError
from uptdnet.data.clock import SECOND, to_datetime
from uptdnet.evaluation.metrics import metrics_of, resampled_means
from uptdnet.evaluation.outings import by_own_kinds
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.models.habit import Habit
from uptdnet.models.query import LONGEST_HISTORY
from uptdnet.models.registry import make_model


class Indifferent(uptdnet.Model):
    def learn(self, log, options):
        return {}

    def score(self, query):
        return np.zeros(query.size)


class Broken(Indifferent):
    def score(self, query):
        return np.full(query.size, np.nan)


def test_metrics():
    np.testing.assert_allclose(
        metrics_of(np.array([1, 3, 11, np.inf])),
        [[1, 1, 1, 1, 1], [1 / 3, 0, 1, 1, 0.5], [1 / 11, 0, 0, 0, 0], [0, 0, 0, 0, 0]],
    )


def test_the_bootstrap_draws_users_rather_than_queries():
    user = np.repeat([0, 1], 500)
    assert set(resampled_means(user[:, None].astype(float), user).ravel()) == {0, 0.5, 1}


def test_ties_count_against_the_target(log):
    figures = uptdnet.evaluate(log, [Indifferent])["models"]["indifferent"]
    assert figures["rec@10"] == 0
    assert figures["mrr"] == pytest.approx(1 / 60, rel=0.1)


def test_differences_are_paired(log):
    result = uptdnet.evaluate(log, {"one": "habit", "same": Habit(), "other": "popular"}, seeds=2)
    one, _, other = result["models"].values()
    assert one["differences"]["same"] == {"mrr": 0, "interval": [0, 0]}
    assert one["differences"]["other"]["mrr"] == pytest.approx(one["mrr"] - other["mrr"])
    assert one["intervals"]["mrr"][0] < one["mrr"] < one["intervals"]["mrr"][1]
    assert one["slices"]["new"]["queries"] + one["slices"]["revisit"]["queries"] == result["queries"]
    assert one["slices"]["discovery"]["mrr"] > one["slices"]["new"]["mrr"]
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert f"{one['mrr']:.3f} (" in str(result)


@pytest.mark.parametrize("protocol", ["temporal", "paper", "sessions"])
def test_a_query_holds_the_past_and_nothing_of_the_answer(log, protocol):
    benchmark = make_benchmark(log, protocol)
    whole = benchmark.log
    for row, (query, _, _) in zip(benchmark.asked, benchmark.questions(), strict=True):
        assert query.history.time.tolist() == [
            t for t in whole.time[whole.span(whole.user[row])] if t < whole.time[row]
        ]
        assert (query.time, query.near, query.leaked) == (whole.time[row], None, None)
    for query, _, _ in make_benchmark(log, protocol, blind_time=True).questions():
        assert (query.mode, query.time) == ("predict", query.history.time[-1] + SECOND)


@pytest.mark.parametrize("protocol", ["temporal", "paper"])
def test_validation_stays_inside_the_training_rows(log, protocol):
    train, validation = make_benchmark(log, protocol).train, make_benchmark(log, protocol, validation=True)
    assert np.array_equal(validation.log.time, train.time)
    assert len(validation.train) == pytest.approx(0.8 * len(train), rel=0.05)


def test_the_papers_filter_counts_what_it_takes(town):
    rows = town({"often": ("Bar", "ann " * 25 + "bo " * 4), "seldom": ("Bar", "ann " * 6)})
    result = uptdnet.evaluate(rows, ["habit"], "paper")
    assert result["filter"] == {"dropped": 10, "kept": 25}
    assert "filter took 10 rows and left 25" in str(result)
    with pytest.raises(UptdnetError, match="filter took 20 rows and left 0"):
        uptdnet.evaluate(rows.head(20), ["habit"], "paper")


@pytest.mark.parametrize("validation", [False, True])
def test_whoever_is_asked_as_a_visitor_is_trained_as_one(travellers, validation):
    """Most of u0's check-ins are at rare places in a third city, which the paper's filter takes away."""
    rare = travellers.head(400).with_columns(
        user=pl.lit("u0"), poi=pl.format("rare {}", pl.int_range(400)), lat=48.85, lon=2.35, city=pl.lit("Paris")
    )
    log = uptdnet.read_checkins(pl.concat([travellers, rare], how="vertical_relaxed"))
    benchmark = make_benchmark(log, "paper", validation=validation)
    train, asked = benchmark.train, [query for query, _, _ in benchmark.questions()]
    assert any(query.user == train.users.number("u0") for query in asked)
    assert train.away[train.span(train.users.number("u0"))].all()
    assert all(train.homes[query.user] != query.city for query in asked)
    some = train.time % 3 > 0
    assert np.array_equal(train.select(some).away, train.away[some])
    assert np.array_equal(train.with_rows(some).away, train.away[some])


def test_withheld_users_are_asked_about_but_never_trained_on(log):
    benchmark = make_benchmark(log, withhold_users=0.3)
    withheld = {log.users[user] for user in np.flatnonzero(benchmark.withheld)}
    assert 6 < len(withheld) < 30
    assert not withheld & set(benchmark.train.users.ids)
    assert np.array_equal(benchmark.asked, make_benchmark(log).asked)
    assert [query.user == -1 for query, _, _ in benchmark.questions()] == benchmark.slices["withheld"].tolist()


@pytest.mark.parametrize("name", ["habit", "uptdnet-plus"])
def test_the_evaluator_scores_what_a_request_would_get(log, name):
    benchmark = make_benchmark(uptdnet.read_checkins(log, all_public=True))
    recommender, places = uptdnet.Recommender(fit_on(benchmark, make_model(name)), benchmark.train), log.places
    for row, (query, _, _) in list(zip(benchmark.asked, benchmark.questions(), strict=True))[::10]:
        user = log.user[row]
        history = [
            {"poi": places.ids[place], "time": to_datetime(time), "lat": places.lat[place], "lon": places.lon[place]}
            | {"category": places.categories[places.category[place]]}
            for place, time in zip(log.place[log.span(user)], log.time[log.span(user)], strict=True)
        ]
        request = {"user": log.users[user], "city": places.cities[log.city[row]], "time": to_datetime(log.time[row])}
        asked = recommender.ask(request | {"history": history, "mode": "checkin"})
        assert np.array_equal(recommender.model.score(asked.query), recommender.model.score(query))


def test_where_nobody_travels_locals_are_asked(log):
    result = uptdnet.evaluate(uptdnet.synthetic_checkins(20, 40, 2, 400, travel=0), ["habit"])
    assert (result["everyone"], result["queries"]) == (True, 400 - result["train"])
    assert "locals included" in str(result)
    assert uptdnet.evaluate(log, ["habit"], everyone=True)["queries"] == len(log) - len(make_benchmark(log).train)


def test_outings_are_scored_on_the_lists_that_requests_get(log):
    outings = by_own_kinds(make_benchmark(log))
    benchmark, places = outings.benchmark, log.places
    recommender = uptdnet.Recommender(fit_on(benchmark, make_model("uptdnet-plus", epochs=1)), benchmark.train)
    figures = outings.judge(recommender.model)
    assert len(figures) > 20
    for row, (known, newcomer) in zip(benchmark.asked[outings.asked], figures, strict=True):
        earlier, time = range(log.user_starts[log.user[row]], row), int(log.time[row])
        history = [
            {"poi": places.ids[at], "time": to_datetime(log.time[each]), "lat": places.lat[at], "lon": places.lon[at]}
            | {"category": places.categories[places.category[at]]}
            for each, at in zip(earlier, log.place[earlier], strict=True)
        ]
        asked = to_datetime(max(time - time % (7200 * SECOND), log.time[row - 1] + SECOND))
        request = {"city": places.cities[log.city[row]], "time": asked, "new_only": True}
        for who, (reciprocal, duds, _) in (
            ({"user": log.users[log.user[row]], "history": history}, known),
            ({}, newcomer),
        ):
            listed, target = [each.poi for each in recommender.recommend(request | who)], places.ids[log.place[row]]
            assert (reciprocal, duds) == (1 / (listed.index(target) + 1) if target in listed else 0, 0)


def test_outings_are_reported_with_intervals(log):
    result = uptdnet.evaluate(log, ["popular", "nearest"])
    known = result["outings"]["models"]["popular"]["known"]
    assert known["intervals"]["mrr@10"][0] < known["mrr@10"] < known["intervals"]["mrr@10"][1]
    assert (known["duds"], known["crowded"]) == (0, 0)
    assert "Errands or transit" in str(result)


def test_a_query_of_a_very_long_history_is_bounded_and_still_knows_every_visited_place():
    rows = uptdnet.synthetic_checkins(1, 400, 2, 2 * LONGEST_HISTORY)
    benchmark = make_benchmark(uptdnet.read_checkins(rows))
    log, (query, _, _) = benchmark.log, next(benchmark.questions(slice(-1, None)))
    assert LONGEST_HISTORY < len(query.history) <= LONGEST_HISTORY + 200
    earlier = log.place[: benchmark.asked[-1]]
    assert query.visited().sum() == len(set(earlier[log.places.city[earlier] == log.city[benchmark.asked[-1]]]))


def test_mistakes_are_named(log):
    one_row = uptdnet.synthetic_checkins(1, 2, 2, 1)
    for arguments, words in [
        ({"log": one_row}, "nothing to evaluate"),
        ({"protocol": "random"}, "temporal or paper"),
        ({"models": ["habbit"]}, "nearest names: habit"),
        ({"models": [Broken]}, "finite scores"),
        ({"models": [Habit(), Habit(decay_days=1)]}, "both called"),
        ({"cities": ["Lisbon", "Madird"]}, "nearest names: Madrid"),
        ({"withhold_users": 20}, "share"),
    ]:
        with pytest.raises(UptdnetError, match=words):
            uptdnet.evaluate(**{"log": log, "models": ["habit"]} | arguments)


@pytest.mark.parametrize("cities", ["Lisbon, PT,Madrid", "madrid, lisbon, pt,", ["Lisbon, PT", "Madrid"]])
def test_a_citys_name_may_hold_a_comma(travellers, cities):
    log = uptdnet.read_checkins(travellers.with_columns(pl.col("city").replace("Lisbon", "Lisbon, PT")))
    assert make_benchmark(log, cities=cities).log.places.cities.ids == ["Lisbon, PT", "Madrid"]


def test_withholding_everyone_is_named_as_the_cause(log):
    with pytest.raises(UptdnetError, match="smaller share"):
        make_benchmark(log, withhold_users=0.99999)
