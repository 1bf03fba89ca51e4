"""Running one worker or several."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from uvicorn import Config, Server
from uvicorn.supervisors import Multiprocess

from uptdnet.errors import UptdnetError
from uptdnet.files import temporary_folder
from uptdnet.live.store import Store
from uptdnet.models.base import Model, check_takes_live_data
from uptdnet.recommender.loading import load
from uptdnet.server import limits
from uptdnet.server.acknowledged import create_shared
from uptdnet.server.app import create_app
from uptdnet.server.front import Front
from uptdnet.server.guard import Guard, is_loopback
from uptdnet.server.listening import Connection, SharedPort, listen
from uptdnet.server.metrics import SHARED_FOLDER

logger = logging.getLogger("uptdnet.server")

_SHORT_TOKEN = 16
_YOUNG_OBJECTS = 5_000
_STOPS = signal.SIGINT, signal.SIGTERM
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


@contextmanager
def _on_stop(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C and SIGTERM thus in this block."""
    earlier = [signal.signal(stop, handler) for stop in _STOPS]
    try:
        yield
    finally:
        for stop, each in zip(_STOPS, earlier, strict=True):
            signal.signal(stop, each)


class _Team(Multiprocess):
    """uvicorn's supervisor waits up to a minute for a worker's answer, and would notice neither death nor signal."""

    announce: Callable[[], object]

    def run(self) -> None:
        others = set(multiprocessing.active_children())
        try:
            with _on_stop(signal.default_int_handler):  # An exception ends any wait.
                super().run()
        finally:
            deadline = time.monotonic() + limits.MAX_SHUTDOWN_SECONDS + 2
            workers = set(multiprocessing.active_children()) - others
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join(max(0, deadline - time.monotonic()))
                worker.kill()

    def _let_go_of_pipes(self) -> None:
        """While this process too holds a worker's end of its pipe, the pipe outlives the worker."""
        for process in self.processes:
            process.child_conn.close()

    def init_processes(self) -> None:
        # Workers inherit this, so that Ctrl-C in the midst of their imports prints no traceback.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        super().init_processes()
        signal.signal(signal.SIGINT, handler)
        self._let_go_of_pipes()
        for process in self.processes:
            while not process.is_ready(1):
                if wait([each.process.sentinel for each in self.processes], 0.1):
                    raise UptdnetError("A worker could not start. Check the messages above, or try fewer --workers.")
        self.announce()

    def keep_subprocess_alive(self) -> None:
        self._let_go_of_pipes()
        super().keep_subprocess_alive()


def _worker(create: Callable[[], Front]) -> Front:
    app = create()
    # After each system call or NumPy call the event loop waits this long for a busy thread. The default is 5 ms.
    sys.setswitchinterval(0.0001)
    # A full collection stops all requests while it walks the libraries' objects, which never become garbage.
    gc.collect()
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    return app


def _team_worker(create: Callable[[], Front]) -> Front:
    with _on_stop(signal.SIG_DFL):  # uvicorn's handler would wait for the model, with no request to finish.
        try:
            return _worker(create)
        except UptdnetError as error:
            # A worker was restarted while the file is broken. It will be again, and meanwhile the others serve.
            logger.error("This worker cannot start. %s", error)
            time.sleep(2)
            sys.exit(1)


def _check(model: Model, store: str | os.PathLike[str] | None) -> None:
    """A bad file or store gets one message, and not one a worker."""
    if store is not None:
        check_takes_live_data(model)
        Store(store, create=True).close()


def serve(
    path: str | os.PathLike[str],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    model: type[Model] | None = None,
    store: str | os.PathLike[str] | None = None,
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
        create = partial(create_app, Path(path), guard, model, None if store is None else os.fspath(store))
        config = Config(
            _worker(create) if workers == 1 else create,
            factory=workers != 1,
            workers=workers,
            http=Connection,
            ws="none",
            lifespan="on",
            log_config=_LOGGING,
            access_log=False,  # It would hold whatever a client puts into a URL.
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=limits.MAX_IDLE_SECONDS,
            timeout_graceful_shutdown=limits.MAX_SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=60,
        )
        if token and len(token) < _SHORT_TOKEN:
            logger.warning("UPTDNET_TOKEN is short enough to guess. `openssl rand -hex 32` makes a good one.")
        if workers == 1:
            alone = _Alone(config)
            alone.announce = partial(ready, url)
            alone.run([listener])
            return
        _check(load(path, model).model, store)
        with temporary_folder() as counts:
            config.app = partial(_team_worker, partial(create, create_shared(counts)))
            os.environ[SHARED_FOLDER] = str(counts)
            shared: Any = SharedPort(listener) if sys.platform == "linux" else listener
            team = _Team(config, [shared])
            team.announce = partial(ready, url)
            try:
                team.run()
            finally:
                del os.environ[SHARED_FOLDER]
