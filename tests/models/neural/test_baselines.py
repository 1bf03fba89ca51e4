"""What makes each baseline itself."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from uptdnet.data.splits import by_time
from uptdnet.models.neural.getnext import encode_steps, flow_map
from uptdnet.models.neural.lstpm import kilometres, nearest_earlier, slot_similarity
from uptdnet.models.neural.sessions import follow, slot48

KM = 1 / 111.195  # in degrees along the equator


@pytest.fixture(scope="module")
def rewritten(log, city):
    """The city with its latest rows held out, and the same with other places in those rows."""
    early = city.training_on(by_time(log))
    trails, late = early.trails, ~early.trails.trains
    return early, replace(early, trails=replace(trails, target=np.where(late, 0, trails.target)))


class TestPrme:
    def test_the_last_place_counts_for_six_hours_and_no_earlier_one_ever(self, build, last, same):
        network = build("prme")
        assert same(last(network, [1, 0], [0, 7]), last(network, [2, 0], [0, 7]))
        assert not same(last(network, [1, 0], [0, 5]), last(network, [2, 0], [0, 5]))
        assert same(last(network, [1, 5, 0]), last(network, [2, 5, 0]))

    def test_without_the_target_time_the_last_place_always_counts(self, build, last, same):
        network = build("prme", target_time=False)
        assert same(last(network, [1, 0], [0, 700]), last(network, [1, 0], [0, 1]))

    def test_geography_doubles_the_distance_at_15_km(self, build, city, last):
        line = replace(city, position=np.column_stack([np.zeros(city.places), np.arange(city.places) * KM]))
        plain, stretched = (last(build(name, line), [0, 1], position=[(0, 0)] * 2) for name in ("prme", "prme:G"))
        assert (stretched / plain)[15] == pytest.approx(2, abs=1e-3)
        assert ((stretched / plain).diff() > 0).all()

    def test_it_measures_distances_not_products(self, build, last):
        network = build("prme")
        before = last(network, [1, 0])
        network.sequence_space.weight.data += torch.linspace(-1, 1, network.settings.size)
        torch.testing.assert_close(last(network, [1, 0]), before, atol=1e-4, rtol=0)


class TestRnn:
    def test_it_reads_the_order_of_places_and_nothing_else(self, build, last, same):
        network = build("rnn")
        scores = last(network, [1, 2, 3, 0])
        assert same(scores, last(network, [1, 2, 3, 0], [5, 50, 51, 900], position=[(1, 2)] * 4, user=3))
        assert not same(scores, last(network, [2, 1, 3, 0]))

    def test_its_state_is_one_tanh_layer(self, build, city, last, same):
        network = build("rnn")
        cell, state = network.states.cell, torch.zeros(network.settings.size)
        for place in network.states.places.weight[[city.blank, 4, 9]]:
            state = torch.tanh(
                cell.weight_ih_l0 @ place + cell.bias_ih_l0 + cell.weight_hh_l0 @ state + cell.bias_hh_l0
            )
        assert same(network.head(state), last(network, [4, 9, 0]))

    def test_it_learns_what_no_first_order_model_can(self, build, trail, last):
        network, batch = build("rnn", size=32), trail([1, 5, 2, 3, 5, 4], lengths=[3, 3])
        adam = torch.optim.Adam(network.parameters(), 0.01)
        for _ in range(150):
            adam.zero_grad()
            network.loss(batch).backward()
            adam.step()
        assert [last(network, [first, 5, 0]).argmax() for first in (1, 3)] == [2, 4]


class TestTimeLstm:
    def test_the_first_time_gate_never_opens_with_the_interval(self, trained, city):
        network = trained("time-lstm", city, epochs=1, learning_rate=0.1, window=3)
        now = network.gates(torch.full((30,), 7), torch.linspace(0, 9, 30)[:, None])[1]
        assert (now.diff(dim=0) <= 0).all()
        assert (now.diff(dim=0) < 0).any()

    @pytest.mark.parametrize("version", [1, 2, 3])
    def test_the_second_time_gate_alters_what_is_stored_but_not_what_is_shown(self, build, same, version):
        network = build("time-lstm", version=version)
        before, steps = torch.rand(2, 1, network.settings.size), []
        for _ in range(2):
            steps.append(network.step(*network.gates(torch.tensor([7]), torch.ones(1, 1)), *before))
            network.w_store.data += 1
        assert same(steps[0][0], steps[1][0])
        assert same(steps[0][1], steps[1][1]) == (version == 1)

    @pytest.mark.parametrize("target_time", [True, False])
    def test_only_intervals_matter(self, build, last, same, target_time):
        network = build("time-lstm", target_time=target_time)
        scores = last(network, [1, 2, 0], [0, 3, 8])
        assert same(scores, last(network, [1, 2, 0], [1001, 1004, 1009]))
        assert same(scores, last(network, [1, 2, 0], [0, 3, 80])) != target_time


class TestCaser:
    def test_its_two_families_of_filters(self, build, same):
        network = build("caser", size=50)
        image, other = torch.randn(2, 1, 5, 50)
        features, reordered = network.convolve(image)[0], network.convolve(image.flip(1))[0]
        assert len(features) == 280
        assert same(features[200:216], reordered[200:216])
        assert not same(features[216:232], reordered[216:232])
        halfway = network.convolve((image + other) / 2)[0]
        assert same(halfway[:200], (features + network.convolve(other)[0])[:200] / 2)

    def test_it_reads_five_places_and_the_user(self, build, last, same):
        network = build("caser")
        scores = last(network, [1, 2, 3, 4, 5, 6, 0])
        assert same(scores, last(network, [9, 2, 3, 4, 5, 6, 0]))
        assert not same(scores, last(network, [1, 9, 3, 4, 5, 6, 0]))
        assert not same(scores, last(network, [1, 2, 3, 4, 5, 6, 0], user=1))


class TestAttRec:
    def test_no_place_attends_to_itself_or_to_padding_unless_it_is_alone(self, build, city, same):
        attention = build("attrec").attention(torch.tensor([[city.blank, 1, 2, 3, 1], [city.blank] * 4 + [1]]))
        assert not attention[0].diagonal().any()
        assert same(attention[0, 1:, 1:].sum(1), torch.ones(4))
        assert attention[1, 4, 4] == attention[1].sum() == 1

    def test_omega_blends_the_user_and_the_window(self, build, last, same):
        for omega in 0, 1:
            network = build("attrec", omega=omega)
            scores = last(network, [1, 2, 0])
            assert same(scores, last(network, [3, 4, 0])) == (omega == 1)
            assert same(scores, last(network, [1, 2, 0], user=1)) == (omega == 0)

    @pytest.mark.parametrize("positions", [True, False])
    def test_order_enters_through_the_position_code_alone(self, build, last, same, positions):
        network = build("attrec", positions=positions)
        assert same(last(network, [1, 2, 3, 0]), last(network, [3, 1, 2, 0])) != positions

    def test_the_loss_is_zero_once_negatives_are_a_margin_farther(self, build, city, trail):
        network, place = build("attrec", omega=1), int(city.trails.target[0])
        batch = trail([place] * 4, window=5)
        for gap, loss in (0.6, 0), (0.3, 0.2):
            network.users.weight.data[:] = network.long_term.weight.data[:] = 0
            network.long_term.weight.data[torch.arange(city.places) != place, 0] = gap**0.5
            assert network.loss(batch).item() == pytest.approx(loss, abs=1e-6)


class TestDeepMove:
    HOURS = (8, 9, 200, 201, 400, 401, 402)

    def test_attention_covers_earlier_sessions_alone(self, build, trail):
        _, attention, context = build("deepmove").attend(trail([1, 2, 3, 4, 5, 6, 0], self.HOURS))
        assert attention[-1, :5].sum().item() == pytest.approx(1)
        assert not attention[-1, 5:].any()
        assert not context[:3].any()

    @pytest.mark.parametrize("history", ["sequential", "embedding"])
    def test_an_old_session_alters_the_context_but_not_the_state(self, build, trail, same, history):
        network = build("deepmove", history=history)
        one, other = (network.attend(trail([first, 2, 3, 4, 5, 6, 0], self.HOURS)) for first in (1, 9))
        assert same(one[0][-1], other[0][-1])
        assert not same(one[2][-1], other[2][-1])

    @pytest.mark.parametrize("history", ["sequential", "embedding"])
    def test_the_embedding_variant_pools_whole_slots(self, build, last, same, history):
        network = build("deepmove", history=history)
        scores = last(network, [7, 1, 2, 3, 5, 0], [1, 8, 9, 32, 400, 401])
        assert same(scores, last(network, [7, 3, 1, 2, 5, 0], [1, 8, 32, 33, 400, 401])) == (history == "embedding")


class TestLstpm:
    def test_each_step_continues_from_the_nearest_before_it(self, trail):
        batch = trail([1, 2, 3, 4, 0], position=[(0, km * KM) for km in (0, 10, 2, 13, 0)])
        assert nearest_earlier(batch, torch.zeros_like(batch.place), kilometres(batch)).tolist() == [[-1, 0, 1, 1, 2]]

    @pytest.mark.parametrize("kind", [torch.nn.LSTMCell, torch.nn.GRUCell])
    def test_following_all_steps_of_a_depth_at_once_equals_one_by_one(self, same, kind):
        cell, inputs, parents = kind(3, 4), torch.randn(2, 5, 3), [[-1, 0, 0, 2, -1], [-1, -1, 1, 0, 3]]
        together = follow(cell, inputs, torch.tensor(parents), torch.ones(2, 5, dtype=torch.bool))
        for piece, sources in enumerate(parents):
            states = {-1: None}
            for step, source in enumerate(sources):
                state = states[step] = cell(inputs[piece, step], states[source])
                assert same(together[piece, step], state[0] if kind is torch.nn.LSTMCell else state)

    def test_slot_similarity_comes_from_training_rows(self, rewritten):
        similarity, trails = slot_similarity(rewritten[0]), rewritten[0].trails
        occupied = torch.isin(torch.arange(48), slot48(torch.tensor(trails.target_clock[trails.trains])))
        assert torch.equal(similarity, similarity.T)
        assert torch.equal(similarity.diagonal(), occupied.float())
        assert torch.equal(similarity, slot_similarity(rewritten[1]))

    def test_one_earlier_day_is_pooled_by_slot_similarity(self, build, trail, same):
        network, batch = build("lstpm"), trail([1, 2, 3, 4, 0], [9, 14, 19, 38, 39])
        past = network.history(network.places(batch.place))[0][0, :4]
        long_term = network.preferences(batch)[0][0]
        assert same(long_term[-1], network.similarity[14, [9, 9, 14, 19]].softmax(0) @ past)
        assert not long_term[:4].any()


class TestGetNext:
    def test_the_flow_map_comes_from_training_rows(self, rewritten):
        (graph, features), (other_graph, other_features) = (flow_map(each, 24) for each in rewritten)
        np.testing.assert_allclose(graph.sum(1), 1, rtol=1e-5)
        assert graph.nnz > 2 * graph.shape[0]
        assert not (graph != other_graph).nnz
        assert np.array_equal(features, other_features)

    def test_place_vectors_are_three_graph_layers(self, build, same):
        network = build("getnext")
        graph, vectors = torch.tensor(network.graph.toarray()), network._nodes()[0]
        for layer, slope in zip(network.graph_layers, (0.2, 0.2, 1), strict=True):
            vectors = torch.nn.functional.leaky_relu(graph @ layer(vectors), slope)
        assert same(network.place_vectors(), vectors)

    def test_a_layer_on_some_steps_is_pytorchs_own_on_all(self, build, same):
        layer, steps = build("getnext").encoder[0], torch.randn(3, 6, 64)
        allowed, at = torch.ones(6, 6, dtype=torch.bool).tril(), torch.tensor([0, 1, 2, 6, 12, 13, 14, 15, 16, 17])
        expected = layer(steps.transpose(0, 1), ~allowed).transpose(0, 1).flatten(0, 1)[at]
        assert same(encode_steps(layer, steps.flatten(0, 1)[at], at, allowed.expand(3, 6, 6)), expected)

    def test_the_authors_widths(self, build):
        network = build("getnext:authors")
        assert (network.head.in_features, network.encoder[0].linear1.out_features) == (320, 1024)
        assert (network.graph_sizes, network.fuse_user.out_features) == ((32, 64, 128), 256)

    def test_the_attention_map_is_added_to_the_scores(self, build, last, same):
        network = build("getnext")
        network.head.weight.data[:] = network.head.bias.data[:] = 0
        assert same(last(network, [1, 7, 0]), network.transition_attention(torch.tensor([7]))[0])

    def test_it_attends_within_a_trajectory(self, build, last, same):
        network = build("getnext")
        assert not same(last(network, [1, 7, 0], [0, 1, 2]), last(network, [2, 7, 0], [0, 1, 2]))
        assert same(last(network, [1, 7, 0], [0, 30, 31]), last(network, [2, 7, 0], [0, 30, 31]))


class TestPlspl:
    def test_users_learn_their_own_shares(self, trained, city, same):
        shares = trained("plspl", city, epochs=1).shares(torch.arange(10))
        assert same(shares.sum(1), torch.ones(10))
        assert len(shares.unique(dim=0)) == 10

    def test_the_pool_has_no_order_and_the_category_branch_no_places(self, build, city, trail, same):
        network, hours = build("plspl"), [9, 9.1, 9.2, 9.3]
        twin = next(place for place in range(2, city.places) if city.categories[place] == city.categories[1])
        original, shuffled, swapped = (
            [branch[-1] for branch in network.branches(trail(places, hours))]
            for places in ([1, 20, 30, 0], [30, 1, 20, 0], [twin, 20, 30, 0])
        )
        assert list(map(same, original, shuffled)) == [False, False, True]
        assert list(map(same, original, swapped)) == [False, True, False]

    def test_the_pool_reaches_back_as_far_as_it_is_set_to(self, build, trail, same):
        network = build("plspl", window=2, pool=4)
        pools = [
            network.branches(trail(places, window=2))[2][-1]
            for places in ([1, 2, 3, 4, 5, 0], [9, 2, 3, 4, 5, 0], [1, 9, 3, 4, 5, 0])
        ]
        assert [same(pools[0], each) for each in pools[1:]] == [True, False]

    def test_with_all_weight_on_places_the_pool_is_idle(self, build, last, same):
        network = build("plspl")
        for shares, idle in ([1, 0], True), ([0.25, 0.25], False):
            network.mixing.weight.data[:] = torch.tensor(shares)
            before = last(network, [1, 2, 0])
            network.weekdays.weight.data += 1  # Only the pool reads weekdays.
            assert same(before, last(network, [1, 2, 0])) == idle
