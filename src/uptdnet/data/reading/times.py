"""From columns of times to microseconds. `moments` knows the spellings; only what machines write takes a shortcut.

A batch is read into `time`, `zoned` and `day`. Where `zoned` is false, `time` is what a clock on the wall showed. Where
`day` is set, it is a date as it was written, which `with_days` adds to `time` once all the rows have shown its order.
"""

from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

import polars as pl

from uptdnet.data.clock import DAY, MINUTE, SECOND, to_time
from uptdnet.data.moments import DATE_ORDERS, ISO, NO_COUNT, SPREADSHEET_EPOCH, Written, read_day, read_spelling
from uptdnet.data.reading import cells
from uptdnet.errors import UptdnetError

_EPOCH = date(1970, 1, 1)
# Outside these years a time is a placeholder, such as 0 or 9999-12-31, or a number that is no time at all.
_YEARS = range(1971, 2100)
_EARLIEST, _LATEST = ((date(year, 1, 1) - _EPOCH).days * DAY for year in (_YEARS.start, _YEARS.stop))
# Future rows are strays after a long silence, or after a short one if they are few and the log is of the past.
_LONG_SILENCE, _SHORT_SILENCE, _FEW = 3653 * DAY, 31 * DAY, 0.02
_SCHEMA = pl.Schema({"time": pl.Int64(), "zoned": pl.Boolean(), "day": pl.String()})

# What machines write, and its exact shape: on its own, Polars takes one digit for two, and no space for one.
_QUICK = {
    "%Y-%m-%dT%H:%M:%SZ": ISO,
    "%Y-%m-%dT%H:%M:%S%.f%#z": ISO,
    "%Y-%m-%d %H:%M:%S%.f%#z": ISO,
    "%Y-%m-%dT%H:%M:%S%.f": ISO,
    "%Y-%m-%d %H:%M:%S%.f": ISO,
    "%a %b %d %H:%M:%S %z %Y": r"^[A-Za-z]{3} [A-Za-z]{3} [0-9]{2} [0-9:]{8} [+-][0-9]{4} [0-9]{4}$",
    "%Y%m%dT%H%M%S%.f%#z": r"^[0-9]{8}T[0-9]{6}[.0-9]*(Z|[+-][0-9]{4})$",
    "%Y%m%dT%H%M%S%.f": r"^[0-9]{8}T[0-9]{6}",
    "%Y%m%d%H%M%S": r"^[0-9]{14}$",
    "%Y%m%d%H%M": r"^[0-9]{12}$",
}
_MINUTES = (
    r"^(?<before>[^:]*[ T_,][0-9]{1,2}:|[-0-9./]{8,10} [0-9]{1,2}\.)"
    r"(?<minute>[0-5][0-9])(?:[:.](?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?(?<after>$|[\sA-Za-z+-].*)$"
)


def _plausible(time: pl.Expr) -> pl.Expr:
    return pl.when(time.is_between(_EARLIEST, _LATEST, closed="left")).then(time)


