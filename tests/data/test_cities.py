import json

import numpy as np
import polars as pl
import pytest

from uptdnet import UptdnetError, read_checkins
from uptdnet.data.towns import FILE, towns


def cities_of(points, names=None, **options):
    """The city of each point, or None where it was dropped."""
    lat, lon = zip(*points, strict=True)
    ids = [str(number) for number in range(len(points))]
    frame = pl.DataFrame({"user": "u", "poi": ids, "time": 1_700_000_000, "lat": lat, "lon": lon, "city": names})
    places = read_checkins(frame, **options).places
    found = dict(zip(places.ids.ids, (places.cities[city] for city in places.city), strict=True))
    return [found.get(each) for each in ids]


METROS = {
    "New York City": [(40.75, -73.99), (40.65, -73.95), (40.74, -74.17)],  # with Brooklyn and Newark
    "Dallas": [(32.78, -96.8), (32.75, -97.33), (33.21, -97.13)],  # with Fort Worth and Denton
    "Los Angeles": [(34.05, -118.24), (34.02, -118.49), (33.84, -117.91)],  # with Santa Monica and Anaheim
    "Washington": [(38.9, -77.03), (38.88, -77.1)],
    "Baltimore": [(39.29, -76.61), (39.4, -76.6)],
    "San Diego": [(32.72, -117.16)],
    "Tijuana": [(32.5, -117.0)],
    "Hong Kong": [(22.28, 114.16)],
    "Tokyo": [(35.68, 139.69), (35.44, 139.64)],  # with Yokohama
    "Rome": [(41.89, 12.49), (41.902, 12.454)],  # with the Vatican
    "Liverpool": [(53.41, -2.98)],
    "Key West": [(24.56, -81.78)],
    "Portland OR": [(45.52, -122.68)],
    "Portland ME": [(43.66, -70.26)],
    "Valencia ES": [(39.47, -0.38)],
    "Valencia VE": [(10.16, -68.0)],
    "Remote 30S 180E": [(-30.1, 179.99), (-30.0, -179.99)],
    "Remote 90S 0E": [(-89.99, 0.1), (-89.98, 170.0)],
}


def test_metro_areas_are_found_worldwide():
    points = [point for points in METROS.values() for point in points]
    assert cities_of(points) == [name for name, points in METROS.items() for _ in points]


def test_a_name_is_plain_where_the_log_has_one_city_of_it():
    assert cities_of(METROS["Portland OR"]) == ["Portland"]


def test_detection_overrides_a_column_of_towns(caplog):
    towns = ["Manhattan", "Brooklyn", "Newark"]
    assert cities_of(METROS["New York City"], towns) == towns
    assert "--detect-cities" in caplog.text
    assert cities_of(METROS["New York City"], towns, detect_cities=True) == ["New York City"] * 3


def test_spellings_of_a_city_are_one_and_empty_cells_are_filled():
    points = METROS["New York City"] * 2 + METROS["Tokyo"]
    names = ["NEW YORK", " New York", "new  york", "NewYork", "New York", "", None, "n/a"]
    assert cities_of(points, names) == ["New York"] * 6 + ["Tokyo"] * 2


def box(west, south, east, north, **properties):
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}}


@pytest.fixture
def regions(write):
    return lambda *features: write(json.dumps({"type": "FeatureCollection", "features": features}), "areas.geojson")


def test_regions_are_the_cities(regions):
    path = regions(
        box(-78, 38, -76, 40, NAME="Capital"), box(-77, 39, -76.5, 39.5, name="Port"), box(179, -31, 181, -29, id=5)
    )
    points = [(38.9, -77.03), (39.29, -76.61), (-30.0, 179.9), (-30.0, -179.9), (35.68, 139.69)]
    assert cities_of(points, ["Ignored"] * 5, regions=path, max_rejected=0) == ["Capital", "Port", "5", "5", None]


def test_bad_regions_are_refused(regions, write):
    for make, message in (
        (lambda: write("<kml/>"), "not GeoJSON"),
        (lambda: regions(), "no polygons"),
        (lambda: regions(box(-78, 38, -76, 40)), "no name"),
        (lambda: regions(box(0, 0, 500_000, 4_000_000, name="Metres")), "not in degrees"),
        (lambda: regions(box(38, -78, 40, -76, name="Swapped")), "No check-in lies within"),
    ):
        with pytest.raises(UptdnetError, match=message):
            cities_of(METROS["Washington"], regions=make())


@pytest.mark.parametrize(
    ("fixture", "file"),
    [("washington_baltimore", "Foursquare_Washington_Baltimore.csv"), ("gowalla", "gowalla_1000_users.csv.gz")],
)
def test_real_rows_get_their_city_without_its_label(fixture, file, real_file, request):
    logs = request.getfixturevalue(fixture), read_checkins(real_file(f"data/{file}"), detect_cities=True)
    labelled, found = (np.array(log.places.cities.ids)[log.city] for log in logs)
    assert np.mean(labelled == found) >= 0.95


def test_accents_do_not_part_a_city():
    points = [(-23.55, -46.63)] * 3
    assert cities_of(points, ["São Paulo", "Sao Paulo", "São Paulo"]) == ["São Paulo"] * 3


def test_the_table_of_towns_is_small_and_whole():
    assert FILE.stat().st_size < 400 * 1024
    table = towns()
    assert len(table.name) > 30_000
    assert (np.diff(table.people) <= 0).all()
    austin = table.name.tolist().index("Austin")
    assert [table[column][austin] for column in (1, 2, 4, 5)] == ["US", "TX", 30.26715, -97.74306]
