"""The model being served, and its replacement when the file changes."""

import gc
import logging
import multiprocessing
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from uptdnet.data.clock import DAY, HOUR, to_datetime
from uptdnet.data.databases import DatabaseError
from uptdnet.errors import UptdnetError
from uptdnet.models.base import Model
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.loading import load
from uptdnet.recommender.recommender import Recommender
from uptdnet.recommender.request import Request
from uptdnet.server import sharing
from uptdnet.server.catalogue import Catalogue, index_cities
from uptdnet.server.front import without_message
from uptdnet.server.metrics import Metrics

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


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class ServedModel:
    """A request reads `current` once, so it sees one model from start to end whatever happens to the file."""

    def __init__(self, path: Path, model_class: type[Model] | None, metrics: Metrics, shared: Path | None) -> None:
        self._path, self._model_class, self._metrics, self._shared = path, model_class, metrics, shared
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
        self._current = catalogue if is_first else self._indexed(catalogue)

    def _indexed(self, catalogue: Catalogue) -> Catalogue:
        """With the index of every city: the one that the workers share, or else its own."""
        recommender = catalogue.recommender
        if catalogue.unindexed and self._shared and len(recommender.log) >= sharing.LEAST_ROWS:
            index = sharing.shared_index(recommender.id, self._path, self._model_class, self._shared, self._stop.wait)
            if index:
                catalogue = Catalogue(recommender.answering_from(Gazetteer(index)), catalogue.info.loaded)
                catalogue.unindexed.clear()
                warm_up(catalogue.recommender)
        index_cities(catalogue, self._stop.is_set)
        return catalogue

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
        self._current = self._indexed(self._current)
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
