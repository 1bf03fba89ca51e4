import numpy as np
import pytest
import torch

from uptdnet.models.neural.flashback import FLOOR, FlashbackSettings, by_distance, by_time, state_weights

PLACES, HOURS = [1, 2, 1, 3, 1], np.array([0, 24, 47, 49, 72])
NEARBY = np.array([(0, 0), (0, 0.001), (0, 0), (0.002, 0), (0, 0)])


@pytest.mark.parametrize(
    ("days", "degrees", "weight"),
    [(0, 0, 1), (0.5, 0, 1e-10), (0.5, 3, 1e-10), (0.25, 0, 0.48765), (1, 0, 0.90484), (1, 0.001, 0.33287)],
)
def test_the_weight_of_a_past_state(days, degrees, weight):
    settings, here = FlashbackSettings(), torch.tensor([[38.9, -77.0]], dtype=torch.float64)
    there = here + torch.tensor([0.6, 0.8]) * degrees
    found = by_time(torch.tensor(float(days)), settings) * by_distance(here, there, settings) + FLOOR
    assert found.item() == pytest.approx(weight, rel=1e-4)


def test_a_window_of_one_is_the_state_itself(trail):
    weights = state_weights(trail(PLACES, HOURS, window=1), FlashbackSettings(), "last")
    assert torch.equal(weights[0], torch.eye(5))


def test_a_far_off_request_takes_the_plain_mean_of_the_window(trail, same):
    weights = state_weights(trail(PLACES, [0, 1, 2, 3, 90_000], window=3), FlashbackSettings(), "time")
    assert same(weights[0, -1], torch.tensor([0, 0, 1, 1, 1]) / 3)


@pytest.mark.parametrize("name", ["flashback", "flashback-r"])
def test_only_intervals_matter(build, last, same, name):
    network = build(name)
    scores = last(network, PLACES, HOURS, position=NEARBY)
    assert same(scores, last(network, PLACES, HOURS + 70_001.5, position=NEARBY + 60))
    assert not same(scores, last(network, PLACES, HOURS, position=NEARBY * 2))
    assert same(scores, last(network, PLACES, [*HOURS[:-1], 80], position=NEARBY)) == (name == "flashback")


def test_the_literal_reading_equals_flashback_when_the_answer_is_here_and_now(build, last, same):
    hours, position = [*HOURS[:-1], HOURS[-2]], [*NEARBY[:-1], NEARBY[-2]]
    assert same(*(last(build(name), PLACES, hours, position=position) for name in ("flashback", "flashback-r:leak")))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("flashback", {}),
        ("flashback-r", {}),
        ("flashback-r", {"anchor": "candidate"}),
        ("flashback-r:leak", {}),
        ("uptdnet", {}),
        ("uptdnet:leak", {}),
    ],
)
def test_the_answers_position_reaches_the_leak_variants_alone(build, last, same, name, settings):
    network = build(name, **settings)
    scores, moved = (last(network, PLACES, HOURS, position=[*NEARBY[:-1], NEARBY[answer]]) for answer in (0, 1))
    assert same(scores, moved) != name.endswith("leak")


def test_each_candidate_gets_the_score_that_it_would_get_as_the_leaked_answer(build, last, same):
    scores, leaking = last(build("flashback-r", anchor="candidate"), PLACES, HOURS), build("flashback-r:leak")
    for place in 1, 2, 3, 40:
        assert same(scores[place], last(leaking, [*PLACES[:-1], place], HOURS)[place])
