"""How commands print: results to standard output, progress and warnings to standard error."""

import io
import json
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, TextIO

from uptdnet import progress
from uptdnet.cli.bars import Bars
from uptdnet.text import escaped, printable


class _Stream:
    """All that the command and its libraries print passes through here, so none of it can steer the terminal."""

    def __init__(self, stream: TextIO | None) -> None:
        # It is None if it was closed, as by `2>&-`.
        self.plain = stream or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115, PTH123
        if isinstance(self.plain, io.TextIOWrapper):
            self.plain.reconfigure(errors="backslashreplace")
        self._is_terminal = self.plain.isatty()
        if self._is_terminal:
            self.buffer = SimpleNamespace(write=lambda data: self.write(data.decode()), flush=self.plain.flush)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.plain, name)

    def write(self, text: str) -> int:
        if self is sys.stdout and threading.current_thread() is not threading.main_thread():
            return sys.stderr.write(text)  # It is no result, but news such as Ray's of a worker's death.
        progress.display.clear()
        return self.plain.write(escaped(text))


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "Warning: " if record.levelno >= logging.WARNING else ""
        print(kind + printable(record.getMessage()), file=sys.stderr, flush=True)


@contextmanager
def command_output() -> Iterator[None]:
    """The streams stay guarded after the block, for a traceback that follows it."""
    errors = _Stream(sys.stderr)
    sys.stdout, sys.stderr = _Stream(sys.stdout), errors
    if errors.isatty() and os.environ.get("TERM") != "dumb":
        progress.display = Bars(errors.plain)
    logger, handler = logging.getLogger("uptdnet"), _Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        progress.display.clear()
        progress.display = progress.Display()


def show(text: str = "") -> None:
    print(text, flush=True)


def show_json(value: Any) -> None:
    show(json.dumps(value, indent=2, allow_nan=False))
