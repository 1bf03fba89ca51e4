"""From cells, as text or typed, to ids, labels, coordinates and UTC offsets."""

import polars as pl

from uptdnet.data.reading.categories import BEFORE_ITEM, NO_VALUE

_PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
_NO_ID = ["\\N", "NULL"]  # as databases dump it
# What a list, a record or bytes become as text, and geometry as WKT or as PostGIS writes it.
_NESTED = (
    r"(?is)^(\[.*\]|\{.*\}|b['\x22].*\\x.*"
    r"|(srid=\d+;)?((multi)?(point|linestring|polygon)|geometrycollection) ?z? ?\(.*|0[01]0[0-7]00[0-9a-f]{36,})$"
)


def text(cells: pl.Series) -> pl.Series:
    """Cells as unpadded text, with null for an empty one. The 7.0 that pandas makes of 7 is 7 again."""
    if isinstance(cells.dtype, pl.List | pl.Array):
        first = cells.cast(pl.List(cells.dtype.inner)).list.first()
        return text(first.struct.field("name") if isinstance(first.dtype, pl.Struct) else first)
    if cells.dtype.is_float():
        exact = (cells == cells.floor()) & (cells.abs() <= (2**53 if cells.dtype == pl.Float64 else 2**24))
        spelled = cells.fill_nan(None).cast(pl.String)
        return cells.cast(pl.Int64, strict=False).cast(pl.String).zip_with(exact.fill_null(False), spelled)
    if cells.dtype == pl.Object:
        cells = pl.Series(cells.name, [None if each is None else str(each) for each in cells], pl.String)
    if cells.dtype == pl.Binary:  # UUIDs in Parquet are bytes that spell nothing.
        try:
            cells = cells.cast(pl.String)
        except pl.exceptions.PolarsError:
            cells = cells.bin.encode("hex")
    cells = cells.cast(pl.String).str.strip_chars(_PADDING)
    return cells.set(cells == "", None)


def identifier(cells: pl.Series) -> pl.Series:
    """As `text`. Where every id ends in `.0`, pandas wrote whole numbers with a gap among them."""
    ids = text(cells)
    ids = ids.set(ids.is_in(_NO_ID), None)
    if ids.head(100).str.ends_with(".0").all() and ids.str.contains(r"^-?(0|[1-9]\d*)\.0$").all():
        return ids.str.strip_suffix(".0")
    return ids


def rounded(cells: pl.Series) -> pl.Series:
    """Which ids went through a float that could not hold them, so that different ids may now look the same."""
    if cells.dtype.is_float():
        return (cells.fill_nan(None).abs() > (2**53 if cells.dtype == pl.Float64 else 2**24)).fill_null(False)
    if cells.dtype != pl.String:
        return pl.repeat(False, len(cells), eager=True)
    return cells.str.contains(r"^\s*\d[.,]\d+[eE]\+\d\d\s*$").fill_null(False)


def label(cells: pl.Series) -> pl.Series:
    """As `text`, with null for the words that stand for no value. Ids do not come here: `NA` is somebody's."""
    cells = text(cells)
    return cells.set(cells.is_in(NO_VALUE), None)


def category(cells: pl.Series) -> pl.Series:
    """As `label`, but with all of a list's items."""
    if not isinstance(cells.dtype, pl.List | pl.Array):
        return label(cells)
    item = pl.element().struct.field("name") if isinstance(cells.dtype.inner, pl.Struct) else pl.element()
    items = cells.cast(pl.List(cells.dtype.inner)).list.eval(item.cast(pl.String)).list.join(BEFORE_ITEM)
    return BEFORE_ITEM + label(items)


def other(cells: pl.Series) -> pl.Series:
    """As `label`, in one spelling whatever wrote the file: `2` for 2.0, and `true` for TRUE. Nested values are null."""
    if cells.dtype.is_nested() or cells.dtype == pl.Binary or isinstance(cells.dtype, pl.BaseExtension):
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    if cells.dtype == pl.Duration:
        cells = cells.dt.to_string("polars")
    cells = cells.cast(pl.Float64) if cells.dtype.is_decimal() and (cells.abs() < 1e15).all() else cells
    cells = label(cells).str.replace(r"^(-?\d+)[.,]00?$", "$1").str.replace("(?i)^true$", "true")
    return cells.str.replace("(?i)^false$", "false").set(cells.str.contains(_NESTED), None)


def _plain_signs(texts: pl.Series) -> pl.Series:
    """Lower case, with ordinary digits, spaces and minus signs."""
    return texts.str.normalize("NFKC").str.to_lowercase().str.replace_all("[\N{MINUS SIGN}\N{EN DASH}]", "-")


def number(cells: pl.Series) -> pl.Series:
    """Floats, with null for no value and NaN for what is not a number."""
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).fill_nan(None)
    if cells.dtype == pl.String and not (numbers := cells.cast(pl.Float64, strict=False)).has_nulls():
        return numbers.fill_nan(None)
    cells = label(cells)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        tidy = _plain_signs(cells).str.replace(",", ".", literal=True).str.replace(r"^'|\s*°?\s*[ne]?$", "")
        numbers = tidy.str.replace(r"^([\d.]+)\s*°?\s*[sw]$", "-$1").cast(pl.Float64, strict=False)
    return numbers.set(numbers.is_null() & cells.is_not_null(), float("nan"))


def _clock_offset(texts: pl.Expr) -> pl.Expr:
    """The minutes in `+02`, `-0530` or `+5:30`."""
    parts = texts.str.extract_groups(r"^(?<sign>[+-])(?<hours>1[0-4]|0?\d)(?::?(?<minutes>[0-5]\d))?$").struct
    size = parts["hours"].cast(pl.Int32, strict=False) * 60 + parts["minutes"].cast(pl.Int32, strict=False).fill_null(0)
    return pl.when(parts["sign"] == "-").then(-size).otherwise(size)


def offset(cells: pl.Series) -> pl.Series:
    """Minutes ahead of UTC, or null. Real offsets in hours, in minutes and in seconds have no value in common but 0."""
    cells = cells.dt.total_minutes() if cells.dtype == pl.Duration else cells
    spelled, size = pl.col("spelled"), pl.col("size")
    distinct = cells.unique()
    minutes = (
        pl.when(spelled.str.contains(r"^[+-](\d?\d:|0\d|1[0-4])(00|30|45)$"))
        .then(_clock_offset(spelled))
        .when(size.abs() <= 14)
        .then(size * 60)
        .when(size.abs() <= 14 * 60)
        .then(size)
        .when(size.abs() <= 14 * 3600)
        .then(size / 60)
    )
    spellings = _plain_signs(text(distinct)).str.replace(r"^(utc|gmt)\s*", "")
    known = pl.DataFrame({"spelled": spellings, "size": number(spellings)}).select(
        pl.when(minutes % 15 == 0).then(minutes)
    )
    return cells.replace_strict(distinct, known.to_series(), return_dtype=pl.Float64).cast(pl.Int32)
