"""The map and the API's documentation, from files that come with the package."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from starlette.requests import Request as Http
from starlette.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from uptdnet.server.guard import CHALLENGE, Guard

_FOLDER = Path(__file__).parent
_POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
_MAP_HEADERS = {"content-security-policy": _POLICY + "img-src 'self' data: https://tile.openstreetmap.org"}
_DOCS_HEADERS = {"content-security-policy": _POLICY + "img-src 'self' data:"}


def add_pages(app: FastAPI, guard: Guard) -> None:
    map_html, docs_html = ((_FOLDER / name).read_bytes() for name in ("map.html", "docs.html"))

    async def map_page(http: Http) -> HTMLResponse:
        return HTMLResponse(map_html, headers=_MAP_HEADERS)

    async def docs_page(http: Http) -> HTMLResponse:
        # A browser cannot send a token when it opens a page. So the refusal is the empty page, which asks for one.
        if guard.admits(http.headers.get("authorization", "").encode("latin-1")):
            return HTMLResponse(docs_html, headers=_DOCS_HEADERS)
        return HTMLResponse(docs_html, 401, _DOCS_HEADERS | CHALLENGE)

    app.add_route("/", map_page, include_in_schema=False)
    app.add_route("/docs", docs_page, include_in_schema=False)
    app.mount("/static/swagger", StaticFiles(directory=str(files("fastapi_offline") / "static")))
    app.mount("/static", StaticFiles(directory=_FOLDER / "static"))
