"""Where a place is when its rows disagree, and that no held-out row has a say."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

from uptdnet import read_checkins
from uptdnet.data.relocate import located_by
from uptdnet.data.stored import fingerprint

START = 1_700_000_000
LISBON, MADRID, PARIS = (38.72, -9.14), (40.42, -3.7), (48.85, 2.35)


def seen_at(points, **columns):
    """One place, with a row an hour."""
    lat, lon = np.array(points, float).T
    hours = np.arange(len(lat))
    return pl.DataFrame({"user": hours, "poi": "p", "time": START + 3600 * hours, "lat": lat, "lon": lon} | columns)


def around(point, count):
    return (point + np.random.default_rng(0).normal(0, 0.0002, (count, 2))).tolist()


def whereabouts(log):
    places = log.places
    return (pytest.approx((places.lat[0], places.lon[0]), abs=0.001), places.cities.ids, places.zones.ids)


@pytest.mark.parametrize(
    "points",
    [
        [MADRID, *[LISBON] * 99],
        [MADRID, *around(LISBON, 99)],
        [*[MADRID] * 49, *around(LISBON, 51)],  # on a line of the grid, against one wrong fix that is cached
        [*around(PARIS, 30), *around(MADRID, 30), *around(LISBON, 40)],
        [(38.723, -9.143), *around(LISBON, 99)],
        [LISBON, MADRID],
    ],
)
def test_a_place_is_where_most_of_its_rows_put_it(points):
    cities = ["Lisbon" if lat < 39 else "Elsewhere" for lat, _ in points]
    for rows in (seen_at(points), seen_at(points, venue_city=cities).reverse()):
        assert whereabouts(read_checkins(rows)) == (LISBON, ["Lisbon"], ["Europe/Lisbon"])


def test_the_city_of_a_bad_fix_does_not_fill_a_gap(caplog):
    log = read_checkins(seen_at([MADRID, LISBON, LISBON], venue_city=["Madrid", None, None]))
    assert log.places.cities.ids == ["Lisbon"]
    assert "over 25 km apart" in caplog.text


def test_rows_that_agree_cost_nothing(log):
    assert log.fixes is None
    assert located_by(log, log.user == 0) is log
    listing = pl.DataFrame({"id": "p", "lat": PARIS[0], "lon": PARIS[1]})
    assert read_checkins(seen_at([LISBON, MADRID]), places=listing).fixes is None


def box(name, lat, lon):
    ring = [[lon + east, lat + north] for east, north in ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))]
    return {"properties": {"name": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}


def test_a_place_is_located_again_from_some_rows(write):
    rows = seen_at([PARIS, LISBON, LISBON, *[MADRID] * 4])
    regions = write(json.dumps({"features": [box("West", *LISBON), box("East", *MADRID), box("North", *PARIS)]}))
    for options, city in (({}, "Lisbon"), ({"regions": regions}, "West")):
        log = pickle.loads(pickle.dumps(read_checkins(rows, **options)))
        moved = located_by(log, np.arange(7) < 3)
        assert whereabouts(moved) == (LISBON, [city], ["Europe/Lisbon"])
        assert (set(log.offset), set(moved.offset)) == ({60}, {0})
        assert whereabouts(located_by(log, np.zeros(7, bool)))[0] == PARIS
        assert whereabouts(located_by(log.select(np.arange(7) > 0), np.zeros(6, bool)))[0] == LISBON
    named = read_checkins(rows, places=pl.DataFrame({"id": "p", "city": "Iberia"}))
    assert whereabouts(located_by(named, np.arange(7) < 3))[:2] == (LISBON, ["Iberia"])


def test_locating_again_keeps_all_else_about_the_places(travellers):
    rows = travellers.with_columns(pl.col("lat") + np.random.default_rng(0).normal(0, 0.0002, len(travellers)))
    listing = pl.DataFrame(
        {"id": ["p1", "p70"], "categories": ["Pub; Zoo", None], "private": [1, 0], "price": [None, 2]}
    )
    log = read_checkins(rows, places=listing)
    half = located_by(log, log.user < 30)
    assert fingerprint(half) != fingerprint(log)
    assert fingerprint(located_by(half, np.ones(len(log), bool))) == fingerprint(
        located_by(log, np.ones(len(log), bool))
    )
    assert half.places.private.tolist() == log.places.private.tolist()
    assert (half.places.other_categories == log.places.other_categories).all()
    assert half.places.columns["price"].numbers.tolist() == log.places.columns["price"].numbers.tolist()
