"""Background work gives way to requests: a thread that runs without a break doubles their latency."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

REST = 3  # Background work is followed by so many times its length of rest.
_LONGEST_REST = 0.03


class Pace:
    def __init__(self) -> None:
        self.requests = 0

    @contextmanager
    def step(self) -> Iterator[None]:
        """Rest after this block, if requests came during it."""
        requests, began = self.requests, time.monotonic()
        yield
        if self.requests > requests:
            time.sleep(min(REST * (time.monotonic() - began), _LONGEST_REST))
