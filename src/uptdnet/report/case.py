"""The case study: one visitor's trail, tastes and top fives (the paper's Figures 4 and 5, and Table 7).

The report is passed around, so a private place is in none of them, even where it is the visitor's own.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from torch.nn.functional import cosine_similarity

from uptdnet.arrays import Bools, Ints
from uptdnet.data.clock import DAY, HOUR, local_hour, local_weekday, to_iso
from uptdnet.data.geo import distance_km
from uptdnet.data.log import Log
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.protocols import Benchmark
from uptdnet.index.index import Index
from uptdnet.models.neural.uptdnet import Uptdnet
from uptdnet.models.query import Query
from uptdnet.recommender.recommender import Recommender
from uptdnet.report.sheet import Figure, Row, Sheet, counted

ANSWER = "★"
_STOPS, _CATEGORIES, _TOP = 12, 12, 5
_KM_OFF = {"km off": "The distance from the answer, in a straight line."}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    log: Log  # the whole log
    public: Bools  # for each place
    read: Bools  # for each row, whether the model may read it: the protocol's filters hide some
    row: int  # the check-in to predict
    home: str
    tested: bool  # whether that check-in is one of the study's queries
    named: bool  # whether the report gives the user's id: only if the caller chose them

    @property
    def user(self) -> str:
        return self.log.users[self.log.user[self.row]]

    @property
    def city(self) -> str:
        return self.log.places.cities[self.log.city[self.row]]

    def _earlier(self, city: str, among: Bools) -> Ints:
        """The user's rows in a city, before the check-in to predict."""
        log = self.log
        rows = np.arange(log.user_starts[log.user[self.row]], self.row)
        here = log.city[rows] == log.places.cities.number(city)
        return np.asarray(rows[here & among[rows] & (log.time[rows] < log.time[self.row])])

    @cached_property
    def _shown(self) -> Bools:
        return np.asarray(self.public[self.log.place])

    @cached_property
    def stops(self) -> Ints:
        """The rows of the trail, and last the one to predict."""
        return np.append(self._earlier(self.city, self.read & self._shown)[-_STOPS:], self.row)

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
            earlier = f"{age / HOUR:.1f} h" if age < 2 * DAY else f"{age / DAY:.0f} days"
            clock = f"{_WEEKDAYS[local_weekday(time, offset)]} {local_hour(time, offset):02}h"
            when = "to predict" if row == self.row else earlier
            rows.append(Row([self.marks[place], when, clock, *self._about(place), self._km_from_answer(place)]))
        caption = (
            f"The visitor's latest check-ins in {self.city}, oldest first, and then the answer, which is marked "
            f"{ANSWER}. Private places are left out"
        )
        caption += (
            "." if self.read[log.span(log.user.item(self.row))].all() else ", as are those that the protocol drops."
        )
        meanings = {"Earlier by": "The time before the check-in to predict."} | _KM_OFF
        columns = ["Mark", "Earlier by", "Local time", "Place", "Category", "km off"]
        return Sheet("The trail", caption, columns, rows, meanings, names=("Place",))

    def category_table(self) -> Sheet:
        visits = (self.log.place[self._earlier(city, self._shown)].tolist() for city in (self.home, self.city))
        counts = [Counter(filter(None, (self._about(place)[1] for place in each))) for each in visits]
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
            caption += (
                f" Over all categories, the cosine of the two is {shares[0] @ shares[1] / lengths.prod():.2f}, "
                "where 1 is the same mix and 0 is nothing in common."
            )
        columns = ["Category", "At home", "Away"]
        return Sheet("Categories at home and away", caption, columns, rows, names=("Category",))

    def query(self, model: Uptdnet, index: Index) -> Query:
        """The request as a client would send it, which serves a user whom the model has never met as well."""
        log, places = self.log, self.log.places
        rows = self._earlier(self.city, self.read)[-model.settings.window :]
        history = [
            {
                "poi": places.ids[at],
                "time": to_iso(time),
                "lat": places.lat[at],
                "lon": places.lon[at],
                "city": self.city,
            }
            for at, time in zip(log.place[rows], log.time[rows], strict=True)
        ]
        request = {"city": self.city, "user": self.user, "time": to_iso(log.time[self.row]), "history": history}
        # The study's model reads private places like any other.
        everything = replace(
            index.log, places=replace(index.log.places, private=np.zeros(len(index.log.places), np.int8))
        )
        return Recommender(model, everything).ask(request | {"mode": "checkin"}).query

    def top_five(self, model: Uptdnet, index: Index) -> Sheet | None:
        """None where the model has no network for the city."""
        city = index.log.places.cities.number(self.city)
        if city == UNKNOWN or not model.state["epochs"][city]:
            return None
        query = self.query(model, index)
        place = self.log.places.ids.numbers(query.places.ids.ids[query.span])  # of each known slot
        vectors = model.network_of(index, city)[0].get_parameter("transfer_branch.places.weight")
        answer = self.log.place[self.row]
        target = np.flatnonzero(place == answer).tolist()  # empty if no training row has it
        alike = target and cosine_similarity(vectors, vectors[target]).tolist()
        rows = []
        for part, scores in (model.score_parts(query) | {"whole model": model.score(query)}).items():
            order = np.lexsort((place == answer, -scores[: len(place)]))  # Ties count against the answer.
            for rank, slot in enumerate(order[self.public[place[order]]].tolist(), 1):
                if rank > _TOP and slot not in target:
                    continue
                about = self.marks.get(place[slot], ""), *self._about(place[slot]), self._km_from_answer(place[slot])
                cosine = Figure(alike[slot], spelling=".2f") if alike else None
                rows.append(Row([rank, *about, cosine], part.capitalize()))
        caption = (
            f"Each of UPTDNet's preferences ranks the {counted(int(self.public[place].sum()), 'public place')} that it "
            f"knows in {self.city} by itself, through its own columns of the output layer. Seed 0. "
        )
        caption += (
            "Where the answer is not among the five, it follows them with its rank."
            if target
            else "No training row has the answer, so it has no rank, and counts as a miss."
        )
        if query.user not in model.user_vectors(index, city).user:
            caption += " This city's network has not met the user, so the long-term lists are an average visitor's."
        meanings = _KM_OFF | {
            "Mark": f"{ANSWER} is the answer, and a letter is a place of the trail.",
            "Cosine": "How alike the learned vectors of the place and the answer are, from -1 to 1.",
        }
        columns = ["Rank", "Mark", "Place", "Category", "km off", "Cosine"]
        return Sheet("The top five of each preference", caption, columns, rows, meanings, names=("Place",))


