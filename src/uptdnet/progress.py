"""Progress of long work. In a library it is log records, which are silent; the command line shows it."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")

logger = logging.getLogger("uptdnet.progress")
_SECONDS_BETWEEN_REPORTS = 2.0


class Display:
    """Where progress goes. This one logs each step, and each count every few seconds."""

    _last = ""

    def clear(self) -> None:
        """Make way for other output."""

    def step(self, description: str) -> None:
        if description != self._last:
            logger.info("%s", description)
        self._last = description

    def track(self, items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
        reported = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
                reported = time.monotonic()
                self.step(f"{description}: {done:,}" + (f" of {total:,}" if total else ""))


display = Display()


def step(description: str) -> None:
    """Announce a stage of work that has no count."""
    display.step(description)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, and show how far along they are."""
    return display.track(items, description, len(items) if total is None and isinstance(items, Sized) else total)
