"""The protocols and counting baselines, against figures from an independent implementation of the same rules."""

import pytest

import uptdnet

FIGURES = [
    ("washington_baltimore", "paper", None, (10_340, 386, 64, 0, 1), (0.1851, 0.6020, 0.2058)),
    ("washington_baltimore", "temporal", None, (22_772, 1_003, 464, 1, 265), (0.0679, 0.2542, 0.0244)),
    ("gowalla", "paper", ["Dallas", "Austin"], (25_200, 212, 119, 0, 0), (0.1435, 0.2213, 0.0808)),
    ("gowalla", "temporal", None, (123_668, 8_679, 6_420, 781, 996), (0.1770, 0.2059, 0.1302)),
]


@pytest.mark.parametrize(("data", "protocol", "cities", "counts", "mrrs"), FIGURES)
def test_matches_exactly(request, data, protocol, cities, counts, mrrs):
    result = uptdnet.evaluate(request.getfixturevalue(data), ["popular", "habit"], protocol, cities=cities)
    popular, habit = result["models"].values()
    assert tuple(result[key] for key in ("train", "queries", "new", "arrivals", "unreachable")) == counts
    assert tuple(round(each["mrr"], 4) for each in (popular, habit, popular["slices"]["discovery"])) == mrrs
