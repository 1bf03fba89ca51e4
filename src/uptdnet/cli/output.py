"""How commands print: results to standard output, progress and warnings to standard error."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from uptdnet import progress
from uptdnet.text import printable

_CLEAR_LINE = "\r\x1b[K"


class _Messages(logging.Handler):
    """On a terminal, each progress message takes the place of the last."""

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if record.levelno >= logging.WARNING:
            message = f"Warning: {message}"
        _clear_progress()
        passing = sys.stderr.isatty() and record.name == progress.logger.name
        print(message, end="" if passing else "\n", file=sys.stderr, flush=True)


def _clear_progress() -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


@contextmanager
def show_progress() -> Iterator[None]:
    logger, handler = logging.getLogger("uptdnet"), _Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        _clear_progress()


def show(text: str = "") -> None:
    _clear_progress()
    print(text, flush=True)


def show_json(value: Any) -> None:
    show(json.dumps(value, indent=2, allow_nan=False))
