"""What the table of places, and the log, say about a place."""

import json
from datetime import timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from uptdnet import UptdnetError, read_checkins
from uptdnet.index.summary import summarise

START = 1_700_000_000


def visits(pairs="1a 1b 1c 2a 2b 2c", **columns):
    """A log in Lisbon, a day a row. Each pair is a user and a place."""
    users, pois = zip(*pairs.split(), strict=True)
    times = [START + 86_400 * day for day in range(len(users))]
    return pl.DataFrame({"user": users, "poi": pois, "time": times, "lat": 38.72, "lon": -9.14} | columns)


def table(**columns):
    return pl.DataFrame({"id": list("abc")} | columns)


def columns_of(log):
    return {
        title: [values[number] if number >= 0 else None for number in numbers]
        for title, (values, numbers) in log.places.columns.items()
    }


def categories_of(log):
    places = log.places
    found = [[places.categories[first]] if first >= 0 else [] for first in places.category]
    for place, category in places.other_categories.T:
        found[place].append(places.categories[category])
    return found


def test_places_in_a_table_are_listed_and_all_can_be_declared_so(write, run):
    log = read_checkins(visits(), places=write("id\nb\n"))
    assert log.places.listed.tolist() == [False, True, False]
    assert not read_checkins(visits()).places.listed.any()
    assert read_checkins(visits(), all_public=True).places.listed.all()
    assert read_checkins(log, all_public=True).places.listed.all()
    assert log.places.listed.tolist() == [False, True, False]
    assert run("inspect", write(visits().write_csv()), "--all-public").returncode == 0


@pytest.mark.parametrize(
    ("yes", "no"), [(True, False), (1, 0), (1.0, 0.0), ("t", "f"), (" Yes", "NO"), ("WAHR", "FALSCH"), ("Y", "n")]
)
def test_true_and_false_as_people_spell_them(yes, no, write):
    given = table(is_private=[yes, no, None], Closed=[no, yes, None])
    for source in (given, given.to_pandas(), write(given.write_csv()), write(given.write_ndjson(), "places.json")):
        places = read_checkins(visits(), places=source).places
        assert (places.private.tolist(), places.closed.tolist(), places.columns) == ([1, 0, -1], [0, 1, 0], {})
        assert places.private.dtype == np.int8


def test_the_table_outranks_the_log_and_any_true_row_wins():
    log = visits(venue_private=[True, False, False, False, False, True], closed=[None, None, None, None, True, False])
    places = read_checkins(log).places
    assert (places.private.tolist(), places.closed.tolist()) == ([1, 0, 1], [False, True, False])
    assert read_checkins(log, places=table(private=[False, True, None])).places.private.tolist() == [0, 1, 1]
    twice = [table(private=[True, False, None]), table(private=[False, True, False])]
    assert read_checkins(visits(), places=twice).places.private.tolist() == [1, 1, 0]


def test_a_privacy_value_is_never_passed_over(write):
    with pytest.raises(UptdnetError, match=r"'friends' as private, at line 3 of log.csv.*true or false.*private=\."):
        read_checkins(visits(), places=write("id,private\na,no\nb,friends\nc,friends\n"))
    with pytest.raises(UptdnetError, match="'2' as private"):
        read_checkins(visits(private=2))
    unusable = table(private=[True, False, True], lat=["north", "north", "38.72"], lon=-9.14)
    assert read_checkins(visits(), places=unusable, max_rejected=1).places.private.tolist() == [1, -1, 1]
    log = visits(private=[True, *[None] * 5], time=[0, *[START] * 5])
    assert read_checkins(log).places.private.tolist() == [1, -1, -1]
    named = read_checkins(log, places=table(shown=["public", "private", None]), columns={"private": "shown"})
    assert named.places.private.tolist() == [0, 1, -1]
    late = "".join(json.dumps({"id": n}) + "\n" for n in range(10_001)) + '{"id": "b", "private": true}'
    assert read_checkins(visits(), places=write(late)).places.private.tolist() == [-1, 1, -1]


@pytest.mark.parametrize(
    ("flags", "believed", "insisted"),
    [
        ("100100", [1, 0, 0], [1, 0, 0]),  # the place's
        ("100000", [1, -1, -1], [1, 0, 0]),  # the check-in's
        ("000000", [-1, -1, -1], [0, 0, 0]),  # an export of the check-ins that are not private
        ("---000", [-1, -1, -1], [0, 0, 0]),  # the member's
    ],
)
def test_a_logs_not_private_counts_only_where_it_is_the_places(flags, believed, insisted, caplog):
    log = visits(private=list(flags))
    assert read_checkins(log).places.private.tolist() == believed
    assert ("--column 'private=private'" in caplog.text) == (believed != insisted)
    assert read_checkins(log, columns={"private": "private"}).places.private.tolist() == insisted


