"""The many spellings of one time. Requests and logs both read theirs here."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone
from typing import NamedTuple

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
YEARS = range(1900, 3000)
# Python's own reader takes more than this, and would make 18:00:00.3 of 18.30.
ISO = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
    r"(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+|)|)(?:Z|[+-][0-9]{2}(?::?[0-5][0-9]|)|)|)$"
)
SPREADSHEET_EPOCH = datetime(1899, 12, 30)
# From 1971 on, the ranges of Unix time's units lie apart, and above a spreadsheet's count of days and 20250301.
_LEAST_UNIX_TIME = 365 * 86_400
_SPREADSHEET_DAYS = range(25_934, 73_051)  # 1971 to 2099
# Numbers that are no count: what a spreadsheet leaves of one, such as 1.71E+12, and a date, such as 202503011930.
NO_COUNT = r"^[0-9](\.[0-9]{0,5})?[eE]\+?(09|1[0-9])$|^(19|20)[0-9]{2}[01][0-9][0-3][0-9]([0-9]{4}|[0-9]{6})?$"

_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 100  # characters
_MONTHS = "january february march april may june july august september october november december"
_ISO = re.compile(ISO)
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?(e[+-]?\d\d?)?", re.ASCII)
_PART = r"(?:\d{1,4}(?:st|nd|rd|th)?|[a-z]{3,9})"
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?P<day>{_PART}[-/., 年]+{_PART}[-/., 月]+\d{{1,4}}(?:st|nd|rd|th)?)[.日]?"
    r"(?:(?:[t_, ]+| at | - )(?P<hour>[01]?\d|2[0-4])(?::|\.(?=\d\d))(?P<minute>[0-5]?\d)"
    r"(?:(?::|\.(?=\d\d))(?P<second>[0-5]?\d|60)(?:[.,](?P<fraction>\d+))?)? *(?:(?P<half>[ap])\.?m\.?)?"
    r" *(?P<utc>z|utc|gmt)? *(?:(?P<sign>[+-])(?P<hours>[01]?\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?)?)?",
    re.ASCII,
)
_REWRITES = {
    r"^(.*[a-z] +\d\d?) (\d\d?:.*) (\d{4})$": r"\1 \3 \2",  # the year last, as Foursquare and C write it
    r"(\d\d:?\d\d|z) ?(\[[a-z_/]+\]|\([a-z ]+\))$": r"\1",  # a zone's name after its offset
    r"([+-]\d{4}) [a-z]{3,4}$": r"\1",
    r"^(19\d\d|20\d\d)([01]\d)([0-3]\d)[t ]?": r"\1-\2-\3 ",  # 20240131T183000
    r"^([-\d]{10} \d\d)(\d\d)(\d\d(?:\.\d+)?)?(z|[+-].*)?$": r"\1:\2:\3\4",
    r"(?<=\d):(?=$|[z+-])| $": "",
}


class Written(NamedTuple):
    """A time whose date is still as it was written, since other rows of a log may have to show its order."""

    day: str
    clock: timedelta
    zone: timezone | None


def _from_number(text: str) -> datetime | None:
    size = float(text)
    if int(size) in _SPREADSHEET_DAYS:
        return SPREADSHEET_EPOCH + timedelta(seconds=round(size * 86_400))
    for microseconds in (1_000_000, 1000, 1):
        if _LEAST_UNIX_TIME * 10**6 <= abs(size) * microseconds < _LEAST_UNIX_TIME * 10**9:
            return _UNIX_EPOCH + timedelta(microseconds=round(size * microseconds))
    if _LEAST_UNIX_TIME * 10**9 <= abs(size) < _LEAST_UNIX_TIME * 10**12:  # A float has too few digits for nanoseconds.
        return _UNIX_EPOCH + timedelta(microseconds=int(text if text.isdigit() else size) // 1000)
    return None


def _from_writing(text: str) -> Written | None:
    if not (parts := _WRITTEN.fullmatch(text)):
        for pattern, replacement in _REWRITES.items():
            text = re.sub(pattern, replacement, text)
        if not (parts := _WRITTEN.fullmatch(text)):
            return None
    hour, minute, second, hours, minutes = (
        int(each or 0) for each in parts.group("hour", "minute", "second", "hours", "minutes")
    )
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    clock = timedelta(0, 3600 * hour + 60 * minute + second, int((parts["fraction"] or "")[:6].ljust(6, "0")))
    if parts["sign"]:
        ahead = timedelta(minutes=60 * hours + minutes)
        return Written(parts["day"], clock, timezone(-ahead if parts["sign"] == "-" else ahead))
    return Written(parts["day"], clock, UTC if parts["utc"] else None)


def read_spelling(text: str) -> datetime | Written | None:
    """As much as `text` tells on its own, or None if it is no time."""
    if _ISO.match(text):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if len(text := text.strip()) > _LONGEST:
        return None
    if not text.isascii():
        text = re.sub("[\N{MINUS SIGN}\N{EN DASH}]", "-", unicodedata.normalize("NFKC", text))
    text = text.lower()
    if _NUMBER.fullmatch(number := text.replace(",", ".")) and not re.search(NO_COUNT, number):
        return _from_number(number)
    return _from_writing(text)


def read_day(written: str, order: str) -> date | None:
    """`written` as a date. `order` counts only where the spelling leaves it open."""
    parts = re.findall(r"\d+|[a-z]{3,}", written)
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif not parts[0].isdigit():
        order = "mdy"
    elif not parts[1].isdigit():
        order = "dmy"
    year, month, day = (parts[order.index(each)] for each in "ymd")
    months = [number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(month)]
    try:
        century = 0 if len(year) != 2 else 2000 if int(year) < 70 else 1900
        found = date(century + int(year), months[0] if months else int(month), int(day))
    except ValueError:
        return None
    return found if found.year in YEARS else None


def read_moment(value: str | int | float | datetime) -> datetime:
    """A time in any spelling that a log may use. It is naive if it states no zone.

    The errors do not repeat the value, which may tell of someone's movements.
    """
    moment = value if isinstance(value, datetime) else read_spelling(str(value))
    if isinstance(moment, Written):
        days = {day for order in DATE_ORDERS if (day := read_day(moment.day, order))}
        if len(days) > 1:
            raise ValueError("its day, month and year could be in more than one order: write it as 2025-03-01T19:30:00")
        moment = datetime.combine(days.pop(), datetime.min.time(), moment.zone) + moment.clock if days else None
    if moment is None:
        raise ValueError("write it as 2025-03-01T19:30:00, with Z or an offset if it has a zone, or as Unix time")
    if moment.year not in YEARS:
        raise ValueError(f"the year must be from {YEARS[0]} to {YEARS[-1]}")
    return moment
