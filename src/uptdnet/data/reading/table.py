"""The one shape in which every kind of file and frame is read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from uptdnet.data.reading.layouts import Wanted
from uptdnet.errors import UptdnetError

HEADER_WITHIN = 100  # lines
_SURELY_A_HEADER = 3  # known names
BATCH_ROWS = 250_000


class NoTable(UptdnetError):
    """A file holds no table. Among the other files of a folder or an archive, it is skipped."""


@dataclass(frozen=True, eq=False)
class Table:
    """`batches` takes fields with their positions in `header`, and yields frames of those fields and a `line`.

    A frame may also have `broken`, which is true where a line could not be cut into its cells.
    """

    name: str
    header: list[str]
    batches: Callable[[Mapping[str, int]], Iterator[pl.DataFrame]]
    unit: str = "line"  # what `line` counts
    notes: tuple[str, ...] = ()
    nested: frozenset[str] = frozenset()  # the names in `header` that lie within a record


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted, name: str) -> tuple[list[str], int, tuple[str, ...]]:
    """The column names among a table's first rows, how many rows stand before the data, and a note on any titles."""
    if wanted.chosen.get("poi", "").isdecimal():
        return [str(number + 1) for number in range(max(map(len, rows)))], 0, ()
    found = [wanted.find(row) for row in rows]
    known = [len(each) for each in found]
    if wanted.given_header and max(known) < _SURELY_A_HEADER and len(wanted.given_header) in map(len, rows):
        return wanted.given_header, 0, ()
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    # A table of places may have no known name but its id, above cells that say `private` or `closed`.
    fit = [
        (not wanted.missing(each), len(each) if len(each) > 1 else 0, cells if len(each) < 2 else 0)
        for each, cells in zip(found, filled, strict=True)
    ]
    best = fit.index(max(fit))
    note = f"{name}: the header is line {best + 1}; the text above it was skipped."
    return list(rows[best]), best + 1, (note,) if any(filled[:best]) else ()
