"""Fitting, loading and asking a model in the user's own ids."""

import math
import os
import time as system_clock
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.clock import offset_at, to_iso, to_time
from uptdnet.data.geo import distance_km
from uptdnet.data.privacy import private_places
from uptdnet.data.stored import fingerprint
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError, nearest_names
from uptdnet.models.base import FitOptions, Model
from uptdnet.models.query import History, Query
from uptdnet.models.registry import DEFAULT_MODEL, ModelLike, make_model
from uptdnet.parallel import spread
from uptdnet.recommender.file import read_model, write_model
from uptdnet.recommender.gazetteer import Gazetteer, loosely
from uptdnet.recommender.history import join_history
from uptdnet.recommender.request import Basis, Checkin, Recommendation, Request, RequestLike, Response, parse_request

_BATCH, _SCORED_AT_ONCE = 512, 24
_BASES: tuple[Basis, ...] = ("the crowd alone", "stored history", "sent history", "stored and sent history")
_MOST_NOTES = 3


@dataclass(slots=True)
class Asked:
    """A request, put into a model's numbers."""

    request: Request
    query: Query
    strangers: list[Checkin]  # the history's places from `len(places)` on
    basis: Basis

    def extras(self) -> list[Checkin]:
        query = self.query
        if not self.strangers:
            return []
        return [self.strangers[place - len(query.places)] for place in query.history.place[query.extras].tolist()]


def _best(scores: Floats, allowed: Bools, k: int) -> Ints:
    """The slots of the `k` best allowed scores. Of equal ones, the earlier slot comes first."""
    slots = allowed.nonzero()[0]
    scores = scores[slots]
    if len(slots) > k:
        good = (scores >= np.partition(scores, -k)[-k]).nonzero()[0]
        slots, scores = slots[good], scores[good]
    return slots[(-scores).argsort(kind="stable")[:k]]


