"""The server's sockets, and the first bytes that come through them."""

import os
import socket
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from uptdnet.errors import UptdnetError
from uptdnet.server.guard import is_loopback
from uptdnet.server.limits import MAX_HEAD_BYTES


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


class BoundedHead(HttpToolsProtocol):
    """uvicorn's fast parser would keep an endless URL, header or trailer in memory, before any token is checked."""

    _bytes_without_body = 0

    def on_body(self, body: bytes) -> None:
        self._bytes_without_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_without_body = 0
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        self._bytes_without_body += len(data)
        super().data_received(data)
        if self._bytes_without_body > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The URL and headers are over {MAX_HEAD_BYTES // 1024} KiB.")
