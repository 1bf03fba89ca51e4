"""One small study of a log with private places and awkward names, and all that it writes."""

import json
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import uptdnet
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.index.index import Index
from uptdnet.models.registry import make_model
from uptdnet.report.case import ANSWER, choose_case
from uptdnet.report.reproduce import reproduce
from uptdnet.report.study import home_names

BRIEFLY = {"settings": {"epochs": 2}, "quick": True}


def shared(folder):
    paths = folder / "report.html", *folder.glob("tables/*")
    return {path.name: path.read_text(encoding="utf-8").replace(r"\allowbreak{}", "") for path in paths}


def test_the_tables_hold_what_evaluate_measures(rows, folder, table):
    measured = uptdnet.evaluate(rows, ["habit", make_model("uptdnet", epochs=2, patience=0)])
    habit = measured["models"]["habit"]
    to_each = sorted(
        (each for title, each in habit["slices"].items() if title[:3] == "to "), key=lambda e: -e["queries"]
    )
    for name, figures in zip(("overall", "direction-1", "direction-2"), (habit, *to_each), strict=True):
        (row,) = (row for row in table(folder, name) if row["Model"] == "habit")
        found = [float(row[key]) for key in ("MRR", "MRR low", "MRR high", "Rec@5", "MRR against uptdnet")]
        gap = figures["differences"]["uptdnet"]["mrr"]
        assert found == pytest.approx([figures["mrr"], *figures["intervals"]["mrr"], figures["rec@5"], gap], abs=1e-6)
    statistics = table(folder, "statistics")
    assert sum(int(row["Training rows"]) for row in statistics) == measured["train"]
    assert sum(int(row["Queries"]) for row in statistics if row["Home"] != row["Visited"]) == measured["queries"]
    assert {row["Model"]: row["Trains on"] for row in table(folder, "training")}.items() >= {
        ("flashback", "visitors and locals"),
        ("uptdnet:LT-H", "visitors, visitors at home"),
    }


def test_leaks_and_haste_are_labelled_in_every_file(folder, table):
    files = shared(folder)
    figures = json.loads(files.pop("all.json"))
    assert figures["quick"] and figures["models"]["uptdnet:leak"]["leak"]
    for name, text in files.items():
        assert "quick run" in text.lower(), name
        assert not re.search(r"(uptdnet|flashback-r):leak(?! \{?\[\}?LEAK)", text), name
    assert all("uptdnet:leak" in files[name] for name in ("report.html", "leak.csv", "leak.tex"))
    assert not any("leak" in row["Model"] for name in ("overall", "slices", "ablations") for row in table(folder, name))


def test_no_private_place_is_shown(folder, table):
    for name, text in shared(folder).items():
        assert not any(word in text for word in ("SECRET", "Home (private)", "Den,", "Den<")), name
    assert len(table(folder, "case-trail")) > 2 and table(folder, "case-categories")
    parts = [row["Group"] for row in table(folder, "case-top-five") if int(row["Rank"]) <= 5]
    assert len(set(parts)) == 5 and len(parts) == 25


@pytest.mark.parametrize("protocol", ["paper", "temporal", "sessions"])
def test_every_visitor_has_a_case_with_no_private_stop(rows, protocol):
    log = uptdnet.read_checkins(rows)
    benchmark = make_benchmark(log, protocol)
    model, homes = fit_on(benchmark, make_model("uptdnet", epochs=1, patience=0)), home_names(log, benchmark)
    public = Index(log).public[log.place]
    cases = [choose_case(log, benchmark, homes, log.users[user]) for user in np.unique(log.user[log.away & public])]
    assert {case.tested for case in cases} == {True, False}
    for case in cases:
        assert case.city != case.home
        assert "SECRET" not in str([case.trail_table(), case.top_five(model, benchmark.index)])
        if case.tested:  # The model is asked just what the evaluator asks it.
            own = benchmark.log.user[benchmark.asked] == benchmark.log.users.number(case.user)
            asked = benchmark.asked[own & (benchmark.log.time[benchmark.asked] == log.time[case.row])]
            (question,) = replace(benchmark, asked=asked).questions()
            known = slice(question.query.span.stop - question.query.span.start)
            np.testing.assert_allclose(
                model.score(case.query(model, benchmark.index))[known], model.score(question.query)[known]
            )


