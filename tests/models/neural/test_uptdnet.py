"""Each part of UPTDNet at work on planted data."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import torch
from torch.nn.functional import cross_entropy, normalize

import uptdnet
from uptdnet.index.index import Index
from uptdnet.models.neural.city import LogByCity
from uptdnet.models.neural.uptdnet import AT_HOME, LOCAL, VISITOR, category_frequencies
from uptdnet.models.query import History, Query
from uptdnet.models.registry import make_model

BRIEF = {"epochs": 1, "patience": 0}


def log_of(trips):
    """From (user, city, places) to a log, with a check-in every three hours."""
    visits = [(f"u{user:02}", city, place) for user, city, places in trips for place in places]
    start = datetime(2024, 1, 1, tzinfo=UTC)
    rows = [
        (user, f"{city}{place:02}", start + timedelta(hours=3 * row), ord(city) - 60 + place / 100, 0.5, city)
        for row, (user, city, place) in enumerate(visits)
    ]
    return uptdnet.read_checkins(pl.DataFrame(rows, ["user", "poi", "time", "lat", "lon", "city"], orient="row"))


def query_of(log, user, city=0):
    history, time = History.of(log, log.span(user)), int(log.time.max()) + 1
    return Query(index=Index(log), city=city, time=time, offset=0, history=history, user=user)


@pytest.fixture(scope="module")
def fitted(log):
    return make_model("uptdnet", **BRIEF).fit(log)


def test_the_role_head_tells_the_three_roles_apart(trained):
    """Visitors and locals go to the same places, but round them in opposite ways."""
    onwards, backwards = [0, 1, 2, 3] * 5, [3, 2, 1, 0] * 5
    trips = [(user, "A", onwards) for user in range(8)] + [(user, "B", onwards + onwards) for user in range(8)]
    city = LogByCity(log_of(trips + [(user, "A", backwards) for user in range(8, 16)])).city(
        0, locals_too=True, homes=True
    )
    network = trained("uptdnet", city, epochs=20, decay=1)
    for batch in city.epoch(network.settings, np.random.default_rng(0)):
        here = network.role_head(network.preferences(batch)["drift"]).argmax(1)
        role = batch.repeat(torch.where(batch.user < 8, VISITOR, LOCAL))
        assert (here == role)[batch.pick(batch.steps.expand_as(batch.place)) > 1].float().mean() > 0.95
        there = network.role_head(network.home_preferences(batch.home, network.home)["drift"]).argmax(1)
        assert (there == AT_HOME).float().mean() > 0.9


def test_user_cosines_follow_category_cosines(trained, city):
    tastes = normalize(torch.tensor(category_frequencies(city).toarray()))
    gaps = {}
    for similarity in True, False:
        network = trained("uptdnet", city, epochs=6, similarity=similarity, learning_rate=0.03)
        users = torch.arange(len(city.users))
        vectors = normalize(torch.cat([network.user_vectors(users), network.users_at_home(users[: city.visitors])]))
        gaps[similarity] = (vectors @ vectors.T - tastes @ tastes.T).abs().mean().item()
    assert gaps[True] < 0.2 < 0.35 < gaps[False]


def test_locals_rows_improve_a_visitors_ranking():
    """Locals walk one round of twelve places. Each visitor has seen just one, so only locals tell what follows it."""
    trips = [(user, "B", [0, 1]) for user in range(12)] + [(user, "A", [user]) for user in range(12)]
    log = log_of(trips + [(user, "A", (np.arange(48) + user) % 12) for user in range(12, 24)])
    mean_rank = {}
    for trains_on in "everyone", "visitors":
        model = make_model("uptdnet", trains_on=trains_on, patience=0, epochs=10, learning_rate=0.03).fit(log)
        scores = np.array([model.score(query_of(log, user)) for user in range(12)])
        mean_rank[trains_on] = (scores >= np.roll(scores, -1, axis=1).diagonal()[:, None]).sum(1).mean()
    assert mean_rank["everyone"] < 3 < 5 < mean_rank["visitors"]


@pytest.mark.parametrize(
    ("name", "data", "losses"),
    [
        ("uptdnet", "home local", "home role similarity"),
        ("uptdnet:ST-C", "local", ""),
        ("uptdnet:SD-C", "local", "role"),
        ("uptdnet:ST-SD-C", "local", "role"),
        ("uptdnet:ST-SD-C-H", "home local", "home role"),
        ("uptdnet:LT-H", "home", "home"),
        ("uptdnet:US-H", "home", "home similarity"),
        ("uptdnet:LT-US-H", "home", "home similarity"),
        ("uptdnet:LT-US-H-C", "home local", "home similarity"),
        ("flashback-r:visitors", "", None),
        ("flashback-r", "local", None),
    ],
)
def test_each_ablation_uses_its_data_sets_and_no_others(log, name, data, losses):
    random, travels = np.random.default_rng(0), np.isin(log.user, log.user[log.away & (log.city == 0)])
    sets = {
        "visitor": log.away & (log.city == 0),
        "local": ~log.away & (log.city == 0),
        "home": ~log.away & travels,
        "locals' trips": log.away & (log.city == 1),
    }

    def scores(shuffled):
        place = log.place.copy()
        place[shuffled] = random.permutation(place[shuffled])
        model = make_model(name, window=3, **BRIEF).fit(replace(log, place=place))
        return model.score(query_of(log, log.user[sets["visitor"]][0]))

    original = scores([])
    used = {each for each, rows in sets.items() if not np.array_equal(scores(rows), original)}
    assert used == {"visitor", *data.split()}
    if losses is not None:
        model = make_model(name)
        city = LogByCity(log).city(0, locals_too="local" in data, homes=model.uses_homes)
        batch = next(city.epoch(model.settings, random))
        assert model.network(model.settings, city).losses(batch).keys() == {"city", *losses.split()}


@pytest.mark.parametrize("transfer", [True, False])
def test_locals_train_the_visitors_branch_through_transfer_alone(build, city, trail, transfer):
    network = build("uptdnet", transfer=transfer)
    network.loss(trail([1, 2, 3], user=city.visitors)).backward()
    assert network.transfer_branch.places.weight.grad.any() == transfer


def test_the_joint_loss_weighs_each_term(build, city):
    weights = {"city": 2, "home": 3, "role": 5, "similarity": 7}
    network = build("uptdnet", **{f"{name}_weight": weight for name, weight in weights.items()})
    batch = next(city.epoch(network.settings, np.random.default_rng(0)))
    terms = network.losses(batch)
    assert network.loss(batch).item() == pytest.approx(sum(weights[name] * terms[name].item() for name in weights))


def test_each_visitors_home_data_is_that_of_their_own_city(build):
    trips = [(0, "B", [0, 1, 2]), (0, "C", [5]), (0, "A", [0]), (1, "C", [0, 1]), (1, "A", [1]), (2, "B", [7])]
    log = log_of(trips)
    city = LogByCity(log).city(0, locals_too=True, homes=True)
    assert [log.places.ids[place] for place in log.place[city.homes.rows]] == ["B00", "B01", "B02", "C00", "C01"]
    home, inputs = build("uptdnet", city).home, torch.randn(2, 30)
    scores = home.head(inputs)
    apart = cross_entropy(scores[0, :3], torch.tensor(1)) + cross_entropy(scores[1, 3:], torch.tensor(0))
    assert home.loss(inputs, torch.tensor([1, 3])).item() == pytest.approx(apart.item() / 2)


def test_without_categories_the_similarity_loss_is_off_and_fit_says_so(caplog, build):
    log = log_of([(0, "A", [0, 1]), (0, "B", [0]), (1, "B", [0, 1]), (1, "A", [1])])
    make_model("uptdnet", **BRIEF).fit(log)
    assert "user-similarity loss is off" in caplog.text
    city = LogByCity(log).city(0, locals_too=True, homes=True)
    network = build("uptdnet", city)
    assert "similarity" not in network.losses(next(city.epoch(network.settings, np.random.default_rng(0))))


def test_a_visitors_vector_is_a_map_of_their_vector_at_home(log, fitted):
    vectors, user, role = fitted.user_vectors(Index(log), 0)
    visitor, local, at_home = (np.array(role) == each for each in ("visitor", "local", "visitor at home"))
    assert user[visitor].tolist() == user[at_home].tolist() == np.unique(log.user[log.away & (log.city == 0)]).tolist()
    assert user[local].tolist() == np.flatnonzero(log.homes == 0).tolist()
    np.testing.assert_allclose(vectors[visitor], vectors[at_home] @ fitted.state["0/user_mapping.weight"].T, atol=1e-5)


def test_the_preference_parts_add_up_to_the_score(log, fitted):
    query = query_of(log, fitted.user_vectors(Index(log), 0).user[0])
    parts = fitted.score_parts(query)
    assert not np.allclose(parts.pop("long-term at home"), parts["long-term in the city"])
    assert len(parts) == 3
    np.testing.assert_allclose(sum(parts.values()) + fitted.state["0/head.bias"], fitted.score(query), atol=1e-5)


@pytest.mark.parametrize("name", ["uptdnet:leak", "flashback-r:leak"])
def test_a_leak_variant_is_labelled_in_evaluation_and_refused_elsewhere(log, name):
    model = make_model(name, **BRIEF)
    assert "coordinates" in uptdnet.evaluate(log, {name: model})["models"][name]["leak"]
    with pytest.raises(uptdnet.UptdnetError, match="evaluat"):
        uptdnet.fit(log, model)
