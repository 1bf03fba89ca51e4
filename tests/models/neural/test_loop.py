import pickle
from itertools import groupby

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.optim.optimizer import register_optimizer_step_pre_hook

from uptdnet import FitOptions, UptdnetError
from uptdnet.data.splits import by_time
from uptdnet.index.index import Index
from uptdnet.models.neural import loop
from uptdnet.models.neural.city import LogByCity
from uptdnet.models.neural.model import NeuralModel
from uptdnet.models.query import History, Query
from uptdnet.models.registry import make_model, model_class, model_names

NAMES = [name for name in model_names() if name != "uptdnet-plus" and issubclass(model_class(name), NeuralModel)]


def stranger(log):
    return Query(index=Index(log), city=0, time=int(log.time.max()), offset=0, history=History.of(log, slice(0)))


def test_training_stops_at_the_best_epoch_and_is_then_done_again_on_all_rows(log, monkeypatch):
    curve = iter([0.1, 0.3, 0.2, 0.25] * 2)
    monkeypatch.setattr(loop, "mean_reciprocal_rank", lambda *_: next(curve))
    model = make_model("rnn", patience=2).fit(log)
    assert model.state["epochs"].tolist() == [2, 2]
    assert model.effort.examples == 4 * by_time(log).sum() + 2 * len(log)


def test_a_plateau_cuts_the_learning_rate_and_the_second_fit_has_the_same_cuts(log, monkeypatch):
    curve, rates = iter([0.1, 0.1 - 1e-3, 0.0, 0.3, 0.2, 0.2, 0.2]), []
    monkeypatch.setattr(loop, "mean_reciprocal_rank", lambda *_: next(curve))
    hook = register_optimizer_step_pre_hook(lambda optimiser, *_: rates.append(optimiser.param_groups[0]["lr"]))
    with hook:
        settings = {"plateau": True, "decay_epochs": 2, "decay": 0.5, "patience": 3, "learning_rate": 0.04}
        model = make_model("prme", **settings).fit(log.select(log.city == 0))
    assert model.state["epochs"].tolist() == [4]
    assert [rate for rate, _ in groupby(rates)] == [0.04, 0.02, 0.01, 0.04, 0.02]


def test_gradients_are_cut_to_their_longest_length(build, trained, city):
    settings = {"optimiser": "sgd", "learning_rate": 1, "gradient_norm": 1e-3, "epochs": 1}
    before, after = (
        parameters_to_vector(each.parameters()) for each in (build("rnn", city), trained("rnn", city, **settings))
    )
    assert 1e-3 < (after - before).norm() <= 17e-3  # An epoch here has 16 or 17 steps.


@pytest.mark.parametrize("name", [name for name in NAMES if "authors" in model_class(name).variants])
def test_the_authors_settings_fit_and_are_restored(log, name):
    few = log.select((log.city == 0) & (log.user < 2))
    model = make_model(f"{name}:authors", epochs=1).fit(few)
    assert np.array_equal(make_model(model).restore(model.state).score(stranger(few)), model.score(stranger(few)))


def test_embeddings_start_at_the_spread_that_is_set(build):
    for table in build("prme", spread=0.01).children():
        assert all(weights.std().item() == pytest.approx(0.01, rel=0.2) for weights in table.parameters())


def test_validation_counts_ties_against_the_target(build, city):
    network = build("rnn")
    network.head.weight.data[:] = network.head.bias.data[:] = 0
    network.head.bias.data[5] = 1
    expected = np.where(city.trails.target == 5, 1, 1 / city.places).mean()
    assert loop.mean_reciprocal_rank(network, city, city.trails.trains) == pytest.approx(expected)


def test_a_city_fits_the_same_alone_elsewhere_and_on_any_number_of_threads(log):
    model = make_model("caser", epochs=2).fit(log, FitOptions(seed=4))
    job = loop.Job(
        network=model.network,
        settings=model.settings,
        by_city=LogByCity(log),
        homes=False,
        trains=by_time(log),
        seed=4,
        device="cpu",
    )
    threads, generator = torch.get_num_threads(), torch.manual_seed(9).get_state()
    torch.set_num_threads(3)
    state = loop.fit_city(pickle.loads(pickle.dumps(job)), 1)[0]
    assert torch.get_num_threads() == 3
    torch.set_num_threads(threads)
    assert torch.equal(torch.get_rng_state(), generator)
    assert all(np.array_equal(values, model.state[f"1/{key}"]) for key, values in state.items())


def test_a_city_that_no_one_trains_answers_with_its_most_visited_places(log):
    at_home = log.select(~log.away)
    scores = make_model("flashback:visitors").fit(at_home).score(stranger(at_home))
    np.testing.assert_allclose(scores, np.log1p(at_home.visitors[at_home.places.span(0)]), rtol=1e-6)


def test_an_unknown_user_is_the_mean_visitor(build, city, same):
    users = build("flashback").users
    assert same(users(torch.tensor([-1, 2])), torch.stack([users.weight[: city.visitors].mean(0), users.weight[2]]))


@pytest.mark.parametrize("device", ["cuda:99", "abacus"])
def test_a_missing_device_is_a_clear_error(log, device):
    with pytest.raises(UptdnetError, match="no device"):
        make_model("rnn").fit(log, FitOptions(device=device))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NAMES)
def test_a_model_trained_on_a_gpu_answers_on_the_cpu(log, name):
    model = make_model(name, epochs=2).fit(log, FitOptions(device="cuda"))
    assert np.isfinite(model.score(stranger(log))).all()


@pytest.mark.parametrize("name", NAMES)
def test_settings_are_described_and_every_value_to_tune_is_valid(name):
    kind = model_class(name)
    assert all(field.description for field in kind.settings_class().model_fields.values())
    for key, values in kind.search_space.items():
        for value in values:
            assert getattr(kind(**{key: value}).settings, key) == value
