"""One time, as a request has it, and that a log reads the same."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from uptdnet import UptdnetError
from uptdnet.data.clock import to_time
from uptdnet.data.moments import read_moment
from uptdnet.data.reading.times import read_times, with_days


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2025-03-01 19:30:00+00", "2025-03-01T19:30:00+00:00"),
        (" 2025-03-01t19:30z ", "2025-03-01T19:30:00+00:00"),
        ("2025-03-01 07:30:00.000000 PM+01", "2025-03-01T19:30:00+01:00"),
        ("2025-03-01 18.30", "2025-03-01T18:30:00"),
        ("Sat, 1 Mar 2025 7:30 PM -0530", "2025-03-01T19:30:00-05:30"),
        ("13/03/2025 24:00", "2025-03-14T00:00:00"),
        ("03/03/2025", "2025-03-03T00:00:00"),
        (20250301, "2025-03-01T00:00:00"),
        ("202503011930", "2025-03-01T19:30:00"),
        (20250301193000, "2025-03-01T19:30:00"),
        ("20250301T1930Z", "2025-03-01T19:30:00+00:00"),
        (1740857400.25, "2025-03-01T19:30:00.250000+00:00"),
        (np.int64(1740857400000), "2025-03-01T19:30:00+00:00"),
        (1740857400123456789, "2025-03-01T19:30:00.123456+00:00"),
        (-1_000_000_000, "1938-04-24T22:13:20+00:00"),
        (10_000_000_000, "2286-11-20T17:46:40+00:00"),
        (45717.8125, "2025-03-01T19:30:00"),
        ("1900-01-01", "1900-01-01T00:00:00"),
        ("31.12.2999 23:59", "2999-12-31T23:59:00"),
        (date(2025, 3, 1), "2025-03-01T00:00:00"),
        (datetime(2025, 3, 1, tzinfo=UTC), "2025-03-01T00:00:00+00:00"),
    ],
)
def test_spelling(value, expected):
    assert read_moment(value).isoformat() == expected


@pytest.mark.parametrize(
    "value",
    [
        True,
        False,
        None,
        "",
        "soon",
        "18:30",
        0,
        2025,
        20251301,
        "1.71E+12",
        1e99,
        float("nan"),
        "2025-02-30",
        "9" * 999,
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_time_is_refused_with_the_cure(value):
    with pytest.raises(ValueError, match=r"^write it as 2025-03-01T19:30:00"):
        read_moment(value)


def test_doubtful_dates_and_years_are_refused():
    with pytest.raises(ValueError, match="more than one order: write it as"):
        read_moment("01/02/2024")
    for value in ("0001-01-01T00:00:00Z", "9999-12-31", datetime(1899, 12, 31), -3_000_000_000):
        with pytest.raises(ValueError, match="from 1900 to 2999"):
            read_moment(value)


def test_needs_no_polars():
    code = "import sys, uptdnet.data.moments; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%A, %B %d, %Y", "%Y年%m月%d日"]
CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%H.%M", "%H.%M.%S", "%I:%M %p", "%I:%M:%S%p"]
PATTERNS = st.one_of(
    st.tuples(*map(st.sampled_from, (DAYS, " T", CLOCKS, ["", "Z", "%z", " UTC", " -05:30", "+01"]))).map("".join),
    st.sampled_from([*DAYS, "%a %b %d %H:%M:%S %z %Y", "%Y%m%dT%H%M%S%z", "%Y%m%dT%H%M%S.%f"]),
    st.sampled_from(["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y-%m-%dT%H:%M:%S.%f%z"]),
)
ZONES = st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
MOMENTS = st.datetimes(datetime(1972, 1, 1), datetime(2068, 1, 1), timezones=ZONES)
SPELLED = st.one_of(
    st.builds(datetime.strftime, MOMENTS, PATTERNS),
    st.builds(
        lambda moment, unit: str(to_time(moment) * 1000 // unit), MOMENTS, st.sampled_from([1, 1000, 10**6, 10**9])
    ),
    MOMENTS.map(lambda moment: str(moment.timestamp())),
    st.floats(26_000, 73_000).map(str),
)


@st.composite
def mistyped(draw):
    text = draw(SPELLED)
    at = draw(st.integers(0, len(text)))
    return text[:at] + draw(st.text("0126-+:.,TZe ", max_size=1)) + text[at + draw(st.integers(0, 2)) :]


def read_column(texts, order):
    rows = read_times(pl.Series(texts))
    return rows.select(with_days(rows["day"], order, []), "zoned")


def in_a_log(text):
    try:
        time, zoned = read_column([text], None).row(0)
    except UptdnetError:
        return None
    return None if time is None else (time, zoned)


@settings(max_examples=600)
@given(SPELLED | mistyped())
@example("2000101010000")
@example("2001-12-214:39:10+01:00")
def test_a_log_reads_what_a_request_does(text):
    try:
        moment = read_moment(text)
    except ValueError as error:
        # A log's years are fewer, which may settle the order.
        assert "order" in str(error) or in_a_log(text) is None
    else:
        if 1971 < moment.year < 2099:
            assert in_a_log(text) == (to_time(moment), moment.tzinfo is not None)


@given(st.lists(st.builds(datetime.strftime, MOMENTS, PATTERNS.filter(lambda each: "%m/" not in each)), min_size=1))
def test_a_column_of_mixed_spellings_reads_as_its_cells_do(texts):
    texts = [each for each in texts if in_a_log(each)] or ["2025-03-01"]
    assert read_column(texts, "dmy")["time"].to_list() == [to_time(read_moment(t)) for t in texts]
