"""Background work gives way to requests: a thread that runs without a break doubles their latency."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_REST = 0.03


class Pace:
    def __init__(self) -> None:
        self.requests = 0

    @contextmanager
    def step(self, rest: float) -> Iterator[None]:
        """If requests came during this block, rest `rest` times as long as it took."""
        requests, began = self.requests, time.monotonic()
        yield
        if self.requests > requests:
            time.sleep(min(rest * (time.monotonic() - began), _LONGEST_REST))
