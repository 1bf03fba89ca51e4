"""A large log is learned from in partitions."""

import numpy as np
import pytest

import uptdnet
from uptdnet.index.index import Index
from uptdnet.index.links import find_links
from uptdnet.models.plus import partitions
from uptdnet.models.plus.features.place import place_tables


@pytest.fixture(scope="module")
def wide():
    return uptdnet.read_checkins(uptdnet.synthetic_checkins(240, 480, 12, 12_000, travel=0.5))


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(partitions, "_WHOLE_LOG", 0)
    monkeypatch.setattr(partitions, "_ROWS", 1_000)


def test_a_partitions_cities_are_indexed_as_in_the_whole_log(wide):
    count, parts = partitions.partitions(wide, np.random.default_rng(0))
    whole, asked = Index(wide), []
    for log, cities in parts:
        assert len(log) < len(wide) / 2
        for city in np.flatnonzero(cities).tolist():
            asked.append(number := wide.places.cities.number(log.places.cities[city]))
            part = Index(log)
            assert np.array_equal(place_tables(part, city).values, place_tables(whole, number).values)
            assert np.array_equal(find_links(part, city).people, find_links(whole, number).people)
    assert len(asked) == len(set(asked)) >= count > 1


def test_a_model_from_partitions_serves_the_cities_that_it_did_not_learn_from(wide):
    models = uptdnet.evaluate(wide, {"plus": uptdnet.fit(wide, steps=100).model, "habit": "habit"})["models"]
    assert models["plus"]["differences"]["habit"]["interval"][0] > 0
