import json
import shlex
import sys
from dataclasses import replace

import numpy as np
import pytest
from pydantic import Field
from typer.testing import CliRunner

import uptdnet
from uptdnet.cli import app
from uptdnet.evaluation import tune as tuning
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.models.popular import Popular
from uptdnet.models.registry import make_model, model_names


class BlendSettings(uptdnet.Settings):
    own: float = Field(-1, description="The weight of the user's own visits. The default is planted to be bad.")
    crowd: float = Field(1, description="The weight of popularity.")
    idle: int = Field(0, description="Does nothing.")


class Blend(Popular):
    search_space = {"own": (-1, 0, 1, 10), "crowd": (-1, 0, 1), "idle": range(5)}
    settings: BlendSettings

    def score(self, query):
        own = np.bincount(query.slots[query.slots >= 0], minlength=query.size)
        return self.settings.own * own + self.settings.crowd * self.tie_break(query)


class Diverges(Blend):
    def score(self, query):
        return super().score(query) + (np.nan if self.settings.own == 10 else 0)


def test_it_starts_from_the_defaults_and_finds_the_planted_gain(log):
    result = uptdnet.tune(log, Blend, trials=14)
    assert result["trials"][0]["settings"] == {"own": -1, "crowd": 1, "idle": 0}
    assert len({str(each["settings"]) for each in result["trials"]}) == 14
    assert result["settings"]["own"] > 0 and result["gain"]["interval"][0] > 0
    measured = uptdnet.evaluate(log, {"first": Blend, "best": Blend(**result["settings"])}, validation=True)["models"]
    assert measured["first"]["mrr"] == pytest.approx(result["trials"][0]["mrr"])
    assert measured["best"]["mrr"] == pytest.approx(max(each["mrr"] for each in result["trials"]))


@pytest.mark.parametrize("protocol", ["temporal", "paper"])
def test_test_rows_change_nothing(log, protocol):
    benchmark = make_benchmark(log, protocol)
    log = make_benchmark(benchmark.log, protocol).log  # Filtered until the filters keep every row.
    benchmark, place = make_benchmark(log, protocol), log.place.copy()
    assert len(benchmark.log) == len(log)
    for city in range(2):  # Each place keeps its count, which is what the paper's filters go by.
        rows = ~benchmark.trains & (log.city == city)
        place[rows] = np.random.default_rng(0).permutation(place[rows])
    other = replace(log, place=place)
    on_test_rows = [uptdnet.evaluate(each, ["habit"], protocol)["models"]["habit"]["mrr"] for each in (log, other)]
    assert on_test_rows[0] != on_test_rows[1]
    assert uptdnet.tune(other, Blend, protocol, trials=6) == uptdnet.tune(log, Blend, protocol, trials=6)


def test_the_seed_decides_and_the_order_of_work_does_not(log, monkeypatch):
    here = uptdnet.tune(log, Blend, trials=11, seed=3)
    assert uptdnet.tune(log, Blend, trials=4, seed=4)["trials"] != here["trials"][:4]
    rounds = []

    def last_first(function, shared, tasks):
        rounds.append(len(tasks))
        return reversed([function(shared, task) for task in reversed(tasks)])

    monkeypatch.setattr(tuning, "spread", last_first)
    assert uptdnet.tune(log, Blend, trials=11, seed=3) == here
    assert rounds == [4, 4, 3]


def test_a_small_space_is_tried_once_and_a_failed_trial_is_passed_over(log):
    result = uptdnet.tune(log, Diverges, trials=50, crowd=1, idle=2)
    assert sorted(each["settings"]["own"] for each in result["trials"]) == [-1, 0, 1, 10]
    assert [each["settings"] for each in result["trials"] if each["error"]] == [{"own": 10}]
    assert result["settings"] == {"own": 1, "crowd": 1, "idle": 2}
    assert "--set own=1.0" in str(result)


def test_the_defaults_win_a_tie(log):
    assert uptdnet.tune(log, Blend, space={"idle": [3, 4]})["settings"] == {"idle": 0}


def test_uptdnets_loss_weights_are_searched(log):
    weights = {"home_weight", "role_weight", "similarity_weight"}
    result = uptdnet.tune(log, "uptdnet", trials=2, epochs=1, patience=0, size=4, cell="rnn")
    first, second = (each["settings"] for each in result["trials"])
    assert {key: first[key] for key in weights} == dict.fromkeys(weights, 1)
    assert any(second[key] != 1 for key in weights)


@pytest.mark.parametrize("name", model_names())
def test_every_value_of_a_search_space_survives_the_command_line(name):
    for key, values in make_model(name).search_space.items():
        assert [getattr(make_model(name, **{key: str(value)}).settings, key) for value in values] == list(values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "popular"}, "no setting left to tune"),
        ({"model": "habit", "decay_days": 3}, "no setting left to tune"),
        ({"model": "habit", "space": {"decay": [1]}}, "no setting 'decay'"),
        ({"model": "habit", "space": {"decay_days": [-1]}}, "greater than 0"),
        ({"model": "habit", "trials": 0}, "at least one trial"),
        ({"model": "habit", "seed": -1}, "A seed is"),
        ({"model": "uptdnet:leak"}, "evaluation alone"),
        ({"model": Diverges(own=10)}, "finite scores"),
    ],
)
def test_mistakes_are_named(log, arguments, message):
    with pytest.raises(uptdnet.UptdnetError, match=message):
        uptdnet.tune(log, **arguments)


def test_without_optuna_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(uptdnet.UptdnetError, match=r'pip install "\.\[tune\]"'):
        uptdnet.tune("not read yet.csv", "habit")


def test_the_command_prints_arguments_that_fit_takes(run, travellers, tmp_path):
    travellers.write_csv(file := tmp_path / "log.csv")
    arguments = ["tune", str(file), "--model", "habit", "--try", "decay_days=1,500"]
    printed, as_json = run(*arguments), json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert sorted(each["settings"]["decay_days"] for each in as_json["trials"]) == [1, 60, 500]
    assert "study created" not in printed.stderr
    best = shlex.split(printed.stdout.splitlines()[-1])
    CliRunner().invoke(app, ["fit", str(file), "-o", str(tmp_path / "m.uptd"), *best], catch_exceptions=False)
    assert uptdnet.load(tmp_path / "m.uptd").info()["settings"] == as_json["settings"]


def test_a_list_is_printed_as_set_takes_it(log):
    result = uptdnet.tune(log, trials=1, space={"without": ["trend"]}, steps=1)
    assert result["arguments"][2:] == ["--set", "without=", "--set", "steps=1"]
    assert make_model(result["model"], without="").settings.without == result["settings"]["without"]
