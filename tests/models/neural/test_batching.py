"""The rules that every network keeps, and the batching that they rest on."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from uptdnet.data.splits import by_time
from uptdnet.index.index import Index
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
    network.loss(next(city.epoch(network.settings, np.random.default_rng(0)))).backward()
    for key, weights in network.named_parameters():
        assert weights.grad.isfinite().all(), key
        assert weights.grad.any(), key


@given(st.integers(0, 2**32), st.integers(1, 60), st.floats(0.05, 1))
def test_pieces_ask_each_step_once_with_its_whole_window(city, seed, window, share):
    random, trails = np.random.default_rng(seed), city.trails
    asked = random.random(len(trails)) < share
    begin, first, stop = trails.pieces(asked, window, random)
    assert np.array_equal(np.concatenate(list(map(np.arange, first, stop))), np.flatnonzero(asked))
    assert np.array_equal(trails.start[begin], trails.start[stop - 1])
    assert ((first - begin == window - 1) | (begin == trails.start[first])).all()


def test_a_query_is_read_as_training_reads_that_check_in(log, city, build, same):
    network, trails = build("uptdnet"), city.trails
    steps = np.flatnonzero(np.arange(len(trails)) - trails.start < 20)[::7]
    queries = []
    for row in city.rows[steps]:
        user, time, offset = log.user[row], log.time[row], log.offset[row]
        history = History.of(log, log.span(user)).before(time)
        queries.append(Query(index=Index(log), city=0, time=time, offset=offset, history=history, user=user))
    in_training = trails.batch(trails.pieces(np.isin(np.arange(len(trails)), steps), 20), 20)
    assert same(network(city.ask(queries, 20)), network(in_training))


def test_an_epoch_holds_no_held_out_row_even_as_a_later_target(log, city):
    trains = by_time(log)
    early, cut_off = city.training_on(trains), city.trails.when[~trains[city.rows]].min()
    batches = list(early.epoch(make_model("uptdnet").settings, np.random.default_rng(0)))
    assert sum(batch.asked.sum() for batch in batches) == trains[city.rows].sum()
    for batch in [*batches, *(batch.home for batch in batches if batch.home)]:
        assert (batch.around(batch.when, range(3))[0][next_places(batch, 3)[1]] < cut_off).all()


def test_negatives_are_places_that_the_user_never_went_to(city):
    trails = city.trails
    drawn, usable = Negatives(city, trails.user)(torch.arange(len(city.users)), 50)
    assert usable.float().mean() > 0.9
    for user in range(len(city.users)):
        assert not np.isin(drawn[user][usable[user]], trails.target[trails.user == user]).any()
