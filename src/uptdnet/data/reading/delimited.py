"""CSV and its kin. Every record keeps its line number, and one bad line costs only itself."""

import csv
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import TextIO

import polars as pl

from uptdnet.data.reading.layouts import Wanted
from uptdnet.data.reading.table import HEADER_WITHIN, Table, find_header, skipped_titles
from uptdnet.data.reading.unpack import as_text, blocks

_SEPARATORS = "\t,;|"
_BETWEEN_CELLS = "\x1f"
_LONGEST_HEADER = 20_000  # characters
_LONGEST_RECORD = 200  # lines


def _cells(line: str, separator: str) -> list[str]:
    """One line on its own. In tab-separated files, which seldom quote, a stray quote is part of the text."""
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=separator == "\t"), [])
    return line.split(separator)


def _unquoted(block: str, rest: TextIO, separator: str) -> tuple[list[str], list[int]]:
    """A block's records without their quoting, and the line where each starts, with one more for where they end."""
    lines, starts = block.removesuffix("\n").split("\n"), [0]
    records: list[str] = []

    def feed(at: int) -> Iterator[str]:
        while at - starts[-1] < _LONGEST_RECORD:
            if at == len(lines):
                if at == starts[-1] or not (more := rest.readline()):
                    return
                lines.append(more.removesuffix("\n"))  # A quoted cell runs on past the block.
            yield lines[at] + "\n"
            at += 1

    while (first := starts[-1]) < len(lines):
        reader = csv.reader(feed(first), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                records.append(_BETWEEN_CELLS.join(cells))
                starts.append(first + reader.line_num)
        except csv.Error:  # A quote that is never closed must not swallow the lines after it.
            records.append(_BETWEEN_CELLS.join(_cells(lines[starts[-1]], separator)))
            starts.append(starts[-1] + 1)
    return records, starts


def _records(text: TextIO, separator: str, line: int) -> Iterator[pl.DataFrame]:
    """Frames of `line`, `cells` and `unended`. Polars' CSV reader tells neither a row's line nor its length."""
    for block in blocks(text):
        if '"' in block:
            unquoted, starts = _unquoted(block, text, separator)
            cells, lines = pl.Series(unquoted, dtype=pl.String).str.split(_BETWEEN_CELLS), pl.Series(starts)
        else:
            cells = pl.Series([block.removesuffix("\n")]).str.split("\n").explode().str.split(separator)
            lines = pl.int_range(len(cells) + 1, eager=True)
        records = pl.DataFrame({"line": line + lines[:-1], "cells": cells})
        yield records.with_columns(unended=(pl.int_range(pl.len()) == len(cells) - 1) & (not block.endswith("\n")))
        line += lines[-1]


def open_delimited(data: bytes, encoding: str, name: str, wanted: Wanted) -> Table:
    top = [line[:_LONGEST_HEADER].rstrip("\n") for line in islice(as_text(data, encoding), HEADER_WITHIN)]
    cut = {separator: [_cells(line, separator) for line in top] for separator in _SEPARATORS}

    def fit(separator: str) -> tuple[int, int]:
        """The separator that shows the most known names wins, or else the one that most lines hold."""
        known = max(len(wanted.find(row)) for row in cut[separator])
        return known if known > 1 else 0, sum(len(row) > 1 for row in cut[separator])

    separator = max(_SEPARATORS, key=fit)
    header, before_data = find_header(cut[separator], wanted)
    width = len(header)

    def batches(fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        text, cells = as_text(data, encoding), pl.col("cells").list
        for _ in range(before_data):
            text.readline()
        for records in _records(text, separator, before_data + 1):
            spare = cells.slice(width).list.join("").str.strip_chars() != ""
            cut_off = pl.col("unended") & (cells.len() < width) & (cells.first().str.strip_chars() != "")
            yield records.select(
                "line",
                broken=(spare | cut_off) if records["cells"].list.len().gt(width).any() else cut_off,
                **{each: cells.get(position, null_on_oob=True) for each, position in fields.items()},
            )

    return Table(name, header, batches, notes=skipped_titles(name, cut[separator], before_data))
