"""The sessions protocol: its rules, and that no answer reaches a model."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uptdnet
from uptdnet import UptdnetError
from uptdnet.data.clock import DAY, HOUR
from uptdnet.data.stored import fingerprint
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.evaluation.sessions import sessions_of
from uptdnet.models.registry import make_model


def rows_of(log, which=slice(None)):
    columns = log.user[which].tolist(), log.time[which].tolist(), log.place[which].tolist()
    return [(log.users[user], time, log.places.ids[place]) for user, time, place in zip(*columns, strict=True)]


def by_the_rules(rows):
    """The kept rows, and the training rows, validation queries and test queries, worked out row by row."""
    of_place = Counter(place for _, _, place in rows)
    rows = [row for row in rows if of_place[row[2]] >= 10]
    of_user = Counter(user for user, _, _ in rows)
    rows = [row for row in rows if of_user[row[0]] >= 10]
    times, sessions = sorted(time for _, time, _ in rows), []
    for before, row in zip([None, *rows], rows, strict=False):
        if not before or before[0] != row[0] or row[1] - before[1] > DAY:
            sessions.append([])
        sessions[-1].append(row)
    sessions = [each for each in sessions if len(each) > 1]
    kept = [row for each in sessions for row in each]
    train = [row for row in kept if row[1] < times[8 * len(times) // 10]]
    users, places = {row[0] for row in train}, {row[2] for row in train}
    ends = [each[-1] for each in sessions if each[-1] not in train and each[-1][0] in users and each[-1][2] in places]
    test = [row for row in ends if row[1] >= times[9 * len(times) // 10]]
    return kept, train, [row for row in ends if row not in test], test


@given(st.integers(0, 2**32 - 1), st.integers(1, 250))
def test_it_follows_the_rules_on_any_log(log, seed, size):
    random = np.random.default_rng(seed)
    user, place = (np.minimum(random.geometric(0.25, size), 12).astype(np.int32) for _ in range(2))
    time = random.integers(0, 80, size) * 6 * HOUR  # so that some gaps are a day exactly, and some rows tie
    order = np.lexsort((place, time, user))
    order = order[np.unique(np.stack([user, time])[:, order], axis=1, return_index=True)[1]]
    some = type(log)(
        users=log.users, places=log.places, user=user[order], place=place[order], time=time[order], offset=0 * order
    )
    kept, part, asked = sessions_of(some)
    found = [rows_of(some, each) for each in (kept, kept & (part == 0), asked & (part == 1), asked & (part == 2))]
    assert tuple(found) == by_the_rules(rows_of(some))


@pytest.mark.parametrize("validation", [False, True])
def test_the_benchmark_trains_on_the_first_eight_tenths_alone(log, validation):
    kept, train, *queries = by_the_rules(rows_of(log))
    benchmark = make_benchmark(log, "sessions", validation=validation)
    assert rows_of(benchmark.train) == train
    assert rows_of(benchmark.log, benchmark.asked) == queries[not validation]
    assert benchmark.filtered == (len(log) - len(kept), len(kept))
    assert (benchmark.log.time.max() < min(time for _, time, _ in queries[1])) == validation


def test_it_reports_with_the_time_and_without(log):
    result = uptdnet.evaluate(log, {"plus": make_model("uptdnet-plus", epochs=1, steps=50)}, "sessions")
    blind = uptdnet.evaluate(log, {"plus": make_model("uptdnet-plus", epochs=1, steps=50)}, "sessions", blind_time=True)
    assert "time_withheld" not in blind
    assert result["time_withheld"]["models"]["plus"]["mrr"] == blind["models"]["plus"]["mrr"]
    assert result["models"]["plus"]["mrr"] != blind["models"]["plus"]["mrr"]
    assert str(result).count("Acc@1 (95% interval)") == str(result).count("Acc@1 by slice") == 2
    assert f"filter took {result['filter']['dropped']:,} rows and left {result['filter']['kept']:,}" in str(result)


def marked(**columns):
    """One user's six check-ins, an hour apart."""
    times = [datetime(2024, 3, 1, hour, tzinfo=UTC) for hour in range(9, 15)]
    return pl.DataFrame({"user": "ann", "poi": list("abacab"), "time": times, "lat": 38.7, "lon": -9.1} | columns)


