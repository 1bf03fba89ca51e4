"""Synthetic travellers, with planted tastes, habits, geography and tourist drift."""

import numpy as np
import polars as pl

from uptdnet.arrays import Floats, Ints
from uptdnet.data.clock import DAY, HOUR, SECOND
from uptdnet.data.geo import KM_A_DEGREE
from uptdnet.errors import UptdnetError

# The tourist drift: how much more or less a category draws someone away from home. Then its busiest local hour.
_CATEGORIES = {
    "Cafe": (0.0, 9),
    "Bakery": (0.0, 9),
    "Gym": (-2.0, 9),
    "Office": (-3.0, 10),
    "Museum": (2.0, 13),
    "Monument": (2.5, 14),
    "Park": (0.5, 15),
    "Market": (0.0, 12),
    "Bookshop": (0.0, 15),
    "Supermarket": (-2.0, 18),
    "Restaurant": (0.3, 19),
    "Pizzeria": (0.0, 19),
    "Theatre": (0.5, 20),
    "Bar": (0.3, 22),
    "Music Venue": (0.0, 22),
    "Hotel": (3.0, 22),
}
_CITIES = {
    "Lisbon": (38.74, -9.16),
    "Madrid": (40.42, -3.70),
    "Paris": (48.86, 2.35),
    "Berlin": (52.52, 13.40),
    "Rome": (41.90, 12.50),
    "Vienna": (48.21, 16.37),
}
_START = 19_723 * DAY  # 2024-01-01
_DAYS = 365
_PLACES_A_DISTRICT = 25
_CHECKINS_A_DAY = 4
_OPTIONS = 12  # how many places a traveller weighs when exploring
_LEAVES, _RETURNS = 0.14, 0.4  # the chance, each day out, that a trip starts or ends
_HABIT_AT_HOME, _HABIT_AWAY = 0.5, 0.15  # the chance of trying to go back to an earlier place


