"""CSV and its kin. Every record keeps its line number, and one bad line costs only itself.

Polars parses the lines that are whole records by RFC 4180, and Python's reader the others.
Given a whole file with an unclosed quote, Polars gives up and DuckDB loses rows, and neither tells a row's line.
"""

import csv
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice

import numpy as np
import polars as pl

from uptdnet.data.reading import unpack
from uptdnet.data.reading.layouts import Wanted
from uptdnet.data.reading.table import HEADER_WITHIN, Table, find_header

_SEPARATORS = "\t,;|"
_LONGEST_HEADER = 20_000  # characters
_LONGEST_RECORD = 200  # lines


def _cells(line: str, separator: str) -> list[str]:
    """One line on its own. In tab-separated files, which seldom quote, a stray quote is part of the text."""
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=separator == "\t"), [])
    return line.split(separator)


def _record(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The cells of the first record, and how many lines it takes. A quote that is never closed swallows none."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        return next(reader), reader.line_num
    return _cells(lines[0].removesuffix("\n"), separator), 1


def _parsed(
    lines: pl.Series, end: int, separator: str, width: int, fields: Mapping[str, int]
) -> tuple[pl.DataFrame, int]:
    """The records that start before line `end`, and the line where the next one starts."""
    cell = rf'(?:"(?:[^"]|"")*"|[^{separator}"\n]*)'
    whole = rf"^(?:{cell}[{separator}]){{0,{width - 1}}}{cell}[{separator}]*\n$"
    is_whole = lines[:end].str.contains(whole).to_numpy(writable=True)
    odd, texts, after = [], [] if is_whole.all() else lines.to_list(), 0
    for at in np.flatnonzero(~is_whole).tolist():
        if at >= after:
            cells, length = _record(texts[at : at + _LONGEST_RECORD], separator)
            after = at + length
            is_whole[at:after] = False
            is_cut_off = not texts[after - 1].endswith("\n") and len(cells) < width and "".join(cells).strip()
            broken, cells = bool(is_cut_off or "".join(cells[width:]).strip()), cells + [""] * width
            odd.append((at, broken, *(cells[position] for position in fields.values())))
    content = pl.Series([separator.join(map(str, range(width))) + "\n"]).append(lines[:end].filter(is_whole))
    rows = pl.read_csv(
        content.str.join("").cast(pl.Binary).item(), separator=separator, infer_schema=False, truncate_ragged_lines=True
    ).select(line=np.flatnonzero(is_whole), broken=False, **{each: pl.nth(at) for each, at in fields.items()})
    return rows.merge_sorted(pl.DataFrame(odd, rows.schema, orient="row"), "line") if odd else rows, max(end, after)


def open_delimited(file: unpack.File, encoding: str, wanted: Wanted) -> Table:
    with io.TextIOWrapper(file.open(), encoding) as text:
        top = [line[:_LONGEST_HEADER].rstrip("\n") for line in islice(text, HEADER_WITHIN)]
    cut = {separator: [_cells(line, separator) for line in top] for separator in _SEPARATORS}

    def fit(separator: str) -> tuple[int, int]:
        """The separator that shows the most known names wins, or else the one that most lines hold."""
        known = max(len(wanted.find(row)) for row in cut[separator])
        return known if known > 1 else 0, sum(len(row) > 1 for row in cut[separator])

    separator = max(_SEPARATORS, key=fit)
    header, before_data, notes = find_header(cut[separator], wanted, file.name)

    def batches(fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        lines, first = pl.Series(dtype=pl.String), before_data + 1
        for block in chain(file.blocks(encoding, before_data), [""]):
            lines.append(pl.Series([block]).str.split("\n", inclusive=True)[0])
            # The last lines wait for the next block, which may close a quote.
            if (end := len(lines) - _LONGEST_RECORD * (len(block) >= unpack.BLOCK)) > 0:
                rows, end = _parsed(lines, end, separator, len(header), fields)
                yield rows.with_columns(pl.col("line") + first)
                lines, first = lines[end:].rechunk(), first + end

    return Table(file.name, header, batches, notes=notes)
