"""One small study of a log with private places and awkward names, and all that it writes."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import uptdnet
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.index.index import Index
from uptdnet.models.registry import make_model
from uptdnet.report.case import ANSWER, choose_case
from uptdnet.report.reproduce import reproduce
from uptdnet.report.study import home_names

MARKUP = '=1+1"></svg></title><img src=x><script>document.title=1</script>\\input{x}'
MODELS = ["popular", "habit", "flashback", "flashback-r", "uptdnet", "uptdnet:LT-H", "uptdnet:leak", "flashback-r:leak"]
BRIEFLY = {"settings": {"epochs": 2}, "quick": True}


@pytest.fixture(scope="module")
def rows(travellers):
    """Hotels and monuments, where visitors go most, become residences. Each user also has a den, in each city."""
    residence, den = pl.col("category").is_in(["Hotel", "Monument"]), pl.int_range(pl.len()).over("user") % 4 == 1
    rows = travellers.with_columns(
        poi=pl.when(den).then(pl.format("den {} {}", "user", "city")).otherwise("poi"),
        category=pl.when(den).then(pl.lit("Den")).when(residence).then(pl.lit("Home (private)")).otherwise("category"),
    )
    secret = (pl.col("category") == "Home (private)") | ((pl.col("category") == "Den") & (pl.len().over("poi") >= 3))
    return rows.with_columns(
        name=pl.when(secret).then(pl.lit("SECRET")).otherwise(MARKUP + pl.col("poi")),
        poi=pl.when(secret).then("SECRET" + pl.col("poi")).otherwise("poi"),
        category=pl.when(secret).then("category").otherwise(MARKUP + pl.col("category").replace("Den", "Nook")),
        city=MARKUP + pl.col("city"),
        user=MARKUP + pl.col("user"),
    )


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    user = reproduce(rows, folder, ["habit"], "temporal", seeds=1)["case_user"]
    reproduce(rows, folder, MODELS, "temporal", user=user, **BRIEFLY)
    return folder


def shared(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in (folder / "report.html", *folder.glob("tables/*"))}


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


def test_verdicts_follow_the_intervals(log, tmp_path, table):
    def verdicts(**models):
        reproduce(log, tmp_path, models, seeds=1)
        return [row["Verdict"] for row in table(tmp_path, "claims") if row["Claim"] == "UPTDNet beats counting"]

    assert verdicts(uptdnet="markov", weak="popular") == ["held"]
    assert verdicts(uptdnet="markov", weak="popular", same="markov") == ["undecided"]
    assert verdicts(uptdnet="popular", strong="markov", same="popular") == ["did not hold"]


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
    parts = [row["Group"] for row in table(folder, "case-top-five")]
    assert len(set(parts)) == 5 and len(parts) == 25


@pytest.mark.parametrize("protocol", ["paper", "temporal"])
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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_the_page_loads_nothing_and_names_stay_text(folder, table):
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, requests, messages = browser.new_page(viewport={"width": 420, "height": 800}), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto((folder / "report.html").as_uri())
        assert requests == [page.url] and messages == []
        assert page.locator("script, img, link").count() == 0
        for place in ("h1", "title", "#case p b", "#roles svg text", "#table-case-trail tbody", ".bars tbody th"):
            assert MARKUP in page.locator(place).first.text_content(), place
        assert page.locator("section").count() == page.locator("nav a").count() == 8
        vectors = sum(int(row["Vectors"]) for row in table(folder, "roles"))
        assert page.locator("#roles .drawing path").count() == vectors > 60
        assert page.evaluate("document.documentElement.scrollWidth") == 420
        browser.close()
