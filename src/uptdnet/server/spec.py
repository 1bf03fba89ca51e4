"""The parts of the OpenAPI document that FastAPI cannot work out, since routes read their own bodies."""

from dataclasses import asdict
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from uptdnet.planner.request import PlanRequest
from uptdnet.recommender.request import Request
from uptdnet.server.answers import Batch, Error
from uptdnet.server.bodies import Checkins, Forget, PlaceChanges
from uptdnet.server.catalogue import Catalogue

_REFERENCE = "#/components/schemas/{model}"


def _refusal(description: str, example: Error) -> dict[str, Any]:
    return {"model": Error, "description": description, "content": {"application/json": {"example": asdict(example)}}}


REFUSALS: dict[int | str, dict[str, Any]] = {
    401: _refusal(
        "The server has a token, and the request lacks it or has another.",
        Error("Send the server's token as `Authorization: Bearer TOKEN`.", "Authorization"),
    ),
    422: _refusal(
        "The body or query is invalid, is past a limit, names a city that the model lacks, or asks for what cannot "
        "be done. `error` names the cause, and `field` the field at fault, if a single one is.",
        Error("Invalid request: near.lat: Input should be less than or equal to 90", "near.lat"),
    ),
    "4XX": _refusal(
        "Another refusal: a request from another site (403), a write without a store (409), a body that is too slow "
        "(408) or too large (413), or a busy server (429).",
        Error("This server has no store, so it takes no writes. Start it with --store live.db.", None),
    ),
}


def _refer_to(model: type[BaseModel]) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def takes(body: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": _refer_to(body)}}}}


def complete(app: FastAPI, catalogue: Catalogue, *, needs_token: bool) -> dict[str, Any]:
    """The document, with examples that this model can answer."""
    spec, batch = app.openapi(), Batch.model_json_schema()
    request = Request.model_json_schema(ref_template=_REFERENCE)
    batch["properties"]["requests"]["items"] = _refer_to(Request)
    schemas = request.pop("$defs") | {"Request": request, "Batch": batch}
    plan = PlanRequest.model_json_schema(ref_template=_REFERENCE)
    schemas |= plan.pop("$defs") | {"PlanRequest": plan}
    schemas |= {each.__name__: each.model_json_schema() for each in (Checkins, PlaceChanges, Forget)}
    for city in catalogue.cities.cities[:1]:
        example = {"city": city.name, "k": 5}
        request["examples"], batch["examples"] = [example], [{"requests": [example]}]
        plan["examples"] = [{"city": city.name, "stops": 4}]
    spec["paths"]["/healthz"]["get"]["responses"].pop("401", None)
    components = {"schemas": spec["components"]["schemas"] | schemas}
    if not needs_token:
        return spec | {"components": components}
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return spec | {"components": components, "security": [{"token": []}]}
