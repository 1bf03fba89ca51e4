"""Training by rehearsal: hide part of the log, build the crowd from the rest, and ask about the hidden check-ins.

So an example's inputs never hold its answer, and its candidates are those that serving would have had.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Event
from typing import NamedTuple, TypeAlias

import numpy as np
import torch

from uptdnet.arrays import Bools, Ints
from uptdnet.data.log import Log
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import Case
from uptdnet.models.plus.crowd import Atlas, gather
from uptdnet.models.plus.sampling import draw_examples
from uptdnet.models.query import History
from uptdnet.progress import track

_CUTS = (0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9)  # of the rows in time order
_FOLDS = 4  # of the users
_VISITOR_WEIGHT = 4  # how much likelier a visitor's check-in is to be asked about than a local's
_SCANT = 0.12  # of the examples: see `make_examples`
_CANDIDATES = 32  # in an example, the answer among them
_CHUNK = 512  # examples held in full precision at once
_CROWDS_AT_ONCE = 2  # in threads; each takes memory

# The rows that the crowd holds, the places that are candidates for everyone, and the rows that are asked about.
Rehearsal: TypeAlias = tuple[Bools, Bools, Ints]


class Examples(NamedTuple):
    contexts: torch.Tensor  # (example, CONTEXT_WIDTH)
    candidates: torch.Tensor  # (example, candidate, WIDTH) in half precision; the target comes first
    log_chances: torch.Tensor  # (example, candidate)


def _stages(log: Log, random: np.random.Generator) -> Iterator[tuple[Bools, Bools]]:
    """The rows that each rehearsal's crowd holds, and those that it may ask about."""
    # The future is hidden: this is a deployed model, growing older.
    cuts = [*np.quantile(log.time, _CUTS, method="lower"), log.time.max() + 1]
    for cut, next_cut in pairwise(cuts):
        yield log.time < cut, (log.time >= cut) & (log.time < next_cut)
    # Only some users' later rows are hidden, or all of their rows: this is a fresh model, and a newcomer.
    fold = random.permutation(len(log.users)) % _FOLDS
    progress = (np.arange(len(log)) - log.user_starts[log.user]) / np.diff(log.user_starts)[log.user]
    is_later = progress >= random.uniform(-0.15, 0.8, len(log.users))[log.user]
    for each in range(_FOLDS):
        hidden = is_later & (fold[log.user] == each)
        yield ~hidden, hidden


def make_examples(atlas: Atlas, rehearsals: Sequence[Rehearsal], random: np.random.Generator, scant: float) -> Examples:
    """A share `scant` of them is told as little as many requests are: a few check-ins or none, or just a position."""
    log, count = atlas.log, sum(len(asked) for _, _, asked in rehearsals)
    examples = Examples(
        torch.empty(count, col.CONTEXT_WIDTH),
        torch.empty(count, _CANDIDATES, col.WIDTH, dtype=torch.float16),
        torch.empty(count, _CANDIDATES),
    )
    history = History.of(log, slice(None))
    everyone = Case(*(getattr(history, name) for name in (*History.__slots__, "place")))  # Slots are filled in later.
    is_new_time = np.append(True, (np.diff(log.time) != 0) | (np.diff(log.user) != 0))
    history_end = np.maximum.accumulate(np.where(is_new_time, np.arange(len(log)), 0))
    dice, firsts = random.random(count), np.cumsum([0, *(len(asked) for _, _, asked in rehearsals)])

    is_scant = random.random(count) < scant
    kept, positioned = random.geometric(0.3, count) - 1, random.random(count) < 0.4

    ended = Event()

    def fill(rehearsal: Rehearsal, first: int) -> None:
        crowd_rows, listed, asked = rehearsal
        crowd = gather(atlas, crowd_rows)
        for start in range(0, len(asked), _CHUNK):
            if ended.is_set():
                return
            rows = asked[start : start + _CHUNK]
            part = slice(first + start, first + start + len(rows))
            begin, end = log.user_starts[log.user[rows]], history_end[rows]
            cut = is_scant[part] & listed[log.place[rows]]  # Others are candidates only through the history.
            begin = np.where(cut, np.maximum(begin, end - kept[part] - positioned[part]), begin)
            spans = np.stack([begin, end, rows, cut & positioned[part]], axis=1)
            candidates = np.zeros((len(rows), _CANDIDATES, col.WIDTH), np.float32)
            outputs = examples.contexts[part].numpy(), candidates, examples.log_chances[part].numpy()
            draw_examples(crowd, listed, everyone, log.user, log.places.city_starts, spans, dice[part], *outputs)
            examples.candidates[part] = torch.from_numpy(candidates)

    if rehearsals:
        fill(rehearsals[0], 0)  # On this thread, since it may have to compile, and Ctrl-C stops no other.
    with ThreadPoolExecutor(_CROWDS_AT_ONCE) as pool:
        try:
            list(track(pool.map(fill, rehearsals[1:], firsts[1:]), "Rehearsing", len(rehearsals) - 1))
        finally:
            ended.set()
    return examples


def rehearse(atlas: Atlas, most: int, random: np.random.Generator) -> Examples:
    """Up to `most` examples, drawn from the hidden check-ins whose place would have been a candidate."""
    log = atlas.log
    first_visit = np.full(len(atlas.pair_user), np.iinfo(np.int64).max)
    np.minimum.at(first_visit, atlas.pair, log.time)
    is_revisit = first_visit[atlas.pair] < log.time
    rehearsals, keys = [], []
    for crowd_rows, hidden in _stages(log, random):
        listed = (np.bincount(log.place[crowd_rows], minlength=len(log.places)) > 0) | atlas.has_catalogue
        rows = np.flatnonzero(hidden & (listed[log.place] | is_revisit) & crowd_rows.any())
        rehearsals.append((crowd_rows, listed, rows))
        # The smallest of these keys make a weighted sample.
        keys.append(random.exponential(size=len(rows)) / np.where(log.away[rows], _VISITOR_WEIGHT, 1))
    everything = np.concatenate([*keys, [np.inf]])
    count = min(most, len(everything) - 1)
    bar = np.partition(everything, count)[count]
    drawn = [(crowd, listed, rows[key < bar]) for (crowd, listed, rows), key in zip(rehearsals, keys, strict=True)]
    return make_examples(atlas, [each for each in drawn if len(each[2])], random, _SCANT)
