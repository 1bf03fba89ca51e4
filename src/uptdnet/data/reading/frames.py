"""Tables that come with types: data frames and Parquet files."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import polars as pl

from uptdnet.data.reading.table import BATCH_ROWS, Table


def open_frame(
    frame: pl.LazyFrame, name: str, first_row: int = 1, *, in_utc: Collection[str] = (), is_large: bool = False
) -> Table:
    """`in_utc` names the columns whose times are UTC although their type does not say so."""
    outer = frame.collect_schema().names()
    while nested := [each for each, kind in frame.collect_schema().items() if isinstance(kind, pl.Struct)]:
        frame = frame.unnest(nested, separator=".")
    for title, kind in frame.collect_schema().items() if in_utc else ():
        if kind == pl.Datetime and (title in in_utc or title.rpartition(".")[2] in in_utc):
            frame = frame.with_columns(pl.col(title).dt.convert_time_zone("UTC"))

    def batches(fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        chosen = frame.select(**{each: pl.nth(position) for each, position in fields.items()})
        chosen = chosen.with_row_index("line", first_row)
        return chosen.collect_batches(chunk_size=BATCH_ROWS) if is_large else chosen.collect().iter_slices(BATCH_ROWS)

    header = frame.collect_schema().names()
    return Table(name, header, batches, "row", nested=frozenset(header).difference(outer))


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.name == "category":
        column = column.astype(object)
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert("UTC")  # Polars knows no zone such as +05:30.
    if column.dtype != object:
        try:
            return pl.Series(pl.from_pandas(column))
        except (ImportError, TypeError, NotImplementedError):  # PyArrow is missing, or does not know the type.
            pass
    # A column of objects may mix numbers, text and times of several zones. Their spelling tells them apart.
    whole = (
        int(each) if isinstance(each, float) and each.is_integer() and abs(each) < 2**53 else each for each in column
    )
    texts = [None if missing else str(each) for each, missing in zip(whole, column.isna(), strict=True)]
    return pl.Series(texts, dtype=pl.String)


def open_pandas(frame: Any, name: str) -> Table:
    if named := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(named)

    def batches(fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        chosen = pl.DataFrame({each: _from_pandas(frame.iloc[:, position]) for each, position in fields.items()})
        yield from chosen.with_row_index("line", 1).iter_slices(BATCH_ROWS)

    return Table(name, [str(title) for title in frame.columns], batches, "row")
