"""What `suggest` offers, and the fields of a request that serve an app's other screens."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uptdnet
from uptdnet import UptdnetError

SATURDAY = "2025-03-01T"
PLACES = {
    **{f"bar {n}": "Bar" for n in range(8)},
    **{f"cafe {n}": "Coffee Shop" for n in range(4)},
    **{f"park {n}": "Park" for n in range(3)},
    "museum": "Art Museum",
    "gallery": "Art Gallery",
    "brewery": "Brewery; Pizza Place",
    "zoo": "Zoo",
    "airport": "Airport",
    "pharmacy": "Pharmacy",
    "hotel": "Hotel",
    "palace": "Hotel",
    "gone": "Museum",
}
HOURS = {"bar 0": "Fr 20:00-03:00", "museum": "Tu-Su 10:00-17:00", "zoo": "whenever we like", "cafe 0": "07:00-15:00"}


@pytest.fixture(scope="module", params=["popular", "uptdnet-plus"])
def model(request, town):
    people = {poi: 30 if poi in ("airport", "gone") else 20 - n // 2 for n, poi in enumerate(PLACES)}
    rows = town({poi: (PLACES[poi], " ".join(f"u{n}" for n in range(people[poi]))) for poi in PLACES})
    table = pl.DataFrame({"poi": list(PLACES)}).with_columns(
        name=pl.col("poi").str.to_titlecase().replace(["Cafe 1", "Cafe 2"], "Chain"),
        opening_hours=pl.col("poi").replace_strict(HOURS, default=None),
        kind=pl.col("poi").replace_strict({"palace": "sights"}, default=None),
        closed=pl.col("poi") == "gone",
        price=pl.int_range(pl.len()) % 3 + 1,
    )
    return uptdnet.fit(uptdnet.read_checkins(rows, places=table), request.param)


def ask(model, at="12:00", **request):
    return model.recommend({"city": "Austin", "time": SATURDAY + at} | request)


def pois(model, at="12:00", **request):
    return [each.poi for each in ask(model, at, **request)]


def test_errands_and_transit_are_held_back_unless_the_request_names_them(model):
    assert not {"airport", "pharmacy", "hotel"} & set(pois(model, k=100))
    assert "airport" in pois(model, mode="predict", k=100)
    assert pois(model, categories=["Pharmacy"]) == ["pharmacy"]
    assert pois(model, kinds=["transit"]) == pois(model, candidates=["airport"]) == ["airport"]


def test_a_kind_column_overrides_the_category(model):
    assert [(each.poi, each.kind) for each in ask(model, kinds=["sights"])] == [("palace", "sights")]


@pytest.mark.parametrize("mode", ["suggest", "predict", "checkin"])
def test_a_closed_place_is_in_no_mode(model, mode):
    assert "gone" not in pois(model, mode=mode, user="u0", k=100)


@pytest.mark.parametrize(
    ("at", "is_open"), [("02:30", {"bar 0"}), ("03:00", set()), ("09:59", {"cafe 0"}), ("16:00", {"museum"})]
)
def test_opening_hours_count_on_the_places_own_clock_and_past_midnight(model, at, is_open):
    assert set(pois(model, at, k=100)) & HOURS.keys() == is_open | {"zoo"}
    assert set(pois(model, at, k=100, mode="checkin")) >= HOURS.keys()


def test_opening_hours_follow_summer_time(model):
    for time, is_open in ("2025-03-08T15:30Z", False), ("2025-03-09T15:30Z", True), ("2999-03-09T18:00Z", True):
        assert bool(model.recommend(city="Austin", time=time, candidates=["museum"])) == is_open
    assert "open until 17:00" in ask(model, candidates=["museum"])[0].reasons


@given(k=st.integers(1, 30), most=st.none() | st.integers(1, 5), user=st.sampled_from([None, "u0"]))
def test_a_list_is_varied_and_never_short_for_it(model, k, most, user):
    listed, everything = ask(model, k=k, max_per_category=most, user=user), pois(model, k=100, user=user)
    assert len({each.poi for each in listed}) == len(listed) == min(k, len(everything))
    sizes = Counter(PLACES[poi] for poi in everything)
    first = listed.recommendations[: 10 if most is None else k]
    if len(first) <= sum(min(most or 3, count) for count in sizes.values()):
        assert max(Counter(each.category for each in first).values()) <= (most or 3)
    if most is None:
        assert len({each.name for each in first}) == len(first)


def test_variety_gives_way(model):
    assert len(pois(model, categories=["Bar"], k=7)) == 7


def test_filters_read_all_of_a_places_categories(model):
    (found,) = ask(model, categories=["pizza place"])
    assert (found.category, found.categories) == ("Brewery", ["Brewery", "Pizza Place"])
    assert set(pois(model, kinds=["drink"], exclude_categories=["Bar"])) == {"brewery"}
    assert not pois(model, kinds=["drink"], exclude_categories=["Bar", "Pizza Place"])


def test_where(model):
    cheap = {poi for n, poi in enumerate(PLACES) if n % 3 == 0} & set(pois(model, k=100))
    assert set(pois(model, where={"price": ["1"]}, k=100)) == set(pois(model, where={"Price": 1.0}, k=100)) == cheap
    assert "No place has '7' as its price" in ask(model, where={"price": ["7", "1"]}).notes[0]
    with pytest.raises(UptdnetError, match="nearest names: price"):
        ask(model, where={"prize": ["1"]})


@pytest.mark.parametrize(
    ("interest", "poi"), [("Art Gallery", "gallery"), ("zoo", "zoo"), ("craft=brewery", "brewery")]
)
def test_an_interest_tilts_the_list_and_filters_nothing(model, interest, poi):
    plain, tilted = (pois(model, k=100, max_per_category=100, interests=each) for each in ([], [interest]))
    assert set(plain) == set(tilted)
    assert tilted.index(poi) < min(plain.index(poi), 5)


def test_an_interest_is_given_as_a_reason_and_an_unknown_one_gets_a_note(model):
    assert {each.reasons[0] for each in ask(model, interests=["culture"], k=2)} == {"matches your interest in culture"}
    assert "nearest names: Brewery" in ask(model, interests=["Brewry"]).notes[0]


def test_more_like_this(model):
    listed = ask(model, like=["park 0"], k=2)
    assert {each.poi for each in listed} == {"park 1", "park 2"}
    assert listed[0].reasons[0] == "like Park 0"
    assert "nearest the first: park 0" in ask(model, like=["park O0"]).notes[0]


def test_every_candidate_returns_or_is_in_a_note(model):
    assert set(pois(model, "02:00", candidates=[f"bar {n}" for n in range(8)] + ["park 0", "park 1", "hotel"])) >= {
        "hotel"
    }
    candidates = ["zoo", "gone", "bar 0", "nowhere", "park 0", "park 1", "park 2"]
    response = ask(model, candidates=candidates, exclude=["park 0"], k=2)
    notes = " ".join(response.notes)
    assert all((poi in [each.poi for each in response]) != (repr(poi) in notes) for poi in candidates)
    for words in "as closed: 'gone'", "as shut at this time: 'bar 0'", "in candidates: 'nowhere'", "as beyond k":
        assert words in notes
    assert not ask(model, candidates=[])


def crowd(places, people=40, days=120):
    """Everyone visits each place by its rule: (category, hour, weekend, how often, from day, to day)."""
    random, start = np.random.default_rng(0), datetime(2024, 1, 1, 6, tzinfo=UTC)  # midnight before a Monday
    rows = []
    for number, (poi, (category, hour, weekend, visits, first, last)) in enumerate(places.items()):
        allowed = [day for day in range(first, last) if (day % 7 >= 5) == weekend]
        for user in range(people):
            for day in random.choice(allowed, visits, replace=False).tolist():
                time = start + timedelta(days=day, hours=hour, minutes=number)
                rows.append((f"u{user}", poi, time, 30.27 + number / 1000, -97.74, category))
    return pl.DataFrame(rows, ["user", "poi", "time", "lat", "lon", "category"], orient="row")


def test_without_categories_behaviour_tells_a_commute_from_an_outing():
    places = {f"outing {n}": (None, 14 + n, True, 1, 0, 120) for n in range(8)}
    places |= {"station": (None, 7, False, 12, 0, 120), "office": (None, 9, False, 12, 0, 120)}
    model = uptdnet.fit(crowd(places).drop("category"))
    request = {"city": "Austin", "time": "2024-05-01T07:00", "k": 2}
    assert {each.poi for each in model.recommend(request, mode="checkin")} == {"station", "office"}
    assert all(each.poi.startswith("outing") for each in model.recommend(request, k=8))


def test_where_trips_begin_and_end_is_no_outing(travellers):
    rows = travellers.sort("user", "time").drop("category", "name")
    moved = pl.col("city") != pl.col("city").shift().over("user")
    gate = {
        "poi": "gate " + pl.col("city"),
        "lat": pl.col("lat").mean().over("city"),
        "lon": pl.col("lon").mean().over("city"),
    }
    gates = rows.with_columns(**gate, time=pl.col("time") - timedelta(hours=3)).filter(moved)
    model, request = uptdnet.fit(pl.concat([rows, gates]), "popular"), {"city": "Madrid", "time": SATURDAY + "12:00"}
    assert "gate Madrid" in [each.poi for each in model.recommend(request, mode="predict")]
    assert "gate Madrid" not in [each.poi for each in model.recommend(request)]


def test_one_regular_makes_no_sight_and_a_place_that_fell_silent_fades():
    places = {f"museum {n}": ("Museum", 14, True, 1, 0, 120) for n in range(3)}
    rows = pl.concat([crowd(places, people=10), crowd({"was busy": ("Museum", 14, True, 1, 0, 60)})])
    regular = crowd({"chapel": ("Museum", 14, True, 30, 0, 120)}, people=2).filter(user="u0")
    rows = pl.concat([rows, regular, regular.head(1).with_columns(user=pl.lit("u1"))])
    listed = uptdnet.fit(rows).recommend(city="Austin", time="2024-05-04T13:00", k=3)
    assert {each.poi for each in listed} == set(places)


def test_someone_who_has_just_eaten_is_offered_fewer_meals(log):
    model = uptdnet.fit(log, "popular")

    def meals(category):
        history = [{"poi": "x", "time": SATURDAY + "18:00", "lat": 40.42, "lon": -3.7, "category": category}]
        listed = model.recommend(city="Madrid", time=SATURDAY + "19:00", history=history, new_only=True, k=100)
        return sum(each.score for each in listed if each.category in ("Restaurant", "Pizzeria"))

    assert meals("Pizzeria") < meals("Park") / 2


def test_a_city_with_places_and_no_visits_is_served_by_taste_hour_and_catalogue(real_file):
    log = uptdnet.read_checkins(uptdnet.synthetic_checkins(), places=real_file("data/helsinki_places.csv"))
    model = uptdnet.fit(log)

    def kinds(at, category=None):
        liked = [poi for n, poi in enumerate(log.places.ids.ids) if log.places.categories_of(n) == [category]][:12]
        history = [{"poi": poi, "time": datetime(2025, 2, 1 + n, 15)} for n, poi in enumerate(liked)]
        listed = model.recommend(city="Helsinki", time=SATURDAY + at, history=history)
        assert len({tuple(each.reasons) for each in listed}) >= 9  # Two may be next door to each other.
        return Counter(
            {kind: sum(each.score for each in listed if each.kind == kind) for kind in {each.kind for each in listed}}
        )

    assert not kinds("13:00").keys() & {"errands", "transit", "lodging", "work"}
    assert kinds("22:00")["drink"] > kinds("10:00")["drink"]
    assert kinds("18:00", "Museum")["culture"] > 1.5 * kinds("18:00", "Bar")["culture"]
    assert kinds("18:00", "Bar")["drink"] > 1.5 * kinds("18:00", "Museum")["drink"]
