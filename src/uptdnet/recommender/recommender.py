"""Fitting, loading and asking a model in the user's own ids."""

import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from uptdnet.data.clock import to_iso
from uptdnet.data.log import Log
from uptdnet.data.stored import digest, fingerprint
from uptdnet.errors import UptdnetError
from uptdnet.index.index import Index
from uptdnet.models.base import FitOptions, Model
from uptdnet.models.registry import DEFAULT_MODEL, ModelLike, make_model
from uptdnet.parallel import spread
from uptdnet.ranking.candidates import Wishes, prior_of
from uptdnet.ranking.lists import top
from uptdnet.recommender.asked import Asked, ask
from uptdnet.recommender.file import read_model, write_model
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.request import RequestLike, Response, parse_request
from uptdnet.recommender.responses import respond
from uptdnet.recommender.wishes import read_wishes

_BATCH, _SCORED_AT_ONCE = 512, 128


class Recommender:
    """A fitted model with a log to answer from. `uptdnet.fit` and `uptdnet.load` make one. Threads may share it."""

    def __init__(self, model: Model, log: Log, seed: int = 0, data_fingerprint: str = "") -> None:
        _refuse_leak(model)
        self.model, self.log, self.seed, self.index = model, log, int(seed), Index(log)
        self.gazetteer, self.fingerprint = Gazetteer(self.index), data_fingerprint or fingerprint(log)
        settings = model.settings.model_validate(dict(model.settings))  # As loading does: a default of 2 becomes 2.0.
        fitted = self.fingerprint, model.name, settings.model_dump(mode="json"), self.seed
        self.id = digest(model.state, fitted)[:8]

    def __repr__(self) -> str:
        return f"<Recommender: {self.model.name} on {self.log!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        model = self.model
        return _rebuild, (type(model), model.settings.model_dump(), model.state, self.log, self.seed, self.fingerprint)

    @property
    def cities(self) -> list[str]:
        return list(self.log.places.cities.ids)

    def info(self) -> dict[str, Any]:
        """What this model is, and what it was fitted on."""
        log = self.log
        return {
            "id": self.id,
            "model": self.model.name,
            "settings": self.model.settings.model_dump(mode="json"),
            "seed": self.seed,
            "fingerprint": self.fingerprint,
            "checkins": len(log),
            "users": len(log.users),
            "pois": len(log.places),
            "cities": len(log.places.cities),
            "first": to_iso(log.time.min()),
            "last": to_iso(log.time.max()),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. It holds everyone's check-ins, so only its owner may read it."""
        write_model(path, self.model, self.log, {"seed": self.seed, "fingerprint": self.fingerprint})

    def recommend(self, request: RequestLike | None = None, /, **fields: Any) -> Response:
        """Answer one request, given whole or as keywords: `recommend(user="42", city="Austin", k=5)`."""
        if request is not None and fields:
            fields = parse_request(request).model_dump() | fields
        asked, wishes = self._with_candidates(fields if fields or request is None else request)
        return self._answer([asked], [wishes])[0]

    def recommend_many(self, requests: Iterable[RequestLike]) -> Iterator[Response | UptdnetError]:
        """Answer requests in order. A bad one yields its error in place of a response, and the rest go on."""
        remaining = iter(requests)
        for answers in spread(_answer_batch, self, iter(lambda: list(islice(remaining, _BATCH)), [])):
            yield from answers

    def ask(self, request: RequestLike) -> Asked:
        """Check a request, and work out its city, time and history."""
        return ask(parse_request(request), self.gazetteer)

    def _with_candidates(self, request: RequestLike) -> tuple[Asked, Wishes]:
        asked = self.ask(request)
        wishes = read_wishes(asked, self.gazetteer)
        asked.query.prior = prior_of(asked.query, wishes)
        return asked, wishes

    def _answer(self, requests: Sequence[Asked], wishes: Sequence[Wishes]) -> list[Response]:
        scored = self.model.scored([each.query for each in requests])
        lists = [
            top(self.model, each.query, scores, each.request.most_of_a_category)
            for each, scores in zip(requests, scored.scores, strict=True)
        ]
        reasons = scored.explain([slots for slots, _ in lists])
        return [respond(self.id, self.gazetteer, *each) for each in zip(requests, wishes, lists, reasons, strict=True)]


@contextmanager
def _no_collection() -> Iterator[None]:
    """A batch's objects form no cycles, but would set off full collections, which take a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_collection()
def _answer_batch(recommender: Recommender, requests: list[RequestLike]) -> list[Response | UptdnetError]:
    """Requests for one city are scored together."""
    answers: dict[int, Response | UptdnetError] = {}
    ready = []
    for number, request in enumerate(requests):
        try:
            ready.append((number, *recommender._with_candidates(request)))
        except UptdnetError as error:
            answers[number] = error
    ready.sort(key=lambda each: each[1].query.city)
    for start in range(0, len(ready), _SCORED_AT_ONCE):
        numbers, asked, wishes = zip(*ready[start : start + _SCORED_AT_ONCE], strict=True)
        answers.update(zip(numbers, recommender._answer(asked, wishes), strict=True))
    return [answers[number] for number in range(len(requests))]


def _rebuild(model_class: type[Model], settings: dict[str, Any], state: Any, *rest: Any) -> Recommender:
    return Recommender(model_class(**settings).restore(state), *rest)


def _refuse_leak(model: Model) -> None:
    if model.leak:
        raise UptdnetError(
            f"This {model.name} is for evaluation only, and cannot be fitted, saved or served: {model.leak}"
        )


def fit(
    log: Any, model: ModelLike = DEFAULT_MODEL, *, seed: int = 0, device: str = "cpu", **settings: Any
) -> Recommender:
    """Fit a model on all of a log: a `Log`, or anything that `read_checkins` takes. Other keywords are its settings."""
    from uptdnet.data.read import read_checkins

    unfitted, options = make_model(model, **settings), FitOptions(seed=seed, device=device)
    _refuse_leak(unfitted)
    log = read_checkins(log)
    return Recommender(unfitted.fit(log, options), log, seed)


def load(path: str | os.PathLike[str], model: type[Model] | None = None) -> Recommender:
    """Open a model file. For a model of your own, pass its class: no code is ever named by the file."""
    fitted, log, header = read_model(path, model)
    return Recommender(fitted, log, header["seed"], header["fingerprint"])
