"""A plan is worth doing and can be done, or its error names the wish that stands in the way."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise, permutations
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opening_hours import OpeningHours

import uptdnet
from benchmarks.plans import problem_for, share_of_the_best
from uptdnet import UptdnetError
from uptdnet.data.clock import to_time
from uptdnet.data.geo import distance_km

LISBON = ZoneInfo("Europe/Lisbon")
SPEEDS = {"walk": 4.8, "bike": 15, "drive": 60}
at = datetime.fromisoformat


def pois(plan):
    return [each.poi for each in plan]


def hour(text):
    return at(text).hour + at(text).minute / 60


def refusal(plan, **fields):
    with pytest.raises(UptdnetError) as error:
        plan(**fields)
    return error.value.field, str(error.value)


def test_a_whole_day_is_varied_and_has_meals_at_mealtimes(plan):
    day = plan(until="2025-03-01T23:00")
    meals = [hour(each.arrive) for each in day if "Restaurant" in each.category]
    assert len(meals) == 2 and 11.75 <= meals[0] <= 14 and 18 <= meals[1] <= 21
    assert [each.reasons[0] for each in day if "Restaurant" in each.category] == ["lunch", "dinner"]
    assert len({each.kind for each in day}) >= 5
    assert not {"Stadium", "Pharmacy", "Hotel", "Castle"} & {each.category for each in day}
    assert all(hour(each.arrive) >= 16.5 for each in day if each.category == "Bar")
    assert all(hour(each.leave) <= 19.25 for each in day if each.category == "Park")  # It is dark by then.
    assert hour(day[-1].leave) > 21 and not day.notes


@given(
    begin=st.datetimes(datetime(2025, 3, 27), datetime(2025, 4, 2)),
    hours=st.none() | st.floats(1, 20),
    stops=st.none() | st.integers(1, 7),
    travel=st.sampled_from(list(SPEEDS)),
    mode=st.sampled_from(["suggest", "predict"]),
    start=st.sampled_from([None, "hotel 0", "park 1"]),
    end=st.sampled_from([None, "hotel 0", "castle"]),
    include=st.lists(st.sampled_from(["museum 0", "bar 0", "tapas 1", "pharmacy 2"]), max_size=2, unique=True),
    user=st.sampled_from([None, "u3"]),
)
def test_every_plan_can_be_done(model, lisbon, begin, hours, stops, travel, mode, start, end, include, user):
    begin = datetime.fromtimestamp(begin.replace(tzinfo=LISBON).timestamp()).astimezone()
    until = begin + timedelta(hours=hours or 10) if hours or not stops else None
    wishes = {"stops": stops, "start": start, "end": end, "include": include, "travel": travel, "mode": mode}
    try:
        plan = model.plan(city="Lisbon", user=user, time=begin, until=until, **wishes)
    except UptdnetError as error:
        assert error.field in ("stops", "until", "include", "start", "end")
        return
    assert len(set(pois(plan))) == len(plan) == (stops or len(plan)) > 0
    assert set(include) <= set(pois(plan)) and not {start, end, "gone", "flat"} & set(pois(plan))
    assert [each and each.poi for each in (plan.start, plan.end)] == [start, end]
    points = [(each, each.time, each.time) for each in (plan.start, plan.end) if each]
    points[bool(start) : bool(start)] = [(each, each.arrive, each.leave) for each in plan]
    assert begin <= at(points[0][1]) and at(points[-1][2]) <= (until or begin + timedelta(days=1))
    for (one, _, left), (other, came, _) in pairwise(points):
        assert other.km == pytest.approx(distance_km(one.lat, one.lon, other.lat, other.lon), abs=0.006)
        assert at(came) - at(left) >= timedelta(hours=other.km / SPEEDS[travel])
    texts, numbers = lisbon.places.columns["opening_hours"]
    for stop in plan:
        arrive, leave = at(stop.arrive), at(stop.leave)
        assert arrive < leave and all(
            each.utcoffset() == each.astimezone(LISBON).utcoffset() for each in (arrive, leave)
        )
        if (number := numbers[lisbon.places.ids.number(stop.poi)]) >= 0:
            minutes = range(int((leave - arrive).total_seconds()) // 60)
            opening = OpeningHours(texts[number], LISBON)
            assert all(opening.is_open((arrive + timedelta(minutes=each)).astimezone(LISBON)) for each in minutes)


def test_times_follow_the_clocks_when_they_go_forward(plan):
    [bar] = plan(time="2025-03-30T00:45", stops=1, include=["bar 0"], mode="predict")
    assert bar.arrive == "2025-03-30T00:45:00+00:00" and bar.leave.endswith("+01:00") and hour(bar.leave) > 2


def test_a_route_does_not_zigzag(plan):
    day = plan(start="hotel 0", end="hotel 1", stops=5, kinds=["sights", "outdoors"])

    def length(stops):
        return sum(distance_km(a.lat, a.lon, b.lat, b.lon) for a, b in pairwise([day.start, *stops, day.end]))

    assert length(day) <= 1.25 * min(map(length, permutations(day)))


def test_stays_are_learned_by_place_and_assumed_where_the_log_is_silent(plan):
    def minutes(poi):
        [stop] = plan(stops=1, include=[poi])
        return (at(stop.leave) - at(stop.arrive)).total_seconds() / 60

    assert minutes("cafe 1") <= 30 and minutes("cafe 0") >= 100 and minutes("museum 2") == 90


def test_a_log_of_a_check_in_every_four_hours_does_not_make_each_stay_that_long(log):
    day = uptdnet.fit(log, "popular").plan(city="Lisbon", time="2025-03-01T10:00", until="2025-03-01T21:00", stops=6)
    assert not day.notes and all(at(each.leave) - at(each.arrive) <= timedelta(minutes=90) for each in day)


def test_filters_hold(plan):
    assert {each.kind for each in plan(stops=4, kinds=["culture", "sights"])} == {"culture", "sights"}
    first = pois(plan(stops=4))
    assert not set(first) & set(pois(plan(stops=4, exclude=first)))
    assert max(Counter(each.category for each in plan(stops=7, max_per_category=1)).values()) == 1
    assert all(each.new for each in plan(stops=3, user="u1", new_only=True))
    near = {"lat": 38.712, "lon": -9.138}
    day = plan(stops=2, near=near, radius_km=1)
    assert all(distance_km(each.lat, each.lon, **{f"{key}2": near[key] for key in near}) <= 1 for each in day)
    assert (day.start.poi, day.start.lat) == (None, 38.712)


def test_one_branch_of_a_chain_is_enough(plan):
    assert {"cafe 2", "cafe 3"} - set(pois(plan(until="2025-03-01T18:00", categories=["Coffee Shop"])))


def test_what_the_request_names_is_planned_and_custom_gives_way_with_a_note(plan):
    assert "Stadium" in [each.category for each in plan(stops=4, interests=["Stadium"])]
    [lunch] = plan(stops=1, include=["restaurant 1"])
    assert hour(lunch.arrive) == 11.75
    crawl = plan(stops=3, categories=["Italian Restaurant"], until="2025-03-01T16:00")
    assert len(crawl) == 3 and "outside its usual hours" in crawl.notes[0]
    assert "shorter than usual" in plan(stops=2, include=["museum 2", "museum 3"], until="2025-03-01T12:45").notes[0]


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"stops": 2, "include": ["gone"]}, "include", "'gone' in include is closed"),
        ({"until": "2025-03-01T18:00", "include": ["museum 1"]}, "include", "'museum 1' in include is shut between"),
        ({"time": "2025-03-01T12:45", "stops": 1, "include": ["museum 0"]}, "include", "not open for long enough"),
        (
            {"until": "2025-03-01T13:00", "start": "hotel 0", "include": ["castle"]},
            "include",
            "'castle' in include is out",
        ),
        ({"until": "2025-03-01T13:00", "include": ["park 0", "castle"]}, "include", "does not fit beside the others"),
        ({"until": "2025-03-01T13:00", "start": "hotel 0", "end": "castle"}, "end", "'castle', is out of reach"),
        ({"stops": 2, "include": ["bar 1"], "exclude": ["bar 1"]}, "include", "'bar 1' in include is in exclude"),
        ({"stops": 2, "include": ["bar 1"], "kinds": ["sights"]}, "include", "of other kinds"),
        ({"stops": 2, "include": ["park 1"], "start": "park 1"}, "include", "the start or the end"),
        ({"stops": 1, "include": ["park 1", "park 2"]}, "include", "include has 2 places, and stops is 1"),
        ({"stops": 2, "near": {"lat": 0, "lon": 0}}, "near", "near is 4,40"),
        ({"stops": 2, "start": "hotle 0"}, "start", "The nearest ids: hotel 0"),
        ({"stops": 9, "until": "2025-03-01T11:30"}, "stops", "of the 9 stops fit between 10:00 and 11:30"),
        ({"stops": 5, "categories": ["Park"]}, "stops", "only 4 places pass the filters"),
        ({"until": "2025-03-01T10:05"}, "until", "no stop fits"),
        ({"until": "2025-03-01T09:00"}, "until", "must be after time"),
        ({"until": "2025-03-02T10:01"}, "until", "at most 24 hours"),
        ({"stops": 21}, "stops", "less than or equal to 20"),
        ({"stops": 2, "kinds": ["work"]}, None, "places are of other kinds"),
        ({"stops": 2, "k": 3}, None, "give stops"),
        ({"stops": 2, "mode": "checkin"}, "mode", "'suggest' or 'predict'"),
        ({}, None, "give until, stops or both"),
    ],
)
def test_a_wish_that_cannot_be_met_is_named(plan, fields, field, words):
    found = refusal(plan, **fields)
    assert found[0] == field and words in found[1]


def test_a_home_is_a_start_for_its_owner_and_unknown_to_anyone_else(plan, model):
    assert plan(user="ann", start="flat", end="flat", stops=2).start.poi == "flat"
    assert "is private" in refusal(plan, user="ann", include=["flat"], stops=2)[1]
    for wish in {"start": "flat"}, {"end": "flat"}, {"include": ["flat"]}, {"city": None, "start": "flat"}:
        field, words = refusal(plan, user="u1", stops=2, **wish)
        assert words.startswith(f"Unknown place in {field}") and "flat" not in words.partition("nearest")[2]


def test_a_plan_may_start_at_a_place_that_only_the_history_tells_of_and_the_start_tells_the_city(plan):
    hotel = {"poi": "inn", "time": "2025-03-01T08:00", "lat": 38.713, "lon": -9.135, "name": "Inn"}
    day = plan(history=[hotel], start="inn", end="inn", stops=3)
    assert day.start.name == day.end.name == "Inn" and "inn" not in pois(day)
    assert plan(city=None, start="hotel 0", stops=1).city == "Lisbon"


def test_without_a_time_a_plan_that_today_has_no_room_for_is_for_the_morning(model, monkeypatch):
    monkeypatch.setattr("uptdnet.data.clock.time_ns", lambda: 1000 * to_time(datetime(2025, 3, 1, 23, 30)))
    day = model.plan(city="Lisbon", stops=6)
    assert day.time == "2025-03-02T09:00:00+00:00" and "next morning" in day.notes[0]


def test_a_closure_counts_in_the_next_plan(lisbon):
    model, request = uptdnet.fit(lisbon, "popular"), {"city": "Lisbon", "time": "2025-03-01T10:00", "stops": 3}
    first = model.plan(request)
    assert model.plan(request) == first
    model.update_places([{"poi": first[0].poi, "closed": True}])
    assert first[0].poi not in pois(model.plan(request))


@pytest.mark.parametrize("wish", [{"stops": 4}, {"until": "2025-03-01T14:00"}, {"stops": 3, "start": "hotel 2"}])
def test_the_search_finds_the_best_of_all_routes_in_small_cases(model, wish):
    problem = problem_for(model, {"city": "Lisbon", "time": "2025-03-01T10:00"} | wish, 8)
    assert share_of_the_best(problem) == pytest.approx(1)
