"""Answering many requests. Those for one city are scored together."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from uptdnet.arrays import Floats, Ints
from uptdnet.errors import UptdnetError
from uptdnet.models.base import Model, Scored
from uptdnet.ranking.candidates import Wishes, prior_of
from uptdnet.ranking.lists import top
from uptdnet.recommender.asked import Asked, ask
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.request import Request, RequestLike, parse_request
from uptdnet.recommender.wishes import read_wishes

T = TypeVar("T")

BATCH = 4_096
_SCORED_AT_ONCE = 128
_CHECKINS_OF_A_REQUEST, _BYTES_OF_A_CHECKIN = 20, 100  # A request with longer history counts as several.


class Ranked(NamedTuple):
    """Some requests, and the slots and scores of their lists."""

    asked: Sequence[Asked]
    wishes: Sequence[Wishes]
    scored: Scored
    lists: list[tuple[Ints, Floats]]


def with_candidates(request: Request, gazetteer: Gazetteer) -> tuple[Asked, Wishes]:
    asked = ask(request, gazetteer)
    wishes = read_wishes(asked)
    asked.query.prior = prior_of(asked.query, wishes)
    return asked, wishes


def rank(model: Model, requests: Sequence[tuple[Asked, Wishes]]) -> Ranked:
    asked, wishes = zip(*requests, strict=True)
    scored = model.scored([each.query for each in asked])
    lists = [
        top(model, each.query, scores, each.request.most_of_a_category)
        for each, scores in zip(asked, scored.scores, strict=True)
    ]
    return Ranked(asked, wishes, scored, lists)


def _weight(request: RequestLike) -> float:
    if isinstance(request, str | bytes):
        return 1 + len(request) / _BYTES_OF_A_CHECKIN / _CHECKINS_OF_A_REQUEST
    history = request.get("history") if isinstance(request, Mapping) else getattr(request, "history", None)
    return 1 + len(history) / _CHECKINS_OF_A_REQUEST if isinstance(history, list) else 1


def in_batches(requests: Iterable[RequestLike], size: int = BATCH) -> Iterator[list[RequestLike]]:
    batch, room = [], float(size)
    for request in requests:
        batch.append(request)
        if (room := room - _weight(request)) <= 0:
            yield batch
            batch, room = [], size
    if batch:
        yield batch


@contextmanager
def no_collection() -> Iterator[None]:
    """Requests and responses form no cycles, but thousands of objects would set off full collections."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@no_collection()
def answer_batch(
    model: Model, gazetteer: Gazetteer, requests: list[RequestLike], finish: Callable[[Ranked], Iterable[T]]
) -> list[T | UptdnetError]:
    """`finish` makes an answer of each list."""
    answers: dict[int, T | UptdnetError] = {}
    parsed: dict[int, Request] = {}
    for number, request in enumerate(requests):
        try:
            parsed[number] = parse_request(request)
        except UptdnetError as error:
            answers[number] = error
    order = sorted(parsed, key=lambda number: parsed[number].city or "")
    for start in range(0, len(order), _SCORED_AT_ONCE):
        ready = {}
        for number in order[start : start + _SCORED_AT_ONCE]:
            try:
                ready[number] = with_candidates(parsed.pop(number), gazetteer)
            except UptdnetError as error:
                answers[number] = error
        if ready:
            answers.update(zip(ready, finish(rank(model, list(ready.values()))), strict=True))
    return [answers[number] for number in range(len(requests))]
