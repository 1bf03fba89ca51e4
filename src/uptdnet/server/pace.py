"""Background work gives way to requests.

A request lets go of the interpreter at each NumPy call, and has to wait its turn after each while another thread is
busy. That makes it several times slower, so the other thread works only in short bursts.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

REST = 3  # Background work is followed by so many times its length of rest.
_BURST, _LONGEST_REST = 0.0007, 0.03  # seconds


class Pace:
    def __init__(self) -> None:
        self.requests = 0

    def _rest(self, requests: int, began: float) -> None:
        if self.requests > requests:
            time.sleep(min(REST * (time.monotonic() - began), _LONGEST_REST))

    @contextmanager
    def step(self) -> Iterator[None]:
        """Rest after this block, if requests came during it."""
        requests, began = self.requests, time.monotonic()
        yield
        self._rest(requests, began)

    @contextmanager
    def in_bursts(self, is_hurried: Callable[[], bool]) -> Iterator[None]:
        """Rest within this block too, between one function call and the next."""
        requests, began = self.requests, time.monotonic()

        def between_calls(*_: object) -> None:
            nonlocal requests, began
            if time.monotonic() - began > _BURST and not is_hurried():
                before, requests = requests, self.requests
                self._rest(before, began)
                began = time.monotonic()

        sys.setprofile(between_calls)
        try:
            yield
        finally:
            sys.setprofile(None)