@pytest.mark.parametrize(
    ("columns", "trained", "validation", "test"),
    [
        (
            {"split": ["train", "Train", "val", "valid", "TEST", "test"], "scored": [1, 0, 1, 1, 1, None]},
            2,
            [2, 3],
            [4],
        ),
        ({"split": ["train", "train", "train", "test", "test", "test"]}, 3, None, [5]),
        ({"scored": [True, False, False, False, True, True]}, 4, [4], [5]),
    ],
)
def test_the_logs_own_columns_decide(columns, trained, validation, test):
    log = uptdnet.read_checkins(marked(**columns))
    benchmark = make_benchmark(log, "sessions")
    assert (len(benchmark.train), benchmark.asked.tolist(), benchmark.filtered) == (trained, test, None)
    assert f"own columns ({', '.join(columns)})" in str(uptdnet.evaluate(log, ["habit"], "sessions"))
    if validation:
        assert make_benchmark(log, "sessions", validation=True).asked.tolist() == validation


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"split": [*["train"] * 5, "holdout"]}, "what 'holdout' in it means"),
        ({"split": [*["train"] * 5, None]}, "what '' in it means"),
        ({"scored": [0, 0, 0, 0, 0, 7]}, "Write 1 or 0"),
        ({"split": ["train", "test", *["train"] * 4]}, "trains on a later one"),
        ({"split": "test"}, "needs training rows"),
        ({}, "filter took 6 rows and left 0"),
    ],
)
def test_a_log_that_cannot_be_split_is_refused_with_the_cause(columns, words):
    with pytest.raises(UptdnetError, match=words):
        uptdnet.evaluate(marked(**columns), ["habit"], "sessions")


@pytest.fixture(scope="module")
def prepared(travellers):
    """Lisbon's rows with the columns of a prepared log. Each user has one query, which other test rows follow."""
    rows, share = travellers.filter(city="Lisbon").sort("time"), pl.int_range(pl.len()) / pl.len()
    split = pl.when(share < 0.6).then(pl.lit("train")).when(share < 0.7).then(pl.lit("val")).otherwise(pl.lit("test"))
    tests = (pl.col("split") == "test").cum_sum().over("user")
    return rows.with_columns(split=split).with_columns(scored=tests == 2, is_future=tests >= 2)


@pytest.mark.parametrize("name", ["uptdnet-plus", "markov", "flashback-r"])
@pytest.mark.parametrize("blind_time", [False, True])
def test_no_score_changes_with_the_answer_or_anything_after_it(prepared, name, blind_time):
    """Every answer, and every later row, becomes another place: a new one, or a known one at a false position."""
    is_new, known = pl.int_range(pl.len()) % 2 == 0, prepared.row(0, named=True)
    changes = {
        "poi": pl.when(is_new).then("new " + pl.col("poi")).otherwise(pl.lit(known["poi"])),
        "category": pl.when(is_new).then(pl.lit("Other")).otherwise(pl.lit(known["category"])),
        "name": pl.lit("The answer"),
        "lat": pl.lit(known["lat"] + 0.01),
        "lon": pl.lit(known["lon"]),
        "time": pl.col("time") + timedelta(hours=31) * blind_time,
    }
    rewritten = prepared.with_columns(
        pl.when("is_future").then(to).otherwise(at).alias(at) for at, to in changes.items()
    )
    model = make_model(name, **({} if name == "markov" else {"epochs": 1}))
    one, other = (
        make_benchmark(uptdnet.read_checkins(each), "sessions", blind_time=blind_time) for each in (prepared, rewritten)
    )
    assert fingerprint(one.train) == fingerprint(other.train)
    assert len(one.asked) == len(other.asked) > 20
    fitted = fit_on(one, model)
    for first, second in zip(one.questions(), other.questions(), strict=True):
        assert np.array_equal(fitted.score(first.query), fitted.score(second.query))


def test_new_york_has_the_published_queries_and_the_reference_figures(real_file):
    path = real_file("data/foursquare_nyc.csv.gz")
    log = uptdnet.read_checkins(path)
    result = uptdnet.evaluate(log, ["habit"], "sessions")
    assert (result["queries"], result["unreachable"]) == (1_348, 0)
    assert [result["models"]["habit"][each] for each in ("rec@1", "mrr")] == pytest.approx([0.240, 0.398], abs=0.001)
    benchmark = make_benchmark(log, "sessions", validation=True)
    assert len(benchmark.asked) == 1_400
    assert benchmark.train.time.max() < benchmark.log.time[~benchmark.trains].min()
