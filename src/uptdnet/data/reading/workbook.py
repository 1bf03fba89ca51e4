"""Spreadsheets."""

import io
import re
import zipfile
import zlib
from dataclasses import replace

import fastexcel
import polars as pl

from uptdnet.data.reading.frames import open_frame
from uptdnet.data.reading.layouts import Wanted
from uptdnet.data.reading.table import HEADER_WITHIN, NoTable, Table, find_header
from uptdnet.data.reading.unpack import File
from uptdnet.errors import UptdnetError

_MOST_CELLS = 60_000_000  # A full sheet of 52 columns is less.
_FAR_RIGHT_CELL = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>')
_ROW = re.compile(rb'<row r="(\d{1,7})"[^>/]*>')


def _check_size(data: bytes, file: File) -> None:
    """The reader sets memory aside for the whole rectangle around a sheet's cells, and aborts if there is none."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    file.allowance.spend(sum(part.file_size for part in archive.filelist))
    for sheet in (archive.read(part) for part in archive.namelist() if "worksheets/" in part):
        if columns := set(_FAR_RIGHT_CELL.findall(sheet)):
            width = max(sum((letter - 64) * 26**n for n, letter in enumerate(each[::-1])) for each in columns)
            if width * max(map(int, _ROW.findall(sheet)), default=1) > _MOST_CELLS:
                raise UptdnetError(
                    f"A sheet of {file.name} spans over {_MOST_CELLS:,} cells. Delete stray cells far from the table, "
                    "or save it as CSV."
                )


def _cells(book: fastexcel.ExcelReader, title: str) -> pl.DataFrame:
    """A sheet as text. Numbers of over 15 digits, which a spreadsheet rounds, are spelled as it shows them: 1.2e+19."""
    cells = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
    long = {each.name: found for each in cells if (found := each.str.contains(r"^\d{16,}$").fill_null(False)).any()}
    if long:
        flags = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="boolean").to_polars()  # null for text
        for column, found in long.items():
            rows = (found & flags[column].is_not_null()).arg_true()
            cells = cells.with_columns(cells[column].scatter(rows, [f"{float(n):.16e}" for n in cells[column][rows]]))
    return cells


def open_workbook(file: File, wanted: Wanted) -> list[Table]:
    data, name = file.read(), file.name
    try:
        if data.startswith(b"PK"):
            _check_size(data, file)
        book = fastexcel.read_excel(data)
        sheets = {title: _cells(book, title) for title in book.sheet_names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise NoTable(f"{name} is not a workbook that can be read. Save it again as xlsx, with no password.") from error
    tables = []
    for title, cells in sheets.items():
        if top := cells.head(HEADER_WITHIN).fill_null("").rows():
            where = name if len(sheets) == 1 else f"{name}, sheet {title}"
            header, before_data, notes = find_header(top, wanted, where)
            table = open_frame(cells.lazy().slice(before_data), where, before_data + 1)
            tables.append(replace(table, header=header, notes=notes))
    return tables
