"""Adding check-ins, and the places that come with them, to a log."""

import numpy as np

from uptdnet.data.catalogue import Places
from uptdnet.data.log import Log, repeats
from uptdnet.data.vocabulary import UNKNOWN, Vocabulary


def _with_new_places(places: Places, more: Places) -> Places:
    """A place that both have stays as it was."""
    new = np.flatnonzero(places.ids.numbers(more.ids.ids) == UNKNOWN)
    if not len(new):
        return places
    import polars as pl

    from uptdnet.data.build import build_places, table_of

    both = pl.concat([table_of(places), table_of(more.keep_used(new)[0])], how="diagonal")
    return build_places(both.sort("city", "id"))


def extended(log: Log, more: Log) -> Log:
    """Only the rows of the users in `more` are sorted again. The others are copied."""
    places, users = _with_new_places(log.places, more.places), log.users
    if (users.numbers(more.users.ids) == UNKNOWN).any():
        users = Vocabulary(sorted({*users.ids, *more.users.ids}))
    user, place, time, offset = (
        np.concatenate([users.numbers(each.users.ids)[each.user] for each in (log, more)]),
        *(
            np.concatenate(columns)
            for columns in (
                [
                    each.place if each.places is places else places.ids.numbers(each.places.ids.ids)[each.place]
                    for each in (log, more)
                ],
                [log.time, more.time],
                [log.offset, more.offset],
            )
        ),
    )
    touched = np.bincount(user[len(log) :], minlength=len(users)).astype(bool)[user]
    rows = np.flatnonzero(touched)
    visited, which = np.unique(place[rows], return_inverse=True)
    by_id = np.argsort(np.argsort([places.ids[each] for each in visited.tolist()]))[which]
    rows = rows[np.lexsort((by_id, time[rows], user[rows]))]
    rows, others = rows[~repeats(place[rows], time[rows], user[rows])], np.flatnonzero(~touched)
    rows = np.insert(others, user[others].searchsorted(user[rows]), rows)
    return Log(users=users, places=places, user=user[rows], place=place[rows], time=time[rows], offset=offset[rows])
