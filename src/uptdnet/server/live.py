"""Serving with a store: following what any worker or replica writes, and rebuilding the index as it comes."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from uptdnet.data.databases import DatabaseError
from uptdnet.live.store import Store
from uptdnet.models.base import Model, check_takes_live_data
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.live import Live
from uptdnet.recommender.recommender import Recommender
from uptdnet.recommender.request import Request
from uptdnet.server.acknowledged import ANY, URGENT, Acknowledged, slot_of
from uptdnet.server.catalogue import Catalogue, index_cities
from uptdnet.server.front import without_message
from uptdnet.server.limits import RETRY, Refusal
from uptdnet.server.metrics import Metrics
from uptdnet.server.pace import REST, Pace
from uptdnet.server.served import SECONDS_BETWEEN_LOOKS, ServedModel, warm_up

logger = logging.getLogger("uptdnet.server")

_SECONDS_BETWEEN_PULLS = 0.05
_SECONDS_FOR_A_PULL, _SECONDS_FOR_A_REBUILD = 2, 120


class LiveModel(ServedModel):
    def __init__(
        self, path: Path, model_class: type[Model] | None, metrics: Metrics, address: str, shared: Path | None
    ) -> None:
        self.address, self._acknowledged = address, Acknowledged(shared)
        self._pull_now, self._refresh_now, self._progress = threading.Event(), threading.Event(), asyncio.Event()
        self._next_refresh, self._given_up, self._is_cut_off = 0.0, [0, 0], False
        self.pace = Pace()
        super().__init__(path, model_class, metrics, shared)

    @property
    def current(self) -> Catalogue:
        return self.live.current

    def _adopt(self, recommender: Recommender, is_first: bool) -> None:
        check_takes_live_data(recommender.model)
        loaded, live = datetime.now(UTC), None

        def prepare(gazetteer: Gazetteer) -> Catalogue:
            catalogue = Catalogue(recommender.answering_from(gazetteer), loaded)
            if live is None:
                warm_up(catalogue.recommender)
            elif not (live.is_urgent or self._stop.is_set()):
                index_cities(catalogue, self._is_hurried)
                warm_up(catalogue.recommender)
            return catalogue

        live = Live(recommender.log, prepare, Store(self.address, create=is_first))
        if not is_first:
            index_cities(live.current, self._stop.is_set)
            live.pull()  # Whatever the old model's answers took in, the new one's do.
            if live.is_urgent:
                live.refresh()
        earlier: Live[Catalogue] | None = getattr(self, "live", None)
        self.live: Live[Catalogue] = live
        if earlier:
            earlier.close()

    def _is_hurried(self) -> bool:
        return self._stop.is_set() or self.live.is_urgent

    def _tell_waiting_requests(self) -> None:
        def tell() -> None:
            self._progress.set()
            self._progress.clear()

        with suppress(RuntimeError):  # The event loop has closed.
            self._loop.call_soon_threadsafe(tell)

    def _refresh(self) -> None:
        live, began, worked = self.live, time.monotonic(), time.thread_time()
        try:
            with self.pace.in_bursts(self._is_hurried):
                live.refresh()
        except Exception as error:
            logger.error("The index could not be rebuilt, and the last one serves on. %s", without_message(error))
            self._given_up[URGENT] = live.version
        self._tell_waiting_requests()
        self._next_refresh = began + (1 + REST) * (time.thread_time() - worked)

    def _between_looks(self) -> None:
        if not self.live.is_urgent:
            with self.pace.in_bursts(self._is_hurried):
                index_cities(self.current, self._is_hurried)
            self._refresh_now.wait(SECONDS_BETWEEN_LOOKS)
        self._refresh_now.clear()
        if self.live.stale_since is not None and (self.live.is_urgent or time.monotonic() > self._next_refresh):
            self._refresh()

    def _follow(self) -> None:
        while not self._stop.is_set():
            self._pull_now.clear()
            try:
                self.live.pull()
            except Exception as error:
                if not self._is_cut_off:
                    cause = error if isinstance(error, DatabaseError) else without_message(error)
                    logger.error("Answering without newer writes. %s", cause)
                self._is_cut_off = True
            else:
                if self._is_cut_off:
                    logger.info("The store answers again.")
                self._is_cut_off = False
            since = self.live.stale_since
            self._metrics.crowd_delay.set(0 if since is None else time.monotonic() - since)
            self._metrics.store_up.set(not self._is_cut_off)
            if self.live.is_urgent:
                self._refresh_now.set()
            self._tell_waiting_requests()
            self._pull_now.wait(_SECONDS_BETWEEN_PULLS)

    async def _wait(self, which: int, version: int, reached: Callable[[], int], seconds: float) -> None:
        """Answers go on where the store or the rebuild has failed, and no request waits twice for one write."""
        try:
            async with asyncio.timeout(seconds):
                while max(reached(), self._given_up[which]) < version:
                    if self.live.version < version:
                        if self._is_cut_off:
                            return
                        self._pull_now.set()
                    await self._progress.wait()
        except TimeoutError:
            self._given_up[which] = max(version, self._given_up[which])

    async def catch_up(self, request: Request | None = None) -> Catalogue:
        self.pace.requests += 1
        versions, urgent = self._acknowledged.versions, self._acknowledged.versions[URGENT]
        slot = ANY if request is None else URGENT if request.user is None else slot_of(request.user)
        written = max(versions[slot], urgent)
        if self.live.version < written:
            await self._wait(ANY, written, lambda: self.live.version, _SECONDS_FOR_A_PULL)
        if self.live.indexed < urgent <= self.live.version:
            await self._wait(URGENT, urgent, lambda: self.live.indexed, _SECONDS_FOR_A_REBUILD)
        return self.current

    async def acknowledge(self, version: int, slots: set[int], is_urgent: bool) -> None:
        """From now on, no worker answers without this version. The writer waits for a rebuild, and not the others."""
        if is_urgent:
            await self._wait(URGENT, version, lambda: self.live.indexed, _SECONDS_FOR_A_REBUILD)
            if self.live.indexed < version:
                raise Refusal(503, "The write is stored, but does not count yet. Send it again.", None, RETRY)
        self._acknowledged.reach((ANY, *slots, *[URGENT] * is_urgent), version)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._follow, name="uptdnet-follow", daemon=True).start()
        with super().watching():
            yield
