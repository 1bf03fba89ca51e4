"""Training by rehearsal: hide part of the log, build the crowd from the rest, and ask about the hidden check-ins.

So an example's inputs never hold its answer, and its candidates are those that serving would have had.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from uptdnet.arrays import Bools, Floats, Ints
from uptdnet.data.log import Log
from uptdnet.models.plus import inputs as col
from uptdnet.models.plus.case import Case
from uptdnet.models.plus.crowd import Atlas, gather
from uptdnet.models.plus.sampling import draw_examples
from uptdnet.models.query import History
from uptdnet.progress import track

_CUTS = (0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9)  # of the rows in time order
_AHEAD = 2  # how many of those stretches a crowd is asked about
_FOLDS = 4  # of the users
_VISITOR_WEIGHT = 4  # how much likelier a visitor's check-in is to be asked about than a local's
_CANDIDATES = 32
_CHUNK = 512


class Examples(NamedTuple):
    contexts: torch.Tensor  # (example, CONTEXT_WIDTH)
    candidates: torch.Tensor  # (example, candidate, WIDTH) in half precision; the target comes first
    log_chances: torch.Tensor  # (example, candidate)


def _stages(log: Log, random: np.random.Generator) -> Iterator[tuple[Bools, Bools]]:
    """The rows that each rehearsal's crowd holds, and those that it may ask about."""
    # The future is hidden: this is a deployed model, growing older.
    cuts = [*np.quantile(log.time, _CUTS, method="lower"), log.time.max() + 1]
    for index, cut in enumerate(cuts[:-1]):
        yield log.time < cut, (log.time >= cut) & (log.time < cuts[min(index + _AHEAD, len(cuts) - 1)])
    # Only some users' later rows are hidden, or all of their rows: this is a fresh model, and a newcomer.
    fold = random.permutation(len(log.users)) % _FOLDS
    progress = (np.arange(len(log)) - log.user_starts[log.user]) / np.diff(log.user_starts)[log.user]
    is_later = progress >= random.uniform(-0.15, 0.8, len(log.users))[log.user]
    for each in range(_FOLDS):
        hidden = is_later & (fold[log.user] == each)
        yield ~hidden, hidden


def rehearse(atlas: Atlas, most: int, random: np.random.Generator) -> Examples:
    """Up to `most` examples."""
    log = atlas.log
    first_visit = np.full(len(atlas.pair_user), np.iinfo(np.int64).max)
    np.minimum.at(first_visit, atlas.pair, log.time)
    is_revisit = first_visit[atlas.pair] < log.time
    stages, askable = [], []
    for crowd_rows, hidden in _stages(log, random):
        listed = (np.bincount(log.place[crowd_rows], minlength=len(log.places)) > 0) | atlas.has_catalogue
        if crowd_rows.any():
            stages.append((crowd_rows, listed))
            askable.append(np.flatnonzero(hidden & (listed[log.place] | is_revisit)))
    keys = [random.exponential(size=len(rows)) / np.where(log.away[rows], _VISITOR_WEIGHT, 1) for rows in askable]
    everything = np.concatenate([*keys, [np.inf]])
    count = min(most, len(everything) - 1)
    bar = np.partition(everything, count)[count]
    asked = [rows[key < bar] for rows, key in zip(askable, keys, strict=True)]

    count = sum(map(len, asked))
    examples = Examples(
        torch.empty(count, col.CONTEXT_WIDTH),
        torch.empty(count, _CANDIDATES, col.WIDTH, dtype=torch.float16),
        torch.empty(count, _CANDIDATES),
    )
    history = History.of(log, slice(None))
    everyone = Case(*(getattr(history, name) for name in History.__slots__), history.place, *[0] * 7)
    is_new_time = np.append(True, (np.diff(log.time) != 0) | (np.diff(log.user) != 0))
    history_end = np.maximum.accumulate(np.where(is_new_time, np.arange(len(log)), 0))
    dice, done = random.random(count), 0

    def fill(at: int, rows: Ints) -> None:
        spans = np.stack([log.user_starts[log.user[rows]], history_end[rows], rows], axis=1)
        part = slice(at, at + len(rows))
        candidates: Floats = np.empty((len(rows), _CANDIDATES, col.WIDTH), np.float32)
        outputs = examples.contexts[part].numpy(), candidates, examples.log_chances[part].numpy()
        draw_examples(crowd, listed, everyone, log.user, log.places.city_starts, spans, dice[part], *outputs)
        examples.candidates[part] = torch.from_numpy(candidates)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for (crowd_rows, listed), rows in track(list(zip(stages, asked, strict=True)), "Rehearsing"):
            if len(rows):
                crowd = gather(atlas, crowd_rows)
                starts = range(0, len(rows), _CHUNK)
                list(pool.map(fill, [done + each for each in starts], [rows[each : each + _CHUNK] for each in starts]))
                done += len(rows)
    return examples
