"""Running one worker or several."""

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
from uvicorn.supervisors import Multiprocess

from uptdnet.errors import UptdnetError
from uptdnet.models.base import Model
from uptdnet.recommender.recommender import load
from uptdnet.server.app import create_app
from uptdnet.server.front import Front
from uptdnet.server.guard import Guard, is_loopback
from uptdnet.server.listening import BoundedHead, SharedPort, listen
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


class _Alone(Server):
    announce: Callable[[], object]

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.announce()


class _Team(Multiprocess):
    announce: Callable[[], object]

    def init_processes(self) -> None:
        # Workers inherit this, so that Ctrl-C in the midst of their imports prints no traceback.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        super().init_processes()
        signal.signal(signal.SIGINT, handler)
        for process in self.processes:
            while process.exitcode is None and not self.signal_queue and not process.wait_until_ready(1):
                pass
        if self.signal_queue:
            return
        if any(process.exitcode is not None for process in self.processes):
            self.terminate_all()
            self.join_all()
            raise UptdnetError("A worker could not start. Check the messages above, or try fewer --workers.")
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
    with suppress(KeyboardInterrupt), listen(host, port, token) as listener:
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        guard = Guard(is_loopback(address), token)
        config = Config(
            partial(_worker if workers == 1 else _team_worker, Path(path), guard, model),
            factory=True,
            workers=workers,
            http=BoundedHead,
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
            shared: Any = SharedPort(listener) if sys.platform == "linux" else listener
            team = _Team(config, [shared])
            team.announce = partial(ready, url)
            try:
                team.run()
            finally:
                del os.environ[SHARED_FOLDER]
