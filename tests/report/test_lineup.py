import pytest

import uptdnet
from uptdnet.models.registry import model_names
from uptdnet.report.lineup import QUICK, line_up

ABLATIONS = ("ST-C", "SD-C", "ST-SD-C", "ST-SD-C-H", "LT-H", "US-H", "LT-US-H", "LT-US-H-C")


def test_the_whole_study_is_the_registry_with_ablations_and_leaks():
    variants = {*(f"uptdnet:{each}" for each in ABLATIONS), "flashback-r:visitors", "uptdnet:leak", "flashback-r:leak"}
    assert line_up(without="authors").keys() == line_up(quick=True).keys() == {*model_names(), *variants}
    assert len(line_up("baselines")) == 11
    assert all(model.leak for model in line_up("leaks").values())


def test_each_baseline_stands_once_with_the_settings_that_validation_chose():
    chosen = line_up("baselines")
    assert len({model.name for model in chosen.values()}) == 11
    assert chosen["deepmove:authors"].settings.size == 256
    assert "getnext" in chosen
    assert line_up(without="deepmove:authors").keys() - line_up().keys() == {"deepmove"}
    assert list(line_up("deepmove")) == ["deepmove"]
    assert line_up(["baselines", "authors"]).keys() >= {"getnext", "getnext:authors"}


def test_models_are_added_and_left_out():
    assert list(line_up(["UPTDNet:st-c", "habit", "uptdnet:ST-C"])) == ["habit", "uptdnet:ST-C"]
    assert line_up(["all", "rnn:visitors"]).keys() - line_up().keys() == {"rnn:visitors"}
    assert line_up().keys() - line_up(without=["leaks", "PRME"]).keys() == {*line_up("leaks"), "prme:authors"}
    assert not any(label.startswith("flashback-r") for label in line_up(without=["flashback-r"]))


def test_the_narrowest_setting_wins_and_a_variant_stays_what_it_is():
    settings = {"uptdnet:st_c.size": 3, "uptdnet.size": 4, "size": 5, "trains_on": "visitors"}
    models = line_up(["rnn", "uptdnet", "uptdnet:ST-C"], settings=settings)
    assert {label: (model.settings.size, model.settings.trains_on) for label, model in models.items()} == {
        "rnn": (5, "visitors"),
        "uptdnet": (4, "visitors"),
        "uptdnet:ST-C": (3, "everyone"),
    }


def test_quick_only_ever_shortens_training():
    models = line_up(settings={"rnn.epochs": 2}, quick=True)
    assert models["rnn"].settings.epochs == 2
    assert max(getattr(model.settings, "epochs", 0) for model in models.values()) == QUICK["epochs"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["habbit"]}, "nearest names: habit"),
        ({"without": ["habbit"]}, "nearest names: habit"),
        ({"models": ["habit"], "without": ["counting"]}, "No model is left"),
        ({"models": ["habit"], "settings": {"rnn.size": 3}}, "takes the setting 'rnn.size'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(uptdnet.UptdnetError, match=message):
        line_up(**options)
