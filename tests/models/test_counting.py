from datetime import UTC, datetime, timedelta

import polars as pl

import uptdnet

VISITS = {"u1": "abab", "u2": "acd", "u3": "ab", "u4": "ca", "u5": "dc"}
START = datetime(2020, 1, 1, tzinfo=UTC)
ROWS = pl.DataFrame(
    {"user": user, "poi": poi, "time": START + timedelta(days=n), "lat": 40 + "abcd".index(poi) ** 2 / 100}
    for user, pois in VISITS.items()
    for n, poi in enumerate(pois)
).with_columns(lon=1.0, venue_city=pl.lit("Town"))


def ranking(model, days_and_places=(), **request):
    history = [{"poi": poi, "time": START + timedelta(days=day)} for day, poi in days_and_places]
    fitted = uptdnet.fit(uptdnet.read_checkins(ROWS, all_public=True), model)
    return "".join(each.poi for each in fitted.recommend(city="Town", mode="checkin", history=history, **request))


def test_popular_counts_people_rather_than_visits():
    assert ranking("popular") == "acbd"


def test_habit_weighs_visits_by_age_even_centuries_later():
    assert ranking("habit", [(0, "d"), (1, "d"), (10, "b")]) == "dbac"
    assert ranking("habit", [(0, "d"), (1, "d"), (100, "b")], time="2900-01-01") == "bdac"


def test_markov_follows_the_last_place():
    assert ranking("markov", [(0, "d"), (1, "a")]) == "bcad"
    assert ranking("markov", [(0, "unknown")]) == ranking("popular")


def test_nearest_measures_from_the_position_or_else_the_last_place():
    assert ranking("nearest", [(0, "d")]) == "dcba"
    assert ranking("nearest", [(0, "d")], near={"lat": 40.011, "lon": 1}) == "bacd"
    assert ranking("nearest") == ranking("popular")
