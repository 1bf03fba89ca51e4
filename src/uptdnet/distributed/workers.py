"""Running tasks on a cluster's workers as if they had run here: the same results, warnings and errors, in order.

Values travel as plain pickles. Ray's own format would hand out read-only arrays, for which Numba compiles everything
again and PyTorch warns.
"""

import logging
import pickle
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

import numpy as np
import ray
from ray import cloudpickle
from ray.exceptions import RayError

from uptdnet import __version__, progress
from uptdnet.arrays import Array
from uptdnet.errors import UptdnetError

logger = logging.getLogger("uptdnet")

_RETRIES = 3
# Tasks in flight for each core. A list's get a wide window, so that one large city holds up none behind it.
_AHEAD_IN_A_STREAM, _AHEAD_IN_A_LIST = 4, 256

_unpacked: dict[str, Any] = {}  # On a worker: the function and shared value of its latest task.
_warnings_shown: dict[Any, Any] = {}


@dataclass
class _Outcome:
    result: Any = None
    error: Exception | None = None
    records: list[logging.LogRecord] = field(default_factory=list)
    warned: list[tuple[Warning, str, int]] = field(default_factory=list)

    def replay(self) -> Any:
        for record in self.records:
            logging.getLogger(record.name).handle(record)
        for warning, filename, line in self.warned:
            warnings.warn_explicit(warning, type(warning), filename, line, registry=_warnings_shown)
        if self.error:
            raise self.error
        return self.result


@contextmanager
def _recorded(level: int) -> Iterator[_Outcome]:
    outcome, queue = _Outcome(), SimpleQueue[logging.LogRecord]()
    handler = QueueHandler(queue)
    handler.addFilter(lambda record: record.name != progress.logger.name)  # It would be stale on arrival.
    logger.setLevel(level)
    logger.addHandler(handler)
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield outcome
        except Exception as error:
            if not isinstance(error, UptdnetError):
                error.add_note(f"On a worker:\n{traceback.format_exc()}")
            outcome.error = error
        finally:
            logger.removeHandler(handler)
    outcome.records = [queue.get() for _ in range(queue.qsize())]
    outcome.warned = [
        (each.message, each.filename, each.lineno) for each in caught if isinstance(each.message, Warning)
    ]


def _unpack(key: str, packed: Array, task: bytes) -> tuple[Any, ...]:
    try:
        if key not in _unpacked:
            _unpacked.clear()
            _unpacked[key] = pickle.loads(packed.data)
        return *_unpacked[key], pickle.loads(task)
    except ImportError as error:
        raise UptdnetError(f"A worker lacks code that this work needs: {error}. Install it on every node.") from None


def _run(version: str, level: int, key: str, packed: Array, task: bytes) -> bytes:
    with _recorded(level) as outcome:
        if version != __version__:
            raise UptdnetError(f"A worker has uptdnet {__version__}. Install {version}, as here, on every node.")
        function, *arguments = _unpack(key, packed, task)
        outcome.result = function(*arguments)
    return _pack(outcome)


def _pack(value: Any) -> bytes:
    """Unlike `pickle`, this also takes a model class that is defined in a script or a notebook."""
    return bytes(cloudpickle.dumps(value))  # type: ignore[no-untyped-call]


class Workers:
    """The workers of the cluster that this process is connected to."""

    def __init__(self, gpus: float) -> None:
        self.gpus = gpus
        # Without max_calls, Ray starts a new process for each task on a GPU.
        self._remote = ray.remote(num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(_run)
        self._closed = False

    def close(self) -> None:
        self._closed = True

    def spread(self, function: Callable[[Any, Any], Any], shared: Any, tasks: Iterable[Any]) -> Iterator[Any]:
        self._check_open()
        cores = max(1, int(ray.cluster_resources().get("CPU", 0)))
        window = cores * (_AHEAD_IN_A_LIST if isinstance(tasks, Sized) else _AHEAD_IN_A_STREAM)
        # As an array, it is copied once to each node, and costs nothing to pass to a task.
        packed = ray.put(np.frombuffer(_pack((function, shared)), np.uint8))
        common = __version__, logger.getEffectiveLevel(), uuid4().hex, packed
        pending: deque[Any] = deque()
        remaining, broken = iter(tasks), None
        try:
            while True:
                self._check_open()
                try:
                    while not broken and len(pending) < window:
                        pending.append(self._remote.remote(*common, _pack(next(remaining))))
                except StopIteration:
                    pass
                except Exception as error:  # As in one process, the results of the tasks before it come first.
                    broken = error
                if not pending:
                    break
                yield _collect(pending)
        finally:
            while pending and not self._closed:
                ray.cancel(pending.pop())
        if broken:
            raise broken

    def _check_open(self) -> None:
        # Any call to Ray without a connection would start a cluster, with Ray's own defaults.
        if self._closed or not ray.is_initialized():
            raise UptdnetError("The cluster is closed. Take all results inside the `with uptdnet.cluster(...)` block.")


def _collect(pending: deque[Any]) -> Any:
    try:
        outcome: _Outcome = pickle.loads(ray.get(pending[0]))
    except RayError as error:
        raise UptdnetError(
            f"The cluster could not finish a task ({type(error).__name__}), even after running it again. "
            "Check that every node has uptdnet installed, and memory enough for a task on each core."
        ) from error
    pending.popleft()
    return outcome.replay()