class Recommender:
    """A fitted model with its stored histories. `uptdnet.fit` and `uptdnet.load` make one. Threads may share it."""

    def __init__(self, model: Model, *, seed: int = 0, data_fingerprint: str | None = None) -> None:
        _refuse_leak(model)
        self.model, self.log, self.seed = model, model.log, int(seed)
        self.fingerprint = data_fingerprint or fingerprint(self.log)
        self.gazetteer = Gazetteer(self.log.places)
        self.public = ~private_places(self.log)

    def __repr__(self) -> str:
        return f"<Recommender: {self.model.name} on {self.log!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        model = self.model
        return _rebuild, (type(model), model.settings.model_dump(), model.log, model.state, self.seed, self.fingerprint)

    @property
    def cities(self) -> list[str]:
        return list(self.log.places.cities.ids)

    def info(self) -> dict[str, Any]:
        """What this model is, and what it was fitted on."""
        log = self.log
        return {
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
        write_model(path, self.model, {"seed": self.seed, "fingerprint": self.fingerprint})

    def recommend(self, request: RequestLike | None = None, /, **fields: Any) -> Response:
        """Answer one request, given whole or as keywords: `recommend(user="42", city="Austin", k=5)`."""
        if request is not None and fields:
            fields = parse_request(request).model_dump() | fields
        asked = self.ask(fields if fields or request is None else request)
        return self._respond(asked, self.model.score(asked.query))

    def recommend_many(self, requests: Iterable[RequestLike]) -> Iterator[Response | UptdnetError]:
        """Answer requests in order. A bad one yields its error in place of a response, and the rest go on."""
        remaining = iter(requests)
        for answers in spread(_answer_batch, self, iter(lambda: list(islice(remaining, _BATCH)), [])):
            yield from answers

    def ask(self, request: RequestLike) -> Asked:
        """Check a request, and work out its city, time and history."""
        request, log = parse_request(request), self.log
        near = (request.near.lat, request.near.lon) if request.near else None
        city = (
            self.gazetteer.city_at(*near) if near and request.city is None else self.gazetteer.city(request.city or "")
        )
        zone = log.places.city_zones[city]
        time = system_clock.time_ns() // 1000 if request.time is None else to_time(request.time, zone)
        user = log.users.number(request.user)
        rows = slice(0, 0) if user == UNKNOWN else log.span(user)
        stored = int(log.time[rows].searchsorted(time))
        history, sent = History.of(log, slice(rows.start, rows.start + stored)), 0
        strangers: list[Checkin] = []
        if request.history:
            history, strangers, sent = join_history(
                history, request.history, self.gazetteer, before=time, default_zone=zone
            )
        query = Query(
            places=log.places, city=city, time=time, offset=offset_at(time, zone), history=history, user=user, near=near
        )
        return Asked(request, query, strangers, _BASES[bool(stored) + 2 * bool(sent)])

    def _allowed(self, asked: Asked, visited: Bools) -> Bools:
        """Which slots pass the privacy rule and the request's filters."""
        request, query, places, extras = asked.request, asked.query, self.log.places, asked.extras()
        allowed = visited.copy()
        known, strange = allowed[: query.size - len(extras)], allowed[query.size - len(extras) :]
        known |= self.public[query.span]
        if request.categories:
            wanted = [number for name in request.categories for number in self.gazetteer.categories.matches(name)]
            known &= np.isin(places.category[query.span], wanted)
        if request.exclude:
            excluded = places.ids.numbers(request.exclude) - query.span.start
            known[excluded[(excluded >= 0) & (excluded < len(known))]] = False
        if extras:
            categories, exclude = set(map(loosely, request.categories)), set(request.exclude)
            strange &= [
                each.lat is not None
                and each.poi not in exclude
                and (not categories or loosely(each.category or "") in categories)
                for each in extras
            ]
        if request.new_only:
            allowed &= ~visited
        if request.radius_km is not None and query.near:
            allowed &= distance_km(*query.near, *query.positions()) <= request.radius_km
        return allowed

    def _notes(self, asked: Asked) -> list[str]:
        """Slips that are no error, but would otherwise pass unseen."""
        request, categories, notes = asked.request, self.gazetteer.categories, []
        if request.user is not None and asked.query.user == UNKNOWN:
            notes.append("The model has no stored history for this user.")
        for name in islice((name for name in request.categories if not categories.matches(name)), _MOST_NOTES):
            nearest = nearest_names(name, categories.vocabulary.ids, 3)
            hint = f"The nearest names: {nearest}." if nearest else "Its log had no categories."
            notes.append(f"The model knows no category {name[:100]!r}. {hint}")
        return notes

    def _respond(self, asked: Asked, scores: Floats) -> Response:
        query, places = asked.query, self.log.places
        top = scores.max()
        if not math.isfinite(top):  # Otherwise this would pass for an answer in which no place meets the filters.
            raise UptdnetError(f"Model {self.model.name} gave scores that are not finite. Fit it anew.")
        visited = np.zeros(query.size, bool)
        visited[query.slots[query.slots != UNKNOWN]] = True
        slots = _best(scores, self._allowed(asked, visited), asked.request.k)
        shown = scores[slots]
        if self.model.logits:
            odds = np.exp(scores - top)
            shown = odds[slots] / odds.sum(dtype=np.float64)
        recommendations, extras, chosen = [], asked.extras(), slots.tolist()
        start, stop, ids, categories = query.span.start, query.span.stop, places.ids.ids, places.categories.ids
        rows = zip(chosen, shown.tolist(), visited[slots].tolist(), self.model.explain(query, chosen), strict=True)
        for slot, score, been, reasons in rows:
            place = start + slot
            if place < stop:
                poi, lat, lon, name = ids[place], places.lat.item(place), places.lon.item(place), places.name[place]
                number = places.category.item(place)
                category = None if number == UNKNOWN else categories[number]
            else:
                extra = extras[place - stop]
                poi, lat, lon, name, category = extra.poi, extra.lat, extra.lon, extra.name, extra.category
            recommendations.append(Recommendation(poi, score, lat, lon, category, name, not been, reasons))
        return Response(
            recommendations,
            city=places.cities[query.city],
            time=to_iso(query.time),
            basis=asked.basis,
            known_user=query.user != UNKNOWN,
            checkins=len(query.history),
            notes=self._notes(asked),
        )


def _answer_batch(recommender: Recommender, requests: list[RequestLike]) -> list[Response | UptdnetError]:
    """A second thread scores the requests, a few at a time, while this one reads them and writes the responses."""
    answers: list[Response | UptdnetError] = []
    waiting: deque[tuple[list[Asked | UptdnetError], Future[list[Floats]]]] = deque()

    def respond() -> None:
        outcomes, scoring = waiting.popleft()
        scores = iter(scoring.result())
        answers.extend(
            recommender._respond(each, next(scores)) if isinstance(each, Asked) else each for each in outcomes
        )

    with ThreadPoolExecutor(1) as scorer:
        for start in range(0, len(requests), _SCORED_AT_ONCE):
            outcomes: list[Asked | UptdnetError] = []
            for request in requests[start : start + _SCORED_AT_ONCE]:
                try:
                    outcomes.append(recommender.ask(request))
                except UptdnetError as error:
                    outcomes.append(error)
            queries = [each.query for each in outcomes if isinstance(each, Asked)]
            waiting.append((outcomes, scorer.submit(recommender.model.score_batch, queries)))
            if len(waiting) > 2:
                respond()
        while waiting:
            respond()
    return answers


def _rebuild(kind: type[Model], settings: dict[str, Any], log: Any, state: Any, seed: int, data: str) -> Recommender:
    return Recommender(kind(**settings).restore(log, state), seed=seed, data_fingerprint=data)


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
    return Recommender(unfitted.fit(read_checkins(log), options), seed=seed)


def load(path: str | os.PathLike[str], model: type[Model] | None = None) -> Recommender:
    """Open a model file. For a model of your own, pass its class: no code is ever named by the file."""
    fitted, header = read_model(path, model)
    return Recommender(fitted, seed=header["seed"], data_fingerprint=header["fingerprint"])
