"""Files of each released format, fitted on synthetic data, open whole."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

import uptdnet
from uptdnet.data.stored import FORMAT

FOLDER = Path(__file__).with_name("formats")
FILES = sorted(FOLDER.glob("*.uptd"))


def test_every_format_has_a_file():
    assert {int(path.name.partition("-")[0]) for path in FILES} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_every_check_in_place_and_setting_is_there_and_survives_saving(path, tmp_path):
    with safe_open(path, "numpy") as file:
        header, arrays = json.loads(file.metadata()["uptdnet"]), load_file(path)
    uptdnet.load(path).save(tmp_path / "again.uptd")
    model, texts = uptdnet.load(tmp_path / "again.uptd"), json.loads(arrays["texts"].tobytes())
    log, info = model.log, model.info()
    assert all(info[key] == header[key] for key in ("model", "seed", "fingerprint"))
    assert info["settings"].items() >= header["settings"].items()
    for key, array in arrays.items():
        part, _, name = key.partition(".")
        if part in ("rows", "places"):
            assert np.array_equal(getattr(log if part == "rows" else log.places, name), array), key
    assert (log.users.ids, log.places.name) == (texts["users"], texts["name"])
    assert all(getattr(log.places, name).ids == texts[name] for name in ("ids", "cities", "categories", "zones"))
    assert len(model.recommend(city="Madrid", user="u0", k=4)) == 4


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_stored_weights_rank_as_they_did(path):
    model = uptdnet.load(path.with_suffix(".uptd"))
    for case in json.loads(path.read_text()):
        scores = {each.poi: each.score for each in model.recommend({"mode": "checkin"} | case["request"])}
        assert list(scores) == list(case["scores"])
        # A probability is now among the candidates, which leave out private places.
        ratios = [scores[poi] / score for poi, score in case["scores"].items()]
        assert ratios == pytest.approx([ratios[0]] * len(ratios), rel=1e-3)


def test_the_default_model_of_format_1_is_fitted_again_and_says_how_to_keep_that(tmp_path, caplog, run):
    path = shutil.copy(FOLDER / "1-uptdnet-plus.uptd", tmp_path / "old model.uptd")
    first = uptdnet.load(path)
    (note,) = caplog.messages
    assert run(*shlex.split(note.partition("run: uptdnet ")[2])).returncode == 0
    caplog.clear()
    kept = uptdnet.load(path)
    assert not caplog.messages
    request = {"city": "Madrid", "user": "u0", "time": "2025-01-20T12:00:00Z"}
    assert kept.recommend(request).recommendations == first.recommend(request).recommendations
    assert kept.info()["settings"] == first.info()["settings"]
