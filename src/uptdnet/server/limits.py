"""How much one request may ask of the server, and how a refusal is worded."""

import asyncio
import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from starlette.requests import ClientDisconnect
from starlette.requests import Request as Http
from starlette.responses import Response as Reply

from uptdnet.errors import UptdnetError

T = TypeVar("T")

MIB = 2**20
MAX_HEAD_BYTES = 64 * 1024
MAX_BODY_BYTES = 16 * MIB
MAX_BODY_SECONDS = 60
MAX_IDLE_SECONDS = 75  # Longer than load balancers', which must be the ones to close a connection.
MAX_SHUTDOWN_SECONDS = 25
MAX_SHUTDOWN_STALL_SECONDS = 3
MAX_VALUES = 1_000_000
MAX_FIELDS = 1_000
MAX_BATCH = 1_000
MAX_ROWS = 50_000
MAX_BATCH_RESULTS = 100_000
MAX_WAITING_BYTES = 256 * MIB
RETRY = {"retry-after": "1"}
_LEAST_WAITING_BYTES = MIB // 4
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'"{}[,:'))


class Refusal(UptdnetError):
    """A refusal with a status of its own. Any other `UptdnetError` is a 422."""

    def __init__(
        self, status: int, message: str, field: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message, field)
        self.status, self.headers = status, headers


def refuse(error: Exception) -> Reply:
    if not isinstance(error, UptdnetError):
        error = Refusal(500, "The server failed. Its log says where.")
    status, headers = (error.status, error.headers) if isinstance(error, Refusal) else (422, None)
    return Reply(json.dumps(error.to_dict()), status, headers, "application/json")


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"The body is over {MAX_BODY_BYTES // MIB} MiB. Send a shorter history or a smaller batch.")


async def read_body(http: Http) -> bytes:
    """Stops at the first chunk past the limit, whether or not the client declared a length."""
    _check_size(int(http.headers.get("content-length", 0)))
    message = await http.receive()  # If nothing comes, `Connection` hands over an empty piece within a second.
    body = bytearray(message.get("body", b""))
    if message.get("more_body"):  # Most bodies come in one piece, and are spared the timer.
        try:
            async with asyncio.timeout(MAX_BODY_SECONDS):
                while message.get("more_body"):
                    message = await http.receive()
                    body += message.get("body", b"")
                    _check_size(len(body))
        except TimeoutError:
            raise Refusal(408, f"The body did not arrive within {MAX_BODY_SECONDS} seconds. Send it again.") from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return bytes(body)


def check_values(body: bytes) -> None:
    """Count a JSON text's values and fields without parsing it: all threads wait for a parser, and for its errors."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _ALL_BUT_MARKS), np.uint8)
    quotes = marks == ord('"')
    marks = marks[~(np.logical_xor.accumulate(quotes) | quotes)]  # those outside strings
    if sum(map(marks.tobytes().count, b",[{")) > MAX_VALUES:
        raise Refusal(413, f"The body has over {MAX_VALUES:,} values. Send a shorter history or a smaller batch.")
    marks = marks[: 3 * MAX_VALUES]  # Valid JSON has no more.
    opens = marks == ord("{")
    depth, kept = np.cumsum(opens) - np.cumsum(marks == ord("}")), opens | (marks == ord(":"))
    # In order of depth, each object's colons follow its brace.
    starts = opens[kept][np.argsort(depth[kept], kind="stable")].nonzero()[0]
    if (np.diff(starts, append=kept.sum()) - 1 > MAX_FIELDS).any():
        raise Refusal(413, f"An object in the body has over {MAX_FIELDS:,} fields. /docs lists the known ones.")


class Backlog:
    """The bytes of the bodies that wait for some work. Each counts as at least `least`."""

    def __init__(self, what: str, least: int) -> None:
        self._what, self._least, self._bytes = what, least, 0

    @contextmanager
    def holding(self, body: bytes) -> Iterator[None]:
        size = max(len(body), self._least)
        if self._bytes + size > MAX_WAITING_BYTES:
            raise Refusal(429, f"Too many {self._what} are waiting. Try again shortly.", None, RETRY)
        self._bytes += size
        try:
            yield
        finally:
            self._bytes -= size


class SlowLane:
    """Threads for heavy work, which leave the event loop free for small requests."""

    def __init__(self) -> None:
        # Two, so that one long job holds up no other. More would only take turns from the event loop.
        self._threads = ThreadPoolExecutor(2, "uptdnet-slow")
        self._backlog = Backlog("heavy requests", _LEAST_WAITING_BYTES)

    async def run(self, work: Callable[[], T], body: bytes = b"") -> T:
        with self._backlog.holding(body):
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
