"""Who may be told of a place."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uptdnet
from uptdnet.index.index import Index

CROWD = "ann bo cy di ed fi"
LATER = datetime(2026, 1, 1, tzinfo=UTC)


def is_public(town, category, users, *, private=None, listed=False, **options):
    rows = town({"it": (category, users), "bar": ("Bar", CROWD)})
    table = pl.DataFrame({"poi": ["it"], "private": [private]}, {"poi": pl.String, "private": pl.Boolean})
    log = uptdnet.read_checkins(rows, places=table if listed or private is not None else None, **options)
    return Index(log).public[log.places.ids.number("it")]


@pytest.mark.parametrize(
    ("category", "users", "options", "public"),
    [
        ("Bar", CROWD, {"private": True}, False),
        ("Home (private)", "ann", {"private": False}, True),
        ("Home (private)", CROWD, {"listed": True, "all_public": True}, False),
        (None, "ann ann ann", {"listed": True}, True),
        (None, "ann ann ann", {"all_public": True}, True),
        ("Bar", "ann", {}, True),
        ("Bar", "ann ann ann", {}, False),
        ("Bar", "ann " * 20 + "bo", {}, True),
        ("apartment_agent", "ann", {}, True),
        ("Xanadu", "ann bo", {}, False),
        ("Building", "ann", {}, False),
        (None, "ann", {}, False),
        (None, "ann bo", {}, False),
        (None, "ann bo cy", {}, True),
        (None, CROWD * 1 + " ann bo cy", {}, True),
        (None, "ann bo " * 10 + "cy di", {}, False),
        (None, "ann bo cy di " * 10, {}, False),
    ],
)
def test_the_first_rule_that_applies_decides(town, category, users, options, public):
    assert is_public(town, category, users, **options) == public


@pytest.mark.parametrize(
    "category",
    [
        *("Craftsman", "Duplex", "Victorian", "Modern", "Dormitory", "Maison (privée)", "4bf58dd8d48988d103941735"),
        *("Speakeasy, Home (private)", '["Bar", "Apartment"]', "Community > Residential Building > Apartment or Condo"),
    ],
)
def test_a_residence_is_private_however_many_come(town, category):
    assert not is_public(town, category, CROWD)


@pytest.mark.parametrize(
    ("file", "homes", "most"), [("Foursquare_Washington_Baltimore.csv", 165, 2), ("foursquare_nyc.csv.gz", 375, 3)]
)
def test_real_homes_stay_hidden_without_categories(real_file, file, homes, most):
    places = uptdnet.read_checkins(real_file(f"data/{file}")).places
    model = uptdnet.fit(uptdnet.read_checkins(real_file(f"data/{file}"), columns={"category": ""}), "nearest")
    (found,) = np.nonzero(places.category == places.categories.number("Home (private)"))
    near = ({"near": {"lat": places.lat[each], "lon": places.lon[each]}, "mode": "checkin"} for each in found)
    shown = {each.poi for response in model.recommend_many(near) for each in response}
    assert len(found) == homes
    assert len(shown & {places.ids[each] for each in found}) <= most


@pytest.fixture(scope="module", params=["habit", "uptdnet-plus"])
def model(request, town):
    places = {f"bar {n}": ("Bar", CROWD) for n in range(3)} | {
        "hideout": ("Secret Flat, Apartment", "ann ann bo cy di")
    }
    rows = town(places, venue_name={"hideout": "Ann's flat"})
    return uptdnet.fit(
        uptdnet.read_checkins(rows, places=pl.DataFrame({"poi": ["hideout"], "street": "Elm"})), request.param
    )


@given(
    user=st.sampled_from([None, "ed", "nobody"]),
    mode=st.sampled_from(["suggest", "predict", "checkin"]),
    field=st.sampled_from(["history", "located", "like", "candidates", "exclude"]),
)
def test_to_a_stranger_a_private_id_is_like_one_that_does_not_exist(model, user, mode, field):
    def answer(poi):
        checkin = {"poi": poi, "time": "2025-12-31T12:00Z"}
        fields = {"history": {"history": [checkin]}, "located": {"history": [checkin | {"lat": 30.3, "lon": -97.7}]}}
        request = {"city": "Austin", "user": user, "mode": mode, "time": LATER} | fields.get(field, {field: [poi]})
        return model.recommend(request).to_json().replace(poi.encode(), b"?")

    assert answer("hideout") == answer("hideoux")


def test_moving_a_private_place_changes_no_score_of_a_request_from_beside_it(travellers):
    """The place is far from any other, so that it is in no place's neighbourhood."""
    weights, spot = uptdnet.fit(travellers, epochs=1, shortlist=8).model, travellers.filter(city="Madrid").head(1)

    def scores(lat):
        home = spot.with_columns(poi=pl.lit("home"), category=pl.lit("Home"), lat=lat, user=pl.lit("hermit"))
        model = uptdnet.Recommender(weights, uptdnet.read_checkins(pl.concat([travellers, home])))
        return [each.score for each in model.recommend(near={"lat": 40.6, "lon": spot["lon"][0]}, time=LATER, k=4)]

    assert scores(40.6) == pytest.approx(scores(40.7), rel=1e-3)


def test_no_note_tells_of_a_private_place(model):
    request = {"city": "Austin", "categories": ["Secret Fla"], "candidates": ["hideou"], "where": {"street": ["El"]}}
    notes = " ".join(model.recommend(request).notes)
    assert not any(word in notes for word in ("Flat", "Apartment", "hideout", "Elm"))


def test_a_private_place_is_never_suggested_and_no_reason_tells_what_others_do_there(model):
    request = {"city": "Austin", "user": "bo", "time": LATER}
    assert "hideout" not in model.recommend(request, kinds=["home"]).to_json().decode()
    assert "private" in model.recommend(request, candidates=["hideout"]).notes[0]
    response = model.recommend(request, mode="predict", history=[{"poi": "hideout", "time": "2025-12-31T23:00Z"}])
    (own,) = (each for each in response if each.poi == "hideout")
    assert own.name == "Ann's flat"
    assert not any("people" in reason for reason in own.reasons)
    assert not any("flat" in reason.lower() or "went here" in reason for each in response for reason in each.reasons)
