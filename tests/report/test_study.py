"""Running and resuming."""

import sys
from importlib import import_module

import polars as pl
import pytest

import uptdnet
from uptdnet.cli import main
from uptdnet.models.habit import Habit
from uptdnet.report import store, study
from uptdnet.report.reproduce import reproduce


class Broken(Habit):
    def learn(self, log, options):
        raise RuntimeError("at 12 Secret Street")


class Interrupted(Habit):
    def learn(self, log, options):
        raise KeyboardInterrupt


@pytest.fixture
def fits(monkeypatch):
    """The (model, seed) of each fit that a study makes."""
    made, fit_on = [], study.fit_on

    def counted(benchmark, model, seed, device):
        made.append((model.name, seed))
        return fit_on(benchmark, model, seed, device)

    monkeypatch.setattr(study, "fit_on", counted)
    return made


def test_an_interrupted_study_resumes_and_grows(log, tmp_path, fits):
    with pytest.raises(KeyboardInterrupt):
        reproduce(log, tmp_path, ["popular", "habit", Interrupted], seeds=2)
    fits.clear()
    resumed = reproduce(log, tmp_path, ["popular", "habit", "markov"], seeds=2)
    assert fits == [("markov", 0), ("popular", 1), ("habit", 1), ("markov", 1)]
    at_once = uptdnet.evaluate(log, ["popular", "habit", "markov"], "paper", seeds=2)
    for name, figures in at_once["models"].items():
        assert resumed["models"][name] | {"fit_seconds": 0} == figures | {"fit_seconds": 0}


@pytest.mark.parametrize("change", ["row", "position", "protocol", "setting", "version", "damage"])
def test_a_changed_input_is_never_served_from_an_old_run(travellers, tmp_path, fits, monkeypatch, change):
    reproduce(travellers, tmp_path, ["habit"], seeds=1)
    reproduce(travellers.reverse(), tmp_path, ["HABIT"], seeds=1, quick=True)
    assert len(fits) == 1
    rows = {"row": travellers.slice(1), "position": travellers.with_columns(pl.col("lat") + 1e-6)}.get(
        change, travellers
    )
    options = {"protocol": {"protocol": "temporal"}, "setting": {"settings": {"decay_days": 5}}}.get(change, {})
    if change == "version":
        monkeypatch.setattr(store, "__version__", "99")
    if change == "damage":
        (saved,) = (tmp_path / "runs").iterdir()
        saved.write_bytes(saved.read_bytes()[:-9])
    reproduce(rows, tmp_path, ["habit"], seeds=1, **options)
    assert len(fits) == 2


def test_a_researchers_class_runs_again_once_its_file_is_edited(log, tmp_path, fits, monkeypatch):
    source = "import uptdnet.models.popular as p\nclass Mine(p.Popular):\n    score = lambda s, q: {} * s.tie_break(q)"
    monkeypatch.syspath_prepend(tmp_path)
    mrr = []
    for sign in ("1", "1", "-1"):
        (tmp_path / "mine.py").write_text(source.format(sign))
        monkeypatch.delitem(sys.modules, "mine", raising=False)
        mrr.append(reproduce(log, tmp_path, [import_module("mine").Mine], seeds=1)["models"]["mine"]["mrr"])
    assert len(fits) == 2 and mrr[0] == mrr[1] > mrr[2]


def test_a_class_without_a_file_always_runs(log, tmp_path, fits):
    typed_in = type("TypedIn", (Habit,), {"__module__": "builtins"})
    for _ in range(2):
        reproduce(log, tmp_path, [typed_in], seeds=1)
    assert len(fits) == 2


