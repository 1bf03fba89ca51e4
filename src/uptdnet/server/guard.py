"""Who may ask: the token, and the checks that keep other sites' pages away from a server on loopback."""

from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import Scope

from uptdnet.server.limits import Refusal

CHALLENGE = {"www-authenticate": "Bearer"}


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")


@lru_cache(16)
def _names_loopback(host: bytes) -> bool:
    try:
        parts = urlsplit("//" + host.decode("ascii"))
    except ValueError:
        return False
    return parts.username is None and len(parts.netloc) == len(host) and is_loopback(parts.hostname or "")


def _from_another_site(headers: dict[bytes, bytes]) -> bool:
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")


def _holds_no_data(path: str) -> bool:
    return path in ("/healthz", "/", "/docs") or path.startswith("/static/")


@dataclass(frozen=True)
class Guard:
    loopback: bool
    token: bytes | None = field(repr=False)

    def admits(self, authorization: bytes) -> bool:
        if self.token is None:
            return True
        scheme, _, given = authorization.partition(b" ")
        # Digests, so that the time tells nothing of the token's length either.
        same = compare_digest(sha256(given.strip()).digest(), sha256(self.token).digest())
        return same and scheme.lower() == b"bearer"

    def check(self, scope: Scope) -> None:
        headers = dict(scope["headers"])
        # A site can point its own name at 127.0.0.1, and its pages could then read the answers.
        if self.loopback and not _names_loopback(headers.get(b"host", b"localhost")):
            raise Refusal(
                403, "This server listens on loopback: the Host header must be localhost, 127.0.0.1 or [::1].", "Host"
            )
        if _holds_no_data(scope["path"]):
            return
        if not self.admits(headers.get(b"authorization", b"")):
            raise Refusal(401, "Send the server's token as `Authorization: Bearer TOKEN`.", "Authorization", CHALLENGE)
        if self.token is None and _from_another_site(headers):
            raise Refusal(403, "Pages of other sites may not use this server. Call it from your backend.", "Origin")
