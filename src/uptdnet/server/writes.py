"""Taking writes. Those that wait together share a transaction, and so one wait for the disk."""

import asyncio
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from uptdnet.data.databases import DatabaseError
from uptdnet.errors import UptdnetError
from uptdnet.live.changes import Changes, NothingAccepted, Receipt
from uptdnet.live.checking import check_checkins, check_places, is_unplaced
from uptdnet.live.store import Store
from uptdnet.server.acknowledged import slot_of
from uptdnet.server.bodies import Checkins, Forget, PlaceChanges, parse
from uptdnet.server.limits import RETRY, Backlog, Refusal
from uptdnet.server.live import LiveModel
from uptdnet.server.metrics import Metrics

_BYTES_OF_A_TRANSACTION = 2**20
_LEAST_WAITING_BYTES = 2**14


@dataclass
class _Write:
    kind: type[Checkins | PlaceChanges | Forget]
    body: bytes
    done: asyncio.Future[None]
    outcome: Receipt | Exception | None = None
    changes: Changes = field(default_factory=Changes)
    forget: dict[str, int] = field(default_factory=dict)
    slots: set[int] = field(default_factory=set)  # of its users
    version: int = 0


class Writer:
    def __init__(self, served: LiveModel, metrics: Metrics) -> None:
        self._served, self._metrics, self._store = served, metrics, Store(served.address)
        self._queue, self._backlog = queue.SimpleQueue[_Write](), Backlog("writes", _LEAST_WAITING_BYTES)
        threading.Thread(target=self._work, name="uptdnet-write", daemon=True).start()

    async def write(self, kind: type[Checkins | PlaceChanges | Forget], body: bytes) -> Receipt:
        write = _Write(kind, body, asyncio.get_running_loop().create_future())
        with self._backlog.holding(body):
            self._queue.put(write)
            await write.done
        if isinstance(write.outcome, DatabaseError):
            raise Refusal(503, f"{write.outcome} It is safe to send this again.", None, RETRY)
        if not isinstance(write.outcome, Receipt):
            raise write.outcome or RuntimeError()
        await self._served.acknowledge(write.version, write.slots, write.changes.urgent)
        return write.outcome

    def _checked(
        self, check: Callable[[Any, Any], tuple[Changes, Receipt]], rows: list[Any]
    ) -> tuple[Changes, Receipt]:
        """A place that seems new may have just been told of, through another worker or replica."""
        live = self._served.live
        with suppress(NothingAccepted):
            changes, receipt = check(rows, live)
            if not any(map(is_unplaced, receipt.rejected)):
                return changes, receipt
        live.pull()
        return check(rows, live)

    def _check(self, write: _Write) -> Receipt:
        body = parse(write.kind, write.body)
        if isinstance(body, Forget):
            write.forget, write.changes.urgent = self._served.live.forgetting(body.user), True
            return Receipt(1, [], [])
        if isinstance(body, PlaceChanges):
            write.changes, receipt = self._checked(check_places, body.places)
        else:
            write.changes, receipt = self._checked(check_checkins, body.checkins)
            write.changes.urgent |= body.wait
            write.slots = {slot_of(row[0]) for row in write.changes.checkins}
        return receipt

    def _commit(self, writes: list[_Write]) -> None:
        changes, forget, good = Changes(), dict[str, int](), []
        for write in writes:
            try:
                write.outcome = self._check(write)
            except Exception as error:
                write.outcome = error.with_traceback(None) if isinstance(error, UptdnetError) else error
                rejected = len(error.rejected) if isinstance(error, NothingAccepted) else 0
            else:
                changes.include(write.changes)
                forget |= write.forget
                good.append(write)
                rejected = len(write.outcome.rejected)
            if rejected:
                self._metrics.rows("rejected").inc(rejected)
        try:
            version = self._store.write(changes, forget) if good else 0
        except Exception as error:
            for write in good:
                write.outcome = error
        else:
            self._metrics.rows("accepted").inc(len(changes.checkins) + len(changes.places))
            for write in good:
                write.version = version

    def _work(self) -> None:
        while True:
            writes = [self._queue.get()]
            size = len(writes[0].body)
            while size < _BYTES_OF_A_TRANSACTION and not self._queue.empty():
                writes.append(self._queue.get())
                size += len(writes[-1].body)
            with self._served.pace.step():  # Beside requests, fewer and larger transactions cost them less.
                self._commit(writes)
                with suppress(RuntimeError):  # The event loop has closed.
                    writes[0].done.get_loop().call_soon_threadsafe(_finish, writes)


def _finish(writes: list[_Write]) -> None:
    for write in writes:
        if not write.done.done():
            write.done.set_result(None)
