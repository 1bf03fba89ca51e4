"""Workers on this machine's cores.

Python's process pool gives up all its tasks when one process dies, so each worker is a pool of its own. It also hangs
if one dies in the midst of a long message, so values travel as files in a private folder. loky starts the processes,
since Python's own ways either run the caller's script again or copy its threads' locks.
"""

import logging
import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from uuid import uuid4

from loky.backend.context import cpu_count, get_context
from threadpoolctl import threadpool_limits

from uptdnet.distributed.tasks import Job, pack, run_task
from uptdnet.distributed.workers import RETRIES, Start, Workers
from uptdnet.errors import UptdnetError, require_extra
from uptdnet.files import temporary_folder
from uptdnet.parallel import one_thread_each

logger = logging.getLogger("uptdnet")


def _start_worker(lifeline: Connection, folder: Path, environment: dict[str, str]) -> None:
    def end_with_the_caller() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # Nothing is ever sent: the caller closes its end, or is killed.
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The caller alone answers Ctrl-C.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # What a task prints would land among the caller's results.
    os.environ.update(environment)
    threadpool_limits(int(environment["OMP_NUM_THREADS"].partition(",")[0]))  # for libraries that are loaded already
    threading.Thread(target=end_with_the_caller, daemon=True).start()


def _run_from_files(job: Job, shared: Path, task: Path, outcome: Path) -> None:
    outcome.write_bytes(run_task(job, shared.read_bytes, task.read_bytes()))


class Pool(Workers):
    """A thread for each worker takes the next task, and waits for it. Workers start when they are first needed."""

    def __init__(self, folder: Path, gpus: float) -> None:
        self.gpus, self._folder = gpus, folder
        self._environments = _environments(gpus)
        self._slots = len(self._environments)
        self._threads, self._own = ThreadPoolExecutor(self._slots, "uptdnet-pool"), threading.local()
        self._pools: list[ProcessPoolExecutor] = []
        self._lifeline, self._our_end = Pipe(duplex=False)

    def slots(self) -> int:
        return self._slots

    def spread(self, function: Callable[[Any, Any], Any], shared: Any, tasks: Iterable[Any]) -> Iterator[Any]:
        if isinstance(tasks, Sized):
            return super().spread(function, shared, tasks)
        if self._slots == 1:
            return (function(shared, task) for task in tasks)
        return self._stream(function, shared, iter(tasks))

    def _stream(self, function: Callable[[Any, Any], Any], shared: Any, tasks: Iterator[Any]) -> Iterator[Any]:
        """A stream's tasks are short beside a worker's start, so they run here while the workers warm up on one."""
        with self._sharing(function, shared) as start:
            warming: list[Future[bytes]] = []
            for task in tasks:
                self._check_open()
                warming = warming or [start(pack(task)) for _ in range(self._slots)]
                yield function(shared, task)
                if all(each.done() for each in warming):
                    yield from self._in_order(start, tasks)
                    break

    @contextmanager
    def share(self, job: Job, packed: bytes) -> Iterator[Start]:
        shared = self._folder / job.key
        shared.write_bytes(packed)
        del packed
        try:
            yield lambda task: self._threads.submit(self._run, job, shared, task)
        finally:
            shared.unlink(missing_ok=True)

    def _replace_worker(self) -> None:
        own = self._own
        own.environment = getattr(own, "environment", None) or self._environments.pop()
        own.pool = ProcessPoolExecutor(
            1, get_context("loky"), _start_worker, (self._lifeline, self._folder, own.environment)
        )
        self._pools.append(own.pool)

    def _run(self, job: Job, shared: Path, task: bytes) -> bytes:
        given, taken = self._folder / uuid4().hex, self._folder / uuid4().hex
        try:
            given.write_bytes(task)
            for retries_left in range(RETRIES, -1, -1):
                if getattr(self._own, "pool", None) is None:
                    self._replace_worker()
                try:
                    self._own.pool.submit(_run_from_files, job, shared, given, taken).result()
                    return taken.read_bytes()
                except BrokenProcessPool:
                    self._own.pool = None
                    if not self.is_open():
                        raise
                    if retries_left:
                        logger.warning("A worker died, so its task runs again.")
        finally:
            given.unlink(missing_ok=True)
            taken.unlink(missing_ok=True)
        raise UptdnetError(
            "The cluster could not finish a task, even after running it again: its worker died each time. "
            "If memory is short, set LOKY_MAX_CPU_COUNT to fewer workers."
        )

    def outcome(self, started: Future[bytes]) -> bytes:
        return started.result()

    def cancel(self, started: Future[bytes]) -> None:
        started.cancel()

    def close(self) -> None:
        super().close()
        self._our_end.close()
        self._threads.shutdown(cancel_futures=True)
        for pool in self._pools:
            pool.shutdown()
        self._lifeline.close()


def _environments(gpus: float) -> list[dict[str, str]]:
    """One for each worker: a core's worth of threads, and its share of the GPUs."""
    threads, cores = one_thread_each(), cpu_count()
    if not gpus:
        return [threads] * cores
    require_extra("paper", "Training on a GPU", "torch")
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if not count:
        raise UptdnetError("This machine has no GPU that PyTorch can use. Use the device cpu.")
    names = visible.split(",")[:count] if visible else list(map(str, range(count)))
    return [threads | {"CUDA_VISIBLE_DEVICES": name} for name in (names * max(1, int(1 / gpus)))[:cores]]


@contextmanager
def local_workers(gpus: float) -> Iterator[Workers]:
    with temporary_folder() as folder:
        yield Pool(folder, gpus)
