"""Plain text for people to read, in which nothing from a log or a request can steer a terminal."""

import io
import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # all but the line feed
_FIGURE = re.compile(r"[-+]?[\d.,]+%?( \(.*\))?|-?")


def printable(text: str) -> str:
    """Text from a log, made unable to steer a terminal or start a line."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text).replace("\n", "\N{REPLACEMENT CHARACTER}")


def escaped(lines: str) -> str:
    """Lines made unable to steer a terminal. The escapes are JSON's, so a JSON text keeps its meaning."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", lines)


def escape_log_records() -> None:
    """A filter would reach only one logger or handler, and the handlers are the calling program's."""
    make = logging.getLogRecordFactory()

    def make_escaped(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make(*arguments, **options)
        if str(record.name).partition(".")[0] == "uptdnet":
            record.msg, record.args = escaped(record.getMessage()), None
        return record

    logging.setLogRecordFactory(make_escaped)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, with figures to the right. No line is cut or wrapped."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.segment import Segment, SegmentLines
    from rich.table import Table

    grid, columns = Table.grid(), []
    for column in zip(header, *rows, strict=True):
        title, *cells = (printable(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in column)
        width, figures = max(map(cell_len, (title, *cells))), all(map(_FIGURE.fullmatch, cells))
        texts = [" " * (width - cell_len(text)) * figures + text for text in (title, "-" * width, *cells)]
        grid.add_column(width=width + 2)
        columns.append(SegmentLines([[Segment(text)] for text in texts], new_lines=True))
    # A whole column is one cell of finished lines: Rich lays that out many times as fast, and looks for no markup.
    grid.add_row(*columns)
    page = io.StringIO()
    Console(file=page, width=2**30, color_system=None, force_jupyter=False, legacy_windows=False).print(grid)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())
