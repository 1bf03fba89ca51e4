"""Independent pieces of work, run here or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")


def spread(function: Callable[[Shared, Task], Result], shared: Shared, tasks: Iterable[Task]) -> Iterator[Result]:
    """Yield `function(shared, task)` for each task, in order.

    `function` is a module's own and has no side effects, and all values can be pickled: a task may run on another
    machine, and more than once.
    """
    return (function(shared, task) for task in tasks)
