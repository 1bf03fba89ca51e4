"""Which logs may replace a model's."""

from dataclasses import replace

import numpy as np
import pytest

import uptdnet
from uptdnet import UptdnetError
from uptdnet.data.clock import DAY
from uptdnet.data.replacement import check_replacement, extent_of, replaced_log


def check(old, new):
    check_replacement(extent_of(old), extent_of(new), "m.uptd")


def between(log, first, last):
    start, stop = np.quantile(log.time, [first, last])
    return log.select((log.time >= start) & (log.time <= stop))


def with_a_wrong_date(log):
    return replace(log, time=np.append(log.time[:-1], log.time.max() + 900 * DAY))


def test_a_far_smaller_log_is_refused(log):
    half = log.select(log.user % 2 == 0)
    with pytest.raises(UptdnetError, match=f"has {len(half):,} check-ins.* m.uptd has {len(log):,}.*--force"):
        check(log, half)


@pytest.mark.parametrize("spoil", [lambda log: log, with_a_wrong_date])
def test_a_far_older_log_is_refused(log, spoil):
    with pytest.raises(UptdnetError, match=r"ends around \d{4}-.* around \d{4}-"):
        check(between(log, 0.2, 1), spoil(between(log, 0, 0.8)))


def test_ordinary_refits_pass(log):
    for old, new in [
        (log, log),
        (between(log, 0, 0.5), between(log, 0.4, 0.9)),
        (between(log, 0.9, 1), log),
        (with_a_wrong_date(log), log),
        (log.with_rows(log.user < 20), log.select(log.user < 20)),
        (log.with_rows(log.user < 0), log),
    ]:
        check(old, new)


def test_a_missing_or_broken_file_is_no_obstacle(write, tmp_path):
    assert replaced_log(tmp_path / "none.uptd") is None
    assert replaced_log(write(b"half a file", "broken.uptd")) is None


def test_fit_leaves_the_file_alone_unless_forced(run, travellers, log, tmp_path):
    uptdnet.fit(log, "popular").save(model := tmp_path / "model.uptd")
    before = model.read_bytes()
    travellers.head(500).write_csv(tmp_path / "cut.csv")
    command = ["fit", tmp_path / "cut.csv", "--model", "popular", "--output", model]
    done = run(*command)
    assert (done.returncode, model.read_bytes()) == (1, before)
    assert "--force" in done.stderr
    assert run(*command, "--force").returncode == 0
    assert len(replaced_log(model)) <= 500
