"""Plain text for people to read."""

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"[-+]?[\d.,]+%?( \(.*\))?|-?")


def printable(text: str) -> str:
    """Text from a log, made unable to steer a terminal or start a line."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, with figures to the right."""
    columns = []
    for title, *cells in zip(header, *rows, strict=True):
        texts = [printable(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in (title, *cells)]
        align = str.rjust if all(map(_FIGURE.fullmatch, texts[1:])) else str.ljust
        width = max(map(len, texts))
        columns.append([align(text, width) for text in (texts[0], "-" * width, *texts[1:])])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