class _World:
    """Cities of districts of places. Place `n` lies in district `n // _PLACES_A_DISTRICT` of its city."""

    def __init__(self, random: np.random.Generator, cities: int, places: int) -> None:
        self.size = places // cities
        extra = np.arange(max(0, cities - len(_CITIES)))
        grid = np.stack([-40 + extra // 100 * 2.5 % 100, -170 + extra % 100 * 3.4], axis=1)
        self.centres = np.concatenate([list(_CITIES.values()), grid])[:cities]  # (city, 2)
        self.names = [*_CITIES, *(f"City {number + len(_CITIES) + 1}" for number in extra)][:cities]
        districts = random.normal(0, 3, (cities, self.size // _PLACES_A_DISTRICT + 1, 2))
        in_district = districts[:, np.arange(self.size) // _PLACES_A_DISTRICT]
        self.km = (in_district + random.normal(0, 0.35, in_district.shape)).reshape(-1, 2)  # from the city's centre
        self.category = random.integers(len(_CATEGORIES), size=len(self.km))
        self.appeal = random.normal(0, 1, len(self.km))

    def table(self) -> pl.DataFrame:
        number = np.arange(len(self.km))
        lat, lon = self.centres[number // self.size].T
        return pl.DataFrame(
            {
                "poi": "p" + pl.Series(number).cast(pl.String),
                "lat": np.round(lat + self.km[:, 0] / KM_A_DEGREE, 6),
                "lon": np.round(lon + self.km[:, 1] / KM_A_DEGREE / np.cos(np.radians(lat)), 6),
                "city": pl.Series(self.names).gather(number // self.size),
                "category": pl.Series(list(_CATEGORIES)).gather(self.category),
            }
        ).with_columns(name=pl.format("{} {}", "category", pl.int_range(pl.len()) + 1))

    def options(self, random: np.random.Generator, city: Ints, last: Ints) -> Ints:
        """Places for each user to weigh, shape (user, option): half are in the district of their last one."""
        local = random.integers(self.size, size=(len(city), _OPTIONS))
        district = last % self.size // _PLACES_A_DISTRICT * _PLACES_A_DISTRICT
        nearby = np.minimum(district[:, None] + local[:, ::2] % _PLACES_A_DISTRICT, self.size - 1)
        local[:, ::2] = np.where((last // self.size == city)[:, None], nearby, local[:, ::2])
        return local + city[:, None] * self.size

    def distance(self, places: Ints, last: Ints) -> Floats:
        return np.asarray(np.linalg.norm(self.km[places] - self.km[last][:, None], axis=-1))


def synthetic_checkins(
    users: int = 300,
    places: int = 900,
    cities: int = 3,
    checkins: int = 24_000,
    *,
    seed: int = 0,
    habit: float = 1.0,
    travel: float = 1.0,
    drift: float = 1.0,
) -> pl.DataFrame:
    """A year of made-up check-ins, as a table that `read_checkins` accepts. The same arguments give the same rows.

    Each user has a taste for a few categories that goes with them everywhere, goes back to earlier places, prefers
    what is near and open, and on trips drifts towards sights and hotels. `habit`, `travel` and `drift` scale the
    revisits, the trips and that drift; 0 turns one off.
    """
    if not (1 <= cities <= places and 1 <= users <= checkins):
        raise UptdnetError("Synthetic data needs a city, a user, a place for each city and a check-in for each user.")
    random = np.random.default_rng(seed)
    world = _World(random, cities, places)
    steps, everyone = -(-checkins // users), np.arange(users)
    days_out = -(-steps // _CHECKINS_A_DAY)
    tourist_drift, busiest_hour = np.array(list(_CATEGORIES.values())).T
    taste = np.log(random.dirichlet(np.full(len(_CATEGORIES), 0.4), users) + 0.005)  # (user, category)
    home = everyone % cities
    favourite_trip = (home + random.integers(1, max(2, cities), users)) % cities
    days = np.sort(random.integers(_DAYS, size=(days_out, users)), axis=0) + np.arange(days_out)[:, None]

    place, time = np.zeros((2, steps, users), np.int64)
    city, day, last = home, days[0], home * world.size
    for step in range(steps):
        day_out, stop = divmod(step, _CHECKINS_A_DAY)
        if stop == 0 and step:
            chance, was_away = random.random(users), city != home
            trip = np.where(random.random(users) < 0.7, favourite_trip, random.integers(cities, size=users))
            stays_away = was_away & (chance > _RETURNS)
            city = np.where(stays_away, city, np.where(~was_away & (chance < _LEAVES * travel), trip, home))
            day = np.where(stays_away, day + 1, days[day_out])
        away, hour = city != home, 8 + 3.8 * stop + 3 * random.random(users)
        options = world.options(random, city, last)
        category = world.category[options]
        pull = world.appeal[options] + taste[everyone[:, None], category] + random.gumbel(size=options.shape)
        pull += drift * away[:, None] * tourist_drift[category] - np.abs(hour[:, None] - busiest_hour[category]) / 3
        pull -= (last // world.size == city)[:, None] * np.log1p(world.distance(options, last))
        pull -= 10 * (options == last[:, None])
        earlier = place[random.integers(day_out or 1, size=users) * _CHECKINS_A_DAY + stop, everyone]
        goes_back = random.random(users) < habit * np.where(away, _HABIT_AWAY, _HABIT_AT_HOME)
        goes_back &= (day_out > 0) & (earlier // world.size == city)
        last = place[step] = np.where(goes_back, earlier, options[everyone, pull.argmax(axis=1)])
        utc_hour = hour - np.round(world.centres[city, 1] / 15)
        time[step] = (_START + day * DAY + utc_hour * HOUR) // SECOND * SECOND

    rows = pl.DataFrame(
        {
            "user": ("u" + pl.Series(everyone).cast(pl.String)).gather(np.tile(everyone, steps)[:checkins]),
            "time": pl.Series(time.ravel()[:checkins]).cast(pl.Datetime("us", "UTC")),
        }
    )
    rows = rows.hstack(world.table()[place.ravel()[:checkins]])
    return rows.select("user", "poi", "time", "lat", "lon", "city", "category", "name")
