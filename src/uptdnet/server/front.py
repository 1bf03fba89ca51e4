"""What every request passes through: the guard, response headers, metrics and the wording of errors."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.requests import Request as Http
from starlette.responses import Response as Reply
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from uptdnet.errors import UptdnetError
from uptdnet.server.guard import Guard
from uptdnet.server.limits import refuse
from uptdnet.server.metrics import Metrics

logger = logging.getLogger("uptdnet.server")

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_CLIENT_LEFT = 499


def without_message(error: Exception) -> str:
    """An exception's kind and stack. Its message is left out, since it may quote an id or a history."""
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"


@dataclass
class Front:
    app: ASGIApp
    guard: Guard
    metrics: Metrics
    routes: frozenset[str]  # the paths that may stand in a label
    # By method and path, endpoints of `app` to call straight away: its routing would add much to a small request.
    shortcuts: Mapping[tuple[str, str], Callable[[Http], Awaitable[Reply]]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start, path, status = perf_counter(), scope["path"], _CLIENT_LEFT
        route = path if path in self.routes else "other"

        async def send_on(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            self.guard.check(scope)
            shortcut = self.shortcuts.get((scope["method"], path))
            responder = await shortcut(Http(scope, receive)) if shortcut else self.app
            await responder(scope, receive, send_on)
        except UptdnetError as error:
            await refuse(error)(scope, receive, send_on)
        except ClientDisconnect:
            pass
        except Exception as error:
            logger.error("A request to %s failed with %s", route, without_message(error))
            if status == _CLIENT_LEFT:
                await refuse(error)(scope, receive, send_on)
        self.metrics.requests(route, status).inc()
        self.metrics.seconds(route).observe(perf_counter() - start)
