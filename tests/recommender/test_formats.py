"""Files of each released format, fitted on synthetic data, answer as they did when they were written."""

import json
from pathlib import Path

import pytest

import uptdnet
from uptdnet.data.stored import FORMAT

FILES = sorted(Path(__file__).with_name("formats").glob("*.uptd"))


def test_every_released_format_has_a_file():
    assert {int(path.name.partition("-")[0]) for path in FILES} >= set(range(1, FORMAT))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_answers_as_it_did(path):
    model = uptdnet.load(path)
    for case in json.loads(path.with_suffix(".json").read_text()):
        scores = {each.poi: each.score for each in model.recommend(case["request"])}
        assert scores == pytest.approx(case["scores"], rel=1e-3)
