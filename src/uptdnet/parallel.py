"""Independent pieces of work, run here or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from uptdnet.errors import UptdnetError

if TYPE_CHECKING:
    from uptdnet.distributed.workers import Workers

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_workers: ContextVar["Workers | None"] = ContextVar("workers", default=None)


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
    """Inside this block, `fit`, `evaluate`, `tune`, `reproduce` and `recommend_many` share their work out over Ray.

    `address` is `local` for a private cluster on this machine's cores, `HOST:PORT` for the head of a running one, or
    `auto` for the one that this machine or program has joined. `gpus` is the share of a GPU that each task reserves.
    """
    if find_spec("ray") is None:
        raise UptdnetError("A cluster needs Ray, which is not installed. Add it with: pip install 'ray>=2.61'")
    from uptdnet.distributed.connection import connected
    from uptdnet.distributed.workers import Workers

    with connected(address, gpus):
        workers = Workers(gpus)
        token = _workers.set(workers)
        try:
            yield
        finally:
            _workers.reset(token)
            workers.close()
