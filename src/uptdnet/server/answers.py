"""Answering requests for recommendations: small ones at once, heavy ones in the slow lane."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json

from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError, invalid
from uptdnet.recommender.recommender import Recommender
from uptdnet.recommender.request import Request, Response, parse_request
from uptdnet.server.limits import MAX_BATCH, MAX_BATCH_RESULTS, SlowLane, check_values
from uptdnet.server.metrics import Metrics
from uptdnet.server.served import ServedModel

_SMALL_BODY_BYTES = 16 * 1024
_SMALL_K = 100
_SMALL_STORED_HISTORY = 10_000
_SMALL_RECENT_HISTORY = 100  # check-ins that the index still lacks, which cost as much as sent ones


class Batch(BaseModel):
    """A bad request gets an error in its place, and the rest go on."""

    model_config = ConfigDict(extra="forbid")

    requests: list[Any] = Field(max_length=MAX_BATCH)


@dataclass
class Error:
    """`field` is the field or header at fault, such as `history.3.time`, or null if no single one is."""

    error: str
    field: str | None


@dataclass
class BatchResponse:
    responses: list[Response | Error]


def parse_body(body: bytes) -> Request:
    check_values(body)
    return parse_request(body)


def _is_small(recommender: Recommender, request: Request) -> bool:
    log, gazetteer = recommender.log, recommender.gazetteer
    user = log.users.number(request.user)
    return (
        request.most <= _SMALL_K
        and (user == UNKNOWN or log.user_starts[user + 1] - log.user_starts[user] <= _SMALL_STORED_HISTORY)
        and len(gazetteer.recent.by_user.get(request.user, ())) <= _SMALL_RECENT_HISTORY
        # An unknown name starts a search for the nearest ones.
        and (request.city is None or gazetteer.cities.number(request.city) != UNKNOWN)
        and all(map(gazetteer.public_categories.matches, request.categories + request.exclude_categories))
        and not (request.interests or request.like or request.where)
    )


def _parse_or_keep_error(item: Any) -> Request | UptdnetError:
    try:
        return parse_request(item)
    except UptdnetError as error:
        return error.with_traceback(None)


class Answerer:
    def __init__(self, lane: SlowLane, metrics: Metrics) -> None:
        self._lane, self._metrics = lane, metrics

    def _json(self, answer: Response | UptdnetError) -> bytes:
        if isinstance(answer, UptdnetError):
            return to_json(answer.to_dict())
        self._metrics.answers(answer.basis).inc()
        return answer.to_json()

    async def one(self, served: ServedModel, body: bytes) -> bytes:
        request = parse_request(body) if len(body) <= _SMALL_BODY_BYTES else None
        catalogue = await served.catch_up(request)
        recommender = catalogue.recommender
        if request and not catalogue.unindexed and _is_small(recommender, request):
            return self._json(recommender.recommend(request))  # Handing it to a thread would cost about as much.
        return await self._lane.run(lambda: self._json(recommender.recommend(request or parse_body(body))), body)

    async def plan(self, served: ServedModel, body: bytes) -> bytes:
        def work() -> bytes:
            check_values(body)
            return recommender.plan(body).to_json()

        recommender = (await served.catch_up()).recommender
        return await self._lane.run(work, body)

    async def many(self, recommender: Recommender, body: bytes) -> bytes:
        return await self._lane.run(lambda: self._batch(recommender, body), body)

    def _batch(self, recommender: Recommender, body: bytes) -> bytes:
        check_values(body)
        try:
            items = list(map(_parse_or_keep_error, Batch.model_validate_json(body).requests))
        except ValidationError as error:
            raise invalid(error, "batch") from None
        requests = [item for item in items if isinstance(item, Request)]
        if sum(request.most for request in requests) > MAX_BATCH_RESULTS:
            raise UptdnetError(
                f"The batch asks for over {MAX_BATCH_RESULTS:,} places. Split it, or lower k.", "requests"
            )
        answers = recommender.recommend_many(requests)
        parts = (self._json(next(answers) if isinstance(item, Request) else item) for item in items)
        return b'{"responses":[%b]}' % b",".join(parts)
