import errno
import json
import os
import pickle
import stat

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import uptdnet
from uptdnet import UptdnetError


@pytest.fixture(scope="module")
def model(log):
    return uptdnet.fit(log, "habit", decay_days=5)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.uptd")
    return tmp_path / "model.uptd"


def test_holds_its_settings_and_is_for_its_owner_alone(path, model):
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert uptdnet.load(path).info() == model.info()
    assert model.info()["settings"] == {"decay_days": 5}


@pytest.mark.parametrize("name", ["habit", "uptdnet-plus"])
def test_a_model_keeps_its_id_in_a_file_and_in_another_process(name, log, tmp_path):
    (model := uptdnet.fit(log, name)).save(tmp_path / "model.uptd")
    assert model.id == uptdnet.load(tmp_path / "model.uptd").id == pickle.loads(pickle.dumps(model)).id


def test_the_fingerprint_follows_the_rows_and_not_their_order(model, travellers):
    assert uptdnet.fit(travellers.reverse(), "popular").fingerprint == model.fingerprint
    assert uptdnet.fit(travellers.tail(-1), "popular").fingerprint != model.fingerprint


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda content: b"", "cut off"),
        (lambda content: content[:-1], "cut off"),
        (lambda content: content[:100], "cut off"),
        (lambda content: b"user,poi,time\n" * 9, "not an uptdnet model"),
        (lambda content: pickle.dumps([1]), "not an uptdnet model"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "damaged"),
        (lambda content: content.replace(b'decay_days\\": 5', b'decay_days\\": 6'), "damaged"),
    ],
)
def test_a_spoiled_file_is_refused(path, spoil, words):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(UptdnetError, match=words):
        uptdnet.load(path)


def test_a_foreign_missing_or_newer_file_is_refused(path):
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["uptdnet"])
    save_file(load_file(path), path, {"uptdnet": json.dumps(header | {"format": 99})})
    with pytest.raises(UptdnetError, match="Upgrade uptdnet"):
        uptdnet.load(path)
    save_file({"weights": np.zeros(3)}, path)
    with pytest.raises(UptdnetError, match="not an uptdnet model"):
        uptdnet.load(path)
    with pytest.raises(UptdnetError, match="no model file"):
        uptdnet.load(path.parent)


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left on device"), UptdnetError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_save_leaves_the_earlier_file_whole(path, log, monkeypatch, failure, raised):
    def fail(_):
        raise failure

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        uptdnet.fit(log, "popular").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_replaces_a_model_but_never_a_log(model, tmp_path):
    for _ in range(2):
        model.save(tmp_path / "model.bin")
    (tmp_path / "log.csv").write_text("user,poi\n")
    with pytest.raises(UptdnetError, match="not a model file"):
        model.save(tmp_path / "log.csv")
    assert (tmp_path / "log.csv").read_text() == "user,poi\n"


def test_a_numpy_seed_is_saved(log, path):
    uptdnet.fit(log, "habit", seed=np.int64(3)).save(path)
    assert uptdnet.load(path).seed == 3


def test_load_takes_a_class_and_not_a_name(path):
    with pytest.raises(UptdnetError, match="leave out model="):
        uptdnet.load(path, model="habit")


def test_what_other_code_has_cached_in_a_file_is_worked_out_again(log, tmp_path, monkeypatch):
    model = uptdnet.fit(log, "popular")
    public, model.index.public = model.index.public, np.zeros(len(log.places), bool)
    model.save(tmp_path / "model.uptd")
    assert not uptdnet.load(tmp_path / "model.uptd").index.public.any()
    monkeypatch.setattr("uptdnet.recommender.file.REVISION", 0)
    assert np.array_equal(uptdnet.load(tmp_path / "model.uptd").index.public, public)
