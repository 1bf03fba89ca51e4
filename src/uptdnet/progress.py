"""Progress of long work, as log records: silent in a library, shown by the command line."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")

logger = logging.getLogger("uptdnet.progress")
_SECONDS_BETWEEN_REPORTS = 2.0


def step(description: str) -> None:
    """Announce a stage of work that has no count."""
    logger.info("%s", description)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, and say how far along they are every few seconds."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    reported = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS:
            reported = time.monotonic()
            step(f"{description}: {done:,}" + (f" of {total:,}" if total else ""))
