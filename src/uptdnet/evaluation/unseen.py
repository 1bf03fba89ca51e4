"""Requests about the check-ins that came after two models' logs, with the same history for both models."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from uptdnet.arrays import Bools, Ints
from uptdnet.data.clock import to_datetime, to_iso
from uptdnet.data.log import Log
from uptdnet.data.replacement import end_of
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.outings import by_own_kinds
from uptdnet.evaluation.protocols import Benchmark, asking_time
from uptdnet.index.accounts import outlier_accounts
from uptdnet.live.merging import joined
from uptdnet.models.query import LONGEST_HISTORY, Mode
from uptdnet.recommender.request import Checkin

FEWEST_USERS = 10  # With fewer, resampling them says little of the noise.


def _last_times(fitted: Log, log: Log) -> Ints:
    """For each user of `log`, the time up to which a model of `fitted` knows the future."""
    last = np.full(len(log.users), end_of(fitted))
    np.maximum.at(last, log.users.numbers(fitted.users.ids)[fitted.user], fitted.time)
    return last


class Unseen:
    """`log` holds the rows of all three logs, and `rows` are those of them that can be asked about.

    An earlier row is never one, even if both models lack it: a model that knows what followed has half the answer.
    """

    def __init__(self, old: Log, new: Log, on: Log) -> None:
        self.log = log = joined(on, new, old)
        later = log.time > np.maximum(_last_times(old, log), _last_times(new, log))[log.user]
        self.rows = np.flatnonzero(later & ~outlier_accounts(log)[log.user])
        self.users = len(np.unique(log.user[self.rows]))
        if self.users < FEWEST_USERS:
            found = f"Only {self.users} of the log's users have" if self.users else "The log has no"
            raise UptdnetError(
                f"{found} check-ins later than both models' own, which end around "
                f"{to_iso(max(end_of(old), end_of(new)))}; a comparison needs {FEWEST_USERS} users. Give a later "
                "export, or fit the models on the log without its last days and compare them on all of it."
            )
        places = [log.places.ids[each] for each in np.unique(log.place[self.rows]).tolist()]
        if all((each.places.ids.numbers(places) < 0).all() for each in (old, new)):
            raise UptdnetError(
                f"Neither model knows any place of the later check-ins, such as {places[0][:100]!r}. Give the log "
                "that the models were fitted on, read with the same options."
            )

    def outings(self) -> Ints:
        """Those of `rows` that are first visits to places worth an outing."""
        log, first = self.log, np.zeros(len(self.log), bool)
        first[np.unique(log.user.astype(np.int64) * len(log.places) + log.place, return_index=True)[1]] = True
        trains: Bools = ~np.isin(np.arange(len(log)), self.rows)
        nobody = np.zeros(len(log.users), bool)
        labels = by_own_kinds(Benchmark(protocol="temporal", log=log, trains=trains, asked=self.rows, withheld=nobody))
        return self.rows[first[self.rows] & labels.outing[log.place[self.rows]]]

    def _lacking(self, fitted: Log, number_of: Ints, user: int, until: int) -> tuple[Ints, list[Checkin]]:
        """The times and the check-ins of a user's history that a model of `fitted` does not hold."""
        log, places, span = self.log, self.log.places, self.log.span(user)
        known = fitted.users.number(log.users[user])
        own = fitted.span(known) if known >= 0 else slice(0)
        stored = set(zip(number_of[fitted.place[own]].tolist(), fitted.time[own].tolist(), strict=True))
        visits = zip(log.place[span].tolist(), log.time[span].tolist(), strict=True)
        lacking = [each for each in visits if each[1] < until and each not in stored]
        checkins = [
            Checkin(
                poi=places.ids[place],
                time=to_datetime(time),
                lat=places.lat.item(place),
                lon=places.lon.item(place),
                city=places.cities[places.city.item(place)],
                category=next(iter(places.categories_of(place)), None),
            )
            for place, time in lacking
        ]
        return np.array([time for _, time in lacking], np.int64), checkins

    def requests(self, fitted: Log, rows: Ints, mode: Mode) -> Iterator[dict[str, Any]]:
        """One for each row, in order. Each sends what the model lacks of the user's history before its time."""
        log, number_of = self.log, self.log.places.ids.numbers(fitted.places.ids.ids)
        for own in np.split(rows, np.flatnonzero(np.diff(log.user[rows])) + 1):
            user = log.user.item(own[0])
            times, checkins = self._lacking(fitted, number_of, user, log.time.item(own[-1]))
            for row in own.tolist():
                time = asking_time(log, row, mode)
                yield {
                    "user": log.users[user],
                    "city": log.places.cities[log.city.item(row)],
                    "time": to_datetime(time),
                    "mode": mode,
                    "new_only": mode == "suggest",
                    "history": checkins[: times.searchsorted(time)][-LONGEST_HISTORY:],
                }
