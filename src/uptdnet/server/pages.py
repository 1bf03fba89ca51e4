"""The map and the API's documentation, from files that come with the package."""

import html
import os
import re
from importlib.resources import files
from pathlib import Path
from string import Template

from fastapi import FastAPI
from starlette.requests import Request as Http
from starlette.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from uptdnet.errors import UptdnetError
from uptdnet.server.guard import CHALLENGE, Guard

_FOLDER = Path(__file__).parent
_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
_OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"


def _headers(*image_sources: str) -> dict[str, str]:
    """A tile server is told the page's origin, which OpenStreetMap's requires, and no more of its address."""
    images = " ".join(["img-src 'self' data:", *image_sources])
    return {"content-security-policy": _POLICY + images, "referrer-policy": "strict-origin"}


def _map_page() -> tuple[str, dict[str, str]]:
    tiles = os.environ.get("UPTDNET_TILES") or _OPENSTREETMAP
    address = re.match(r"https?://([a-zA-Z0-9.-]+)(:\d+)?(?=/)", tiles)
    if address is None or set(re.findall("{(.*?)}", tiles)) != set("xyz"):
        raise UptdnetError(f"UPTDNET_TILES must name one host, and {{z}}, {{x}} and {{y}}, as in {_OPENSTREETMAP}")
    page = Template((_FOLDER / "map.html").read_text(encoding="utf-8"))
    return page.substitute(tiles=html.escape(tiles), tile_host=address[1].removeprefix("tile.")), _headers(address[0])


def add_pages(app: FastAPI, guard: Guard) -> None:
    map_html, map_headers = _map_page()
    docs_html, docs_headers = (_FOLDER / "docs.html").read_bytes(), _headers()

    async def map_page(http: Http) -> HTMLResponse:
        return HTMLResponse(map_html, headers=map_headers)

    async def docs_page(http: Http) -> HTMLResponse:
        # A browser cannot send a token when it opens a page. So the refusal is the empty page, which asks for one.
        if guard.admits(http.headers.get("authorization", "").encode("latin-1")):
            return HTMLResponse(docs_html, headers=docs_headers)
        return HTMLResponse(docs_html, 401, docs_headers | CHALLENGE)

    app.add_route("/", map_page, include_in_schema=False)
    app.add_route("/docs", docs_page, include_in_schema=False)
    app.mount("/static/swagger", StaticFiles(directory=str(files("fastapi_offline") / "static")))
    app.mount("/static", StaticFiles(directory=_FOLDER / "static"))
