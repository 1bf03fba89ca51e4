"""Progress on a terminal: the latest step, and a bar for each count."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TextIO, TypeVar

from uptdnet.progress import Display
from uptdnet.text import printable

if TYPE_CHECKING:
    from rich.live import Live
    from rich.progress import Progress

T = TypeVar("T")

_SECONDS_BETWEEN_DRAWINGS = 0.1


class Bars(Display):
    """Rich is imported when there is something to show, so that `--help` stays quick."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal, self._lock = terminal, threading.RLock()
        self._step: list[str] = []
        self._live: Live | None = None

    @cached_property
    def _bars(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), "{task.fields[count]}"
        return Progress(*columns, TimeRemainingColumn(), console=Console(file=self._terminal), disable=True)

    def _draw(self) -> None:
        from rich.console import Group
        from rich.live import Live
        from rich.text import Text

        with self._lock:
            if self._live is None:
                sys.stdout.flush()
                # A new one each time: one that is started again erases as many lines as it last drew.
                self._live = Live(
                    console=self._bars.console,
                    auto_refresh=False,
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._live.start()
                self._live.console.show_cursor()  # A signal would leave it hidden.
            self._live.update(Group(*map(Text, self._step), self._bars), refresh=True)

    def clear(self) -> None:
        with self._lock:
            if self._live:
                self._live.stop()
            self._live, self._step = None, []

    def step(self, description: str) -> None:
        self._step = [printable(description)]
        self._draw()

    def track(self, items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
        bar, drawn = self._bars.add_task(printable(description), total=total, count=""), time.monotonic()
        try:
            for done, item in enumerate(items, 1):
                yield item
                if time.monotonic() - drawn > _SECONDS_BETWEEN_DRAWINGS:
                    self._bars.update(bar, completed=done, count=f"{done:,}" + (f" of {total:,}" if total else ""))
                    self._draw()
                    drawn = time.monotonic()
        finally:
            self._bars.remove_task(bar)
            if self._live:
                self._draw()
