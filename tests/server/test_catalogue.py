from datetime import UTC, datetime

import polars as pl

import uptdnet
from uptdnet.server.catalogue import Catalogue, PlaceSearch


def test_the_backdrop_lists_the_categories_of_unvisited_public_places(travellers):
    unvisited = pl.DataFrame(
        {"poi": ["new", "flat"], "lat": 40.4, "lon": -3.7, "city": "Madrid", "category": ["Aviary", "Apartment"]}
    )
    model = uptdnet.fit(uptdnet.read_checkins(travellers, places=unvisited), "popular")
    categories = Catalogue(model, datetime.now(UTC)).backdrop("Madrid").categories
    assert "Aviary" in categories[1:]
    assert "Apartment" not in categories


def test_a_city_without_visits_lists_its_commonest_outings_first(travellers):
    categories = ["ATM"] * 4 + ["Aviary"] + ["Museum"] * 3
    places = pl.DataFrame(
        {"poi": list("abcdefgh"), "lat": 60.17, "lon": 24.94, "city": "Helsinki", "category": categories}
    )
    model = uptdnet.fit(uptdnet.read_checkins(travellers, places=places), "popular")
    assert Catalogue(model, datetime.now(UTC)).backdrop("Helsinki").categories == ["Museum", "Aviary", "ATM"]


def test_the_backdrop_describes_each_place_as_a_look_up_does(travellers):
    bare = pl.DataFrame({"poi": ["bare"], "lat": 40.4, "lon": -3.7, "city": "Madrid"})
    catalogue = Catalogue(uptdnet.fit(uptdnet.read_checkins(travellers, places=bare), "popular"), datetime.now(UTC))
    backdrop, places = catalogue.backdrop("Madrid"), catalogue.places(PlaceSearch(city="Madrid")).places
    categories = [[*backdrop.categories, None][index] for index in backdrop.category]
    kinds = [[*backdrop.kinds, None][index] for index in backdrop.kind]
    drawn = list(zip(backdrop.poi, backdrop.name, categories, kinds, backdrop.visitors, strict=True))
    assert drawn == [(place.poi, place.name, place.category, place.kind, place.visitors) for place in places]
    assert drawn[-1] == ("bare", None, None, None, 0)
