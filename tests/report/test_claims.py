"""The verdicts, and the findings beside the tables that they speak of."""

import re

import numpy as np
import pytest

import uptdnet
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import Run
from uptdnet.report import tables
from uptdnet.report.claims import claims
from uptdnet.report.findings import findings
from uptdnet.report.lineup import line_up
from uptdnet.report.store import Result
from uptdnet.report.study import Study


@pytest.fixture(scope="module")
def benchmark(log):
    return make_benchmark(log, "temporal")


def study_of(benchmark, ranks, discovery=None, failures=None):
    """A study in which each model gave the answers these ranks."""

    def result(*both):
        overall, new = (np.broadcast_to(each, len(benchmark.asked)).astype(float) for each in both)
        run = Run(ranks=overall, discovery_ranks=new, coverage=1, fit_seconds=0, leak=None)
        return Result(run=run, cpu_seconds=0, state={})

    results = {label: [result(ranks[label], (discovery or ranks)[label])] for label in ranks}
    options = {"failures": failures or {}, "seeds": 1, "quick": False, "device": "cpu"}
    return Study(benchmark=benchmark, models=line_up(list(ranks)), results=results, **options)


def outcomes(study):
    return {row.cells[0]: row.cells[1:] for row in reversed(claims(study).rows)}


@pytest.mark.parametrize(
    ("rivals", "verdict", "against"),
    [
        ({"popular": 4, "habit": 3}, "held", "habit (2 of 4 rivals run)"),
        ({"popular": 2, "habit": 3}, "undecided", "popular (2 of 4 rivals run)"),
        ({"popular": 2, "habit": 1, "markov": 9, "nearest": 9}, "did not hold", "habit (of 4 rivals)"),
    ],
)
def test_verdicts_follow_the_intervals(benchmark, rivals, verdict, against):
    outcome = outcomes(study_of(benchmark, {"uptdnet": 2} | rivals))["UPTDNet beats counting"]
    assert outcome[:3] == [verdict, "uptdnet", against]


def test_the_rival_shown_is_the_one_that_decides(benchmark):
    """One rival is steady and the other erratic, so the one with the better MRR need not settle the claim."""
    user = benchmark.log.user[benchmark.asked]
    erratic = np.where(user % 2, 1, np.inf)
    mrr = np.mean(1 / erratic)
    for own, steady, verdict, rival in ((0.02, 0.01, "undecided", "getnext"), (-0.02, -0.01, "did not hold", "rnn")):
        study = study_of(benchmark, {"uptdnet": 1 / (mrr + own), "rnn": 1 / (mrr + steady), "getnext": erratic})
        found, _, against, gap = outcomes(study)["UPTDNet beats every baseline"]
        assert (found, against.split()[0]) == (verdict, rival)
        assert tables.strongest(study, ["rnn", "getnext"]) != rival
        assert gap.interval[0] < 0 and (gap.interval[1] < 0) == (verdict == "did not hold")


def test_no_claim_vanishes(benchmark):
    study = study_of(benchmark, {"uptdnet": 1, "flashback-r": 2, "getnext": 3}, failures={"flashback": "why"})
    found = outcomes(study)
    assert len(claims(study).rows) == len(claims(study_of(benchmark, dict.fromkeys(line_up(), 1))).rows) == 16
    assert found["The refined intervals improve Flashback"] == ["not tested", "flashback-r", "flashback (failed)", None]
    assert found["UPTDNet beats counting"] == ["not tested", "uptdnet", "counting (not run)", None]
    assert list(findings(study, claims(study)))[-1] == (
        "The paper's 11 claims: 2 held, 0 did not hold, 0 undecided, 9 not tested. "
        "Of those that held, 1 met only some of the rivals."
    )


def test_a_log_without_categories_tests_no_claim_on_user_similarity(benchmark, travellers):
    bare = make_benchmark(uptdnet.read_checkins(travellers.drop("category")), "temporal")
    ranks, claim = {"uptdnet:US-H": 1, "uptdnet:LT-H": 2}, "User similarity helps more than long-term transfer"
    assert [outcomes(study_of(each, ranks))[claim][0] for each in (benchmark, bare)] == ["held", "not tested"]


def test_findings_name_the_models_that_the_tables_make_bold(benchmark):
    new = benchmark.slices["new"]
    ranks = {"popular": np.where(new, 4, 9), "habit": np.where(new, 5, 1), "markov": 8, "uptdnet:LT-H": 1}
    study = study_of(benchmark, ranks, ranks | {"popular": 4, "habit": 2, "markov": 2})

    def bold(sheet, title):
        column = next(n for n, each in enumerate(sheet.columns) if each.startswith(title))
        best = [row for row in sheet.rows if row.cells[column].best]
        return [row.cells[0] for row in best], str(best[0].cells[column])

    def named(sentence):
        return re.findall("`(.*?)`", sentence), re.search(r"MRR, ([\d.]+\d)", sentence)[1]

    overall, by_kind, *_ = findings(study, claims(study))
    _, on_new, on_discovery = by_kind.split(". ")
    assert overall.startswith("Leaving out any ablation")
    assert named(overall.split(". ")[0]) == bold(tables.overall(study), "MRR")
    assert "new places" in on_new and named(on_new) == bold(tables.slices(study), "New places") == (
        ["popular"],
        "0.250",
    )
    assert named(on_discovery) == bold(tables.slices(study), "Discovery") == (["habit", "markov"], "0.500")
