"""The public data sets' layouts. The rows here are made up; real samples are read where they are at hand."""

import json

import pytest

from uptdnet import UptdnetError, read_checkins
from uptdnet.index.summary import flows

FOURSQUARE_TIME = "Tue Apr 03 22:43:56 +0000 2012"
UTC, LOCAL, BARE_UTC = "2012-04-03T22:43:56Z", "2012-04-03 17:43:56", "2012-04-03 22:43:56"
GOWALLA_CATEGORY = """\"[{'url': '/categories/45', 'name': 'Café'}]\""""
LAYOUTS = {
    "uptdnet foursquare": (
        "userid,placeid,time,timeoffset,lng,lat,spot_categ,cross_city_mode\n"
        f"1,2,{FOURSQUARE_TIME},-300,-97.74,30.27,Café,Dallas_Austin",
    ),
    "uptdnet gowalla": (
        "userid,placeid,datetime,lng,lat,spot_categ,cross_city_mode\n"
        f"1,2,{UTC},-97.74,30.27,{GOWALLA_CATEGORY},LosAngeles_Austin",
    ),
    "tsmc2014": (f"1\t2\t4bf5\tCafé\t30.27\t-97.74\t-300\t{FOURSQUARE_TIME}\n".encode("latin-1"),),
    "tsmc2014 with a header": (
        "userId,venueId,venueCategoryId,venueCategory,latitude,longitude,timezoneOffset,utcTimestamp\n"
        f"1,2,4bf5,Café,30.27,-97.74,-300,{FOURSQUARE_TIME}",
    ),
    "tist2015": (f"1\t2\t{FOURSQUARE_TIME}\t-300\n", "2\t30.27\t-97.74\tCafé\tUS\n"),
    "gowalla-liu": (
        f"userid,placeid,datetime\n1,2,{UTC}",
        f"id,created_at,lng,lat,photos_count,spot_categories\n2,2008-12-06T16:28:53Z,-97.74,30.27,4,{GOWALLA_CATEGORY}",
    ),
    "weeplaces": (
        f"userid,placeid,datetime,lat,lon,city,category\n1,2,{BARE_UTC},30.27,-97.74,,Food:Café".encode("cp1252"),
    ),
    "yelp": (
        json.dumps({"review_id": "r", "user_id": "1", "business_id": "2", "text": "Good.\n", "date": BARE_UTC}),
        json.dumps(
            {"business_id": "2", "name": "Jo's", "city": "Austin", "latitude": 30.27, "longitude": -97.74}
            | {"attributes": {"WiFi": "free"}, "categories": "Café, Food"}
        ),
    ),
    "massive-steps": (
        "trail_id,user_id,venue_id,latitude,longitude,name,address,venue_category,venue_category_id,venue_city,"
        f"venue_city_latitude,timestamp\nt,1,2,30.27,-97.74,Jo's,1 Main St,Café,4bf5,Austin,30.2,{LOCAL}",
    ),
    "libcity": (
        f"dyna_id,type,time,entity_id,location\n0,trajectory,{UTC},1,2",
        'geo_id,type,coordinates,venue_category_id,venue_category_name\n2,Point,"[-97.74,30.27]",k,Café',
    ),
    "flickr": (
        "userID,trajID,poiID,startTime,endTime\n1,9,2,1333493036,1333499999",
        "poiID,poiCat,poiLon,poiLat\n2,Café,-97.74,30.27",
    ),
    "recbole": (
        "user_id:token\tvenue_id:token\ttimezone_offset:float\ttimestamp:float\n1\t2\t-5.0\t1333493036.0",
        "venue_id:token\tvenue_category_name:token\tlatitude:float\tlongitude:float\n2\tCafé\t30.27\t-97.74",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(name, write, rows):
    checkins, *places = (write(content, f"{number}.txt") for number, content in enumerate(LAYOUTS[name]))
    log = read_checkins(checkins, places=places, format=name if name in ("tsmc2014", "tist2015") else None)
    assert rows(log) == [("1", "2", UTC, -300, 30.27, -97.74, "Austin", "Café")]


def test_a_file_without_a_header_gets_a_suggestion(read, rows):
    snap = f"1\t{UTC}\t30.27\t-97.74\t2\n"
    for content, name in ((snap, "snap"), (LAYOUTS["tsmc2014"][0], "tsmc2014"), (LAYOUTS["tist2015"][0], "tist2015")):
        for given in (None, "snap" if name != "snap" else "tsmc2014"):
            with pytest.raises(UptdnetError, match=f"no header row.*--format {name}"):
                read(content, format=given)
    numbered = read(snap, columns={"user": "1", "time": "2", "lat": "3", "lon": "4", "poi": "5"})
    assert rows(numbered) == rows(read(snap, format="snap")) == [("1", "2", UTC, -300, 30.27, -97.74, "Austin", None)]


def test_gowallas_category_in_double_quotes(read):
    content = LAYOUTS["uptdnet gowalla"][0].replace("'Café'", '''""Dunkin' Donuts""''')
    assert read(content).places.categories.ids == ["Dunkin' Donuts"]


def test_place_ids_that_restart_in_each_citys_file_stay_apart(write):
    austin = LAYOUTS["massive-steps"][0]
    tokyo = austin.replace("30.27,-97.74", "35.68,139.69").replace("Austin", "Tokyo")
    files = [write(austin, "a.csv"), write(austin.replace("t,1,", "t,5,"), "b.csv"), write(tokyo, "c.csv")]
    assert read_checkins(files[:2]).places.ids.ids == ["2"]
    assert read_checkins(files).places.ids.ids == ["Austin/2", "Tokyo/2"]


def test_only_the_data_sets_known_to_be_in_utc_are_taken_so(read, write, rows):
    weeplaces, hours_later = LAYOUTS["weeplaces"][0], "2012-04-04T03:43:56Z"
    for options in ({"local_times": True}, {"timezone": "America/Chicago"}):
        assert rows(read(weeplaces, **options))[0][2] == hours_later
    assert rows(read(weeplaces.replace(b"userid,placeid", b"user_id,place_id")))[0][2] == hours_later
    places, review = write(LAYOUTS["yelp"][1], "business.json"), {"user_id": "1", "business_id": "2", "date": BARE_UTC}
    assert rows(read_checkins(write(json.dumps(review), "review.json"), places=places))[0][2] == UTC
    assert rows(read(f"user_id,business_id,date\n1,2,{BARE_UTC}", places=places))[0][2] == hours_later


def test_massive_steps_may_lack_many_coordinates(read):
    unplaced = "".join(f"\nt,1,{poi},,,,,Bar,4bf6,Austin,30.2,{LOCAL}" for poi in (3, 4, 5))
    assert read(LAYOUTS["massive-steps"][0] + unplaced, detect_cities=True).dropped == {"no coordinates": 3}
    with pytest.raises(UptdnetError, match="no coordinates: 3"):
        read(LAYOUTS["massive-steps"][0].replace("trail_id", "trip") + unplaced)
    with pytest.raises(UptdnetError, match="3 of 3 rows cannot be used"):
        read(LAYOUTS["massive-steps"][0].splitlines()[0] + unplaced)


OWN_EXPORTS = {
    "csv": f"poi,time,lat,lon\n2,{UTC},30.27,-97.74",
    "swarm": {"count": 1, "items": [{"id": "c", "createdAt": UTC, "lat": 30.27, "lng": -97.74, "venue": {"id": "2"}}]},
    "android": {
        "semanticSegments": [
            *[{"startTime": UTC, "timelinePath": [{"point": "30.2°, -97.7°", "time": UTC}]}] * 3,
            {
                "startTime": UTC,
                "visit": {"topCandidate": {"placeId": 2, "placeLocation": {"latLng": "30.27°, -97.74°"}}},
            },
        ],
        "rawSignals": [{"position": {"LatLng": "30.2°, -97.7°", "timestamp": UTC}}],
    },
    "iphone": [{"startTime": UTC, "visit": {"topCandidate": {"placeID": "2", "placeLocation": "geo:30.27,-97.74"}}}],
    "takeout": {
        "timelineObjects": [
            {"activitySegment": {"duration": {"startTimestamp": UTC}}},
            {
                "placeVisit": {
                    "location": {"placeId": "2", "latitudeE7": 302700000, "longitudeE7": -977400000},
                    "duration": {"startTimestamp": UTC},
                }
            },
        ]
    },
}


@pytest.mark.parametrize("name", OWN_EXPORTS)
def test_one_persons_export(name, read, rows):
    content = OWN_EXPORTS[name] if name == "csv" else json.dumps(OWN_EXPORTS[name], indent=1)
    with pytest.raises(UptdnetError, match="one person's, give '--column user='"):
        read(content)
    assert rows(read(content, columns={"user": ""})) == [("me", "2", UTC, -300, 30.27, -97.74, "Austin", None)]


def test_unusual_columns_can_be_named_or_left_out(read):
    content = f"member_no,user,poi,time,lat,lon,category\n1,x,2,{UTC},30.27,-97.74,Bar"
    log = read(content, columns={"user": "Member No", "category": ""})
    assert (log.users.ids, log.places.categories.ids) == (["1"], [])


@pytest.mark.parametrize(
    ("file", "name", "count"),
    [("snap_gowalla.txt", "snap", 1000), ("snap_brightkite.txt", "brightkite", 6), ("tsmc2014_nyc.txt", "tsmc2014", 4)],
)
def test_real_samples(file, name, count, real_file):
    assert len(read_checkins(real_file(f"formats/{file}"), format=name)) == count


def test_real_samples_that_do_not_join_say_so(real_file):
    checkins, places = (real_file(f"formats/tist2015_{each}.txt") for each in ("checkins", "pois"))
    with pytest.raises(UptdnetError, match=r"no coordinates: 6.*under the same ids"):
        read_checkins(checkins, places=places, format="tist2015")


def test_washington_baltimore(washington_baltimore):
    log = washington_baltimore
    assert (len(log), len(log.users), len(log.places), len(log.places.categories)) == (28_465, 129, 8_418, 355)
    assert log.dropped == {"exact repeat": 985, "repeat within ten minutes": 143}
    assert set(log.offset.tolist()) == {-240, -300}  # Six rows of the file claim otherwise.
    assert sum("\ufffd" in category for category in log.places.categories.ids) == 2
    assert flows(log)[2] == {"home": "Washington", "city": "Baltimore", "users": 75, "pois": 1033, "checkins": 2350}


def test_gowalla(gowalla):
    assert (len(gowalla) + sum(gowalla.dropped.values()), len(gowalla.places.cities)) == (156_518, 239)
