"""From the many spellings of a time to microseconds.

A batch is read into `time`, `zoned` and `day`. Where `zoned` is false, `time` is what a clock on the wall showed. Where
`day` is set, it is a date as it was written, which `add_days` adds to `time` once all the rows have shown its order.
"""

import re
from datetime import date

import polars as pl

from uptdnet.data.clock import DAY, HOUR, MINUTE, SECOND
from uptdnet.data.reading import cells
from uptdnet.errors import UptdnetError

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_EPOCH = date(1970, 1, 1)
# Outside these years a time is a placeholder, such as 0 or 9999-12-31, or a number that is no time at all.
_EARLIEST, _LATEST = ((date(year, 1, 1) - _EPOCH).days * DAY for year in (1971, 2100))
_SPREADSHEET_EPOCH = (date(1899, 12, 30) - _EPOCH).days * DAY
_MONTHS = "january february march april may june july august september october november december"

# What machines write, which Polars reads many times faster than the pattern below.
_QUICK = (
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%a %b %d %H:%M:%S %z %Y",
)
_PART = r"(?:[0-9]{1,4}(?:st|nd|rd|th)?|[a-z]{3,9})"
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
    rf"(?<day>{_PART}[-/., 年]+{_PART}[-/., 月]+[0-9]{{1,4}}(?:st|nd|rd|th)?)[.日]?"
    r"(?:(?:[t_, ]+| at | - )(?<hour>[01]?[0-9]|2[0-4])[:.](?<minute>[0-5][0-9])"
    r"(?:[:.](?<second>[0-5][0-9]|60)(?:[.,](?<fraction>[0-9]+))?)? *(?:(?<half>[ap])\.?m\.?)?"
    r" *(?<utc>z|utc|gmt)? *(?<offset>[+-](?:1[0-4]|0?[0-9])(?::?[0-5][0-9])?)?)?$"
)
_REWRITES = {
    r"^(.*[a-z] +[0-9]{1,2}) ([0-9]{1,2}:.*) ([0-9]{4})$": "$1 $3 $2",  # the year last, as Foursquare and C write it
    r"([0-9]{2}:?[0-9]{2}|z) ?(\[[a-z_/]+\]|\([a-z ]+\))$": "$1",  # a zone's name after its offset
    r"([+-][0-9]{4}) [a-z]{3,4}$": "$1",
    r"^(19[0-9]{2}|20[0-9]{2})([01][0-9])([0-3][0-9])[t ]?": "$1-$2-$3 ",  # 20240131T183000
    r"^([-0-9]{10} [0-9]{2})([0-9]{2})([0-9]{2})?(z|[+-].*)?$": "$1:$2:$3$4",
    r"[: ]$": "",
}


def _plausible(time: pl.Expr) -> pl.Expr:
    return pl.when(time.is_between(_EARLIEST, _LATEST)).then(time)


