"""A table as plain data, and its CSV and LaTeX forms. Text from a log stays text in both."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeAlias

from uptdnet.text import printable

_FORMULA = re.compile(r"(^|[;,])(?=[\s\"]*[-+=@])")  # Some spreadsheets cut cells at semicolons, even within quotes.
_LATEX = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"{{{each}}}" for each in "[]*"}  # After a line break, these would be read as its arguments.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "→": r"$\rightarrow$", "★": r"$\star$"}
    | {"\N{REPLACEMENT CHARACTER}": "?"}
)


class Figure(NamedTuple):
    value: float
    interval: list[float] | None = None  # 95%
    spelling: str = ".3f"
    best: bool = False  # in its column
    brief: bool = False  # whether only the CSV form gives the interval

    def __str__(self) -> str:
        return format(self.value, self.spelling)

    @property
    def bounds(self) -> list[str]:
        """The interval, as it is printed."""
        return [] if self.brief else [format(bound, self.spelling) for bound in self.interval or ()]


Cell: TypeAlias = str | int | Figure | None


class Row(NamedTuple):
    cells: list[Cell]
    group: str = ""
    leak: bool = False


@dataclass(frozen=True)
class Sheet:
    title: str
    caption: str
    columns: list[str]
    rows: list[Row]

    @property
    def groups(self) -> list[tuple[str, list[Row]]]:
        return [(group, list(rows)) for group, rows in groupby(self.rows, lambda row: row.group)]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds no text."""
        return [not any(isinstance(row.cells[n], str) for row in self.rows) for n in range(len(self.columns))]


def _csv_cell(cell: Cell) -> object:
    if isinstance(cell, str):
        return _FORMULA.sub(r"\1'", printable(cell))
    return round(cell.value, 6) if isinstance(cell, Figure) else cell


def _with_bounds(cell: Cell) -> list[Cell]:
    bounds = cell.interval if isinstance(cell, Figure) else None
    return [cell, *(map(Figure, bounds) if bounds else (None, None))]


def to_csv(sheet: Sheet, conditions: str) -> str:
    """An interval takes two more columns. Each row states the conditions, as it may be copied out alone."""
    columns: dict[str, list[Cell]] = {}
    for index, title in enumerate(sheet.columns):
        values, lows, highs = map(list, zip(*(_with_bounds(row.cells[index]) for row in sheet.rows), strict=True))
        columns |= {title: values, f"{title} low": lows, f"{title} high": highs} if any(lows) else {title: values}
    if any(row.group for row in sheet.rows):
        columns["Group"] = [row.group for row in sheet.rows]
    columns["Study"] = [conditions] * len(sheet.rows)
    text = io.StringIO()
    csv.writer(text).writerows(map(_csv_cell, row) for row in (columns, *zip(*columns.values(), strict=True)))
    return text.getvalue()


def _latex_cell(cell: Cell) -> str:
    if isinstance(cell, Figure):
        value = rf"$\mathbf{{{cell}}}$" if cell.best else f"${cell}$"
        return rf"{value} {{\scriptsize $[{', '.join(cell.bounds)}]$}}" if cell.bounds else value
    return f"{cell:,}" if isinstance(cell, int) else printable(cell or "").translate(_LATEX)


def to_latex(sheet: Sheet, conditions: str, name: str) -> str:
    """A `table` to `\\input`, shrunk to the line if it is wider."""

    def line(cells: list[Cell] | list[str]) -> str:
        return " & ".join(map(_latex_cell, cells)) + r" \\"

    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{_latex_cell(f'{sheet.title} ({conditions}). {sheet.caption}')}}}",
        rf"\label{{tab:{name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in sheet.numeric)}}}",
        r"\toprule",
        line(sheet.columns),
    ]
    for group, rows in sheet.groups:
        heading = rf"\multicolumn{{{len(sheet.columns)}}}{{l}}{{\emph{{{_latex_cell(group)}}}}} \\"
        lines += [r"\midrule", *[heading] * bool(group), *(line(row.cells) for row in rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""])