def test_kinds(caplog):
    log = read_checkins(visits(kind=["work", None, "Home"] * 2), places=table(Kind=["FOOD", " sights", None]))
    assert columns_of(log) == {"kind": ["food", "sights", "home"]}
    for slip, nearest in (("sight", "sights"), ("Fod", "food")):
        with pytest.raises(UptdnetError, match=rf"'{slip}' as kind.*nearest kinds are: {nearest}"):
            read_checkins(visits(), places=table(kind=[slip, None, None]))
    with pytest.raises(UptdnetError, match="'museum' as kind"):
        read_checkins(visits(), places=table(kind=["food", "drink", "museum"]))
    assert not caplog.text


def test_columns_that_only_share_a_name_are_left_out(caplog):
    other = table(kind=["node", "way", "other"], closed=["Mondays", "Sundays", None])
    log = read_checkins(visits(kind="checkin"), places=other)
    assert (columns_of(log), log.places.closed.any()) == ({}, False)
    assert caplog.text.count("so it was not used") == 3
    with pytest.raises(UptdnetError, match="'node' as kind"):
        read_checkins(visits(), places=other, columns={"kind": "kind"})
    assert columns_of(read_checkins(visits(), places=other, columns={"kind": "", "closed": ""})) == {}


def test_opening_hours_are_kept_as_given(caplog):
    hours = ["Mo-Fr 09:00-18:00; Sa 10:00-02:00", "when we feel like it", "when we feel like it"]
    assert columns_of(read_checkins(visits(), places=table(opening_hours=hours))) == {"opening_hours": hours}
    assert "opening hours of 2 places cannot be read" in caplog.text


def test_other_columns_of_the_table_are_kept_as_text_and_those_of_the_log_never(write):
    flat = table(**{"Price level": [2.0, 2.5, None], "wifi": [True, False, None], "zip": ["007", "7", "x"]})
    shapes = flat.with_columns(wkt=pl.lit("POINT (-9.14 38.72)"), ewkb=pl.lit("0101000020E6100000" + "3F" * 16))
    nested = shapes.with_columns(tags=["x", "y"], owner=pl.struct(mail=pl.lit("a@example.org")))
    binary = nested.with_columns(geometry=pl.lit(b"\1\1\0\0"))
    files = [shapes.to_pandas().to_csv(), nested.write_ndjson()]
    for source in (binary, binary.to_pandas(), *(write(each, f"{n}.txt") for n, each in enumerate(files))):
        log = read_checkins(visits(email="ann@example.org"), places=source)
        assert columns_of(log) == {
            "Price level": ["2", "2.5", None],
            "wifi": ["true", "false", None],
            "zip": ["007", "7", "x"],
        }


def test_no_type_of_another_column_stops_reading():
    odd = table(stay=timedelta(minutes=90), fee=Decimal("2.000"))
    assert columns_of(read_checkins(visits(), places=odd)) == {"fee": ["2"] * 3, "stay": ["1h 30m"] * 3}
    sparse = table(floor=[1, 0, 0]).to_pandas().astype({"floor": "Sparse[int]"})
    assert columns_of(read_checkins(visits(), places=sparse)) == {"floor": ["1", "0", "0"]}


def test_cells_that_read_like_titles_are_not_the_header(write):
    log = read_checkins(visits(), places=write("id,access,state\na,private,closed\nb,open,open\n"))
    assert columns_of(log) == {"access": ["private", "open", None], "state": ["closed", "open", None]}


@pytest.mark.parametrize("city", [{}, {"city": "Lisbon"}])
def test_a_city_may_have_places_and_no_visits(city):
    log = read_checkins(visits(**city), places=pl.DataFrame({"id": [1, 2], "lat": 60.17, "lon": 24.94}))
    assert log.places.city_zones == ["Europe/Helsinki", "Europe/Lisbon"]
    assert summarise(log)["cities"] == {"Lisbon": 6, "Helsinki": 0}


