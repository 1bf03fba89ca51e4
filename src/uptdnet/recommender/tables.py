"""A table of requests in, and a table of results out."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import now, to_datetime
from uptdnet.data.log import Log
from uptdnet.errors import UptdnetError, nearest_names
from uptdnet.parallel import spread
from uptdnet.progress import track
from uptdnet.recommender.batches import Ranked, answer_batch, in_batches
from uptdnet.recommender.request import Request, RequestLike

if TYPE_CHECKING:
    from uptdnet.recommender.recommender import Recommender

_SCHEMA = {"request": pl.Int64, "rank": pl.Int32, "place": pl.String, "score": pl.Float64, "error": pl.String}


class _List(NamedTuple):
    places: Ints  # -1 for each of `extras`, which only the history knows
    scores: Floats
    extras: list[str]


def _lists(ranked: Ranked) -> Iterator[_List]:
    for asked, (slots, scores) in zip(ranked.asked, ranked.lists, strict=True):
        span, places = asked.query.span, slots + asked.query.span.start
        extras = [asked.extras[each - span.stop].poi for each in places[places >= span.stop]] if asked.extras else []
        if extras:
            places[places >= span.stop] = -1
        yield _List(places, scores, extras)


def _answer(recommender: "Recommender", requests: list[RequestLike]) -> tuple[int, pl.DataFrame]:
    """Requests are numbered within their batch."""
    gazetteer = recommender.gazetteer
    answers = answer_batch(recommender.model, gazetteer, requests, _lists)
    errors = {number: str(each) for number, each in enumerate(answers) if isinstance(each, UptdnetError)}
    lists = [_List(np.zeros(0, int), np.zeros(0), []) if isinstance(each, UptdnetError) else each for each in answers]
    lengths, places = [len(each.places) for each in lists], np.concatenate([each.places for each in lists])
    ids = gazetteer.id_column.gather(pl.Series(places).replace(-1, None))
    if extras := [poi for each in lists for poi in each.extras]:
        ids = ids.scatter(np.flatnonzero(places < 0), extras)
    number = np.repeat(np.arange(len(lists)), lengths)
    found = {"request": number, "rank": np.arange(len(number)) - number.searchsorted(number) + 1, "place": ids}
    results = pl.DataFrame(found | {"score": np.concatenate([each.scores for each in lists])})
    failed = pl.DataFrame({"request": list(errors), "error": list(errors.values())}, ["request", "error"])
    parts = [each.cast({name: _SCHEMA[name] for name in each.columns}) for each in (results, failed)]
    return len(requests), pl.concat(parts, how="diagonal").sort("request", maintain_order=True)


def _as_frame(requests: Any) -> pl.DataFrame:
    if not isinstance(requests, str | os.PathLike):
        try:
            return pl.DataFrame(requests, nan_to_null=True, infer_schema_length=None)
        except (pl.exceptions.PolarsError, TypeError, ValueError):
            raise UptdnetError("The requests must be a data frame, or a Parquet file's name.") from None
    try:
        return pl.read_parquet(Path(requests), glob=False)
    except (pl.exceptions.PolarsError, OSError):
        raise UptdnetError(f"Cannot read {requests} as a Parquet file of requests.") from None


def every_user(log: Log, with_city: bool) -> pl.DataFrame:
    """`with_city` adds that of each one's latest check-in."""
    users = pl.DataFrame({"user": log.users.ids}, {"user": pl.String})
    latest = log.places.city[log.place[log.user_starts[1:] - 1]]
    return users.with_columns(city=pl.Series(log.places.cities.ids).gather(latest)) if with_city else users


def recommend_table(recommender: "Recommender", requests: Any, fields: dict[str, Any]) -> pl.DataFrame:
    given = every_user(recommender.log, not {"city", "near"} & fields.keys()) if requests is None else requests
    frame = _as_frame(given)
    if {"lat", "lon"} <= set(frame.columns) and "near" not in frame:
        near = pl.when(pl.col("lat").is_not_null() | pl.col("lon").is_not_null()).then(pl.struct("lat", "lon"))
        frame = frame.with_columns(near=near).drop("lat", "lon")
    if unknown := {*frame.columns, *fields} - {"request", *Request.model_fields}:
        name = min(unknown)
        nearest = nearest_names(name, Request.model_fields, 2)
        raise UptdnetError(f"A request has no field {name[:100]!r}. The nearest: {nearest}. Rename it, or drop it.")
    shared = {"time": to_datetime(now())} | fields  # One moment for all, however long they take.
    rows = (
        shared | {name: value for name, value in row.items() if value is not None and name != "request"}
        for row in track(frame.iter_rows(named=True), "Answering requests", len(frame))
    )
    parts, done = [pl.DataFrame(schema=_SCHEMA)], 0
    for count, part in spread(_answer, recommender, in_batches(rows)):
        parts.append(part.with_columns(pl.col("request") + done))
        done += count
    results = pl.concat(parts)
    own = frame.select(pl.selectors.by_name("request", "user", "city", require_all=False))
    results = results.with_columns(each.gather(results["request"]) for each in own)
    return results.select(*dict.fromkeys(["request", *own.columns, *_SCHEMA]))
