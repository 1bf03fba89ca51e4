"""What every model promises. The suite runs on each name in the registry."""

from datetime import UTC, datetime, timedelta
from itertools import islice

import numpy as np
import polars as pl
import pytest

import uptdnet
from uptdnet.data.splits import by_time
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.models.registry import make_model, model_names

LATER = "2025-06-01T12:00:00Z"
ELSEWHERE = {"poi": "never seen", "time": "2025-06-01T10:00:00Z"}
REQUESTS = {
    "known user": {"city": "Madrid", "user": "u0", "time": LATER},
    "at home": {"city": "Lisbon", "user": "u0", "time": LATER},
    "unknown user": {"city": "Madrid", "user": "nobody", "time": LATER},
    "no user": {"city": "Lisbon", "time": LATER},
    "before any check-in": {"city": "Madrid", "user": "u0", "time": "1999-01-01T00:00:00Z"},
    "years later": {"city": "Madrid", "user": "u0", "time": "2200-01-01T00:00:00Z"},
    "one check-in": {"city": "Lisbon", "time": LATER, "history": [{"poi": "p1", "time": "2025-06-01T10:00:00Z"}]},
    "first visit": {"city": "Madrid", "time": LATER, "history": [{"poi": "p1", "time": "2025-06-01T10:00:00Z"}]},
    "unknown place": {"city": "Lisbon", "user": "u1", "time": LATER, "history": [ELSEWHERE]},
    "unknown place here": {"city": "Lisbon", "time": LATER, "history": [ELSEWHERE | {"lat": 38.7, "lon": -9.1}]},
    "unknown place, no position": {"city": "Lisbon", "time": LATER, "history": [ELSEWHERE | {"city": "Lisbon"}]},
    "the next check-in": {"city": "Madrid", "user": "u0", "time": LATER, "mode": "predict"},
    "a check-in now": {"city": "Madrid", "user": "u0", "time": LATER, "mode": "checkin"},
    "near": {"near": {"lat": 40.42, "lon": -3.7}, "time": LATER},
}


def brief(name):
    """The model with its training cut short, for the tests that do not judge accuracy."""
    model = make_model(name)
    return make_model(model, epochs=2) if "epochs" in model.settings_class().model_fields else model


def same_state(one, other):
    return one.state.keys() == other.state.keys() and all(
        np.array_equal(one.state[key], other.state[key]) for key in one.state
    )


@pytest.fixture(scope="module", params=model_names())
def name(request):
    return request.param


@pytest.fixture(scope="module")
def small(travellers):
    return travellers.head(1500)


@pytest.fixture(scope="module")
def fitted(name, small):
    return uptdnet.fit(small, brief(name), seed=3)


def test_learns_a_planted_pattern(name):
    """Everyone makes the same round of four neighbouring places, and a local strays once to a far one."""
    random, rows = np.random.default_rng(0), []
    for user in range(24):
        when = datetime(2024, 1, 1, 8, tzinfo=UTC) + timedelta(days=user)
        for city, visits in (user % 2, 36), (1 - user % 2, 20):
            stray = random.integers(1, 8) if city == user % 2 else None
            for visit in range(visits):
                place = 4 + user if visit == stray else 3 - visit % 4
                lat, when = 40 + 5 * city + 0.001 * place + 0.05 * (place >= 4), when + timedelta(hours=3)
                rows.append((f"u{user}", f"{city}-{99 - place}", when, lat, 0.5, f"City {city}", f"Kind {place % 4}"))
    table = pl.DataFrame(rows, ["user", "poi", "time", "lat", "lon", "city", "category"], orient="row")
    figures = uptdnet.evaluate(table, [name])["models"][name]
    assert figures["rec@5"] >= 0.9  # By chance it is 5 in 16.


def test_answers_every_kind_of_request(fitted):
    for case, request in REQUESTS.items():
        query = fitted.ask(request).query
        scores = fitted.model.score(query)
        assert scores.shape == (query.size,), case
        assert np.isfinite(scores).all(), case
        assert len({each.poi for each in fitted.recommend(request, k=7)}) == 7, case


def test_scores_the_same_alone_and_in_a_batch(fitted, small):
    queries = [fitted.ask(request).query for request in REQUESTS.values()]
    for user, city, time in islice(small["user", "city", "time"].iter_rows(), 300, None, 100):
        queries.append(fitted.ask({"user": user, "city": city, "time": time}).query)
    for query, together in zip(queries, fitted.model.score_batch(queries), strict=True):
        np.testing.assert_allclose(fitted.model.score(query), together, rtol=1e-4, atol=1e-4)


def test_answers_as_before_once_saved_and_loaded(fitted, tmp_path):
    fitted.save(tmp_path / "model.uptd")
    loaded = uptdnet.load(tmp_path / "model.uptd")
    assert loaded.info() == fitted.info()
    for request in REQUESTS.values():
        assert loaded.recommend(request) == fitted.recommend(request)


def test_a_second_fit_starts_afresh_and_the_seed_decides_it(name, fitted, travellers):
    model = brief(name).fit(uptdnet.read_checkins(travellers.tail(200)))
    model.fit(fitted.log, uptdnet.FitOptions(seed=3))
    assert same_state(model, fitted.model)
    query = fitted.ask(REQUESTS["known user"]).query
    assert np.array_equal(model.score(query), fitted.model.score(query))


def test_rewriting_the_test_rows_changes_no_fitted_value(name, small):
    log = uptdnet.read_checkins(small)
    is_test = pl.col("time").dt.epoch("us") > log.time[by_time(log)].max()
    rewritten = small.with_columns(
        poi=pl.when(is_test).then("other " + pl.col("poi")).otherwise("poi"),
        category=pl.when(is_test).then(pl.lit("Other")).otherwise("category"),
        lat=pl.col("lat") + 0.01 * is_test,
    )
    one, other = (fit_on(make_benchmark(each), brief(name)) for each in (log, uptdnet.read_checkins(rewritten)))
    assert same_state(one, other)


@pytest.mark.parametrize("rows", [1, 200])
def test_fits_a_tiny_log_without_categories_where_nobody_travels(name, travellers, rows):
    table = travellers.filter(city="Lisbon").head(rows).drop("category", "name")
    response = uptdnet.fit(table, brief(name)).recommend(city="Lisbon", user="u0", mode="checkin", k=3)
    assert len(response) == min(rows, 3)
    assert all(np.isfinite(each.score) for each in response)
