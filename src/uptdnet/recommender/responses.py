"""From a request's list to its response."""

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import MINUTE, offset_at, to_datetime, to_iso
from uptdnet.data.kinds import KINDS, interpret
from uptdnet.models.base import MOST_REASONS
from uptdnet.models.query import Query
from uptdnet.ranking.candidates import Wishes
from uptdnet.ranking.hours import timetable
from uptdnet.recommender.asked import Asked
from uptdnet.recommender.missing import why_missing
from uptdnet.recommender.request import Recommendation, Response

_KINDS = (*KINDS, None)


def _add_reasons(query: Query, wishes: Wishes, chosen: Ints, reasons: list[list[str]]) -> None:
    """What ranking knows, and the model does not: the request's own tastes, and closing times."""
    places, known = query.places, query.size - len(query.extras)
    if wishes.reasons:
        for slot, given in zip(chosen.tolist(), reasons, strict=True):
            given[:] = ([words for liked, words in wishes.reasons if slot < known and liked[slot]][:1] + given)[
                :MOST_REASONS
            ]
    if query.mode == "suggest" and (hours := query.index.derived(timetable, query.city)):
        for slot, until, given in zip(chosen.tolist(), hours.shuts(chosen, query.time).tolist(), reasons, strict=True):
            if until and len(given) < MOST_REASONS:
                offset = offset_at(until, places.zones[places.zone[query.span.start + slot]])
                given.append(f"open until {to_datetime(until + offset * MINUTE):%H:%M}")


def described(
    asked: Asked, query: Query, wishes: Wishes, listed: tuple[Ints, Floats], reasons: list[list[str]]
) -> list[Recommendation]:
    places, (chosen, scores) = query.places, listed
    slots, start, stop = chosen.tolist(), query.span.start, query.span.stop
    ids, names, lats, lons, kinds = (
        places.ids.ids,
        places.name,
        places.lat.item,
        places.lon.item,
        query.index.places.kind.item,
    )
    _add_reasons(query, wishes, chosen, reasons)
    recommendations = []
    for slot, score, been, why in zip(
        slots, scores.tolist(), query.visited().take(chosen).tolist(), reasons, strict=True
    ):
        if (place := start + slot) < stop:
            poi, lat, lon, name = ids[place], lats(place), lons(place), names[place]
            categories, kind = places.categories_of(place), _KINDS[kinds(place)]
        else:
            extra = asked.extras[place - stop]
            poi, lat, lon, name = extra.poi, extra.lat, extra.lon, extra.name
            categories, kind = [extra.category] if extra.category else [], interpret(extra.category or "").kind
        category = categories[0] if categories else None
        recommendations.append(Recommendation(poi, score, lat, lon, category, name, not been, why, kind, categories))
    return recommendations


def respond(
    model_id: str,
    asked: Asked,
    wishes: Wishes,
    listed: tuple[Ints, Floats],
    reasons: list[list[str]],
) -> Response:
    query = asked.query
    return Response(
        described(asked, query, wishes, listed, reasons),
        city=query.places.cities[query.city],
        time=to_iso(query.time),
        basis=asked.basis,
        known_user=asked.known_user,
        checkins=asked.checkins,
        notes=[*asked.notes, *why_missing(asked, wishes, listed[0].tolist())],
        mode=query.mode,
        model=model_id,
    )
