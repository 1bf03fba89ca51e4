"""Handing tasks to workers of any kind, and taking their outcomes back in order."""

import logging
import pickle
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager
from typing import Any, TypeAlias
from uuid import uuid4

from uptdnet import __version__
from uptdnet.distributed.tasks import Job, pack
from uptdnet.errors import UptdnetError

Start: TypeAlias = Callable[[bytes], Any]  # starts a packed task, and returns what stands for it

RETRIES = 3
# Tasks in flight for each core. A list's get a wide window, so that one large city holds up none behind it.
_AHEAD_IN_A_STREAM, _AHEAD_IN_A_LIST = 4, 256


class Workers(ABC):
    gpus: float = 0  # the share of a GPU that a task reserves
    _closed = False

    def close(self) -> None:
        self._closed = True

    def is_open(self) -> bool:
        return not self._closed

    @abstractmethod
    def slots(self) -> int:
        """How many tasks can run at once."""

    @abstractmethod
    def share(self, job: Job, packed: bytes) -> AbstractContextManager[Start]:
        """Put the function and shared value where workers can read them during the block."""

    @abstractmethod
    def outcome(self, started: Any) -> bytes:
        """Wait for a task. If its worker dies it runs again, up to `RETRIES` times."""

    @abstractmethod
    def cancel(self, started: Any) -> None: ...

    def spread(self, function: Callable[[Any, Any], Any], shared: Any, tasks: Iterable[Any]) -> Iterator[Any]:
        with self._sharing(function, shared) as start:
            yield from self._in_order(start, tasks)

    def _sharing(self, function: Callable[[Any, Any], Any], shared: Any) -> AbstractContextManager[Start]:
        self._check_open()
        job = Job(uuid4().hex, __version__, logging.getLogger("uptdnet").getEffectiveLevel())
        return self.share(job, pack((function, shared)))

    def _in_order(self, start: Start, tasks: Iterable[Any]) -> Iterator[Any]:
        window = self.slots() * (_AHEAD_IN_A_LIST if isinstance(tasks, Sized) else _AHEAD_IN_A_STREAM)
        pending: deque[Any] = deque()
        remaining, broken = iter(tasks), None
        try:
            while True:
                self._check_open()
                try:
                    while not broken and len(pending) < window:
                        pending.append(start(pack(next(remaining))))
                except StopIteration:
                    pass
                except Exception as error:  # As in one process, the results of the tasks before it come first.
                    broken = error
                if not pending:
                    break
                outcome = pickle.loads(self.outcome(pending[0]))
                pending.popleft()
                yield outcome.replay()
        finally:
            while pending and self.is_open():
                self.cancel(pending.pop())
        if broken:
            raise broken

    def _check_open(self) -> None:
        if not self.is_open():
            raise UptdnetError("The cluster is closed. Take all results inside the `with uptdnet.cluster(...)` block.")
