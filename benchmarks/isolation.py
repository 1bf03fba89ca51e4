"""Running a part in a process of its own, so that its failure, memory and imports do not touch the next."""

import logging
import multiprocessing
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil

from benchmarks.inputs import Bench
from benchmarks.measure import Figure

Part = Callable[[Bench], Iterator[Figure]]


def _report(part: Part, bench: Bench, pipe: Connection) -> None:
    logging.getLogger("uptdnet").setLevel(logging.ERROR)
    try:
        for figure in part(bench):
            pipe.send(figure._replace(value=float(figure.value)))
        pipe.send(None)
    except Exception as error:
        pipe.send(RuntimeError(f"{type(error).__name__}: {error}"))
        raise


def figures_of(part: Part, bench: Bench, limit: float) -> Iterator[Figure]:
    """Raises `RuntimeError` if the part fails, dies or takes more than `limit` seconds."""
    context, end = multiprocessing.get_context("spawn"), time.monotonic() + limit
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_report, args=(part, bench, sender))
    process.start()
    sender.close()
    try:
        while receiver.poll(max(0, end - time.monotonic())):
            message = receiver.recv()
            if isinstance(message, Figure):
                yield message
                continue
            process.join(10)
            if message:
                raise message
            return
        raise RuntimeError(f"it took more than {limit:.0f} s")
    except EOFError:
        raise RuntimeError("its process died") from None
    finally:
        if process.is_alive():
            for each in (*psutil.Process(process.pid).children(recursive=True), process):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.join()