def _from_number(texts: pl.Series) -> pl.DataFrame:
    """Unix time in any unit, or a spreadsheet's count of days: within the plausible years, their ranges lie apart."""
    spelled = pl.first().str.replace(",", ".", literal=True)
    # 1.71E+12 is what a spreadsheet leaves of a time: the rest of its digits are gone.
    size = pl.when(~spelled.str.contains(r"^\d(\.\d{0,5})?[eE]\+?(09|1\d)$")).then(
        spelled.cast(pl.Float64, strict=False)
    )
    unix = pl.coalesce(
        *(_plausible((size * unit).round().cast(pl.Int64, strict=False)) for unit in (SECOND, 1000, 1)),
        _plausible(spelled.cast(pl.Int64, strict=False).fill_null(size.cast(pl.Int64, strict=False)) // 1000),
    )
    days = _plausible(((size * (DAY // SECOND)).round() * SECOND + _SPREADSHEET_EPOCH).cast(pl.Int64, strict=False))
    digits_of_a_date = spelled.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d\d{4}$")
    return texts.to_frame().select(time=pl.when(~digits_of_a_date).then(pl.coalesce(unix, days)), zoned=days.is_null())


def _from_writing(texts: pl.Series) -> pl.DataFrame:
    texts = cells.plain_signs(texts)
    parts = texts.str.extract_groups(_WRITTEN).struct.unnest()
    if parts["day"].has_nulls():
        for pattern, replacement in _REWRITES.items():
            texts = texts.str.replace(pattern, replacement)
        parts = texts.str.extract_groups(_WRITTEN).struct.unnest()
    hour, minute, second = (pl.col(each).cast(pl.Int64).fill_null(0) for each in ("hour", "minute", "second"))
    hour = (
        pl.when(pl.col("half").is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    )
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    ahead = cells.clock_offset(pl.col("offset")).cast(pl.Int64).fill_null(0)
    return parts.select(
        "day",
        time=pl.when(pl.col("day").is_not_null()).then(
            hour * HOUR + (minute - ahead) * MINUTE + second * SECOND + fraction
        ),
        zoned=pl.col("utc").is_not_null() | pl.col("offset").is_not_null(),
    )


def with_date(dates: pl.Series, times: pl.Series) -> pl.Series:
    """Join a column of dates to a column of times, where those are times of day alone."""
    if times.dtype == pl.Datetime or times.dtype.is_numeric():
        return times
    day = cells.text(dates).str.replace(r"[ T]00:00:00[.0]*$", "")
    clock = cells.text(times).str.replace(r"^1899-12-3[01] ", "")  # A workbook's times of day fall on its day 0.
    return (day + " " + clock).zip_with(clock.str.contains(r"^\d\d?:\d\d").fill_null(False), clock)


def read_times(column: pl.Series) -> pl.DataFrame:
    read = pl.DataFrame(schema={"time": pl.Int64, "zoned": pl.Boolean, "day": pl.String}).clear(len(column))
    if isinstance(column.dtype, pl.Datetime):
        return read.with_columns(
            time=_plausible(pl.lit(column.dt.epoch("us"))), zoned=column.dtype.time_zone is not None
        )
    texts = cells.text(column)

    def unread() -> pl.Series:
        return (read["time"].is_null() & texts.is_not_null()).arg_true()

    def fill(rows: pl.Series, found: pl.DataFrame) -> pl.DataFrame:
        return read.with_columns(read[each.name].scatter(rows, each) for each in found)

    for spelling in _QUICK:
        rows = unread()
        if texts[rows[:20]].str.to_datetime(spelling, strict=False).count():
            time = pl.first().str.to_datetime(spelling, strict=False, time_unit="us", cache=False).dt.epoch("us")
            read = fill(rows, texts[rows].to_frame().select(time=_plausible(time), zoned="z" in spelling))
    for reader in (_from_number, _from_writing):
        if len(rows := unread()):
            read = fill(rows, reader(texts[rows]))
    return read


def _date(written: str, order: str) -> date | None:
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
    return found if _EARLIEST <= (found - _EPOCH).days * DAY < _LATEST else None


def _shown_order(readings: dict[str, dict[str, date]]) -> str:
    """The one order in which all the dates make sense."""
    years = {order: len({each.year for each in dates.values()}) for order, dates in readings.items()}
    # Year first, the days of 25/03/24 and 26/03/24 would be years, and a slip such as 31/04/24 would be a date.
    if any(years[order] < years["ymd"] and 2 * len(dates) > len(readings["ymd"]) for order, dates in readings.items()):
        readings = {order: readings[order] for order in ("dmy", "mdy")}
    readable = set().union(*readings.values())
    fitting = [order for order, dates in readings.items() if len(dates) == len(readable)]
    if not fitting:
        day_first, month_first = (min(readable - readings[order].keys()) for order in ("mdy", "dmy"))
        raise UptdnetError(
            f"The dates are in more than one order: {day_first!r} and {month_first!r}. Write them as 2024-01-31, or "
            "give --date-order dmy or mdy to take one order and set aside the rows that do not fit it."
        )
    for other in fitting[1:]:
        one, two = readings[fitting[0]], readings[other]
        if doubtful := min((written for written in readable if one[written] != two[written]), default=None):
            raise UptdnetError(
                f"The date {doubtful!r} could be {one[doubtful]} or {two[doubtful]}, and no row tells day from month "
                f"and year. Add --date-order {' or '.join(f'{order} ({DATE_ORDERS[order]})' for order in fitting)}."
            )
    return fitting[0]


def add_days(rows: pl.DataFrame, order: str | None, notes: list[str]) -> pl.DataFrame:
    """Finish the times whose date was left as it was written."""
    days = rows["day"].drop_nulls().unique().cast(pl.String).to_list()
    if not days:
        return rows.drop("day")
    readings = {each: {day: found for day in days if (found := _date(day, each))} for each in DATE_ORDERS}
    if order is None:
        order = _shown_order(readings)
        if readings["dmy"] != readings["mdy"]:
            notes.append(f"Dates were read {DATE_ORDERS[order]}, the one order that fits them all.")
    starts = {day: (found - _EPOCH).days * DAY for day, found in readings[order].items()}
    start = pl.col("day").cast(pl.String).replace_strict(starts, default=None, return_dtype=pl.Int64)
    return rows.with_columns(pl.col("time") + pl.when(pl.col("day").is_null()).then(0).otherwise(start)).drop("day")
