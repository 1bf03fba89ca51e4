"""The routes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request as Http
from starlette.responses import Response as Reply

from uptdnet import __version__
from uptdnet.errors import UptdnetError
from uptdnet.live.changes import Receipt
from uptdnet.models.base import Model
from uptdnet.planner.request import Plan, PlanRequest
from uptdnet.recommender.request import Request, Response
from uptdnet.server import catalogue, spec
from uptdnet.server.answers import Answerer, Batch, BatchResponse, parse_body
from uptdnet.server.bodies import Checkins, Forget, PlaceChanges
from uptdnet.server.front import Front
from uptdnet.server.guard import Guard
from uptdnet.server.limits import Refusal, SlowLane, read_body, refuse
from uptdnet.server.metrics import Metrics
from uptdnet.server.pages import add_pages
from uptdnet.server.served import ServedModel
from uptdnet.server.trail import Trail, trail


def _json(content: bytes) -> Reply:
    return Reply(content, media_type="application/json")


async def _refuse(http: Http, error: Exception) -> Reply:
    """Give FastAPI's own refusals the shape of ours. Its wording would echo the input."""
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        field = str(fault["loc"][1])[:100]
        return refuse(UptdnetError(f"Invalid query: {field}: {fault['msg']}", field))
    if isinstance(error, HTTPException):
        return refuse(Refusal(error.status_code, f"{error.detail}. /docs lists the routes.", None, error.headers))
    return refuse(error)


def create_app(
    path: Path,
    guard: Guard,
    model_class: type[Model] | None = None,
    store: str | None = None,
    shared: Path | None = None,
) -> Front:
    """`shared` is a private folder that several workers have in common."""
    metrics, lane = Metrics(), SlowLane()
    answerer, writer = Answerer(lane, metrics), None
    if store is None:
        served = ServedModel(path, model_class, metrics, shared)
    else:  # Only live data needs Polars.
        from uptdnet.server.live import LiveModel
        from uptdnet.server.writes import Writer

        served = LiveModel(path, model_class, metrics, store, shared)
        writer = Writer(served, metrics)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with served.watching():
            yield

    app = FastAPI(
        title="uptdnet",
        version=__version__,
        summary="Where should this visitor go next?",
        lifespan=lifespan,
        openapi_url=None,
        redirect_slashes=False,
        responses=spec.REFUSALS,
        exception_handlers=dict.fromkeys((UptdnetError, RequestValidationError, HTTPException, Exception), _refuse),
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # They would record queries and bad input.
    )

    async def look_up(find: Callable[[catalogue.Catalogue], Any], body: bytes = b"") -> Reply:
        model = await served.catch_up()
        return _json(await lane.run(lambda: to_json(find(model)), body))

    async def write(kind: type[Checkins | PlaceChanges | Forget], http: Http) -> Reply:
        body = await read_body(http)
        if writer is None:
            raise Refusal(409, "This server has no store, so it takes no writes. Start it with --store live.db.")
        return _json(to_json(await writer.write(kind, body)))

    @app.post("/v1/recommend", tags=["Recommend"], response_model=Response, openapi_extra=spec.takes(Request))
    async def recommend(http: Http) -> Reply:
        """The best places to go next. Fresh check-ins go to /v1/checkins, or come as `history`."""
        body = await read_body(http)
        return _json(await answerer.one(served, body))

    @app.post("/v1/recommend/batch", tags=["Recommend"], response_model=BatchResponse, openapi_extra=spec.takes(Batch))
    async def recommend_batch(http: Http) -> Reply:
        """Many requests, answered in order by one model."""
        body = await read_body(http)
        return _json(await answerer.many((await served.catch_up()).recommender, body))

    @app.post("/v1/plan", tags=["Recommend"], response_model=Plan, openapi_extra=spec.takes(PlanRequest))
    async def plan(http: Http) -> Reply:
        """A day out. A wish that cannot be met gets a 422 that names it."""
        return _json(await answerer.plan(served, await read_body(http)))

    @app.post("/v1/checkins", tags=["Write"], response_model=Receipt, openapi_extra=spec.takes(Checkins))
    async def add_checkins(http: Http) -> Reply:
        """Once this answers, the accepted rows are durable and count. Sending them again does no harm."""
        return await write(Checkins, http)

    @app.post("/v1/places", tags=["Write"], response_model=Receipt, openapi_extra=spec.takes(PlaceChanges))
    async def change_places(http: Http) -> Reply:
        """Add places, or change some of their columns."""
        return await write(PlaceChanges, http)

    @app.post("/v1/forget", tags=["Write"], response_model=Receipt, openapi_extra=spec.takes(Forget))
    async def forget(http: Http) -> Reply:
        """Remove a user's check-ins up to now from the store, and from every answer, look-up and count."""
        return await write(Forget, http)

    @app.get("/v1/cities", tags=["Look up"], response_model=catalogue.Cities)
    async def cities() -> Reply:
        """Every city with a public place, the busiest first."""
        return await look_up(lambda model: model.cities)

    @app.get("/v1/places", tags=["Look up"], response_model=catalogue.Places)
    async def places(search: Annotated[catalogue.PlaceSearch, Query()]) -> Reply:
        """Public places, the most visited first."""
        return await look_up(lambda model: model.places(search))

    @app.get("/v1/backdrop", tags=["Look up"], response_model=catalogue.Backdrop)
    async def backdrop(where: Annotated[catalogue.InCity, Query()]) -> Reply:
        """A city's public places, in a form compact enough to draw."""
        return await look_up(lambda model: model.backdrop(where.city))

    @app.get("/v1/travellers", tags=["Look up"], response_model=catalogue.Travellers)
    async def travellers(search: Annotated[catalogue.TravellerSearch, Query()]) -> Reply:
        """Who has been to a city's public places: visitors before locals, and the most active first."""
        return await look_up(lambda model: model.travellers(search))

    @app.post("/v1/trail", tags=["Look up"], response_model=Trail, openapi_extra=spec.takes(Request))
    async def trail_and_taste(http: Http) -> Reply:
        """The history that a request rests on. It is a POST so that the user's id stays out of proxies' logs."""
        body = await read_body(http)
        return await look_up(lambda model: trail(model, parse_body(body)), body)

    @app.get("/v1/model", tags=["Operate"], response_model=catalogue.ModelInfo)
    async def model_info() -> Reply:
        """The model being served, and when it was loaded."""
        return _json(to_json((await served.catch_up()).info))

    @app.get("/healthz", tags=["Operate"], response_model=dict[str, str], openapi_extra={"security": []})
    async def health(http: Http) -> Reply:
        """Answers once a model is loaded and warm. It needs no token."""
        return _json(b'{"status":"ok"}')

    @app.get("/metrics", tags=["Operate"], response_class=Reply, responses={200: {"content": {"text/plain": {}}}})
    async def prometheus_metrics() -> Reply:
        """The sums of all workers, in Prometheus's text format."""
        return Reply(metrics.text(), media_type="text/plain; version=0.0.4")

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Reply:
        return await look_up(lambda model: spec.complete(app, model, needs_token=guard.token is not None))

    add_pages(app, guard)
    shortcuts = {("POST", "/v1/recommend"): recommend, ("GET", "/healthz"): health, ("HEAD", "/healthz"): health}
    shortcuts["POST", "/v1/checkins"] = add_checkins
    return Front(app, guard, metrics, frozenset(app.openapi()["paths"]), shortcuts)
