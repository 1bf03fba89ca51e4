"""The server's sockets, and the limits on each connection."""

import asyncio
import os
import socket
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from uptdnet.errors import UptdnetError
from uptdnet.server import limits
from uptdnet.server.guard import is_loopback


def listen(host: str, port: int, token: bytes | None) -> socket.socket:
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


def _bind_shared(family: int, address: Any) -> socket.socket:
    shared = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    shared.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    shared.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    if address[0] == "::":
        shared.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    shared.bind(address)
    return shared


class SharedPort:
    """Reaches each worker as a socket of its own, so that Linux deals the connections out.

    With one socket for all, the first worker to wake often takes a whole pool of connections and leaves the rest idle.
    """

    def __init__(self, listener: socket.socket) -> None:
        self._where = listener.family, listener.getsockname()
        listener.close()
        self._held = _bind_shared(*self._where)

    def __reduce__(self) -> tuple[Any, ...]:
        return _bind_shared, self._where


class Connection(HttpToolsProtocol):
    """uvicorn would keep an endless URL, header or trailer in memory, and wait for ever for a client that has stopped.

    Both come before any token is checked. A connection is looked at once a second, which costs a request nothing.
    """

    _bytes = _bytes_without_body = _seconds_stalled = 0
    _stopping = False
    _last_progress: object = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(1, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._stopping = True
        super().shutdown()

    def _check_progress(self) -> None:
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        answered = not cycle or cycle.response_complete
        if not answered and cycle.more_body:
            cycle.message_event.set()  # `read_body` starts its timer at the first piece, which may be empty.
        progress: object
        if self._stopping:  # Any byte counts, since the shutdown has a limit of its own.
            progress, limit = (self._bytes, unsent), limits.MAX_SHUTDOWN_STALL_SECONDS
        else:  # Only a new request or answer counts, or a trickle of bytes would do.
            progress, limit = (cycle, answered), limits.MAX_IDLE_SECONDS
        clients_turn = answered or unsent or (cycle.more_body and not self.pipeline)
        self._seconds_stalled = self._seconds_stalled + 1 if clients_turn and progress == self._last_progress else 0
        self._last_progress = progress
        if self._seconds_stalled >= limit:
            self.transport.abort()  # Closing would wait until the client has read everything.
        else:
            self._timer = self.loop.call_later(1, self._check_progress)

    def on_body(self, body: bytes) -> None:
        self._bytes_without_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_without_body = 0
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        self._bytes += len(data)
        self._bytes_without_body += len(data)
        super().data_received(data)
        if self._bytes_without_body > limits.MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers are over {limits.MAX_HEAD_BYTES // 1024} KiB.")
