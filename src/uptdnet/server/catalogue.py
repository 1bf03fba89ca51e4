"""Look-ups in a model's cities, places and travellers. Private places are in none of them, not even in a count."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from uptdnet.arrays import Ints
from uptdnet.data.clock import to_iso
from uptdnet.data.kinds import KINDS
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.index.worth import WORTH_OF_SUBKIND
from uptdnet.recommender.recommender import Recommender
from uptdnet.recommender.request import Text, documented

MAX_PAGE = 1_000
MAX_BACKDROP = 200_000
_DECIMALS_OF_A_METRE = 5


class InCity(BaseModel):
    model_config = ConfigDict(extra="forbid")

    city: Text = Field(description="Case and spacing do not matter.")


class Page(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=MAX_PAGE)
    offset: int = Field(0, ge=0)

    def of(self, numbers: Ints) -> list[int]:
        chosen: list[int] = numbers[self.offset : self.offset + self.limit].tolist()
        return chosen


class TravellerSearch(Page, InCity):
    pass


class PlaceSearch(Page):
    city: Text | None = None
    q: Text = Field("", description="A part of the name, category or id, in any case.")
    category: list[Text] = Field([], description="Keep to these categories.")
    poi: list[Text] = Field([], description="Keep to these ids.")


@dataclass
class ModelInfo:
    """The counts leave out private places. `probabilities` is false where scores only give an order."""

    id: str
    model: str
    settings: dict[str, Any]
    seed: int
    fingerprint: str
    checkins: int
    users: int
    pois: int
    cities: int
    first: str | None
    last: str | None
    probabilities: bool
    loaded: datetime


@documented
@dataclass
class City:
    """The counts leave out private places."""

    name: str
    zone: str
    """Its time zone, such as `Europe/Lisbon`."""
    places: int
    checkins: int
    visitor_checkins: int
    """Those by people who live in another city."""


@dataclass
class Cities:
    cities: list[City]


@documented
@dataclass
class Place:
    poi: str
    lat: float
    lon: float
    city: str
    category: str | None
    name: str | None
    kind: str | None
    visitors: int
    """How many people have been there."""


@documented
@dataclass
class Places:
    total: int
    """How many match, on all pages."""
    places: list[Place]


@documented
@dataclass
class Backdrop:
    """A city's places as columns, the most visited first."""

    poi: list[str]
    lat: list[float]
    lon: list[float]
    name: list[str | None]
    category: list[int]
    """Each place's first category, as an index into `categories`, or -1 for none."""
    kind: list[int]
    """Each place's kind, as an index into `kinds`, or -1 for none."""
    visitors: list[int]
    categories: list[str]
    """The city's categories, those most visited on outings first."""
    kinds: list[str]
    """The city's broad kinds."""


@documented
@dataclass
class Traveller:
    user: str
    home: str
    """The city where they live."""
    checkins: int
    """Their check-ins at this city's public places."""
    last: str
    """The time of the latest of those, in ISO 8601 and UTC."""


@documented
@dataclass
class Travellers:
    total: int
    """How many there are, on all pages."""
    travellers: list[Traveller]


def _indexes(numbers: Ints, listed: Ints) -> list[int]:
    """Where each number stands in `listed`, which holds all but `UNKNOWN`."""
    index = np.full(listed.max(initial=0) + 2, UNKNOWN)
    index[listed] = np.arange(len(listed))
    found: list[int] = index[numbers].tolist()
    return found


