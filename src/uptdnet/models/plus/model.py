"""`uptdnet-plus`: weighs the evidence for each place, worked out afresh from the history in each query."""

from collections.abc import Sequence

import numpy as np

from uptdnet.arrays import Array, Floats
from uptdnet.data.clock import HOUR, MINUTE
from uptdnet.data.geo import distance_km
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.models.base import FitOptions, Model, State
from uptdnet.models.plus.case import LONGEST_HISTORY, NOWHERE, Case
from uptdnet.models.plus.crowd import Atlas, Crowd, gather
from uptdnet.models.plus.network import Weights
from uptdnet.models.plus.reasons import find_reasons
from uptdnet.models.plus.scoring import Looks, score_cases
from uptdnet.models.plus.settings import PlusSettings
from uptdnet.models.query import History, Query

_LOGS_OWN = ("user", "place", "time")  # These arrays of the crowd are the log's, and are not stored twice.
_NEAR_AGE, _SAME_SPOT_KM = 10 * MINUTE, 0.05


def _columns(query: Query) -> list[Array]:
    """The query's history, as the arrays of a `Case`."""
    history = query.history
    columns: list[Array] = [history.place, history.time, history.offset, history.lat, history.lon]
    columns += history.city, history.category, query.slots
    if len(history) > LONGEST_HISTORY:
        columns = [column[-LONGEST_HISTORY:] for column in columns]
    if query.near:
        # A position counts as a check-in made a short while ago at an unknown place, unless a real one says as much.
        pause = query.time - int(history.time[-1]) if len(history) else HOUR
        if not (pause < HOUR and distance_km(*query.near, history.lat[-1], history.lon[-1]) < _SAME_SPOT_KM):
            time = query.time - min(_NEAR_AGE, pause)
            row = NOWHERE, time, query.offset, *query.near, query.city, UNKNOWN, UNKNOWN
            columns = [np.append(each, each.dtype.type(value)) for each, value in zip(columns, row, strict=True)]
    return columns


class UptdnetPlus(Model):
    """The default: weighs habits, taste, distance and the crowd, from the history in each request."""

    name = "uptdnet-plus"
    logits = True
    search_space = {
        "epochs": (2, 4, 6, 10),
        "steps": (450, 900, 2000),
        "width": (32, 64, 128),
        "learning_rate": (0.002, 0.004, 0.008, 0.016),
        "weight_decay": (0.5, 1, 2, 4),
    }
    settings: PlusSettings

    def learn(self, log: Log, options: FitOptions) -> State:
        from uptdnet.models.devices import check_device, reproducible
        from uptdnet.models.plus.rehearsal import rehearse
        from uptdnet.models.plus.training import train

        check_device(options.device)
        atlas = Atlas(log)
        examples = rehearse(atlas, self.settings.examples, np.random.default_rng(options.seed))
        with reproducible(options.seed, options.device):
            weights = train(examples, self.settings, options.seed, options.device)
        crowd = gather(atlas, np.ones(len(log), bool))._asdict()
        return weights | {f"crowd.{name}": crowd[name] for name in Crowd._fields if name not in _LOGS_OWN}

    def prepare(self) -> None:
        self.crowd = Crowd(
            *(getattr(self.log, name) if name in _LOGS_OWN else self.state[f"crowd.{name}"] for name in Crowd._fields)
        )
        self.weights = Weights(*(self.state[name] for name in Weights._fields))
        # One query now, so that compiling, or loading compiled code, does not fall on the first request.
        query = Query(places=self.log.places, city=0, time=0, offset=0, history=History.of(self.log, slice(0)))
        self.explain(query, [int(self.score(query).argmax())])

    def look(self, queries: Sequence[Query], besides: Sequence[int] = ()) -> tuple[Floats, Looks]:
        """The queries' scores end to end, and how they came about, for their shortlists and these slots besides."""
        columns = list(map(_columns, queries))
        table = [
            (
                len(rows),
                each.city,
                each.span.start,
                each.span.stop - each.span.start,
                each.size,
                each.user,
                each.time,
                each.offset,
            )
            for (rows, *_), each in zip(columns, queries, strict=True)
        ]
        joined = columns[0] if len(columns) == 1 else map(np.concatenate, zip(*columns, strict=True))
        most, others = self.settings.shortlist, np.array(besides, np.int64)
        return score_cases(self.crowd, self.weights, Case(*joined), np.array(table, np.int64), most, others)

    def score(self, query: Query) -> Floats:
        return self.score_batch([query])[0]

    def score_batch(self, queries: Sequence[Query]) -> list[Floats]:
        if not queries:
            return []
        (scores, looks), parted = self.look(queries), []
        for index, query in enumerate(queries):
            query.memo = looks, index
            parted.append(scores[: query.size])
            scores = scores[query.size :]
        return parted

    def explain(self, query: Query, slots: Sequence[int]) -> list[list[str]]:
        looks, index = query.memo
        shortlist = looks.slots[index, : looks.counts[index]].tolist()
        try:
            entries = list(map(shortlist.index, slots))
        except ValueError:
            others = sorted(set(slots) - set(shortlist))
            looks, index = self.look([query], others)[1], 0
            entry_of = {slot: entry for entry, slot in enumerate(shortlist + others)}
            entries = [entry_of[slot] for slot in slots]
        return find_reasons(self.weights, looks, index, entries, "you" if query.near else "your last stop")
