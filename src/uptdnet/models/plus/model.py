"""`uptdnet-plus`: weighs the evidence for each place, worked out afresh from the history in each query."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import HOUR, MINUTE
from uptdnet.data.geo import distance_km
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.models.base import FitOptions, Model, State
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import LONGEST_HISTORY, NOWHERE, Case
from uptdnet.models.plus.crowd import Atlas, Crowd, gather
from uptdnet.models.plus.evidence import Survey, describe, shortlist, survey
from uptdnet.models.plus.network import Stance, look_closer, take_stance
from uptdnet.models.plus.reasons import find_reasons
from uptdnet.models.plus.settings import PlusSettings
from uptdnet.models.query import History, Query

_LOGS_OWN = ("user", "place", "time")  # These arrays of the crowd are the log's, and are not stored twice.
_NEAR_AGE, _SAME_SPOT_KM = 10 * MINUTE, 0.05


class _Memo(NamedTuple):
    case: Case
    found: Survey
    stance: Stance
    shortlisted: Ints
    typical: Floats  # the inputs of an average new place on the shortlist


def _relu(values: Floats) -> Floats:
    return np.maximum(values, 0, out=values)


def _case(query: Query) -> Case:
    history, span = query.history, query.span
    columns = [history.place, history.time, history.offset, history.lat, history.lon, history.city, history.category]
    columns.append(query.slots)
    if len(history) > LONGEST_HISTORY:
        columns = [column[-LONGEST_HISTORY:] for column in columns]
    if query.near:
        # A position counts as a check-in made a short while ago at an unknown place, unless a real one says as much.
        pause = query.time - int(history.time[-1]) if len(history) else HOUR
        if not (pause < HOUR and distance_km(*query.near, history.lat[-1], history.lon[-1]) < _SAME_SPOT_KM):
            time = query.time - min(_NEAR_AGE, pause)
            row = NOWHERE, time, query.offset, *query.near, query.city, UNKNOWN, UNKNOWN
            columns = [np.append(each, each.dtype.type(value)) for each, value in zip(columns, row, strict=True)]
    about = query.city, span.start, span.stop - span.start, query.size, query.user, query.time, query.offset
    return Case._make((*columns, *about))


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
        # One query now, so that compiling, or loading compiled code, does not fall on the first request.
        self.score(Query(places=self.log.places, city=0, time=0, offset=0, history=History.of(self.log, slice(0))))

    def score(self, query: Query) -> Floats:
        case, weights = _case(query), self.state
        found = survey(self.crowd, case)
        context = np.minimum(np.maximum(found.context, weights["lowest"]), weights["highest"])
        stance = take_stance(weights, context[None], _relu)
        scores: Floats = stance.glance[0] @ found.glance
        slots, new = shortlist(found, scores, self.settings.shortlist)
        places = describe(self.crowd, case, found, slots)
        closer = look_closer(weights, stance, places, _relu)
        # The closer look moves the shortlist's new places among themselves; on average they stay where the glance
        # put them, so that they and the rest of the city are on one scale.
        average = np.full(new, 1 / max(new, 1), np.float32)
        scores[slots] += closer - average @ closer[:new]
        query.memo = _Memo(case, found, stance, slots, average @ places[:new])
        return scores

    def explain(self, query: Query, slots: Sequence[int]) -> list[list[str]]:
        case, found, stance, shortlisted, typical = query.memo
        is_shortlisted = np.zeros(query.size, bool)
        is_shortlisted[shortlisted] = True
        chosen = np.array(slots, np.int64)

        def rescore(places: Floats, which: Ints) -> Floats:
            closer = look_closer(self.state, stance, places, _relu) * is_shortlisted[chosen[which]]
            return np.asarray(places[:, : col.GLANCE] @ stance.glance[0] + closer)

        origin = "you" if query.near else "your last stop"
        return find_reasons(describe(self.crowd, case, found, chosen), typical, rescore, origin)
