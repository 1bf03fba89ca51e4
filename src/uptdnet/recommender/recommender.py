"""Fitting, loading and asking a model in the user's own ids."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from uptdnet.data.clock import to_iso
from uptdnet.data.log import Log
from uptdnet.data.stored import digest, fingerprint
from uptdnet.errors import UptdnetError
from uptdnet.index.index import Index
from uptdnet.live.changes import Changes, Receipt
from uptdnet.models.base import FitOptions, Model, check_takes_live_data
from uptdnet.models.registry import DEFAULT_MODEL, ModelLike, make_model
from uptdnet.parallel import spread
from uptdnet.recommender.asked import Asked, ask
from uptdnet.recommender.batches import Ranked, answer_batch, in_batches, rank, with_candidates
from uptdnet.recommender.file import write_model
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.request import R, Request, RequestLike, Response, parse_as, parse_request
from uptdnet.recommender.responses import respond

if TYPE_CHECKING:
    import polars as pl

    from uptdnet.planner.request import Plan
    from uptdnet.recommender.live import Live

logger = logging.getLogger("uptdnet")

_going_live = threading.Lock()
_PLANS_AT_ONCE = 16


class Recommender:
    """A fitted model with a log to answer from. `uptdnet.fit` and `uptdnet.load` make one. Threads may share it."""

    def __init__(self, model: Model, log: Log, seed: int = 0, data_fingerprint: str = "") -> None:
        _refuse_leak(model)
        self.model, self.seed, self.fingerprint = model, int(seed), data_fingerprint or fingerprint(log)
        self._gazetteer, self._is_due = Gazetteer(Index(log)), False
        self._live: Live[Gazetteer] | None = None
        settings = model.settings.model_validate(dict(model.settings))  # As loading does: a default of 2 becomes 2.0.
        fitted = self.fingerprint, model.name, settings.model_dump(mode="json"), self.seed
        self.id = digest(model.state, fitted)[:8]

    def __repr__(self) -> str:
        return f"<Recommender: {self.model.name} on {self.log!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        model = self.refresh().model
        return _rebuild, (type(model), model.settings.model_dump(), model.state, self.log, self.seed, self.fingerprint)

    @property
    def gazetteer(self) -> Gazetteer:
        """What requests are answered from. Changes are indexed when it is next needed, so that many cost as one."""
        if self._live is None:
            return self._gazetteer
        if self._is_due or self._live.is_urgent:
            self._live.refresh()
            self._is_due = self._live.stale_since is not None
        return self._live.current

    @property
    def index(self) -> Index:
        return self.gazetteer.index

    @property
    def log(self) -> Log:
        return self.gazetteer.index.log

    def answering_from(self, gazetteer: Gazetteer) -> "Recommender":
        """The same weights, on other data."""
        other = object.__new__(Recommender)
        vars(other).update(vars(self), _gazetteer=gazetteer, _live=None)
        return other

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
            "first": to_iso(log.time.min()) if len(log) else None,
            "last": to_iso(log.time.max()) if len(log) else None,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. It holds everyone's check-ins, so only its owner may read it."""
        write_model(path, self.model, self.refresh().index, {"seed": self.seed, "fingerprint": self.fingerprint})

    def recommend(self, request: RequestLike | None = None, /, **fields: Any) -> Response:
        """Answer one request, given whole or as keywords: `recommend(user="42", city="Austin", k=5)`."""
        ready = with_candidates(_whole(Request, request, fields), self.gazetteer)
        return self._responses(rank(self.model, [ready]))[0]

    def plan(self, request: RequestLike | None = None, /, **fields: Any) -> "Plan":
        """Plan a day out: `plan(user="42", city="Austin", time="2025-03-01T10:00", until="2025-03-01T18:00")`."""
        from uptdnet.planner.planner import plan
        from uptdnet.planner.request import PlanRequest

        return plan(self.model, self.id, self.gazetteer, _whole(PlanRequest, request, fields))

    def recommend_many(self, requests: Iterable[RequestLike]) -> Iterator[Response | UptdnetError]:
        """Answer requests in order. A bad one yields its error in place of a response, and the rest go on."""
        for answers in spread(_answer_batch, self, in_batches(requests)):
            yield from answers

    def recommend_table(self, requests: Any = None, /, **fields: Any) -> "pl.DataFrame":
        """A row for each result, with its `request`, `rank`, `place` and `score`, or the request's `error`.

        `requests` is a data frame or a Parquet file, with a column for each field. Without it, every user gets a list,
        for the city of their latest check-in. Keywords are fields that all requests share.
        """
        from uptdnet.recommender.tables import recommend_table

        return recommend_table(self, requests, fields)

    def plan_many(self, requests: Iterable[RequestLike]) -> Iterator["Plan | UptdnetError"]:
        """As `recommend_many`, for plans."""
        for answers in spread(_plan_batch, self, in_batches(requests, _PLANS_AT_ONCE)):
            yield from answers

    def ask(self, request: RequestLike) -> Asked:
        """Check a request, and work out its city, time and history."""
        return ask(parse_request(request), self.gazetteer)

    def _changing(self, store: str | os.PathLike[str] | None = None) -> "Live[Gazetteer]":
        from uptdnet.live.store import Store
        from uptdnet.recommender.live import Live

        check_takes_live_data(self.model)
        with _going_live:
            self._live = self._live or Live(self.log, lambda each: each, None if store is None else Store(store))
        return self._live

    def observe(self, checkins: Any, *, crowd: bool = True) -> Receipt:
        """Add check-ins, as mappings or a table. Without `crowd`, they count for others only after `refresh`."""
        from uptdnet.live.checking import check_checkins

        live = self._changing()
        changes, receipt = check_checkins(checkins, live)
        live.write(changes)
        self._is_due |= crowd
        return _warn_of(receipt)

    def update_places(self, places: Any) -> Receipt:
        """Add places, or change some of their columns: `[{"poi": "p3", "closed": True}]`."""
        from uptdnet.live.checking import check_places

        live = self._changing()
        changes, receipt = check_places(places, live)
        live.write(changes)
        return _warn_of(receipt)

    def forget(self, user: str | int) -> None:
        """Remove a user's check-ins up to now from all answers and counts, and refuse them if they come again."""
        live = self._changing()
        live.write(Changes(), live.forgetting(user))

    def refresh(self) -> "Recommender":
        """Count all that was observed so far in the crowd, and all that others have written to the store."""
        if self._live:
            self._live.pull()
            self._live.refresh()
        return self

    def _responses(self, ranked: Ranked) -> list[Response]:
        reasons = ranked.scored.explain([slots for slots, _ in ranked.lists])
        return [
            respond(self.id, *each) for each in zip(ranked.asked, ranked.wishes, ranked.lists, reasons, strict=True)
        ]


def _whole(kind: type[R], request: RequestLike | None, fields: dict[str, Any]) -> R:
    if request is not None and fields:
        fields = dict(request if isinstance(request, Mapping) else parse_as(kind, request)) | fields
    return parse_as(kind, fields if fields or request is None else request)


def _warn_of(receipt: Receipt) -> Receipt:
    if receipt.rejected:
        logger.warning(f"Rows left out: {len(receipt.rejected):,}. The first: {receipt.rejected[0].error}")
    for note in receipt.notes:
        logger.warning(note)
    return receipt


def _answer_batch(recommender: Recommender, requests: list[RequestLike]) -> list[Response | UptdnetError]:
    return answer_batch(recommender.model, recommender.gazetteer, requests, recommender._responses)


def _plan_batch(recommender: Recommender, requests: list[RequestLike]) -> list["Plan | UptdnetError"]:
    answers: list[Plan | UptdnetError] = []
    for request in requests:
        try:
            answers.append(recommender.plan(request))
        except UptdnetError as error:
            answers.append(error)
    return answers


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
