import polars as pl
import pytest

import uptdnet


def test_the_seed_decides_the_rows_and_the_size_is_as_asked():
    one, same, other = (uptdnet.synthetic_checkins(7, 90, 9, 1001, seed=seed) for seed in (1, 1, 2))
    assert one.equals(same)
    assert not one.equals(other)
    assert (len(one), one["user"].n_unique()) == (1001, 7)


def sights_away(**planted):
    log = uptdnet.read_checkins(uptdnet.synthetic_checkins(60, 300, 2, 4000, **planted))
    sights = log.places.categories.numbers(["Museum", "Monument", "Hotel"])
    return pl.Series(log.places.category[log.place[log.away]]).is_in(sights.tolist()).mean()


def test_drift_draws_visitors_to_sights():
    assert sights_away() > 2 * sights_away(drift=0)


def test_habit_brings_people_back_and_travel_can_be_turned_off():
    usual, restless = (uptdnet.synthetic_checkins(30, 900, 2, 3000, habit=each, travel=0) for each in (1, 0))
    assert usual.n_unique(["user", "poi"]) < 0.8 * restless.n_unique(["user", "poi"])
    assert usual.n_unique(["user", "city"]) == 30


def test_impossible_sizes_are_refused():
    with pytest.raises(uptdnet.UptdnetError, match="a place for each city"):
        uptdnet.synthetic_checkins(places=2, cities=3)
