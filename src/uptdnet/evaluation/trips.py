"""The `trips` protocol of Chen, Ong and Xie (CIKM 2016): given a trip's ends and length, which stops lie between?"""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.data.clock import to_datetime
from uptdnet.data.log import Log
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.metrics import figures_of
from uptdnet.models.base import FitOptions, Model
from uptdnet.models.registry import make_model
from uptdnet.parallel import spread
from uptdnet.planner.request import MAX_STOPS
from uptdnet.planner.trips import TRIP_GAP
from uptdnet.progress import track
from uptdnet.recommender.recommender import Recommender

FOLDS = 5
FIGURES = ("inner_f1", "f1")
POPULARITY = "popularity"


class Trip(NamedTuple):
    id: str | None  # as the log has it
    fold: int
    user: int
    time: int
    places: Ints  # in order of their first visits

    @property
    def inner(self) -> Ints:
        return self.places[1:-1]


@dataclass(frozen=True, eq=False)
class Trips:
    log: Log
    fold: Ints  # of each row
    asked: list[Trip]
    validation: bool

    def train(self, fold: int) -> Log:
        """The places stay, as the benchmark gives them, whether or not a training row visits them."""
        unseen = [fold, (fold - 1) % FOLDS] if self.validation else [fold]
        return self.log.with_rows(~np.isin(self.fold, unseen))


def _fold_of(trip_id: str) -> int:
    return (int(trip_id) if trip_id.isdecimal() else zlib.crc32(trip_id.encode())) % FOLDS


def find_trips(log: Log, validation: bool = False) -> Trips:
    """By the log's own column of trips or, without one, by pauses."""
    if "trip" in log.marks:
        ids, number = log.marks["trip"]
        keys, trip = np.unique(np.stack([log.user, log.city, number]), axis=1, return_inverse=True)
        names: list[str | None] = [ids[each] if each >= 0 else None for each in keys[2].tolist()]
    else:
        breaks = (np.diff(log.user) != 0) | (np.diff(log.city) != 0) | (np.diff(log.time) > TRIP_GAP)
        trip = np.cumsum(np.append(0, breaks))
        names = [None] * (trip.item(-1) + 1)
    folds = np.array([_fold_of(str(at) if name is None else name) for at, name in enumerate(names)])
    order, asked = trip.argsort(kind="stable"), []
    for at, rows in enumerate(np.split(order, np.flatnonzero(np.diff(trip[order])) + 1)):
        is_trip = names[at] is not None or "trip" not in log.marks
        if is_trip and 3 <= len(places := list(dict.fromkeys(log.place[rows].tolist()))) <= MAX_STOPS + 2:
            asked.append(Trip(names[at], folds[at], log.user.item(rows[0]), log.time.item(rows[0]), np.array(places)))
    if not asked:
        raise UptdnetError(f"The trips protocol finds nothing to evaluate: no trip has 3 to {MAX_STOPS + 2} places.")
    return Trips(log, folds[trip], asked, validation)


def _most_visited(train: Log, trips: Sequence[Trip]) -> list[Ints]:
    places, found = train.places, []
    for trip in trips:
        span = places.span(places.city[trip.places[0]])
        best = np.argsort(-train.visitors[span], kind="stable")[: len(trip.places)] + span.start
        found.append(best[~np.isin(best, trip.places[[0, -1]])][: len(trip.inner)])
    return found


def _planned(recommender: Recommender, trips: Sequence[Trip]) -> list[Ints]:
    """Nothing, where no plan can be made. A trip may cross a whole region, so it is made by car."""
    log, places = recommender.log, recommender.log.places
    requests = (
        {
            "mode": "predict",
            "user": log.users[trip.user],
            "time": to_datetime(trip.time),
            "city": places.cities[places.city[trip.places[0]]],
            "start": places.ids[trip.places[0]],
            "end": places.ids[trip.places[-1]],
            "stops": len(trip.inner),
            "travel": "drive",
        }
        for trip in trips
    )
    plans = track(recommender.plan_many(requests), "Planning trips", len(trips))
    return [places.ids.numbers([] if isinstance(each, UptdnetError) else (s.poi for s in each)) for each in plans]


def _answer_fold(trips: Trips, task: tuple[Model | None, int, str, int]) -> list[Ints]:
    model, seed, device, fold = task
    train, asked = trips.train(fold), [trip for trip in trips.asked if trip.fold == fold]
    if model is None or not asked:
        return _most_visited(train, asked)
    fitted = make_model(model).fit(train, FitOptions(seed=seed, device=device))
    return _planned(Recommender(fitted, train, seed), asked)


def score(real: Collection[Any], stops: Collection[Any]) -> tuple[float, float]:
    """F1 on the inner stops, and with the given ends counted as right."""
    right, both = len(set(real) & set(stops)), len(real) + len(stops)
    return 2 * right / both, 2 * (right + 2) / (both + 4)


def evaluate_trips(
    trips: Trips, chosen: Mapping[str, Model], seeds: int, device: str, others: Mapping[str, Any]
) -> dict[str, Any]:
    """`others` are further methods' figures for each trip."""
    log, asked, runs = trips.log, trips.asked, [(POPULARITY, 0), *product(chosen, range(seeds))]
    tasks = [(chosen.get(name), seed, device, fold) for name, seed in runs for fold in range(FOLDS)]
    answers = spread(_answer_fold, trips, tasks)
    if len(set(names := [POPULARITY, *others, *chosen])) < len(names):
        raise UptdnetError(f"Two of the methods have the same name: {', '.join(names)}.")
    values = np.zeros((len(asked), len(names), len(FIGURES)))
    for (name, _), fold in product(runs, range(FOLDS)):
        held = [at for at, trip in enumerate(asked) if trip.fold == fold]
        for at, stops in zip(held, next(answers), strict=True):
            values[at, names.index(name)] += np.divide(score(asked[at].inner, stops), seeds if name in chosen else 1)
    for name, scores in others.items():
        values[:, names.index(name)] = scores
    user, city = np.array([(trip.user, log.places.city[trip.places[0]]) for trip in asked]).T
    models = figures_of(names, values, user, FIGURES)
    for number in np.unique(city).tolist():
        for name, figures in figures_of(names, values[city == number], user[city == number], FIGURES).items():
            models[name].setdefault("slices", {})[log.places.cities[number]] = figures
    about = {"protocol": "trips", "validation": trips.validation, "folds": FOLDS}
    return about | {"queries": len(asked), "users": len(np.unique(user)), "models": models}
