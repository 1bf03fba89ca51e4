"""Running a task in another process as if it had run here: with the same result, warnings and error."""

import logging
import pickle
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import Any

import cloudpickle

from uptdnet import __version__, progress
from uptdnet.errors import UptdnetError

logger = logging.getLogger("uptdnet")

_unpacked: dict[str, Any] = {}  # On a worker: the function and shared value of its latest task.
_warnings_shown: dict[Any, Any] = {}


def pack(value: Any) -> bytes:
    """Unlike `pickle`, this also takes a model class that is defined in a script or a notebook."""
    return bytes(cloudpickle.dumps(value))


@dataclass(frozen=True)
class Job:
    """What all tasks of one `spread` have in common, apart from the function and the shared value."""

    key: str
    version: str
    log_level: int


@dataclass
class Outcome:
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
def _recorded(level: int) -> Iterator[Outcome]:
    outcome, queue = Outcome(), SimpleQueue[logging.LogRecord]()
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


def _unpack(key: str, read_shared: Callable[[], bytes], task: bytes) -> tuple[Any, ...]:
    try:
        if key not in _unpacked:
            _unpacked.clear()
            _unpacked[key] = pickle.loads(read_shared())
        return *_unpacked[key], pickle.loads(task)
    except ImportError as error:
        raise UptdnetError(f"A worker lacks code that this work needs: {error}. Install it on every node.") from None


def run_task(job: Job, read_shared: Callable[[], bytes], task: bytes) -> bytes:
    """On a worker: return the packed `Outcome`."""
    with _recorded(job.log_level) as outcome:
        if job.version != __version__:
            raise UptdnetError(f"A worker has uptdnet {__version__}. Install {job.version}, as here, on every node.")
        function, *arguments = _unpack(job.key, read_shared, task)
        outcome.result = function(*arguments)
    try:
        return pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)  # It is faster on many small objects.
    except (pickle.PicklingError, AttributeError, TypeError):
        return pack(outcome)
