"""The live protocol."""

import numpy as np
import polars as pl
import pytest

import uptdnet
from uptdnet import UptdnetError
from uptdnet.data.clock import DAY, to_datetime
from uptdnet.evaluation.outings import by_own_kinds
from uptdnet.evaluation.protocols import asking_time, make_benchmark
from uptdnet.evaluation.replay import replay
from uptdnet.evaluation.run import fit_on
from uptdnet.models.registry import make_model


@pytest.fixture(scope="module")
def rows():
    """Sparse, so that many places first appear in the test period."""
    return uptdnet.synthetic_checkins(users=40, places=900, cities=2, checkins=1400, seed=2)


def replayed(rows, name, delay=0, **options):
    benchmark = make_benchmark(uptdnet.read_checkins(rows), **options)
    model = make_model(name, **{"steps": 30} if name == "uptdnet-plus" else {})
    (run,), unreachable = replay(outings := by_own_kinds(benchmark), [(model, 0, "cpu")], delay)
    return outings, model, run, unreachable


@pytest.mark.parametrize("blind_time", [False, True])
def test_changing_later_rows_changes_no_earlier_answer(rows, blind_time):
    cut = rows["time"].sort()[len(rows) * 9 // 10]
    place = ["poi", "lat", "lon", "city", "category", "name"]
    earlier, later = rows.filter(pl.col("time") < cut), rows.filter(pl.col("time") >= cut)
    changed = pl.concat([earlier, later.with_columns(pl.col(place).shuffle(1))])
    found = []
    for each in rows, changed:
        outings, _, run, _ = replayed(each, "uptdnet-plus", blind_time=blind_time)
        benchmark = outings.benchmark
        is_early = np.array([to_datetime(time) < cut for time in benchmark.log.time[benchmark.asked]])
        found.append((run.ranks[is_early].tolist(), run.outings[is_early[outings.asked]].tolist(), run.ranks.tolist()))
    assert len(found[0][0]) > 10
    assert found[0][:2] == found[1][:2]
    assert found[0][2] != found[1][2]


def test_a_query_sees_all_earlier_check_ins_and_no_others(rows):
    outings, model, run, unreachable = replayed(rows, "popular")
    benchmark, log = outings.benchmark, outings.benchmark.log
    fitted, checked = fit_on(benchmark, model), 0
    for row, rank in zip(benchmark.asked.tolist(), run.ranks, strict=True):
        earlier, poi = log.select(log.time < asking_time(log, row, "checkin")), log.places.ids[log.place[row]]
        assert np.isfinite(rank) == (poi in earlier.places.ids.ids)
        # A user's own latest check-ins may still be waiting for the index.
        here = (log.city == log.city[row]) & (log.time < log.time[row])
        if np.isfinite(rank) and log.user[here][log.time[here].argmax()] != log.user[row]:
            query = uptdnet.Recommender(fitted, earlier).ask({"city": log.places.cities[log.city[row]]}).query
            scores, checked = fitted.score(query), checked + 1
            assert rank == np.count_nonzero(scores >= scores[earlier.places.ids.number(poi) - query.span.start])
    assert checked > 10
    assert unreachable == np.isinf(run.ranks).sum() < benchmark.unreachable.sum()


def test_with_an_endless_delay_it_is_the_frozen_protocol(rows):
    frozen, live = (
        uptdnet.evaluate(rows, ["habit"], **each) for each in ({}, {"live": True, "delay": 9999 * DAY / 1e6})
    )
    assert (frozen["unreachable"], frozen["models"]["habit"]["mrr"]) == (
        live["unreachable"],
        live["models"]["habit"]["mrr"],
    )
    assert "live with a delay" in str(live)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"protocol": "paper"}, "temporal"), ({"models": ["uptdnet"]}, "live data"), ({"delay": -1}, "seconds")],
)
def test_what_cannot_be_replayed_is_refused(log, options, words):
    with pytest.raises(UptdnetError, match=words):
        uptdnet.evaluate(log, live=True, **options)
