import random
from datetime import datetime, timedelta

import polars as pl
import pytest

import uptdnet

CATEGORIES = {
    "museum": "Art Museum",
    "monument": "Monument",
    "park": "Park",
    "cafe": "Coffee Shop",
    "restaurant": "Italian Restaurant",
    "tapas": "Tapas Restaurant",
    "bar": "Bar",
    "market": "Flea Market",
    "stadium": "Stadium",
    "pharmacy": "Pharmacy",
    "hotel": "Hotel",
}
HOURS = {"museum": 11, "monument": 14, "park": 15, "cafe": 9, "restaurant": 13, "tapas": 19, "bar": 21, "market": 11}
OPENING = {"museum 0": "Tu-Su 10:00-13:00", "museum 1": "Su off; Mo-Fr 10:00-17:00", "bar 0": "20:00-04:00"}


@pytest.fixture(scope="session")
def lisbon():
    """A synthetic town of four places of each category within 2 km, and a far castle, a shut museum and a home."""
    dice = random.Random(0)
    places = [
        {
            "poi": f"{kind} {n}",
            "category": category,
            "lat": 38.71 + dice.random() / 60,
            "lon": dice.random() / 50 - 9.14,
        }
        for kind, category in CATEGORIES.items()
        for n in range(4)
    ]
    places += [
        {"poi": "castle", "category": "Castle", "lat": 38.79, "lon": -9.39},
        {"poi": "gone", "category": "Art Museum", "lat": 38.715, "lon": -9.13},
        {"poi": "flat", "category": "Home (private)", "lat": 38.716, "lon": -9.131},
    ]
    rows = [("ann", "flat", datetime(2024, 1, day, 22)) for day in range(1, 6)]
    for user in ["ann", *(f"u{n}" for n in range(30))]:
        for day, place in enumerate(dice.sample(places[:-1], 25)):
            hour = HOURS.get(place["poi"].split()[0], 12) + dice.uniform(-2, 2)
            rows.append((user, place["poi"], datetime(2024, 2, 1) + timedelta(days=day, hours=hour)))
        # Everyone lingers over one cafe, and hurries through another.
        for day, (cafe, minutes) in enumerate([("cafe 0", 150), ("cafe 1", 20)], 1):
            came = datetime(2024, 3, day, 10)
            rows += (user, cafe, came), (user, "pharmacy 0", came + timedelta(minutes=minutes + 10))
    table = pl.DataFrame(places).with_columns(
        city=pl.lit("Lisbon"),
        name=pl.col("poi").str.to_titlecase().replace(["Cafe 2", "Cafe 3"], "Chain; =1+1,\nEND:VEVENT"),
        opening_hours=pl.col("poi").replace_strict(OPENING, default=None),
        closed=pl.col("poi") == "gone",
    )
    return uptdnet.read_checkins(pl.DataFrame(rows, ["user", "poi", "time"], orient="row"), places=table)


@pytest.fixture(scope="session", params=["popular", "uptdnet-plus"])
def model(request, lisbon):
    return uptdnet.fit(lisbon, request.param)


@pytest.fixture(scope="session")
def plan(model):
    """On a Saturday, from ten o'clock."""
    return lambda **fields: model.plan({"city": "Lisbon", "time": "2025-03-01T10:00"} | fields)