class Catalogue:
    def __init__(self, recommender: Recommender, loaded: datetime) -> None:
        self.recommender, self._log, self._places = recommender, recommender.log, recommender.log.places
        log, places, public = self._log, self._places, recommender.index.public
        self.unindexed = [places.cities[city] for city in np.bincount(log.city, minlength=len(places.cities)).argsort()]
        self._public_rows = public[log.place]
        popular_first = np.argsort(-log.visitors, kind="stable")
        self._popular = popular_first[public[popular_first]]
        counts = [
            np.bincount(city, minlength=len(places.cities)).tolist()
            for city in (places.city[public], log.city[self._public_rows], log.city[self._public_rows & log.away])
        ]
        cities = [city for city in map(City, places.cities.ids, places.city_zones, *counts) if city.places]
        self.cities = Cities(sorted(cities, key=lambda city: -city.checkins))
        in_public: dict[str, Any] = {"checkins": sum(counts[1]), "pois": len(self._popular), "cities": len(cities)}
        self.info = ModelInfo(**recommender.info() | in_public, probabilities=recommender.model.logits, loaded=loaded)

    def _popular_in(self, city: str | None) -> Ints:
        if city is None:
            return self._popular
        return self._popular.compress(self._places.city[self._popular] == self.recommender.gazetteer.city(city))

    def category(self, place: int) -> str | None:
        number = self._places.category.item(place)
        return None if number == UNKNOWN else self._places.categories[number]

    def kind(self, place: int) -> str | None:
        number = self.recommender.index.places.kind.item(place)
        return None if number == UNKNOWN else KINDS[number]

    def _place(self, place: int) -> Place:
        places = self._places
        return Place(
            poi=places.ids[place],
            lat=places.lat.item(place),
            lon=places.lon.item(place),
            city=places.cities[places.city[place]],
            category=self.category(place),
            name=places.name[place],
            kind=self.kind(place),
            visitors=self._log.visitors.item(place),
        )

    def places(self, search: PlaceSearch) -> Places:
        places, found = self._places, self._popular_in(search.city)
        if search.poi:
            found = found[np.isin(found, places.ids.numbers(search.poi))]
        if search.category:
            matches = self.recommender.gazetteer.categories.matches
            wanted = np.zeros(len(places.categories) + 1, bool)
            wanted[[each for name in search.category for each in matches(name)]] = True
            found = found[self.recommender.index.places.with_category(wanted)[found]]
        if part := search.q.strip().casefold():
            texts = (f"{places.name[at] or ''}\n{self.category(at) or ''}\n{places.ids[at]}" for at in found.tolist())
            found = found[np.fromiter((part in text.casefold() for text in texts), bool)]
        return Places(len(found), [self._place(place) for place in search.of(found)])

    def backdrop(self, city: str) -> Backdrop:
        places, found = self._places, self._popular_in(city)
        category = places.category[found] - UNKNOWN
        present = np.flatnonzero(np.bincount(category)[1:])
        worth = np.nan_to_num(WORTH_OF_SUBKIND[self.recommender.index.places.subkind[found]], nan=0.5)
        visitors = np.bincount(category, (self._log.visitors[found] + 0.1) * (worth + 0.001))[1:]
        categories = present[np.argsort(-visitors[present], kind="stable")]
        kind = self.recommender.index.places.kind[found]
        kinds, found = np.unique(kind[kind != UNKNOWN]), found[:MAX_BACKDROP]
        return Backdrop(
            poi=[places.ids[place] for place in found.tolist()],
            lat=places.lat[found].round(_DECIMALS_OF_A_METRE).tolist(),
            lon=places.lon[found].round(_DECIMALS_OF_A_METRE).tolist(),
            name=[places.name[place] for place in found.tolist()],
            category=_indexes(places.category[found], categories),
            kind=_indexes(kind[:MAX_BACKDROP], kinds),
            visitors=self._log.visitors[found].tolist(),
            categories=[places.categories[number] for number in categories],
            kinds=[KINDS[number] for number in kinds],
        )

    def travellers(self, search: TravellerSearch) -> Travellers:
        log, city = self._log, self.recommender.gazetteer.city(search.city)
        rows = (self._public_rows & (log.city == city)).nonzero()[0]
        users, starts, counts = np.unique(log.user[rows], return_index=True, return_counts=True)
        homes, last = log.homes[users], log.time[rows[starts + counts - 1]]
        chosen = [
            Traveller(log.users[users[at]], self._places.cities[homes[at]], counts.item(at), to_iso(last[at]))
            for at in search.of(np.lexsort((-counts, homes == city)))
        ]
        return Travellers(len(users), chosen)


def index_cities(catalogue: Catalogue, should_stop: Callable[[], bool]) -> None:
    """A city's index is built at its first request, so make that request."""
    while catalogue.unindexed and not should_stop():
        list(catalogue.recommender.recommend_many([{"city": catalogue.unindexed[-1], "k": 1}]))
        catalogue.unindexed.pop()
