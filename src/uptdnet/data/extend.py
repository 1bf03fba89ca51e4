"""Adding check-ins to a log."""

import numpy as np
import polars as pl

from uptdnet.data.build import positions
from uptdnet.data.catalogue import Places
from uptdnet.data.log import Log, repeats
from uptdnet.data.vocabulary import Vocabulary


def extended(log: Log, rows: pl.DataFrame, places: Places, table: pl.DataFrame) -> Log:
    """Only the rows of the users in `rows` are sorted again. The others are copied.

    `rows` has categorical `user` and `poi`, `time` and `offset`. `table` has a row for each of `places`, with its
    `poi`, its `id`, and the number that it `was` in the log.
    """
    old = pl.Series(log.users.ids, dtype=pl.String)
    ids = pl.concat([old, rows["user"].unique().cast(pl.String)]).unique().sort()
    users, everyone = log.users if len(ids) == len(old) else Vocabulary(ids.to_list()), ids.cast(rows["user"].dtype)
    renumbered = np.empty(len(log.places), np.int32)
    renumbered[table["was"].drop_nulls().to_numpy()] = table["was"].is_not_null().arg_true().to_numpy()
    user = np.append(positions(old.cast(everyone.dtype), everyone)[log.user], positions(rows["user"], everyone))
    place = np.append(renumbered[log.place], positions(rows["poi"], table["poi"]))
    time, offset = np.append(log.time, rows["time"].to_numpy()), np.append(log.offset, rows["offset"].to_numpy())

    is_touched = np.bincount(user[len(log) :], minlength=len(users)).astype(bool)[user]
    touched, others = np.flatnonzero(is_touched), np.flatnonzero(~is_touched)
    keys = pl.DataFrame({"user": user[touched], "time": time[touched], "id": table["id"].gather(place[touched])})
    touched = touched[keys.select(pl.arg_sort_by(*keys.columns, pl.Series(offset[touched]))).to_series().to_numpy()]
    touched = touched[~repeats(place[touched], time[touched], user[touched])]
    kept = np.insert(others, user[others].searchsorted(user[touched]), touched)
    return Log(users=users, places=places, user=user[kept], place=place[kept], time=time[kept], offset=offset[kept])
