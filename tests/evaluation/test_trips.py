"""The trips protocol."""

from datetime import datetime, timedelta

import polars as pl
import pytest

import uptdnet
from uptdnet import UptdnetError
from uptdnet.evaluation.trips import find_trips, score

ROUTES = ["a b c", "a d e", "e d a", "c b a", "a b", "x", "x"]


@pytest.fixture(scope="module")
def rows():
    """Synthetic: b lies between a and c, and d between a and e. The far place x is the most visited."""
    positions = {"a": (0, 0), "b": (0, 1), "c": (0, 2), "d": (1, 0), "e": (2, 0), "x": (9, 9)}
    return pl.DataFrame(
        {"user": f"u{trip % 50 if poi != 'x' else trip}", "trajID": trip, "poi": poi, "category": "Museum"}
        | {"time": datetime(2024, 1, 1, 10) + timedelta(days=trip, minutes=30 * step)}
        | {"lat": 38.7 + positions[poi][0] / 200, "lon": -9.14 + positions[poi][1] / 200}
        for trip in range(140)
        for step, poi in enumerate(ROUTES[trip % 7].split())
    )


def test_the_given_ends_count_in_one_figure_only():
    assert score(["b", "c"], ["c", "x"]) == (0.5, 0.75)
    assert score(["b"], []) == (0, 0.8)


def test_plans_find_the_stop_between_and_popularity_does_not(rows):
    result = uptdnet.evaluate(rows, ["popular"], "trips")
    planned, counted = result["models"]["popular"], result["models"]["popularity"]
    assert result["queries"] == 80 and planned["inner_f1"] == 1 and counted["inner_f1"] <= 0.5
    assert planned["differences"]["popularity"]["interval"][0] > 0
    assert "80 trips" in str(result)


def test_without_a_column_of_trips_pauses_part_them(rows):
    marked, plain = (find_trips(uptdnet.read_checkins(each)).asked for each in (rows, rows.drop("trajID")))
    assert sorted((each.time, *each.places) for each in marked) == sorted((each.time, *each.places) for each in plain)


@pytest.mark.parametrize("validation", [False, True])
def test_no_row_of_a_trip_is_trained_on_when_it_is_asked(rows, validation):
    trips = find_trips(uptdnet.read_checkins(rows), validation)
    for trip in trips.asked:
        assert trip.fold == int(trip.id) % 5 and abs(trips.train(trip.fold).time - trip.time).min() > 12 * 3600e6
    assert sum(len(trips.train(fold)) for fold in range(5)) == (4 - validation) * len(trips.log)


def test_others_predictions_are_paired_trip_by_trip(rows, tmp_path):
    lines = ["traj,method,real,rec", "0,Theirs,a b c,a b c", "1,Theirs,a d e,a x e", "1,Theirs,p q r,p q r"]
    (path := tmp_path / "theirs.csv").write_text("\n".join(lines))
    result = uptdnet.evaluate(rows, ["popular"], "trips", predictions=path)
    assert (result["queries"], result["models"]["Theirs"]["differences"]["popular"]["inner_f1"]) == (2, -0.5)
    path.write_text("traj,guess\n1,2")
    with pytest.raises(UptdnetError, match="the columns traj, method, real, rec"):
        uptdnet.evaluate(rows, ["popular"], "trips", predictions=path)


def test_the_published_predictions_score_as_published(real_file):
    folder = real_file("data/flickr")
    log = uptdnet.read_checkins(folder / "traj-Osak.csv", places=folder / "poi-Osak.csv")
    result = uptdnet.evaluate(log, ["popular"], "trips", predictions=folder / "published_predictions.csv")
    theirs = result["models"]["PoiRank"]
    assert (result["queries"], round(theirs["inner_f1"], 3), round(theirs["f1"], 3)) == (47, 0.367, 0.745)