def test_a_failing_model_costs_the_others_nothing(log, tmp_path, fits):
    result = reproduce(log, tmp_path, {"first": Broken, "habit": "habit"}, seeds=1)
    assert list(result["models"]) == ["habit"]
    assert result["failures"] == {"first": "RuntimeError: at 12 Secret Street"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "stand in no table: first" in page and "Secret" not in page
    with pytest.raises(uptdnet.UptdnetError, match="Every model failed"):
        reproduce(log, tmp_path, [Broken], seeds=1)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page


def test_the_figures_need_no_second_fit_and_old_tables_go(log, tmp_path, fits):
    pages = []
    for _ in range(2):
        reproduce(log, tmp_path, ["uptdnet"], settings={"epochs": 1}, quick=True)
        pages.append((tmp_path / "report.html").read_bytes())
    assert len(fits) == 1 and pages[0] == pages[1]
    (tmp_path / "tables" / "notes.csv").touch()
    assert (tmp_path / "tables" / "case-top-five.tex").exists()
    reproduce(log, tmp_path, ["habit"], seeds=1)
    assert not (tmp_path / "tables" / "case-top-five.tex").exists()
    assert (tmp_path / "tables" / "notes.csv").exists()


def test_many_cities_default_to_the_pair_with_most_travel(tmp_path, table):
    rows = uptdnet.synthetic_checkins(users=80, places=160, cities=8, checkins=4800, seed=2)
    homes = rows.group_by("user").agg(home=pl.col("city").mode().min())
    trips = rows.join(homes, on="user").filter(pl.col("home") != pl.col("city"))
    pair = trips.select(pl.concat_list("home", "city").list.sort().list.join(" and ").mode()).item()
    assert " and ".join(reproduce(rows, tmp_path, ["habit"], seeds=1)["cities"]) == pair
    assert f"most travel: {pair}" in (tmp_path / "report.html").read_text(encoding="utf-8")
    result = reproduce(rows, tmp_path, ["habit"], "temporal", cities="all", seeds=1)
    assert len(result["cities"]) == 8
    assert sum(int(row["Queries"]) for row in table(tmp_path, "all") if row["Slice"][:3] == "to ") == result["queries"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": 0}, "at least one seed"),
        ({"user": "nobody"}, "no user 'nobody'"),
        ({"cities": "Lisbon,Porto"}, "no city 'Porto'"),
        ({"device": "abacus"}, "no device 'abacus'"),
        ({"protocol": "random"}, "no protocol"),
    ],
)
def test_a_mistake_is_named_before_any_work(log, tmp_path, options, message):
    with pytest.raises(uptdnet.UptdnetError, match=message):
        reproduce(log, tmp_path / "study", ["habit"], **options)
    assert not (tmp_path / "study").exists()


def test_a_file_is_no_folder(log, tmp_path):
    (file := tmp_path / "log.csv").write_text("precious")
    with pytest.raises(uptdnet.UptdnetError, match="Give a folder's name"):
        reproduce(log, file, ["habit"])
    assert file.read_text() == "precious"


def test_the_command_writes_what_it_can_and_fails_if_a_model_does(travellers, tmp_path, monkeypatch):
    travellers.write_csv(file := tmp_path / "log.csv")
    monkeypatch.setattr(Habit, "learn", Broken.learn)
    monkeypatch.setattr(sys, "argv", ["uptdnet", "reproduce", str(file), "-o", str(tmp_path), "--model", "counting"])
    with pytest.raises(SystemExit, match=r"Error: The report lacks .* habit: RuntimeError"):
        main()
    assert "popular" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_command(run, travellers, tmp_path, table):
    travellers.write_csv(file := tmp_path / "log.csv")
    folder = tmp_path / "new" / "study"
    options = "--model", "counting", "--without", "markov", "--set", "habit.decay_days=9", "--user", "u3", "--quick"
    done = run("reproduce", file, "--output", folder, *options)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("QUICK RUN") and str(folder / "report.html") in done.stdout
    assert [row["Model"] for row in table(folder, "overall")] == ["popular", "habit", "nearest"]
    assert table(folder, "settings")[0]["Settings"] == "decay_days=9.0"
    assert "<b>u3</b>" in (folder / "report.html").read_text(encoding="utf-8")
