"""The case study: one visitor's trail, tastes and top fives (the paper's Figures 4 and 5, and Table 7).

The report is passed around, so a private place is in none of them, even where it is the visitor's own.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch.nn.functional import cosine_similarity

from uptdnet.arrays import Bools, Ints
from uptdnet.data.clock import DAY, HOUR, local_hour, local_weekday
from uptdnet.data.geo import distance_km
from uptdnet.data.log import Log
from uptdnet.data.privacy import private_places
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.protocols import Benchmark
from uptdnet.models.neural.uptdnet import Uptdnet
from uptdnet.report.sheet import Figure, Row, Sheet

ANSWER = "★"
_STOPS, _CATEGORIES, _TOP = 12, 12, 5
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True, eq=False)
class Case:
    benchmark: Benchmark
    public: Bools  # for each place of the benchmark's log
    row: int  # the check-in to predict

    @property
    def log(self) -> Log:
        return self.benchmark.log

    @property
    def user(self) -> str:
        return self.log.users[self.log.user[self.row]]

    @property
    def city(self) -> str:
        return self.log.places.cities[self.log.city[self.row]]

    @property
    def home(self) -> str:
        """The user's busiest other city, which is their home unless the protocol's filters have thinned it out."""
        cities = self.log.city[self.log.span(self.log.user[self.row])]
        others = cities[cities != self.log.city[self.row]]
        return self.log.places.cities[np.bincount(others).argmax()] if len(others) else "another city"

    def _earlier(self, city: str) -> Ints:
        """The user's rows at a city's public places, before the check-in to predict."""
        log = self.log
        rows = np.arange(log.user_starts[log.user[self.row]], self.row)
        here = log.city[rows] == log.places.cities.number(city)
        return np.asarray(rows[here & self.public[log.place[rows]] & (log.time[rows] < log.time[self.row])])

    @cached_property
    def stops(self) -> Ints:
        """The rows of the trail, and last the one to predict."""
        return np.append(self._earlier(self.city)[-_STOPS:], self.row)

    @cached_property
    def marks(self) -> dict[int, str]:
        """What each place of the trail is called on the map."""
        *earlier, answer = self.log.place[self.stops].tolist()
        others = dict.fromkeys(place for place in earlier if place != answer)
        return {place: chr(ord("A") + number) for number, place in enumerate(others)} | {answer: ANSWER}

    def _about(self, place: int) -> tuple[str, str]:
        places = self.log.places
        category = places.category[place]
        return places.name[place] or places.ids[place], "" if category == UNKNOWN else places.categories[category]

    def _km_from_answer(self, place: int) -> Figure:
        places, answer = self.log.places, self.log.place[self.row]
        km = distance_km(places.lat[place], places.lon[place], places.lat[answer], places.lon[answer])
        return Figure(float(km), spelling=".1f")

    def trail_table(self) -> Sheet:
        log, rows = self.log, []
        for row in self.stops.tolist():
            time, offset, place = int(log.time[row]), int(log.offset[row]), int(log.place[row])
            age = int(log.time[self.row]) - time
            earlier = f"{age / HOUR:.1f} h earlier" if age < 2 * DAY else f"{age / DAY:.0f} days earlier"
            clock = f"{_WEEKDAYS[local_weekday(time, offset)]} {local_hour(time, offset):02}h"
            when = "to predict" if row == self.row else earlier
            rows.append(Row([self.marks[place], when, clock, *self._about(place), self._km_from_answer(place)]))
        caption = f"The visitor's latest check-ins in {self.city}. Private places are left out."
        return Sheet("The trail", caption, ["Mark", "When", "Local time", "Place", "Category", "km to answer"], rows)

    def category_table(self) -> Sheet:
        counts = [
            Counter(filter(None, (self._about(place)[1] for place in self.log.place[self._earlier(city)].tolist())))
            for city in (self.home, self.city)
        ]
        names = sorted(counts[0] + counts[1])
        shares = np.array([[each[name] / max(1, each.total()) for name in names] for each in counts])  # (2, category)
        shown = np.argsort(-shares.max(axis=0), kind="stable")[:_CATEGORIES]
        shown = shown[np.argsort((shares[1] - shares[0])[shown], kind="stable")]
        rows = [Row([names[n], *(Figure(share, spelling=".2f") for share in shares[:, n].tolist())]) for n in shown]
        caption = (
            f"The busiest categories, as shares of the visitor's {counts[0].total():,} earlier check-ins at public "
            f"places in {self.home} and their {counts[1].total():,} in {self.city}."
        )
        if (lengths := np.linalg.norm(shares, axis=1)).all():
            caption += f" Over all categories, the cosine of the two is {shares[0] @ shares[1] / lengths.prod():.2f}."
        return Sheet("Categories at home and away", caption, ["Category", "At home", "Away"], rows)

    def top_five(self, model: Uptdnet) -> Sheet | None:
        """None where the model has no network for the city."""
        city = model.log.places.cities.number(self.city)
        if city == UNKNOWN or not model.state["epochs"][city]:
            return None
        query, target, _ = next(replace(self.benchmark, asked=np.array([self.row])).questions())
        place = self.log.places.ids.numbers(query.places.ids.ids[query.span])  # of each known slot
        vectors = model.network_of(city)[0].get_parameter("transfer_branch.places.weight")
        alike = cosine_similarity(vectors, vectors[target]).tolist() if 0 <= target < len(place) else None
        rows = []
        for part, scores in (model.score_parts(query) | {"whole model": model.score(query)}).items():
            order = np.argsort(-scores[: len(place)], kind="stable")
            for rank, slot in enumerate(order[self.public[place[order]]][:_TOP].tolist(), 1):
                about = self.marks.get(place[slot], ""), *self._about(place[slot]), self._km_from_answer(place[slot])
                cosine = Figure(alike[slot], spelling=".2f") if alike else None
                rows.append(Row([rank, *about, cosine], part.capitalize()))
        caption = (
            "Each of UPTDNet's preferences scores the city's public places alone, through its own columns of the "
            "output layer. The cosine compares a place's learned vector with the answer's. Seed 0."
        )
        columns = ["Rank", "Mark", "Place", "Category", "km to answer", "Cosine"]
        return Sheet("The top five of each preference", caption, columns, rows)


def choose_case(whole: Log, benchmark: Benchmark, user: str | None) -> Case | None:
    """A user's last query, or else their last check-in away from home.

    With no user given, it is the visitor who has been to most places away from home: no model's success has a say.
    """
    log = benchmark.log
    # Judged on the whole log, since the filters take away the check-ins that make a place private or public.
    public = ~private_places(whole)[whole.places.ids.numbers(log.places.ids.ids)]
    shown = public[log.place]
    asked, away = benchmark.asked[shown[benchmark.asked]], np.flatnonzero(log.away & shown)
    if user is None:
        visits = np.unique(np.stack([log.user[away], log.place[away]]), axis=1)[0]
        variety = np.bincount(visits, minlength=len(log.users))[log.user[asked]]
        return Case(benchmark, public, int(asked[variety == variety.max()][-1])) if len(asked) else None
    if whole.users.number(user) == UNKNOWN:
        raise UptdnetError(f"There is no user {user[:100]!r} in this log. Leave out --user, and the study picks one.")
    if (number := log.users.number(user)) == UNKNOWN:
        raise UptdnetError(
            f"User {user[:100]!r} lives outside the study's cities, or has too few check-ins for its protocol. "
            "Try --cities all, or --protocol temporal, which keeps every user."
        )
    for rows in (asked, away):
        if len(own := rows[log.user[rows] == number]):
            return Case(benchmark, public, int(own[-1]))
    raise UptdnetError(
        f"User {user[:100]!r} has no check-in at a public place away from home among the study's rows. Name a visitor."
    )
