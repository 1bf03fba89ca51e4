import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uptdnet import UptdnetError, read_checkins
from uptdnet.data.clock import offset_at, to_iso, to_time

PARIS = {"lat": 48.85, "lon": 2.35}


def in_paris(*times, options=None, **columns):
    """A log with one user for each time, in their order."""
    users = [f"{number:03}" for number in range(len(times))]
    frame = pl.DataFrame({"user": users, "poi": "p", "time": times, "city": "Paris"} | PARIS | columns)
    return read_checkins(frame, **options or {})


def utc(log):
    return [to_iso(time) for time in log.time]


SPELLINGS = [
    "2024-01-31T17:30:00Z",
    "2024-01-31T12:30:00.000-05:00",
    "2024-01-31 17:30:00+00",
    "2024-01-31 17:30:00 UTC",
    "2024-01-31 18:30:00 +0100 CET",
    "2024-01-31T18:30+01:00[Europe/Paris]",
    "20240131T173000Z",
    "Wed Jan 31 17:30:00 +0000 2024",
    "Wed, 31 Jan 2024 17:30:00 GMT",
    "Wed Jan 31 2024 18:30:00 GMT+0100 (Central European Time)",
    "1706722200",
    "1706722200.0",
    "1.7067222E+09",
    "1706722200000",
    "1706722200000000",
    "1706722200000000000",
    # These have no zone, and so are the clock in Paris.
    "2024-01-31T18:30:00",
    "2024/1/31 18:30",
    "20240131183000",
    "202401311830",
    "31.01.2024 18:30",
    "31-Jan-24 18:30",
    "31 January 2024 18:30:00",
    "Wednesday, January 31st, 2024 at 6:30\N{NARROW NO-BREAK SPACE}PM",
    "2024年1月31日 18:30",
    "45322.770833333",
    "45322,7708333",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling(spelling):
    assert utc(in_paris(spelling)) == ["2024-01-31T17:30:00Z"]


def test_spellings_and_zones_may_be_mixed():
    log = in_paris(*SPELLINGS)
    assert utc(log) == ["2024-01-31T17:30:00Z"] * len(SPELLINGS)
    assert set(log.offset) == {60}


@pytest.mark.parametrize(
    "written", ["soon", "18:30", "0", "1.70673E+12", "2024-02-30 10:00", "9999-12-31", "2024-01-31 18:30 CST", None]
)
def test_what_is_no_time_is_counted(written):
    assert in_paris("2024-01-31 18:30", written).dropped == {"unreadable time": 1}


def test_twelve_o_clock():
    assert utc(in_paris("1/31/24 12:05 AM", "1/31/24 12:05 PM")) == ["2024-01-30T23:05:00Z", "2024-01-31T11:05:00Z"]


@pytest.mark.parametrize(
    ("other", "day"), [("13/02/2024", "2024-02-01"), ("02/13/2024", "2024-01-02"), ("13.02.24", "2024-02-01")]
)
def test_one_row_settles_day_and_month(other, day):
    assert utc(in_paris("01/02/2024 13:00", f"{other} 13:00", "05/02/24 13:00"))[0] == f"{day}T12:00:00Z"


def test_an_impossible_date_does_not_turn_the_others_round():
    log = in_paris("29/04/24 14:00", "30/04/24 14:00", "31/04/24 14:00")
    assert (utc(log), log.dropped) == (["2024-04-29T12:00:00Z", "2024-04-30T12:00:00Z"], {"unreadable time": 1})


def test_ambiguous_dates_are_refused_until_the_order_is_given():
    with pytest.raises(UptdnetError, match=r"'01/02/2024' could be 2024-02-01 or 2024-01-02.*--date-order"):
        in_paris("01/02/2024 13:00", "03/03/2024 13:00")
    with pytest.raises(UptdnetError, match=r"more than one order.*--date-order"):
        in_paris("13/02/2024 13:00", "02/14/2024 13:00")
    with pytest.raises(UptdnetError, match=r"--date-order .*ymd"):
        in_paris("24-03-15 13:00", "24-03-16 13:00")
    for order, day in (("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")):
        assert utc(in_paris("01/02/03 13:00", options={"date_order": order})) == [f"{day}T12:00:00Z"]


def test_a_time_without_a_zone_is_local_unless_told_otherwise(read):
    log = in_paris("2024-07-01 12:00")
    assert (utc(log), log.offset[0]) == (["2024-07-01T10:00:00Z"], 120)
    assert any("local time at the place" in note for note in log.notes)
    log = in_paris("2024-07-01 12:00", "2024-07-01T12:00Z", options={"timezone": "America/New_York"})
    assert (utc(log), log.offset[0]) == (["2024-07-01T16:00:00Z", "2024-07-01T12:00:00Z"], 120)
    assert utc(read("user,poi,Time (UTC),lat,lon\na,p,2024-07-01 12:00,48.85,2.35")) == ["2024-07-01T12:00:00Z"]


def test_hours_that_summer_time_skips_or_repeats():
    assert utc(in_paris("2024-03-31 02:30", "2024-10-27 02:30")) == ["2024-03-31T01:30:00Z", "2024-10-27T00:30:00Z"]
    both_passes = in_paris("2024-10-27 02:30", "2024-10-27 02:30", offset=[120, 60])
    assert utc(both_passes) == ["2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z"]


@pytest.mark.parametrize("offset", [330, 5.5, 19_800, "330", "+05:30", "+0530", "UTC+5:30", timedelta(minutes=330)])
def test_local_hours_come_from_the_offset_column_or_else_the_place(offset):
    assert in_paris("2024-01-31T17:30Z", "2024-01-31T17:30Z", offset=[offset, None]).offset.tolist() == [330, 60]


def test_javascripts_offsets_count_the_other_way():
    log = in_paris("2024-01-31 18:30", "2024-07-31 18:30", offset=[-60, -120])
    assert (utc(log), log.offset.tolist()) == (["2024-01-31T17:30:00Z", "2024-07-31T16:30:00Z"], [60, 120])


def test_dates_alone_are_read_with_a_warning(caplog):
    assert utc(in_paris("2024-01-31")) == ["2024-01-30T23:00:00Z"]
    assert "dates alone" in caplog.text


CLOCKS = {"Europe/Paris": PARIS, "Australia/Lord_Howe": {"lat": -31.55, "lon": 159.08}}
CLOCKS["America/St_Johns"] = {"lat": 47.56, "lon": -52.71}
moments = st.lists(st.datetimes(datetime(2000, 1, 1), datetime(2035, 1, 1)), min_size=1, max_size=20)


@given(moments, st.sampled_from(list(CLOCKS)), st.sampled_from(["%Y-%m-%d %H:%M:%S.%f", "%d %b %Y %I:%M:%S.%f %p"]))
def test_wall_clocks_agree_with_the_clock_that_requests_use(shown, zone, spelling):
    log = in_paris(*(each.strftime(spelling) for each in shown), **CLOCKS[zone])
    assert log.time.tolist() == [to_time(each.replace(fold=0), zone) for each in shown]
    assert log.offset.tolist() == [offset_at(time, zone) for time in log.time]


@given(moments, st.sampled_from(list(CLOCKS)))
def test_a_moment_is_the_same_in_any_zone_and_unit(naive, zone):
    exact = [each.replace(tzinfo=UTC, microsecond=each.microsecond // 1000 * 1000) for each in naive]
    times = [to_time(each) for each in exact]
    spelled = [each.astimezone(ZoneInfo(zone)).isoformat() for each in exact]
    spelled += [str(time // 1000) for time in times] + [f"{time / 1e6:.3f}" for time in times]
    assert in_paris(*spelled).time.tolist() == times * 3


def test_each_files_offsets_have_their_own_sign():
    row = {"poi": "p", "time": "2024-01-31T17:30Z"} | PARIS
    tables = [pl.DataFrame({"user": ["a", "b"], "offset": 60} | row), pl.DataFrame({"user": "c", "offset": -60} | row)]
    assert read_checkins(tables).offset.tolist() == [60] * 3


@pytest.mark.parametrize(
    ("days", "strays"),
    [
        ([-900, -800, -700], 0),
        ([-900, -800, -700, 20_000], 1),
        ([*range(-60, 0), 365], 1),  # a slip in the year
        ([*range(-60, 0), 20, 40, 60], 0),  # runs on past today
        ([*range(5000, 5060), 6000], 0),  # lies wholly in the future
        ([5000, 5300, 6000, 20_000], 1),
    ],
)
def test_a_stray_row_far_in_the_future_is_dropped(days, strays):
    log = in_paris(*(datetime.now(UTC) + timedelta(days=each) for each in days))
    assert (len(log), log.dropped) == (len(days) - strays, {"time far in the future": strays} if strays else {})


def in_tokyo(hours, title="time", stamp="Z"):
    times = [f"2024-03-{n % 28 + 1:02} {hour:02}:00:00{stamp}" for n, hour in enumerate(hours)]
    return pl.DataFrame({"user": range(len(times)), "poi": "p", title: times, "lat": 35.68, "lon": 139.76})


def test_a_clock_that_is_hours_off_is_noticed_and_can_be_set_right(caplog):
    hours = [*range(9, 22)] * 4
    right = read_checkins(in_tokyo(hours, stamp=""))
    for options in ({"local_times": True}, {"shift_hours": -9}, {"local_times": True, "timezone": "Asia/Seoul"}):
        assert utc(read_checkins(in_tokyo(hours), **options)) == utc(right)
    read_checkins(in_tokyo([*range(24)] * 20))  # Busy all day and night.
    assert not caplog.text
    read_checkins(in_tokyo(hours), timezone="Asia/Tokyo")
    assert re.search(
        r"clock looks wrong in Tokyo: 38% of 52 .*--local-times.*--shift-hours: about -(9|10) ", caplog.text
    )
    with pytest.raises(UptdnetError, match="-24 to 24"):
        read_checkins(in_tokyo(hours), shift_hours=540)


def test_one_citys_wrong_clock_is_noticed_among_others(caplog):
    paris = in_tokyo([*range(9, 20)] * 30).with_columns(poi=pl.lit("q"), **PARIS)
    read_checkins([paris, in_tokyo([*range(9, 22)] * 4)])
    assert "clock looks wrong in Tokyo:" in caplog.text


def test_local_times_stamped_as_utc_are_noticed_by_their_title(caplog):
    read_checkins(in_tokyo([10], "local_time", "+09:00"))
    assert not caplog.text
    read_checkins(in_tokyo([10], "local_time", "+00:00"))
    assert "--local-times" in caplog.text
