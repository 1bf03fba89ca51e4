"""The commands, as real processes."""

import json
import os
import subprocess
import sys

import pytest

import uptdnet
from uptdnet.models.registry import DEFAULT_MODEL, model_names

TIME = "2025-06-01T12:00:00Z"


@pytest.fixture(scope="module")
def csv(travellers, tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "log.csv"
    travellers.write_csv(path)
    return path


@pytest.fixture(scope="module")
def model_file(run, csv):
    path = csv.with_suffix(".uptd")
    done = run("fit", csv, "--output", path, "--seed", 2, "--set", "width=16")
    assert done.returncode == 0, done.stderr
    return path


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "uptdnet", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_commands_import_only_what_they_need(model_file):
    assert not imported_by("--help") & {"torch", "numpy", "polars", "pydantic"}
    assert not imported_by("recommend", model_file, "--city", "Madrid") & {"torch", "polars"}


def test_fit_uses_the_default_model_and_the_given_settings(model_file):
    info = uptdnet.load(model_file).info()
    assert (info["model"], info["seed"], info["settings"]["width"]) == (DEFAULT_MODEL, 2, 16)


def test_recommend_answers_as_the_library_does(run, model_file, tmp_path):
    history = [{"poi": "p70", "time": "2025-06-01T11:00:00Z"}]
    (tmp_path / "history.json").write_text(json.dumps(history))
    options = (
        f"--user u0 --time {TIME} -k 4 --near 40.42,-3.7 --radius-km 30 --exclude p70 --category Bar --category Cafe"
    )
    done = run("recommend", model_file, *options.split(), "--history", tmp_path / "history.json", "--json")
    expected = uptdnet.load(model_file).recommend(
        user="u0",
        time=TIME,
        k=4,
        near={"lat": 40.42, "lon": -3.7},
        radius_km=30,
        exclude=["p70"],
        categories=["Bar", "Cafe"],
        history=history,
    )
    assert len(expected) == 4
    assert json.loads(done.stdout) == expected.to_dict()


def test_a_mistyped_user_shows(run, model_file):
    done = run("recommend", model_file, "--city", "madrid", "--user", "u00")
    assert "from the crowd alone" in done.stdout
    assert "no stored history" in done.stderr


def test_a_batch_has_a_line_out_for_each_request(run, model_file, tmp_path):
    lines = [b'\xef\xbb\xbf{"city": "Madrid", "k": 2}', b"{oops", b"", b'{"city": "\xff"}', b'{"city": "Lisbon"}']
    (tmp_path / "requests.jsonl").write_bytes(b"\r\n".join(lines))
    done = run("recommend", model_file, "--requests", tmp_path / "requests.jsonl")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each.get("city") or bool(each["error"]) for each in answers] == ["Madrid", True, True, "Lisbon"]
    assert done.returncode == 1


def test_evaluate_prints_json_alone(run, csv, log):
    done = run("evaluate", csv, "--model", "habit", "--model", "popular", "--set", "decay_days=1", "--json")
    printed = json.loads(done.stdout)
    expected = uptdnet.evaluate(log, {"habit": uptdnet.fit(log, "habit", decay_days=1).model})
    assert (printed["train"], printed["queries"]) == (expected["train"], expected["queries"])
    assert printed["models"]["habit"]["mrr"] == expected["models"]["habit"]["mrr"]


def test_models_lists_them_all(run):
    listed = run("models").stdout
    assert all(f"\n{name} " in listed for name in model_names())
    assert "decay_days" in run("models", "habit").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit {csv} --output {csv}", "not a model file"),
        ("fit {csv} --output {csv}/x.uptd", "folder is missing"),
        ("fit {csv} --output {model} --model habit --set decay=1", "Its settings: decay_days"),
        ("fit {csv} --output {model} --model habit --set decay_days=-1", "greater than 0"),
        ("fit {csv} --output {model} --model habit --set seed", "KEY=VALUE"),
        ("recommend {csv} --city Madrid", "not an uptdnet model"),
        ("recommend {model} --near 40", "LAT,LON"),
        ("recommend {model} --city Madrid --history {csv}", "JSON list"),
        ("recommend {model} --city Madrid --history {csv}.gone", "No such file"),
    ],
)
def test_a_mistake_gets_one_message(run, csv, model_file, arguments, words):
    done = run(*(each.format(csv=csv, model=model_file) for each in arguments.split()))
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_names_from_the_log_cannot_steer_the_terminal(travellers):
    rows = travellers.with_columns(name="\x1b[2J\n" + travellers["name"])
    assert "\x1b" not in str(uptdnet.fit(rows, "popular").recommend(city="Madrid"))


@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_stream_is_no_error(run, model_file, closed):
    done = run(
        "recommend", model_file, "--requests", "-", input='{"city": "Madrid"}', preexec_fn=lambda: os.close(closed)
    )
    assert done.returncode == 0, done.stderr
    assert ("recommendations" in done.stdout) == (closed == 2)