def _fullest_trip(log: Log, shown: Bools, rows: Ints) -> int:
    """The latest of the rows that follow the most different public places within a week in their city."""

    def variety(row: int) -> tuple[int, int]:
        start = log.user_starts[log.user[row]]
        week = slice(start + log.time[start:row].searchsorted(log.time[row] - 7 * DAY), row)
        return len(set(log.place[week][shown[week] & (log.city[week] == log.city[row])].tolist())), row

    return max(map(variety, rows.tolist()))[1]


def _rows_in(log: Log, studied: Log) -> Ints:
    """Where each of the studied rows stands in the whole log."""
    user, place = log.users.numbers(studied.users.ids), log.places.ids.numbers(studied.places.ids.ids)
    some = pl.DataFrame({"user": user[studied.user], "place": place[studied.place], "time": studied.time})
    whole = pl.DataFrame({"user": log.user, "place": log.place, "time": log.time}).with_row_index("row")
    found = some.join(whole.unique(some.columns, keep="first"), some.columns, "left", maintain_order="left")
    return found["row"].to_numpy().astype(np.int64)


def choose_case(log: Log, benchmark: Benchmark, homes: list[str | None], user: str | None) -> Case | None:
    """The visitor's query with the fullest trail: no model's success has a say. A user with none gets another visit."""
    studied, public = benchmark.log, Index(log).public
    shown = public[log.place]
    studied_rows, kept = _rows_in(log, studied), np.zeros(len(log), bool)
    kept[studied_rows] = True
    cities = studied.places.cities
    visiting = [homes[studied.user[row]] not in (None, cities[studied.city[row]]) for row in benchmark.asked]
    queries = studied_rows[benchmark.asked[visiting]]
    number = log.users.number(user)
    if user is not None and number == UNKNOWN:
        raise UptdnetError(f"There is no user {user[:100]!r} in this log. Leave out --user, and the study picks one.")
    own = np.full(len(log), True) if user is None else log.user == number

    if len(rows := queries[(own & shown)[queries]]):
        row = _fullest_trip(log, shown & kept, rows)
        home = str(homes[studied.users.number(log.users[log.user[row]])])
        return Case(log=log, public=public, read=kept, row=row, home=home, tested=True, named=user is not None)
    if user is None:
        return None
    visits = own & shown & log.away
    if not visits.any():
        raise UptdnetError(f"User {user[:100]!r} has been to no public place away from home. Name a visitor.")
    in_study = visits & (studied.places.cities.numbers(log.places.cities.ids) != UNKNOWN)[log.city]
    row = _fullest_trip(log, shown, np.flatnonzero(in_study if in_study.any() else visits))
    home = log.places.cities[log.homes[number]]
    return Case(log=log, public=public, read=own, row=row, home=home, tested=False, named=True)
