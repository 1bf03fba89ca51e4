from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from uptdnet.data.clock import local_hour, local_weekday, offset_at, to_datetime, to_time

CLOCKS_CHANGE = [
    ("America/Chicago", datetime(2024, 3, 10, 8, tzinfo=UTC)),
    ("Australia/Lord_Howe", datetime(2024, 4, 6, 15, tzinfo=UTC)),
    ("Pacific/Apia", datetime(2011, 12, 30, 10, tzinfo=UTC)),
    ("Europe/London", datetime(1947, 4, 13, 1, tzinfo=UTC)),
]


@given(st.sampled_from(CLOCKS_CHANGE), st.timedeltas(timedelta(days=-2), timedelta(days=2)))
def test_local_time_is_right_around_a_change_of_the_clocks(change, shift):
    zone, moment = change[0], change[1] + shift
    time, local = to_time(moment), moment.astimezone(ZoneInfo(zone))
    offset = offset_at(time, zone)
    assert to_datetime(time) == moment
    assert timedelta(minutes=offset) == local.utcoffset()
    assert (local_hour(time, offset), local_weekday(time, offset)) == (local.hour, local.weekday())
