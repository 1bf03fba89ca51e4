"""Starting or joining a Ray cluster. Where Ray has no setting for a default that is wrong here, it is patched."""

import logging
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray.exceptions import AuthenticationError

from uptdnet.errors import UptdnetError
from uptdnet.progress import step

logger = logging.getLogger("uptdnet")

_SECONDS_TO_ANSWER = 5
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HTTP2_GREETING, _HTTP2_SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"  # gRPC answers the one with the other.


@contextmanager
def on_loopback() -> Iterator[None]:
    """Nodes started in this block listen on loopback alone, and contact nobody."""
    with (
        patch.dict(os.environ, {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage statistics off, this process would query clouds' metadata addresses.
        patch.object(Node, "start_api_server"),
    ):
        yield


def _answering_host(address: str) -> str:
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
    return parts.hostname


def _first_sentence(text: str) -> str:
    return text.partition("\n")[0].partition(". ")[0].rstrip(".:")


def _warn(notice: dict[str, Any], ignore_prefix: bool) -> None:
    """Ray would print news such as a worker's death on standard output, among the results."""
    for line in notice["lines"]:
        if not line.startswith("Task "):  # That a task runs again follows from the news before it.
            logger.warning("Ray: %s.", _first_sentence(line))


def _join(address: str, stack: ExitStack) -> None:
    options: dict[str, Any] = {}
    if address == "local" or (address != "auto" and _answering_host(address) in _LOOPBACK):
        stack.enter_context(on_loopback())
    if address == "local":
        # Ray spills data to its folder, and opens that to all users: so it lies in a private one. Its sockets lie
        # there too, and their paths must be short.
        parent = os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)
        folder = tempfile.TemporaryDirectory(prefix="uptdnet-", dir=parent, ignore_cleanup_errors=True)
        options = {"include_dashboard": False, "_temp_dir": str(Path(stack.enter_context(folder), "ray"))}
    else:
        stack.enter_context(patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", 1))
    # Ray's handler answers SIGTERM with a stack trace, and aborts before the cluster has been cleared away.
    stack.enter_context(patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
    step("Starting a cluster on this machine" if address == "local" else f"Joining the cluster at {address}")
    stack.callback(ray.shutdown, wait_for_processes=True)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except AuthenticationError as error:
        raise UptdnetError(
            f"The cluster at {address} refuses this token, or there is none. Set RAY_AUTH_TOKEN to what "
            "`ray get-auth-token` prints on its head, or RAY_AUTH_MODE=disabled if it was started so."
        ) from error
    except (ConnectionError, RuntimeError) as error:
        cure = "" if address == "local" else " Run this on one of its nodes, with the same Ray and Python versions."
        raise UptdnetError(f"Cannot use the cluster {address!r}: {_first_sentence(str(error))}.{cure}") from error


@contextmanager
def connected(address: str, gpus: float) -> Iterator[None]:
    """A connection that the program has made itself is used, and left open."""
    with ExitStack() as stack:
        stack.enter_context(patch("ray._private.worker.print_to_stdstream", _warn))
        if not ray.is_initialized():
            _join(address, stack)
        elif address != "auto":
            raise UptdnetError("This program is connected to Ray already. To use that cluster, give the address auto.")
        if gpus and not ray.cluster_resources().get("GPU"):
            raise UptdnetError("The cluster has no GPU. Start a node that has one, or use the device cpu.")
        yield
