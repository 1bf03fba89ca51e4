"""The rules that every network keeps, and the batching that they rest on."""

from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uptdnet import read_checkins
from uptdnet.data.splits import by_time
from uptdnet.index.index import Index
from uptdnet.models.neural.batching import Pieces
from uptdnet.models.neural.city import LogByCity
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.neural.ranking import Negatives, next_places
from uptdnet.models.query import History, Query
from uptdnet.models.registry import make_model, model_class, model_names

NETWORKS = [
    (name, {}) for name in model_names() if name != "uptdnet-plus" and issubclass(model_class(name), NeuralModel)
]
NETWORKS += [
    ("uptdnet", {"cell": "lstm", "transfer": False}),
    ("prme:G", {}),
    ("time-lstm", {"version": 2, "target_time": False}),
    ("deepmove", {"history": "embedding"}),
    ("flashback-r", {"anchor": "candidate"}),
    ("deepmove:authors", {"size": 12, "history": "embedding"}),
    ("getnext:authors", {"size": 12, "graph_size": 4, "feed_forward": 8}),
    ("plspl:authors", {"size": 12, "place_size": 9}),
]
PLACES = [3, 9, 3, 20, 41, 9, 7, 7, 30, 2, 3, 11]
HOURS = np.array([8, 9, 12, 33, 34, 36, 130, 131, 135, 154, 300, 301])


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
@pytest.mark.parametrize("training", [False, True])
def test_no_step_sees_its_answer_or_anything_later(build, trail, same, name, settings, training):
    if "dropout" in make_model(name).settings_class().model_fields:
        settings = settings | {"dropout": 0}
    network = build(name, **settings).train(training)
    window = network.settings.window
    scores = network(trail(PLACES, HOURS, window=window))
    for step in (0, 1, 4, 7):
        places = PLACES[:step] + [place + 1 for place in PLACES[step:]]
        altered = network(trail(places, HOURS + 50 * (np.arange(len(HOURS)) > step), window=window))
        assert same(scores[: step + 1], altered[: step + 1])
        assert not same(scores, altered)


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_a_sequence_scores_the_same_alone_and_padded_among_others(build, trail, same, name, settings):
    network = build(name, **settings)
    window = network.settings.window
    together = network(trail(PLACES, HOURS, window=window, lengths=[1, 8, 3])).split([1, 8, 3])
    for user, rows in enumerate([slice(1), slice(1, 9), slice(9, 12)]):
        assert same(together[user], network(trail(PLACES[rows], HOURS[rows], window=window, user=user)))


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_the_loss_reaches_every_weight(build, city, name, settings):
    network = build(name, **settings).train()
    for batch in islice(city.epoch(network.settings, np.random.default_rng(0)), 3):
        network.loss(batch).backward()
    for key, weights in network.named_parameters():
        assert weights.grad.isfinite().all(), key
        assert weights.grad.any(), key


@given(st.integers(0, 2**32), st.integers(1, 60), st.floats(0.05, 1))
def test_pieces_ask_each_step_once_with_its_whole_window(city, seed, window, share):
    random, trails = np.random.default_rng(seed), city.trails
    asked = random.random(len(trails)) < share
    begin, first, stop = trails.pieces(asked, window)
    assert np.array_equal(np.concatenate(list(map(np.arange, first, stop))), np.flatnonzero(asked))
    assert np.array_equal(trails.start[begin], trails.start[stop - 1])
    assert ((first - begin >= window - 1) | (begin == trails.start[first])).all()
    whole = trails.pieces(trails.trains, window)
    assert np.array_equal(np.repeat(begin, stop - first), np.repeat(whole.begin, whole.stop - whole.first)[asked])


@pytest.fixture(scope="module")
def regular(travellers):
    """One user, with a check-in every five hours: one long session, but for two pauses."""
    hours = 5 * np.arange(150) + 100 * (np.arange(150) // 70)
    rows = travellers.filter(city="Lisbon").head(150)
    log = read_checkins(rows.with_columns(user=pl.lit("ann"), time=pl.Series(1_700_000_000 + 3600 * hours)))
    return log, LogByCity(log).city(0, locals_too=True)


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
@torch.no_grad()
def test_a_request_is_scored_as_training_scores_that_check_in(regular, build, name, settings):
    log, city = regular
    network, trails, index = build(name, city, **settings), city.trails, Index(log)
    window, steps = network.settings.window, slice(None, None, 7)
    history = History.of(log, slice(None))
    queries = [
        Query(index=index, city=0, time=time, offset=offset, history=history.before(time), user=0)
        for time, offset in zip(log.time[steps], log.offset[steps], strict=True)
    ]
    in_training = network(trails.batch(trails.pieces(trails.trains, window), window))
    torch.testing.assert_close(network(city.ask(queries, window)), in_training[steps], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["deepmove", "getnext"])
@torch.no_grad()
def test_sessions_are_counted_from_their_own_starts_and_not_from_a_pieces(regular, build, same, name):
    _, city = regular
    network, found = build(name, city, window=8), []
    for begin in 75, 83, 90:
        batch = city.trails.batch(Pieces(*(np.array([each]) for each in (begin, 110, 120))), 8)
        found.append(network.attend(batch)[0] if name == "deepmove" else network(batch))
    assert all(same(found[0], each) for each in found)


def test_an_epoch_holds_no_held_out_row_even_as_a_later_target(log, city):
    trains = by_time(log)
    early = city.training_on(trains)
    early = replace(early, trails=replace(early.trails, target=np.arange(len(early.trails))))
    batches = list(early.epoch(make_model("uptdnet").settings, np.random.default_rng(0)))
    targets, real = (torch.cat(each).numpy() for each in zip(*(next_places(each, 3) for each in batches), strict=True))
    steps, user = np.flatnonzero(trains[city.rows]), city.trails.user
    assert np.array_equal(np.sort(targets[:, 0]), steps)
    assert np.isin(targets[real], steps).all()
    assert real[:, 2].sum() == np.count_nonzero(user[steps[2:]] == user[steps[:-2]])
    for batch in (batch.home for batch in batches if batch.home):
        assert batch.pick(batch.when).max() < city.trails.when[~trains[city.rows]].min()


def test_negatives_are_places_that_the_user_never_went_to(city):
    trails = city.trails
    drawn, usable = Negatives(city, trails.user)(torch.arange(len(city.users)), 50)
    assert usable.float().mean() > 0.9
    for user in range(len(city.users)):
        assert not np.isin(drawn[user][usable[user]], trails.target[trails.user == user]).any()
