"""A large log is read a part at a time, with what its rows say of a place held once."""

import logging

import numpy as np
import polars as pl
import pytest

import uptdnet
from uptdnet.data import build
from uptdnet.data.positions import median
from uptdnet.data.reading import checkins, frames, members, rows
from uptdnet.data.stored import fingerprint
from uptdnet.index.summary import summarise


def untidy(seed):
    """Files whose rows disagree about places, have gaps and repeats, and differ in their columns."""
    random = np.random.default_rng(seed)
    table = uptdnet.synthetic_checkins(30, 40, 1 + seed % 3, 900, seed=seed, travel=seed % 2)

    def some(share):
        return pl.Series(random.random(len(table)) < share)

    table = table.with_columns(
        pl.when(some(0.98)).then("time"),
        pl.when(some(0.8)).then(pl.col("lat") + some(0.2) * 0.02 + some(0.01)),
        pl.when(some(0.9)).then("category").otherwise(pl.col("category").shuffle(seed)),
        offset=pl.when(some(0.5)).then(60),
        private=pl.col("poi").str.ends_with("1"),
        event=pl.when(some(0.9)).then(pl.lit("checkin")).otherwise(pl.lit("view")),
    )
    views = table[:150].with_columns(event=pl.lit("view"))  # a part with no usable row
    return [
        views,
        table[:300].drop("offset"),
        table[250:600],
        table[600:].drop("name").with_columns(split=pl.lit("test")),
    ]


def outcome(files):
    log = uptdnet.read_checkins(files, visits={"event": "checkin"})
    fixes = [each.tobytes() for each in (log.fixes.rows, log.fixes.lat, log.fixes.lon, log.fixes.city.numbers)]
    return fingerprint(log), summarise(log), fixes, log.marks["split"].numbers.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_the_size_of_the_parts_changes_nothing(seed, monkeypatch):
    whole = outcome(untidy(seed))
    for module in checkins, build:
        monkeypatch.setattr(module, "ROWS_AT_ONCE", 100)
    monkeypatch.setattr(frames, "BATCH_ROWS", 70)
    monkeypatch.setattr(members, "_ROWS_A_SHARE", 300)
    monkeypatch.setattr("uptdnet.data.log._ROWS_AT_ONCE", 100)
    assert outcome(untidy(seed)) == whole


def test_what_many_files_say_of_a_place_is_held_once(travellers, monkeypatch):
    monkeypatch.setattr(checkins, "ROWS_AT_ONCE", 500)
    batches = rows.RowReader(None, []).batches([*travellers.iter_slices(400)], rows.Wanted(False, (), {}, None))
    held = checkins.Checkins.of(batches)
    assert len(held.details) == travellers["poi"].n_unique()
    assert held.in_full(held.rows)["name"].to_list() == travellers["name"].to_list()


@pytest.mark.parametrize("counts", [[1, 1, 1, 1], [3, 1, 1, 1], [1, 1, 1, 9], [2, 1, 1, 1]])
def test_a_median_counts_every_row(counts):
    table = pl.DataFrame({"lat": [4.0, 1.0, 3.0, 2.0], "count": counts})
    every = np.repeat(table["lat"].to_numpy(), counts)
    assert table.select((median("lat") + median("lat", upper=False)) / 2).item() == np.median(every)


def test_long_reading_shows_its_progress(travellers, monkeypatch, caplog):
    monkeypatch.setattr(frames, "BATCH_ROWS", 500)
    monkeypatch.setattr(rows, "_ROWS_A_REPORT", 1000)
    with caplog.at_level(logging.INFO, "uptdnet.progress"):
        uptdnet.read_checkins(travellers)
    assert "Reading the table: 2,000 rows" in caplog.messages