def test_helsinki(real_file):
    log = read_checkins(
        real_file("data/Foursquare_Washington_Baltimore.csv"), places=real_file("data/helsinki_places.csv")
    )
    assert (summarise(log)["cities"]["Helsinki"], log.places.listed.sum()) == (0, 1149)
    assert np.count_nonzero(log.places.columns["opening_hours"].numbers >= 0) == 516
    assert any("opening hours of 10 places" in note for note in log.notes)


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        (r'["Caf\u00e9, Bar", "Gym \/ Pool", null, "\ud83c\udf7a"]', ["Café, Bar", "Gym / Pool", "🍺"]),
        (r"""[u'Caf\xe9', "Doctor's Office", 'Joe\'s']""", ["Café", "Doctor's Office", "Joe's"]),
        ("['Pub' 'Bar']", ["Pub", "Bar"]),
        ("('Pub', 'Bar')", ["Pub", "Bar"]),
        ("[{'url': '/1', 'name': 'Pub'}, {'url': '/2', 'name': 'Bar'}]", ["Pub", "Bar"]),
        ('{"Sports Bar, Big",Nightlife,NULL}', ["Sports Bar, Big", "Nightlife"]),
        ("{}", []),
        ("Pub; Bar;;Pub", ["Pub", "Bar"]),
        ("Pub, Big|Arts &amp; Crafts", ["Pub, Big", "Arts &amp; Crafts"]),
        ("Food, Beer, Wine & Spirits, Coffee & Tea", ["Food", "Beer, Wine & Spirits", "Coffee & Tea"]),
        ("pub,wine bar", ["pub", "wine bar"]),
        ("Café, Coffee, and Tea House", None),
        ("Bakery, Café, Coffee, and Tea House, Pub", ["Bakery", "Café, Coffee, and Tea House", "Pub"]),
        ("Gym / Fitness Center", None),
        ("Residential Building (Apartment, Condo)", None),
        ("Negozi di skateboard, snowboard ecc.", None),
    ],
)
def test_the_categories_in_a_cell(cell, names):
    assert categories_of(read_checkins(visits("1a", category=cell))) == [[cell] if names is None else names]


def test_columns_of_lists(write):
    lists = [["Pub", "Bar, Big"], [], ["Zoo, Small"]]
    records = table(categories=[[{"name": name} for name in names] for names in lists])
    for given in (table(categories=lists), records):
        for source in (given, given.to_pandas(), write(given.write_ndjson())):
            assert categories_of(read_checkins(visits(), places=source)) == lists


def test_no_rows_residence_is_lost():
    log = visits(category=["Pub", "Zoo", "Bar", "Gym; Home (private)", "Park", "Apartment"], time=[START] * 5 + [0])
    assert categories_of(read_checkins(log)) == [["Pub", "Home (private)"], ["Zoo"], ["Bar", "Apartment"]]
    listing = pl.DataFrame({"id": list("aab"), "category": ["Spa", "Café", None]})
    assert categories_of(read_checkins(log, places=listing))[:2] == [["Spa", "Café", "Home (private)"], ["Zoo"]]


@pytest.mark.parametrize(
    ("pairs", "names", "towns"),
    [
        ("1a", "Ann", "Porto"),
        ("1a 1b 1c", "Ann Ann Ann", "Smallville Smallville Smallville"),
        ("1a 2b 3c", "Ann Bob Cy", "Porto Braga Faro"),
        ("1a 2a 1b", "Ann Bob Ann", "Lisbon Sintra Lisbon"),
        ("1a 1b 1c", "Ann Ann Anne", "Lisbon Lisbon Porto"),
        ("1a 1b 1c 2a 2b 2c 3a 3d", "Ann Ann Anne Bob Bob Bob Cy Cy", "Porto Porto Faro Braga Braga Braga Faro Faro"),
    ],
)
def test_a_members_name_and_town_never_become_a_places(pairs, names, towns, caplog):
    log = visits(pairs, name=names.split(), city=towns.split())
    places = read_checkins(log).places
    assert (set(places.name), places.cities.ids) == ({None}, ["Lisbon"])
    assert "--column 'name=name'" in caplog.text
    assert "--column 'city=city'" in caplog.text
    assert read_checkins(log, columns={"name": "name"}).places.name[0] == "Ann"
    assert read_checkins(log.rename({"name": "venue_name"})).places.name[0] == "Ann"


def test_a_large_log_in_which_some_members_move_and_marry(travellers):
    changed = pl.col("user").is_in(["u1", "u2", "u3", "u4"]) & (pl.col("time").dt.month() > 6)
    own = {
        "name": pl.when(changed).then(pl.lit("Mrs ") + pl.col("user")).otherwise("user"),
        "city": pl.when(changed).then(pl.lit("Faro")).otherwise(pl.col("city").first().over("user") + " Hills"),
    }
    places = read_checkins(travellers.with_columns(**own)).places
    assert (set(places.name), places.cities.ids) == ({None}, ["Lisbon", "Madrid"])


def test_a_small_logs_names_and_cities_are_kept_where_its_rows_bear_them_out(caplog):
    assert read_checkins(visits("1a 1b 2a", name=["Zoo", "Pub", "Zoo"], city="Lisbon")).places.name == ["Zoo", "Pub"]
    assert read_checkins(visits("1a 2a 3b 4b 5b", city="Our Area")).places.cities.ids == ["Our Area"]
    assert not caplog.text
