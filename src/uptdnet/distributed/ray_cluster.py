"""Workers on a Ray cluster that the user has started. Only this module imports Ray."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import ray
from ray.exceptions import AuthenticationError, RayError

from uptdnet.arrays import Array
from uptdnet.distributed.tasks import Job, run_task
from uptdnet.distributed.workers import RETRIES, Start, Workers
from uptdnet.errors import UptdnetError
from uptdnet.progress import step

_SECONDS_TO_ANSWER = 5
_HTTP2_GREETING, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"  # gRPC answers the one with the other.


def _check_answers(address: str) -> None:
    """Ray itself would go on trying for minutes, also at a port of something else, such as its dashboard."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port and parts.netloc == address):
            raise ValueError(address)
        with socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_ANSWER) as connection:
            if not os.environ.get("RAY_USE_TLS"):
                connection.sendall(_HTTP2_GREETING)
                if connection.recv(4, socket.MSG_WAITALL)[3:] != _HTTP2_SETTINGS:
                    raise OSError("what listens there is not Ray's head")
    except ValueError:
        raise UptdnetError(f"A cluster is local, auto or HOST:PORT, such as head:6379, not {address!r}.") from None
    except OSError as error:
        raise UptdnetError(
            f"No cluster answers at {address}: {error.strerror or error}. "
            "Give the address that `ray start --head` printed, or local to use this machine's cores."
        ) from None


def _join(address: str, stack: ExitStack) -> None:
    if address == "auto" and os.environ.get("RAY_ADDRESS") == "local":
        raise UptdnetError(
            "RAY_ADDRESS is local, so Ray would start a new cluster. Unset it, or give the address local."
        )
    if address != "auto":
        _check_answers(address)
    step(f"Joining the cluster at {address}")
    stack.callback(ray.shutdown)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except AuthenticationError as error:
        raise UptdnetError(
            f"The cluster at {address} refuses this token, or there is none. Set RAY_AUTH_TOKEN to what "
            "`ray get-auth-token` prints on its head, or RAY_AUTH_MODE=disabled if it was started so."
        ) from error
    except (ConnectionError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".:")
        raise UptdnetError(
            f"Cannot use the cluster {address!r}: {cause}. "
            "Run this on one of its nodes, with the same Ray and Python versions."
        ) from error


def _run(job: Job, shared: Array, task: bytes) -> bytes:
    return run_task(job, shared.tobytes, task)


class RayWorkers(Workers):
    """Values travel as plain pickles: Ray's own format makes arrays read-only, so Numba would compile all again."""

    def __init__(self, gpus: float) -> None:
        self.gpus = gpus
        # Without max_calls, Ray starts a new process for each task on a GPU.
        self._remote = ray.remote(num_gpus=gpus, max_retries=RETRIES, max_calls=0)(_run)

    def is_open(self) -> bool:
        # Any other call to Ray without a connection would start a cluster, with Ray's own defaults.
        return super().is_open() and ray.is_initialized()

    def slots(self) -> int:
        return max(1, int(ray.cluster_resources().get("CPU", 0)))

    def share(self, job: Job, packed: bytes) -> AbstractContextManager[Start]:
        # As an array, it is copied once to each node, and costs nothing to pass to a task.
        return nullcontext(partial(self._remote.remote, job, ray.put(np.frombuffer(packed, np.uint8))))

    def outcome(self, started: Any) -> bytes:
        try:
            packed: bytes = ray.get(started)
        except RayError as error:
            raise UptdnetError(
                f"The cluster could not finish a task ({type(error).__name__}), even after running it again. "
                "Check that every node has uptdnet installed, and memory enough for a task on each core."
            ) from error
        return packed

    def cancel(self, started: Any) -> None:
        ray.cancel(started)


@contextmanager
def ray_workers(address: str, gpus: float) -> Iterator[Workers]:
    """A connection that the program has made itself is used, and left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            _join(address, stack)
        elif address != "auto":
            raise UptdnetError("This program is connected to Ray already. To use that cluster, give the address auto.")
        if gpus and not ray.cluster_resources().get("GPU"):
            raise UptdnetError("The cluster has no GPU. Start a node that has one, or use the device cpu.")
        yield RayWorkers(gpus)
