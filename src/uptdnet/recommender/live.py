"""A log that keeps changing: what requests are answered from, and the changes that its index still lacks."""

import threading
from collections.abc import Callable
from time import monotonic
from typing import Any, Generic, TypeVar

from uptdnet.arrays import Floats
from uptdnet.data.cities import SAME_CITY_KM
from uptdnet.data.clock import now
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index
from uptdnet.live.changes import Changes, Details, details_in, details_of, hashed
from uptdnet.live.merging import Merger
from uptdnet.live.records import user_id
from uptdnet.live.store import Store
from uptdnet.recommender.gazetteer import Gazetteer

T = TypeVar("T")


class Live(Generic[T]):
    """`current` is what `prepare` makes of the latest index. Threads may add, pull, refresh and read at once."""

    def __init__(self, log: Log, prepare: Callable[[Gazetteer], T], store: Store | None = None) -> None:
        self.store, self._prepare, self._merger = store, prepare, Merger(log)
        self._changing, self._pulling, self._refreshing = threading.Lock(), threading.Lock(), threading.Lock()
        self._waiting, self.forgotten = Changes(), dict[str, int]()
        self._placed: dict[str, Details] = {}  # by updates that are not indexed yet
        self.version = self.indexed = 0  # of the store: as far as it has been read, and indexed
        self._indexing_urgent = False
        self.stale_since: float | None = None
        if store:  # A log that was fitted with this store holds its earlier check-ins.
            self._held = log.store[1] if log.store and log.store[0] == store.id else 0
            self.version = self.indexed = store.read(self._merger.add, 0, self._held)
            self.forgotten = self._merger.forgotten.copy()
        self.gazetteer = Gazetteer(Index(self._merger.merged()))
        self.current = prepare(self.gazetteer)

    @property
    def is_urgent(self) -> bool:
        """Whether the index lacks a change that must count at once."""
        return self._waiting.urgent or self._indexing_urgent

    def add(self, changes: Changes, version: int = 0) -> None:
        with self._changing:
            self.gazetteer.recent.add(changes.checkins)
            self._waiting.include(changes)
            for poi, each in changes.places.items():
                if "lat" in each:
                    self._placed[poi] = details_in(each)
            self.forgotten |= changes.forgotten
            self.version = max(version, self.version)
            if (changes.checkins or changes.urgent) and self.stale_since is None:
                self.stale_since = monotonic()

    def pull(self) -> None:
        """Add what has been written to the store since."""
        if self.store:
            with self._pulling:
                changes = Changes()
                self.add(changes, self.store.read(changes.include, self.version, self._held))

    def write(self, changes: Changes, forget: dict[str, int] | None = None) -> None:
        if self.store:
            with self._pulling:
                self.store.write(changes, forget)
            self.pull()
        else:
            changes.include(Changes(forgotten={hashed(user): until for user, until in (forget or {}).items()}))
            changes.urgent |= bool(forget)
            self.add(changes)

    def close(self) -> None:
        with self._pulling:
            if self.store:
                self.store.close()
            self.store = None

    def refresh(self) -> None:
        """Rebuild the index with all that has been added. If that fails, it stays stale."""
        with self._refreshing:
            if self.stale_since is None:
                return
            with self._changing:
                self._indexing_urgent, version, began = self._waiting.urgent, self.version, monotonic()
                changes, self._waiting = self._waiting, Changes()
            try:
                self._merger.add(changes)
                log, index = self._merger.merged(), self.gazetteer.index
                gazetteer = Gazetteer(Index(log, index.places if log.places is index.log.places else None))
                current = self._prepare(gazetteer)
            except BaseException:
                self._indexing_urgent = False
                raise
            with self._changing:
                gazetteer.recent.add(self._waiting.checkins)
                self.gazetteer, self.current, self.indexed = gazetteer, current, version
                self._indexing_urgent = False
                self._placed = {poi: each for poi, each in self._placed.items() if poi in self._waiting.places}
                self.stale_since = began if self._waiting.checkins or self._waiting.urgent else None

    def forgetting(self, user: Any) -> dict[str, int]:
        """The user's id, and the time up to which their check-ins go: now, unless one is dated later."""
        gazetteer = self.gazetteer
        if not isinstance(user, str) or gazetteer.index.log.users.number(user) == UNKNOWN:
            user = user_id(user)
        log, times = gazetteer.index.log, [row[2] for row in gazetteer.recent.by_user.get(user, ())]
        if (number := log.users.number(user)) != UNKNOWN:
            times += log.time[log.span(number)][-1:].tolist()
        return {user: max([now(), *times])}

    # What checking a write needs to know.

    def details(self, poi: str) -> Details | None:
        gazetteer = self.gazetteer
        if (place := gazetteer.places.ids.number(poi)) != UNKNOWN:
            return details_of(gazetteer.places, place)
        return row[4:] if (row := gazetteer.recent.by_place.get(poi)) else self._placed.get(poi)

    def may_be_told(self, poi: str) -> bool:
        index = self.gazetteer.index
        place = index.log.places.ids.number(poi)
        return place != UNKNOWN and bool(index.public[place])

    def city_named(self, name: str) -> str | None:
        cities = self.gazetteer.cities
        return None if (number := cities.number(name)) == UNKNOWN else cities.vocabulary[number]

    def are_in_cities(self, lat: Floats, lon: Floats) -> bool:
        return bool((self.gazetteer.cities_at(lat, lon, SAME_CITY_KM) != UNKNOWN).all())