def test_a_user_who_never_travels_is_refused(travellers, tmp_path):
    rows = travellers.filter((pl.col("user") != "u0") | (pl.col("city") == "Lisbon"))
    with pytest.raises(uptdnet.UptdnetError, match="no public place away from home"):
        reproduce(rows, tmp_path, ["habit"], user="u0")


def test_a_bare_little_log_gets_a_report_that_does_not_name_the_user_it_picks(travellers, tmp_path, table):
    rows = travellers.filter(pl.col("user").is_in(["u3", "u4", "u5"])).drop("category", "name")
    log = uptdnet.read_checkins(rows.with_columns(user="person " + pl.col("user")), all_public=True)
    result = reproduce(log, tmp_path, ["uptdnet"], "temporal", **BRIEFLY)
    assert result["case_user"].startswith("person ")
    assert not any("person u" in text for text in shared(tmp_path).values())
    assert table(tmp_path, "case-trail")[-1]["Mark"] == ANSWER


def test_the_answer_has_its_rank_in_every_list(rows, folder, table):
    lists = table(folder, "case-top-five")
    assert all(int(row["Rank"]) <= 5 or row["Mark"] == ANSWER for row in lists)
    ranks = {row["Group"]: int(row["Rank"]) for row in lists if row["Mark"] == ANSWER}
    assert len(ranks) == 5 and max(ranks.values()) > 5
    assert f"<strong>rank {ranks['Whole model']}</strong>" in shared(folder)["report.html"]

    log = uptdnet.read_checkins(rows)
    benchmark = make_benchmark(log, "temporal")
    case = choose_case(log, benchmark, home_names(log, benchmark), None)
    model = fit_on(benchmark, make_model("uptdnet", epochs=2, patience=0))
    query = case.query(model, benchmark.index)
    known = log.places.ids.numbers(query.places.ids.ids[query.span])
    scores = model.score(query)[: len(known)]
    assert ranks["Whole model"] == (scores[case.public[known]] >= scores[known == log.place[case.row]]).sum()


def test_every_table_names_its_cities(folder, table, markup):
    for name, text in shared(folder).items():
        assert "Lisbon" in text and "Madrid" in text, name
    queries = {row["Visited"]: row["Queries"] for row in table(folder, "statistics") if row["Home"] != row["Visited"]}
    for name in ("direction-1", "direction-2"):
        about = table(folder, name)[0]["Table"].replace(markup, "")
        home, city, count = re.match(r"Visitors from (\w+) in (\w+)\. Accuracy on (\d+) queries", about).groups()
        assert home != city and queries.pop(f"'{markup}{city}") == count


def test_captions_speak_only_of_what_the_run_has(log, tmp_path):
    def words(models, **options):
        reproduce(log, tmp_path, models, **options)
        files = shared(tmp_path)
        page = files["report.html"].partition("<body>")[2].partition('id="table-settings"')[0]
        return page + "".join(text for name, text in files.items() if name.endswith(".tex"))

    of_a_full_run = ["validation", "deviation", "between seeds", "Seeds are averaged", "is bold", "MRR against"]
    full = words(["habit", "rnn"], seeds=2, settings={"epochs": 1})
    quick = words(["rnn"], quick=True, settings={"epochs": 1})
    assert [each for each in of_a_full_run if each in full and each not in quick] == of_a_full_run
    assert "at most 1 pass over" in quick
    assert not re.search("epochs|was cut|training cut", words(["habit"], quick=True))


def test_a_kind_of_query_that_the_log_lacks_is_not_spoken_of(travellers, folder, tmp_path):
    first = travellers.filter(pl.col("time") == pl.col("time").min().over("user", "city"))
    rows = pl.concat([travellers, first.with_columns(time=pl.col("time") - pl.duration(days=999))])
    assert reproduce(rows, tmp_path, ["habit"], "temporal", seeds=1)["arrivals"] == 0
    for name in ("report.html", "slices.csv", "slices.tex"):
        assert "Arrivals" in shared(folder)[name] and "arrival" not in shared(tmp_path)[name].lower()


def test_a_study_of_one_city_speaks_of_users_and_has_no_case(travellers, tmp_path):
    assert reproduce(travellers.filter(city="Lisbon"), tmp_path, ["habit"], "sessions", seeds=1)["case_user"] is None
    files = shared(tmp_path)
    assert "Where do users go next in Lisbon?" in files["report.html"] and "sessions protocol" in files["report.html"]
    assert "All users" in files["overall.csv"] and not any(name.startswith(("direction", "case")) for name in files)
