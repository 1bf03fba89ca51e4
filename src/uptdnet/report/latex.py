"""A table as LaTeX, in which text from a log stays text.

The type is never shrunk. Cells wrap to fit the line, and a table that is too long for a page goes on in another float.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from uptdnet.report.sheet import Cell, Figure, Row, Sheet
from uptdnet.text import printable

_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"{{{each}}}" for each in "[]*"}  # After a line break, these would be read as its arguments.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "★": r"$\star$", "÷": r"$\div$"}
    | {"\N{REPLACEMENT CHARACTER}": "?"}
)
# What a line never breaks within: up to a space, a hyphen or a colon, and twelve characters at most.
_PIECE = re.compile(r"[^ :-]{1,12}[ :-]?|.")
# In points. The page is that of the class `article`, which is among the smallest, and the type is 8 on 9.5.
_LINE, _PAGE, _GAP, _LEADING, _ROW_GAP = 345, 520, 5, 9.5, 2
_CAPTION_SCALE = 1.25


def _text(text: str) -> str:
    pieces = (piece.translate(_ESCAPES) for piece in _PIECE.findall(printable(text)))
    return r"\allowbreak{}".join(pieces).replace(r" \allowbreak{}", " ").replace(r"-\allowbreak{}", "-")


def _cell(cell: Cell) -> str:
    if isinstance(cell, Figure):
        value = rf"$\mathbf{{{cell}}}$" if cell.best else f"${cell}$"
        return rf"{value} \mbox{{$[{', '.join(cell.bounds)}]$}}" if cell.bounds else value
    return f"{cell:,}" if isinstance(cell, int) else "--" if cell is None else _text(cell)


def _width(text: str) -> float:
    """Roughly, in Computer Modern."""
    narrow, usual = " .,:;'[]()-fijl", "abcdeghknopqrstuvxyz0123456789"
    return sum(2.6 if each in narrow else 4.3 if each in usual else 6.6 for each in text)


def _pieces(cell: Cell) -> list[float]:
    """The widths of the parts of a cell that stay on one line."""
    if isinstance(cell, Figure):
        parts = [f"{cell} " + " " * cell.best, *[f"[{', '.join(cell.bounds)}]"] * bool(cell.bounds)]
        return [_width(part.replace("-", "+")) for part in parts]  # A minus sign is as wide as a plus.
    return [_width(piece) for piece in _PIECE.findall(f"{cell:,}" if isinstance(cell, int) else cell or "-")]


def _height(cell: Cell, width: float) -> float:
    lines, used = 1, 0.0
    for piece in _pieces(cell):
        lines, used = (lines + 1, piece) if used + piece > width + 1 and used else (lines, used + piece)
    return lines * _LEADING


def _column_widths(sheet: Sheet) -> list[float]:
    """Each column gets what its longest word needs, and the rest of the line goes to those that would wrap."""
    table = [list(map(_pieces, sheet.columns)), *(list(map(_pieces, row.cells)) for row in sheet.rows)]
    least, most = (np.max([list(map(measure, row)) for row in table], axis=0) + 1.5 for measure in (max, sum))
    room = _LINE - _GAP * (len(sheet.columns) - 1)
    widths = least + (most - least) * np.clip((room - least.sum()) / max((most - least).sum(), 1), 0, 1)
    fitted: list[float] = (widths * min(1, room / widths.sum())).tolist()
    return fitted


def _pages(sheet: Sheet, widths: list[float], caption: str, notes: str) -> list[list[Row]]:
    """The rows of each float, in whole groups where they fit. The first has the caption, and the last the notes."""

    def height(cells: list[Cell] | list[str]) -> float:
        return max(map(_height, cells, widths)) + _ROW_GAP

    head = height(sheet.columns) + _height(caption, _LINE / _CAPTION_SCALE) * _CAPTION_SCALE + 4 * _LEADING

    def fits(rows: list[Row]) -> bool:
        body = sum(height(row.cells) for row in rows) + 1.7 * _LEADING * len(replace(sheet, rows=rows).groups)
        return head + body + _height(notes, _LINE) * (rows[-1] is sheet.rows[-1]) <= _PAGE

    pages: list[list[Row]] = []
    for _, group in sheet.groups:
        for rows in [group] if fits(group) else [[row] for row in group]:
            if pages and fits(pages[-1] + rows):
                pages[-1] += rows
            else:
                pages.append(rows)
    return pages


def _tabular(sheet: Sheet, widths: list[float], numeric: list[bool]) -> Iterator[str]:
    def line(cells: list[Cell] | list[str]) -> str:
        sides = (r"\raggedleft " if each else r"\raggedright " for each in numeric)
        return " & ".join(side + _cell(cell) for side, cell in zip(sides, cells, strict=True)) + r" \tabularnewline"

    columns = "".join(rf"p{{{math.floor(1000 * width / _LINE) / 1000}\linewidth}}" for width in widths)
    yield from (rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", r"\toprule", line(sheet.columns))
    for group, rows in sheet.groups:
        yield r"\midrule"
        if group:
            span = rf"@{{}}p{{{(sum(widths) + _GAP * (len(widths) - 1)) / _LINE - 0.01:.3f}\linewidth}}@{{}}"
            yield rf"\multicolumn{{{len(widths)}}}{{{span}}}{{\raggedright\emph{{{_text(group)}}}}} \tabularnewline"
        yield from (rf"{line(row.cells)}\addlinespace[{_ROW_GAP}pt]" for row in rows)
    yield from (r"\bottomrule", r"\end{tabular}")


def to_latex(sheet: Sheet, conditions: str, name: str, terms: Mapping[str, str]) -> str:
    """Floats to `\\input`, with the meanings of `terms` as notes."""
    title, widths = f"{sheet.title} ({conditions})", _column_widths(sheet)
    caption = f"{title}. {sheet.caption}"
    pages = _pages(sheet, widths, caption, " ".join(f"{term}: {meaning}" for term, meaning in terms.items()))
    lines = [r"% Needs \usepackage{booktabs}."]
    for rows in pages:
        lines += [r"\begin{table*}", r"\centering"]
        if rows is pages[0]:
            lines += [rf"\caption[{{{_text(sheet.title)}}}]{{{_text(caption)}}}", rf"\label{{tab:{name}}}"]
        else:
            lines.append(rf"\tablename~\ref{{tab:{name}}}, continued: {_text(title)}.\par")
        lines.append(rf"\smallskip\fontsize{{8}}{{{_LEADING}}}\selectfont\setlength{{\tabcolsep}}{{{_GAP / 2}pt}}")
        lines += _tabular(replace(sheet, rows=rows), widths, sheet.numeric)
        if terms and rows is pages[-1]:
            lines.append(r"\par\smallskip\raggedright")
            lines += [rf"\emph{{{_text(term)}:}} {_text(meaning)}" for term, meaning in terms.items()]
        lines += [r"\par", r"\end{table*}"]
    return "\n".join([*lines, ""])
