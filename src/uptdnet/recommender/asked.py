"""A request, put into a model's numbers: its city, time and history."""

from dataclasses import dataclass

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import MINUTE, now, offset_at, to_iso, to_time
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.models.query import History, Query
from uptdnet.recommender.gazetteer import Gazetteer
from uptdnet.recommender.history import SentPlace, join_history, read_sent
from uptdnet.recommender.recent import as_checkin
from uptdnet.recommender.request import Basis, Request

_CLOCK_SKEW = 5 * MINUTE  # The clock that timed a check-in may be a little ahead.
_BASES: tuple[Basis, ...] = ("the crowd alone", "stored history", "sent history", "stored and sent history")


@dataclass(slots=True)
class Asked:
    request: Request
    gazetteer: Gazetteer
    query: Query
    stored: Ints  # the places of the user's stored history
    unknown: list[SentPlace]  # the history's places from `len(places)` on
    extras: list[SentPlace]  # those of them that are in the city, by slot
    known_user: bool
    checkins: int
    basis: Basis
    notes: list[str]  # slips that are no error, but would otherwise pass unseen


def _sent_notes(fresh: History, unknown: list[SentPlace], time: int) -> list[str]:
    notes = []
    if late := np.count_nonzero(fresh.time >= time):
        notes.append(
            f"Sent check-ins left out, since they are not before the request's time, {to_iso(time)}: {late:,}."
        )
    if bare := [each.poi for each in unknown if each.lat is None]:
        notes.append(
            f"Places in the history that the model does not know, and that came without lat and lon: {len(bare):,}, "
            f"such as {bare[0][:100]!r}."
        )
    return notes


def ask(request: Request, gazetteer: Gazetteer) -> Asked:
    log, notes = gazetteer.index.log, []
    near = (request.near.lat, request.near.lon) if request.near else None
    city = gazetteer.city_at(*near) if near and request.city is None else gazetteer.city(request.city or "")
    zone, user = log.places.city_zones[city], log.users.number(request.user)
    time = now() if request.time is None else to_time(request.time, zone)
    until = time + _CLOCK_SKEW if request.time is None else time
    is_known = user != UNKNOWN or request.user in gazetteer.recent.by_user
    if request.user is not None and not is_known:
        notes.append("The model has no stored history for this user.")
    rows = slice(0, 0) if user == UNKNOWN else log.span(user)
    history = History.of(log, slice(rows.start, rows.start + int(log.time[rows].searchsorted(until))))
    if len(history):
        time = max(time, history.time.item(-1) + 1)
    stored, unknown, sent = history.place, list[SentPlace](), False
    if recent := [row for row in gazetteer.recent.by_user.get(request.user, ()) if row[2] < until]:
        stored = np.append(stored, log.places.ids.numbers(row[1] for row in recent))
    if recent or request.history:
        fresh, unknown = read_sent([*map(as_checkin, recent), *request.history], gazetteer, stored, zone)
        time = int(fresh.time.max(initial=time - 1, where=fresh.time < until)) + 1
        history = join_history(history, fresh, unknown, log.places.ids, time)
        sent = bool((fresh.time[len(recent) :] < time).any())
        notes += _sent_notes(fresh, unknown, time)
    query = Query(
        index=gazetteer.index,
        city=city,
        time=time,
        offset=offset_at(time, zone),
        history=history.shortened(city),
        mode=request.mode,
        user=user,
        near=near,
        k=request.most,
    )
    extras = (
        [unknown[place - len(log.places)] for place in query.history.place[query.extras].tolist()] if unknown else []
    )
    basis = _BASES[bool(len(stored)) + 2 * sent]
    return Asked(request, gazetteer, query, stored, unknown, extras, is_known, len(history), basis, notes)
