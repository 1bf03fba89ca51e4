"""The model being served, and its replacement when the file changes."""

import gc
import logging
import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from uptdnet.data.clock import DAY, HOUR, to_datetime
from uptdnet.data.databases import DatabaseError
from uptdnet.errors import UptdnetError
from uptdnet.models.base import Model
from uptdnet.recommender.recommender import Recommender, load
from uptdnet.recommender.request import Request
from uptdnet.server.catalogue import Catalogue
from uptdnet.server.front import without_message
from uptdnet.server.metrics import Metrics
from uptdnet.server.pace import Pace

logger = logging.getLogger("uptdnet.server")

SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_TO_RETRY = 2
_OPEN_OCEAN = {"lat": -48.9, "lon": -123.4}


def warm_up(recommender: Recommender) -> None:
    """Take each path of a request once, so that no import, index or compilation lands on a user's."""
    log, places = recommender.log, recommender.log.places
    if not len(log):
        return
    place, time = int(log.place[-1]), int(log.time[-1])
    near = {"lat": places.lat.item(place), "lon": places.lon.item(place)}
    city, user = places.cities[places.city[place]], log.users[log.user[-1]]
    history = [
        {"poi": "\0far", "time": to_datetime(time - DAY), **_OPEN_OCEAN},
        {"poi": "\0near", "time": to_datetime(time - HOUR), **near},
        {"poi": places.ids[place], "time": to_datetime(time)},
    ]
    requests: list[dict[str, Any]] = [
        {"city": city},
        {"city": city, "user": user, "new_only": True},
        {"near": near, "radius_km": 5, "categories": places.categories.ids[:1], "exclude": ["\0near"]},
        {"city": city, "history": history, "mode": "checkin"},
        {"city": city, "interests": ["museum"], "like": [places.ids[place]], "candidates": ["\0near"]},
    ]
    # A log may hold an id or a year that no request may, so only the first has to succeed.
    recommender.recommend(requests[0]).to_json()
    for request in requests:
        list(recommender.recommend_many([request]))
    list(recommender.plan_many([{"city": city, "stops": 1}]))


def index_cities(catalogue: Catalogue, should_stop: Callable[[], bool], pace: Pace | None = None) -> None:
    """A city's index is built at its first request, so make that request."""
    while catalogue.unindexed and not should_stop():
        with pace.step() if pace else nullcontext():
            list(catalogue.recommender.recommend_many([{"city": catalogue.unindexed[-1], "k": 1}]))
        catalogue.unindexed.pop()


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class ServedModel:
    """A request reads `current` once, so it sees one model from start to end whatever happens to the file."""

    def __init__(self, path: Path, model_class: type[Model] | None, metrics: Metrics) -> None:
        self._path, self._model_class, self._metrics = path, model_class, metrics
        self._tried, self._stop = _stamp(path), threading.Event()
        self._load(is_first=True)

    @property
    def current(self) -> Catalogue:
        return self._current

    async def catch_up(self, request: Request | None = None) -> Catalogue:
        """`current`, once it holds every acknowledged write that must count at once: in this request, or in any."""
        return self.current

    def _adopt(self, recommender: Recommender, is_first: bool) -> None:
        """A replacement is indexed whole before it serves. The first model serves while that is done."""
        catalogue = Catalogue(recommender, loaded=datetime.now(UTC))
        warm_up(recommender)
        index_cities(catalogue, lambda: is_first or self._stop.is_set())
        self._current = catalogue

    def _load(self, is_first: bool = False) -> None:
        self._adopt(load(self._path, self._model_class), is_first)
        self._metrics.loaded.set_to_current_time()

    def _swap(self) -> None:
        try:
            self._load()
        except Exception as error:
            cause = str(error) if isinstance(error, UptdnetError) else f"Loading failed with {without_message(error)}"
            logger.error("Still serving the previous model. %s", cause)
            self._metrics.swaps_failed.inc()
            if isinstance(error, DatabaseError):  # The file is not at fault.
                self._tried = None
                self._stop.wait(_SECONDS_TO_RETRY)
        else:
            logger.info("Swapped to the new %s: %r", self._path, self.current.recommender)
            self._metrics.swaps_done.inc()
        gc.collect()

    def _between_looks(self) -> None:
        index_cities(self.current, self._stop.is_set)
        self._stop.wait(SECONDS_BETWEEN_LOOKS)

    def _watch(self) -> None:
        seen, supervisor = self._tried, multiprocessing.parent_process()
        while not self._stop.is_set():
            if supervisor and not supervisor.is_alive():
                signal.raise_signal(signal.SIGTERM)  # An orphan would keep the port.
                return
            before, seen = seen, _stamp(self._path)
            if seen == before != self._tried:  # A file that is still changing is being copied.
                self._tried = seen
                self._swap()
            self._between_looks()

    @contextmanager
    def watching(self) -> Iterator[None]:
        watcher = threading.Thread(target=self._watch, name="uptdnet-watch", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._stop.set()
            watcher.join()
