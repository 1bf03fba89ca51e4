"""Independent pieces of work, run here or on a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from uptdnet.errors import require_extra

if TYPE_CHECKING:
    from uptdnet.distributed.workers import Workers

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_workers: ContextVar["Workers | None"] = ContextVar("workers", default=None)


def one_thread_each() -> dict[str, str]:
    """The environment for one of several workers. Each library prefers a variable of its own to the common one."""
    threads = os.environ.get("OMP_NUM_THREADS") or "1"
    return {f"{library}_NUM_THREADS": threads for library in ("OMP", "OPENBLAS", "MKL")}


def spread(function: Callable[[Shared, Task], Result], shared: Shared, tasks: Iterable[Task]) -> Iterator[Result]:
    """Yield `function(shared, task)` for each task, in order. `tasks` may be endless.

    `function` is a module's own and has no side effects, and all values can be pickled: a task may run on another
    machine, and more than once.
    """
    workers = _workers.get()
    # A lone task stays here, where it can spread work of its own: the cities of an evaluation's only model, say.
    if workers is None or (isinstance(tasks, Sized) and len(tasks) == 1 and not workers.gpus):
        return (function(shared, task) for task in tasks)
    return workers.spread(function, shared, tasks)


@contextmanager
def cluster(address: str = "local", *, gpus: float = 0) -> Iterator[None]:
    """Inside this block, `fit`, `evaluate`, `tune`, `reproduce` and `recommend_many` share their work out.

    `address` is `local` for this machine's cores, `HOST:PORT` for the head of a running Ray cluster, or `auto` for the
    one that this machine or program has joined. `gpus` is the share of a GPU that each task reserves.
    """
    if address == "local":
        from uptdnet.distributed.pool import local_workers

        opening = local_workers(gpus)
    else:
        require_extra("ray", "Any cluster but local", "ray")
        from uptdnet.distributed.ray_cluster import ray_workers

        opening = ray_workers(address, gpus)
    with opening as workers:
        token = _workers.set(workers)
        try:
            yield
        finally:
            _workers.reset(token)
            workers.close()
