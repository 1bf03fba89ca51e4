"""Tables that come with types: data frames, Parquet files and workbooks."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from uptdnet.data.reading.layouts import Wanted
from uptdnet.data.reading.table import BATCH_ROWS, HEADER_WITHIN, Table, find_header, skipped_titles
from uptdnet.data.reading.unpack import check_unpacked_size
from uptdnet.errors import UptdnetError


def open_frame(frame: pl.LazyFrame, name: str, first_row: int = 1) -> Table:
    while nested := [each for each, kind in frame.collect_schema().items() if isinstance(kind, pl.Struct)]:
        frame = frame.unnest(nested, separator=".")

    def batches(fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        chosen = frame.select(**{each: pl.nth(position) for each, position in fields.items()})
        yield from chosen.with_row_index("line", first_row).collect().iter_slices(BATCH_ROWS)

    return Table(name, frame.collect_schema().names(), batches, "row")


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.name == "category":
        column = column.astype(object)
    if column.dtype != object:
        try:
            return pl.Series(pl.from_pandas(column))
        except ImportError:  # Without PyArrow, Polars takes only NumPy's types.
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


def open_workbook(data: bytes, name: str, wanted: Wanted) -> list[Table]:
    """Every sheet that has the required columns."""
    import fastexcel

    try:
        if data.startswith(b"PK"):
            check_unpacked_size(
                name, len(data), sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).filelist)
            )
        book = fastexcel.read_excel(data)
        sheets = {
            title: book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for title in book.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise UptdnetError(
            f"{name} is not a workbook that can be read. If it is an archive, unzip it; if not, save it again as xlsx."
        ) from error
    tables = []
    for title, cells in sheets.items():
        if top := cells.head(HEADER_WITHIN).fill_null("").rows():
            header, before_data = find_header(top, wanted)
            where = name if len(sheets) == 1 else f"{name}, sheet {title}"
            table = open_frame(cells.lazy().slice(before_data), where, before_data + 1)
            tables.append(replace(table, header=header[: cells.width], notes=skipped_titles(where, top, before_data)))
    if not tables:
        raise UptdnetError(f"{name} is empty. Export it again.")
    fitting = [table for table in tables if wanted.find(table.header).keys() >= set(wanted.required)]
    first, *others = fitting or [max(tables, key=lambda table: len(wanted.find(table.header)))]
    skipped = [f"{table.name} lacks the columns and was skipped." for table in tables if table not in fitting]
    return [replace(first, notes=(*first.notes, *skipped)), *others]
