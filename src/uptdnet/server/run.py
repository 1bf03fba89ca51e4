"""Listening, and running one worker or several."""

import gc
import logging
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from uvicorn import Config, Server
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from uptdnet.errors import UptdnetError
from uptdnet.models.base import Model
from uptdnet.recommender.recommender import load
from uptdnet.server.app import create_app
from uptdnet.server.front import Front
from uptdnet.server.guard import Guard, is_loopback
from uptdnet.server.limits import MAX_HEAD_BYTES
from uptdnet.server.metrics import SHARED_FOLDER

logger = logging.getLogger("uptdnet.server")

_SHORT_TOKEN = 16
_LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s [%(process)d] %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": level, "propagate": False}
        for name, level in (("uptdnet.server", "INFO"), ("uvicorn", "WARNING"))
    },
}


class _BoundedHead(HttpToolsProtocol):
    """uvicorn's fast parser would keep an endless URL or header in memory, before any token is checked."""

    _head_bytes: int | None = None  # None outside a request's head

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response(f"The URL and headers are over {MAX_HEAD_BYTES // 1024} KiB.")
                return
            self._head_bytes += len(data)
        super().data_received(data)


class _Alone(Server):
    announce: Callable[[], object]

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.announce()


class _Team(Multiprocess):
    announce: Callable[[], object]

    def init_processes(self) -> None:
        super().init_processes()
        for process in self.processes:
            while process.exitcode is None and not self.signal_queue and not process.wait_until_ready(1):
                pass
        if not self.signal_queue:
            self.announce()


def _worker(path: Path, guard: Guard, kind: type[Model] | None) -> Front:
    app = create_app(path, guard, kind)
    # After each system call or NumPy call the event loop waits this long for a busy thread. The default is 5 ms.
    sys.setswitchinterval(0.0001)
    # A full collection stops all requests while it walks the libraries' objects, which never become garbage.
    gc.collect()
    gc.freeze()
    return app


def _team_worker(path: Path, guard: Guard, kind: type[Model] | None) -> Front:
    try:
        return _worker(path, guard, kind)
    except UptdnetError as error:
        # A worker was restarted while the file is broken. It will be again, and meanwhile the others serve.
        logger.error("This worker cannot start. %s", error)
        time.sleep(2)
        sys.exit(1)


def _listen(host: str, port: int, token: bytes | None) -> socket.socket:
    try:
        # IPv4 first where a name has both, as localhost has.
        family, _, _, _, address = min(socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise UptdnetError(f"Cannot find the address {host!r}. Give --host one such as 127.0.0.1 or 0.0.0.0.") from None
    if token is None and not is_loopback(str(address[0])):
        raise UptdnetError(
            f"Other machines can reach {host}, and the model holds people's movements. "
            "Set UPTDNET_TOKEN to a long secret, such as one from `openssl rand -hex 32`, or leave out --host."
        )
    try:
        listener = socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UptdnetError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    path: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    model: type[Model] | None = None,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve a model file until Ctrl-C or SIGTERM. `ready` gets the URL. For a model of your own, pass its class."""
    token = os.fsencode(os.environ.get("UPTDNET_TOKEN", "")).strip() or None
    # uvicorn raises the signal again once it has finished the requests. As an exception, it lets callers clean up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _listen(host, port, token) as listener:
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        guard = Guard(is_loopback(address), token)
        config = Config(
            partial(_worker if workers == 1 else _team_worker, Path(path), guard, model),
            factory=True,
            workers=workers,
            http=_BoundedHead,
            ws="none",
            lifespan="on",
            log_config=_LOGGING,
            access_log=False,  # It would hold whatever a client puts into a URL.
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,  # Longer than load balancers', which must be the ones to close a connection.
            timeout_graceful_shutdown=25,
            timeout_worker_healthcheck=60,
        )
        if token and len(token) < _SHORT_TOKEN:
            logger.warning("UPTDNET_TOKEN is short enough to guess. `openssl rand -hex 32` makes a good one.")
        if workers == 1:
            alone = _Alone(config)
            alone.announce = partial(ready, url)
            alone.run([listener])
            return
        load(path, model)  # A bad file gets one message, not one a worker.
        with TemporaryDirectory(prefix="uptdnet-metrics-") as os.environ[SHARED_FOLDER]:
            team = _Team(config, [listener])
            team.announce = partial(ready, url)
            try:
                team.run()
            finally:
                del os.environ[SHARED_FOLDER]
