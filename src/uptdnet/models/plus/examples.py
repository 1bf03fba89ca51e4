"""Training examples: hide part of the log, index the rest, and ask about the hidden check-ins.

So an example's features never hold its answer, and are worked out as a request's are.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Event
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Array, Bools, Floats, Ints
from uptdnet.data.clock import HOUR, SECOND
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.index import Index
from uptdnet.index.worth import worth
from uptdnet.models.plus.batch import CHECKIN, LONGEST_PAUSE, POSITION_AGE, PREDICT, QUERY, SUGGEST, Batch, Rows
from uptdnet.models.plus.features import describe
from uptdnet.models.plus.inputs import Inputs
from uptdnet.models.plus.partitions import Partition, partitions
from uptdnet.models.plus.retrieval import draw_negatives, rough_chances
from uptdnet.models.plus.settings import PlusSettings
from uptdnet.models.query import LONGEST_HISTORY, History
from uptdnet.parallel import spread
from uptdnet.progress import track

STEP = np.float32(1 / 1024)  # Inputs are held as whole numbers of these.
_CUTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.68, 0.76, 0.83, 0.9, 0.95)  # of the rows in time order
_USER_FOLDS, _IN_USER_FOLD = 4, 0.3  # how many, and how readily their check-ins are asked about
_ROWS_FOR_ALL_FOLDS = 1_000_000  # In a larger log, each city takes part in only some of the folds.
# How readily a check-in is asked about: a visitor's, one at a place that the crowd lacks, and by mode.
_VISITOR, _UNSEEN, _BY_MODE = 8, 0.3, (1.5, 1.5, 1)
_ROWS_OF_A_USER = 2_000  # Someone with more is asked about as often as someone with this many.
_NO_CROWD = 0.06  # of the examples, at most: they are asked of a city without its check-ins
_SHORT_HISTORY = (0.3, 0.12, 0.12)  # of the examples, by mode: they are told a few check-ins or none
_AT_ONCE = 0.8  # of those in `predict`: they are asked a second after the last check-in
_POSITIONED = 0.24  # of those soon after a check-in: they are told its position in its place
_LEAST_WORTH = 0.02  # so that `suggest` also learns to rank what a request may name
_CANDIDATES = 24  # in an example, the answer among them
_SLOTS_AT_ONCE = 2**18


class Examples(NamedTuple):
    context: Floats  # (example, feature)
    inputs: Ints  # (example, candidate, feature) in steps; the target comes first
    offset: Floats  # (example, candidate) to add to the scores: the log prior, less the log chance of being drawn


class Fold(NamedTuple):
    crowd: Bools  # the rows that are indexed
    rows: Ints  # those that are asked about
    mode: Ints
    hides_future: bool = False
    no_crowd: bool = False


def _splits(log: Log, random: np.random.Generator) -> Iterator[tuple[Bools, Bools]]:
    """The rows that each fold indexes, and those that it may ask about."""
    # The future is hidden: this is a deployed model, growing older.
    cuts = [*np.quantile(log.time, _CUTS, method="lower"), log.time.max() + 1]
    for cut, next_cut in pairwise(cuts):
        yield log.time < cut, (log.time >= cut) & (log.time < next_cut)
    # Only some users' later rows are hidden, or all of their rows: this is a fresh model, and a newcomer.
    fold = (random.permutation(len(log.users)) % _USER_FOLDS).astype(np.int8)[log.user]
    kept = np.diff(log.user_starts) * random.uniform(-0.15, 0.8, len(log.users))
    is_later = np.arange(len(log)) >= (log.user_starts[:-1] + kept)[log.user]
    for each in range(_USER_FOLDS):
        hidden = is_later & (fold == each)
        yield ~hidden, hidden


def _visit_numbers(log: Log) -> Ints:
    """For each row, how often its user has been at its place by then."""
    order = np.argsort(log.place, kind="stable")
    is_first = np.append(True, (np.diff(log.place[order]) != 0) | (np.diff(log.user[order]) != 0))
    numbers, at = np.empty(len(log), np.int32), np.arange(len(log), dtype=np.int32)
    numbers[order] = at - np.maximum.accumulate(at * is_first) + 1
    return numbers


def _folds(log: Log, askable: Bools, worths: Floats, most: int, random: np.random.Generator) -> list[Fold]:
    drawn, keys = [], []
    of_user = np.minimum(1, _ROWS_OF_A_USER / np.diff(log.user_starts).clip(1))
    visit, stride = _visit_numbers(log), min(int(askable.sum()) // _ROWS_FOR_ALL_FOLDS + 1, _USER_FOLDS)
    for number, (crowd, hidden) in enumerate(_splits(log, random)):
        rows = np.flatnonzero(hidden & askable & ((log.city + number) % stride == 0))
        place = log.place[rows]
        known = (np.bincount(log.place[crowd], minlength=len(worths)) > 0)[place] | (visit[rows] > 1)
        chance = np.tile(of_user[log.user[rows]] * np.where(known, 1, _UNSEEN), (3, 1))
        chance[SUGGEST] *= worths[place] / visit[rows]  # so that people count, and not check-ins
        mode, at = np.nonzero(random.random(chance.shape) < chance)
        rows = rows[at]
        # The smallest of these keys make a weighted sample.
        weight = np.where(log.away[rows], _VISITOR, 1) * np.take(_BY_MODE, mode)
        weight *= 1 if number < len(_CUTS) else _IN_USER_FOLD
        keys.append(random.exponential(size=len(rows)) / weight)
        drawn.append((crowd, rows, mode))
    everything = np.concatenate([*keys, [np.inf]])
    bar = np.partition(everything, count := min(most, len(everything) - 1))[count]
    folds = [
        Fold(crowd, rows[key < bar], mode[key < bar], number < len(_CUTS))
        for number, ((crowd, rows, mode), key) in enumerate(zip(drawn, keys, strict=True))
    ]
    # One fold is asked again of cities that have places and no visits.
    crowd, rows, mode, *_ = folds[-1]
    again = np.flatnonzero((visit[rows] == 1) & (random.random(len(rows)) < _NO_CROWD * count / max(1, len(rows))))
    return [fold for fold in (*folds, Fold(crowd, rows[again], mode[again], no_crowd=True)) if len(fold.rows)]


def _queries(log: Log, rows: Ints, mode: Ints, random: np.random.Generator) -> Array:
    """What might have been asked before each of these check-ins, in its mode."""
    queries, count = np.zeros(len(rows), QUERY), len(rows)
    begin, end, target = log.user_starts[log.user[rows]], rows.copy(), log.time[rows]
    while (tied := (end > begin) & (log.time[end - 1] == target)).any():
        end -= tied
    gap = np.where(end > begin, target - log.time[end - 1], 24 * HOUR)
    # `predict` is asked straight after the last check-in, or at some time before the next. `suggest` is asked a while
    # before going out.
    at_once = np.maximum(gap - SECOND, 0)
    ahead = np.where(random.random(count) < _AT_ONCE, at_once, at_once - at_once ** (0.8 + 0.2 * random.random(count)))
    ahead = np.where(mode == PREDICT, ahead, np.minimum(random.random(count) * 2.5 * HOUR, at_once))
    time = target - np.where(mode == CHECKIN, 0, ahead.clip(0).astype(np.int64))

    # Many requests tell little: a few check-ins or none, or a position in place of the last one.
    positioned = (random.random(count) < _POSITIONED) & (gap < 4 * HOUR)
    is_short = random.random(count) < np.take(_SHORT_HISTORY, mode)
    kept = np.where(is_short, random.geometric(0.3, count) * (random.random(count) < 0.5), LONGEST_HISTORY)
    origin, end = log.place[end - 1], end - positioned
    begin = np.maximum(begin, end - kept)
    any_rows, latest = end > begin, log.time[end - 1]
    pause = np.where(any_rows, np.minimum(time - latest, LONGEST_PAUSE), LONGEST_PAUSE)
    queries["begin"], queries["end"], queries["mode"], queries["time"] = begin, end, mode, time
    queries["city"], queries["user"], queries["offset"] = log.city[rows], log.user[rows], log.offset[rows]
    queries["now"], queries["pause"] = (
        np.where(any_rows, latest + pause, time),
        np.where(positioned, POSITION_AGE, pause),
    )
    queries["last"] = np.where(any_rows & ~positioned, origin, UNKNOWN)
    is_here = (queries["last"] != UNKNOWN) & (log.places.city[origin] == queries["city"])
    queries["last_slot"] = np.where(is_here, origin - log.places.city_starts[queries["city"]], UNKNOWN)
    for axis in "lat", "lon":
        queries[axis] = np.where(any_rows | positioned, getattr(log.places, axis)[origin], np.nan)
    return queries


def _fill(
    batch: Batch, targets: Ints, worths: Floats, dice: Floats, inputs: Inputs, examples: Examples, at: Ints
) -> None:
    chances, suggests = rough_chances(batch), batch.queries["mode"] == SUGGEST
    np.multiply(chances, worths, out=chances, where=suggests[:, None])
    root = np.sqrt(chances, out=chances)  # Drawn by the power 3/4 of their chances, unlikely places get their turn.
    root *= np.sqrt(root)
    slots, log_chances = np.full((len(at), _CANDIDATES), batch.size, np.int32), np.full((len(at), _CANDIDATES), np.inf)
    slots[:, 0] = targets
    draw_negatives(root, dice, slots, log_chances)
    found = describe(batch, slots)
    examples.context[at] = inputs.query(found.context)
    values = inputs.candidate(found.values)
    examples.inputs[at] = np.rint(np.divide(values, STEP, out=values), out=values)
    examples.offset[at] = suggests[:, None] * np.log(worths.take(slots, mode="clip")) - log_chances


def _examples_of(wanted: tuple[PlusSettings, int], task: tuple[Partition, np.random.Generator]) -> Examples:
    (settings, most), ((log, cities), random) = wanted, task
    index, places, inputs = Index(log), log.places, Inputs.without(settings.without)
    worths = np.ones(len(places), np.float32)
    for city in np.flatnonzero(cities).tolist():
        worths[places.span(city)] = worth(index, city).clip(_LEAST_WORTH)
    folds = _folds(log, cities[log.city], worths, most, random)
    index = Index(log, index.places)  # Its cities' indexes are done with.
    firsts = np.cumsum([0, *(len(fold.rows) for fold in folds)])
    examples = Examples(
        np.empty((firsts[-1], len(inputs.query.rows)), np.float32),
        np.empty((firsts[-1], _CANDIDATES, len(inputs.candidate.rows)), np.int16),
        np.empty((firsts[-1], _CANDIDATES), np.float32),
    )
    history, slot = History.of(log, slice(None)), (log.place - places.city_starts[log.city]).astype(np.int32)
    everyone, ended = Rows._make([*(getattr(history, name) for name in History.__slots__), slot]), Event()

    def fill(fold: Fold, first: int, random: np.random.Generator) -> None:
        source, queries = index.of_rows(fold.crowd), _queries(log, fold.rows, fold.mode, random)
        if fold.no_crowd:
            stats, source = source.categories, index.of_rows(np.zeros(len(log), bool))
            source.categories = stats
        # Of a hidden future, half is asked as if it were written live: the sooner after the cut, the likelier.
        lateness = queries["time"].argsort().argsort() / len(queries)
        group = 2 * queries["city"] + (fold.hides_future & (random.random(len(queries)) > lateness))
        order = np.argsort(group, kind="stable")
        for asked in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            city, is_live = divmod(int(group[asked[0]]), 2)
            span = places.span(city)
            size = span.stop - span.start
            for part in np.array_split(asked, len(asked) * max(size, 2048) // _SLOTS_AT_ONCE + 1):
                if ended.is_set():
                    return
                batch = Batch(source, city, everyone, queries[part], size, index if is_live else None)
                dice = random.random(len(part))
                _fill(batch, slot[fold.rows[part]], worths[span], dice, inputs, examples, first + part)

    tasks = list(zip(folds, firsts, random.spawn(len(folds)), strict=False))
    if tasks:
        fill(*tasks.pop(0))  # On this thread, since it may have to compile, and Ctrl-C stops no other.
    with ThreadPoolExecutor(2) as pool:
        try:
            list(track(pool.map(lambda task: fill(*task), tasks), "Making training examples", len(tasks)))
        finally:
            ended.set()
    return examples


def make_examples(log: Log, settings: PlusSettings, random: np.random.Generator) -> Examples:
    """About as many as the settings allow, each with its target and negative samples."""
    count, parts = partitions(log, random)
    if count == 1:
        return _examples_of((settings, settings.examples), (next(parts), random))
    found = spread(
        _examples_of, (settings, -(-settings.examples // count)), zip(parts, random.spawn(count), strict=True)
    )
    return Examples(*map(np.concatenate, zip(*track(found, "Partitions of the log", count), strict=True)))
