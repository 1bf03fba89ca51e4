"""A table as plain data, and its CSV form, in which text from a log stays text."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress, groupby
from typing import NamedTuple, TypeAlias

from uptdnet.text import printable

_FORMULA = re.compile(r"(^|[;,])(?=[\s\"]*[-+=@])")  # Some spreadsheets cut cells at semicolons, even within quotes.


class Figure(NamedTuple):
    value: float
    interval: list[float] | None = None  # 95%
    spelling: str = ".3f"
    best: bool = False  # in its column
    brief: bool = False  # whether only the CSV form gives the interval

    def __str__(self) -> str:
        return self._spelled(self.value)

    def _spelled(self, value: float) -> str:
        """Zero has no sign, so that an interval that ends there does not seem to lie above it."""
        return format(value, self.spelling) if value else format(0, self.spelling.removeprefix("+"))

    @property
    def bounds(self) -> list[str]:
        """The interval, as it is printed."""
        return [] if self.brief else [self._spelled(bound) for bound in self.interval or ()]


Cell: TypeAlias = str | int | Figure | None


class Row(NamedTuple):
    cells: list[Cell]
    group: str = ""
    leak: bool = False


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


@dataclass(frozen=True)
class Sheet:
    title: str
    caption: str
    columns: list[str]
    rows: list[Row]
    meanings: Mapping[str, str] = field(default_factory=dict)  # of the columns that no other table has, by title
    names: tuple[str, ...] = ("Model",)  # the columns that tell one row from another

    @property
    def groups(self) -> list[tuple[str, list[Row]]]:
        return [(group, list(rows)) for group, rows in groupby(self.rows, lambda row: row.group)]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds no text."""
        return [not any(isinstance(row.cells[n], str) for row in self.rows) for n in range(len(self.columns))]

    def figures(self, column: str | None = None) -> list[Figure]:
        """Those of one column, or of all."""
        cells = (pair for row in self.rows for pair in zip(self.columns, row.cells, strict=True))
        return [cell for title, cell in cells if isinstance(cell, Figure) and column in (None, title)]

    def for_reading(self) -> "Sheet":
        """Without the columns that this study leaves empty, and with a word on bold type if there is any."""
        filled = [any(row.cells[n] not in (None, "") for row in self.rows) for n in range(len(self.columns))]
        columns = list(compress(self.columns, filled))
        return replace(
            self,
            caption=self.caption + " The best of each column is bold." * any(each.best for each in self.figures()),
            columns=columns,
            rows=[row._replace(cells=list(compress(row.cells, filled))) for row in self.rows],
            meanings={title: meaning for title, meaning in self.meanings.items() if title in columns},
        )


def _csv_cell(cell: Cell) -> object:
    if isinstance(cell, str):
        return _FORMULA.sub(r"\1'", printable(cell))
    return round(cell.value, 6) if isinstance(cell, Figure) else cell


def _with_bounds(cell: Cell) -> list[Cell]:
    bounds = cell.interval if isinstance(cell, Figure) else None
    return [cell, *(map(Figure, bounds) if bounds else (None, None))]


def to_csv(sheet: Sheet, conditions: str) -> str:
    """An interval takes two more columns. Each row names its study and table, as it may be copied out alone."""
    columns: dict[str, list[Cell]] = {}
    for index, title in enumerate(sheet.columns):
        values, lows, highs = map(list, zip(*(_with_bounds(row.cells[index]) for row in sheet.rows), strict=True))
        columns |= {title: values, f"{title} low": lows, f"{title} high": highs} if any(lows) else {title: values}
    if any(row.group for row in sheet.rows):
        columns["Group"] = [row.group for row in sheet.rows]
    bounds = " Low and high are the ends of a 95% interval." * any(each.interval for each in sheet.figures())
    columns["Study"] = [conditions] * len(sheet.rows)
    columns["Table"] = [f"{sheet.title}. {sheet.caption}{bounds}"] * len(sheet.rows)
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in (columns, *zip(*columns.values(), strict=True)))
    return text.getvalue()