def _from_number(texts: pl.Series) -> pl.DataFrame:
    """Unix time in any unit, or a spreadsheet's count of days: within the plausible years, their ranges lie apart."""
    spelled = pl.first().str.replace(",", ".", literal=True)
    size = pl.when(~spelled.str.contains(NO_COUNT)).then(spelled.cast(pl.Float64, strict=False))
    nanoseconds = spelled.cast(pl.Int64, strict=False).fill_null(size.cast(pl.Int64, strict=False))
    unix = pl.coalesce(
        *(_plausible((size * unit).round().cast(pl.Int64, strict=False)) for unit in (SECOND, 1000, 1)),
        _plausible(nanoseconds // 1000),
    )
    days = ((size * (DAY // SECOND)).round() * SECOND + to_time(SPREADSHEET_EPOCH)).cast(pl.Int64, strict=False)
    return texts.to_frame().select(time=pl.coalesce(unix, _plausible(days)), zoned=_plausible(days).is_null())


@lru_cache(2**17)  # Each batch has much the same hours.
def _read_one(text: str) -> tuple[int | None, bool, str | None]:
    read = read_spelling(text)
    if isinstance(read, Written):
        clock = read.clock - read.zone.utcoffset(None) if read.zone else read.clock
        return clock // timedelta(microseconds=1), read.zone is not None, read.day
    return (to_time(read), read.tzinfo is not None, None) if read and read.year in _YEARS else (None, False, None)


def _from_writing(texts: pl.Series) -> pl.DataFrame:
    """With its minutes and seconds set aside, a year has under 9,000 distinct times, and each is read once."""
    minute, second = (pl.col(each).cast(pl.Int64).fill_null(0) for each in ("minute", "second"))
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    parts = texts.str.extract_groups(_MINUTES).struct.unnest()
    parts = parts.select(
        hour=pl.format("{}00{}", "before", "after").fill_null(texts), past=minute * MINUTE + second * SECOND + fraction
    )
    hours = parts["hour"].unique()
    read = pl.DataFrame([_read_one(each) for each in hours.to_list()], _SCHEMA, orient="row").with_columns(hours)
    return parts.join(read, on="hour", maintain_order="left").select(pl.col("time") + pl.col("past"), "zoned", "day")


def with_date(dates: pl.Series, times: pl.Series) -> pl.Series:
    """Join a column of dates to a column of times, where those are times of day alone."""
    if times.dtype == pl.Datetime or times.dtype.is_numeric():
        return times
    day = cells.text(dates).str.replace(r"[ T]00:00:00[.0]*$", "")
    clock = cells.text(times).str.replace(r"^1899-12-3[01] ", "")  # A workbook's times of day fall on its day 0.
    return (day + " " + clock).zip_with(clock.str.contains(r"^\d\d?:\d\d").fill_null(False), clock)


def read_times(column: pl.Series) -> pl.DataFrame:
    read = pl.DataFrame(schema=_SCHEMA).clear(len(column))
    if isinstance(column.dtype, pl.Datetime):
        return read.with_columns(
            time=_plausible(pl.lit(column.dt.epoch("us"))), zoned=column.dtype.time_zone is not None
        )
    texts = cells.text(column)

    def unread() -> pl.Series:
        return (read["time"].is_null() & texts.is_not_null()).arg_true()

    def fill(rows: pl.Series, found: pl.DataFrame) -> pl.DataFrame:
        whole = len(rows) == len(read)
        return read.with_columns(each if whole else read[each.name].scatter(rows, each) for each in found)

    for spelling, shape in _QUICK.items():
        if not len(rows := unread()):
            break
        text = pl.when(pl.first().str.contains(shape)).then(pl.first())
        time = text.str.to_datetime(spelling, strict=False, time_unit="us", cache=False).dt.epoch("us")
        if texts[rows[:20]].to_frame().select(time.count()).item():
            read = fill(rows, texts[rows].to_frame().select(time=_plausible(time), zoned="z" in spelling.lower()))
    for reader in (_from_number, _from_writing):
        if len(rows := unread()):
            read = fill(rows, reader(texts[rows]))
    return read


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


def last_credible(times: pl.Series) -> int:
    """Where a log ends, but for rows that lie long after today and after all the others."""
    now = to_time(datetime.now(UTC))
    if not (times > now + _SHORT_SILENCE).any():
        return _LATEST
    start = max(now, int(times.quantile(0.5, "lower") or 0))
    later = pl.concat([pl.Series([start]), times.filter(times > start).sort()])
    silence, few = later.shift(-1) - later, pl.int_range(len(later), eager=True).reverse() <= _FEW * len(times)
    ends = later.filter((silence > _LONG_SILENCE) | ((silence > _SHORT_SILENCE) & few & (start == now)))
    return int(ends[0]) if len(ends) else _LATEST


def with_days(days: pl.Series, order: str | None, notes: list[str]) -> pl.Expr:
    """The column `time`, finished where the date was left as it was written. `days` is the whole column of those."""
    if not days.count():
        return pl.col("time")
    written = days.to_frame().lazy().unique().drop_nulls().collect().to_series().to_list()
    readings = {
        each: {day: found for day in written if (found := read_day(day, each)) and found.year in _YEARS}
        for each in DATE_ORDERS
    }
    if order is None:
        order = _shown_order(readings)
        if readings["dmy"] != readings["mdy"]:
            notes.append(f"Dates were read {DATE_ORDERS[order]}, the one order that fits them all.")
    starts = {day: (found - _EPOCH).days * DAY for day, found in readings[order].items()}
    start = pl.col("day").cast(pl.String).replace_strict(starts, default=None, return_dtype=pl.Int64)
    return pl.col("time") + pl.when(pl.col("day").is_null()).then(0).otherwise(start)
