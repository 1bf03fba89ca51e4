"""One place id at two far-apart positions never passes in silence."""

import polars as pl
import pytest

from uptdnet import UptdnetError, fit, read_checkins
from uptdnet.index.summary import summarise

START = 1_700_000_000
CITIES = {"rome": (41.89, 12.49), "oslo": (59.91, 10.75), "ostia": (41.80, 12.40)}


def places(city):
    lat, lon = CITIES[city]
    return pl.DataFrame({"poiID": [1, 2, 3], "poiCat": ["Home", "Park", "Zoo"], "poiLat": lat, "poiLon": lon})


def visits(city):
    return pl.DataFrame({"userID": city, "poiID": [1, 2, 3, 1], "startTime": [START + 86_400 * n for n in range(4)]})


def located(city):
    return visits(city).join(places(city), on="poiID")


def whereabouts(log):
    return {(log.users[user], log.places.lat[place]) for user, place in zip(log.user, log.place, strict=True)}


@pytest.mark.parametrize("name", ["{what}-{city}.csv", "{city}/{what}.csv", "{city}{What}.csv"])
@pytest.mark.parametrize("other", ["oslo", "ostia"])
def test_each_citys_visits_go_with_its_own_places(name, other, tmp_path):
    def saved(table, city):
        path = tmp_path / name.format(what=table.__name__, What=table.__name__.title(), city=city)
        path.parent.mkdir(exist_ok=True)
        table(city).write_csv(path)
        return path

    log = read_checkins(
        [saved(visits, other), saved(visits, "rome")], places=[saved(places, "rome"), saved(places, other)]
    )
    assert whereabouts(log) == {(city, CITIES[city][0]) for city in ("rome", other)}
    assert (len(log), len(log.places), log.places.categories.ids) == (8, 6, ["Home", "Park", "Zoo"])
    assert "Rome/1" in log.places.ids.ids
    assert not any("UTF-8" in note for note in log.notes)


def test_logs_with_coordinates_need_no_names_and_parts_of_one_city_stay_together():
    log = read_checkins([located("rome"), located("oslo"), located("rome").with_columns(userID=pl.lit("too"))])
    assert log.places.ids.ids == [f"{city}/{n}" for city in ("Oslo", "Rome") for n in (1, 2, 3)]
    assert read_checkins([located("rome"), located("rome")]).places.ids.ids == ["1", "2", "3"]


def test_files_that_cannot_be_paired_are_refused():
    with pytest.raises(UptdnetError, match=r"'1', '2', '3' stand for different places.*Rome.*Oslo.*files alike"):
        read_checkins([visits("rome"), visits("oslo")], places=[places("rome"), places("oslo")])


@pytest.mark.parametrize(
    ("log", "table"),
    [
        (pl.concat([located("rome"), located("oslo")]), None),
        (visits("rome"), pl.concat([places("rome"), places("oslo")])),
        (located("rome"), places("oslo")),
    ],
)
def test_many_ids_at_two_positions_are_refused_until_the_user_insists(log, table, caplog):
    with pytest.raises(UptdnetError, match=r"3 place ids, such as '1'.*over 25 km apart.*--column 'lat=poiLat'"):
        read_checkins(log, places=table)
    assert len(read_checkins(log, places=table, columns={"lat": "poiLat"}).places) == 3
    assert "over 25 km apart" in caplog.text


def test_a_model_files_places_are_not_moved_to_another_city(tmp_path):
    fit(located("rome"), model="habit").save(model := tmp_path / "rome.uptd")
    with pytest.raises(UptdnetError, match=r"over 25 km apart: rows of rome\.uptd"):
        read_checkins([model, visits("oslo")], places=places("oslo"))
    both = [located("rome"), located("oslo")]
    fit(both, model="habit").save(model)
    log = read_checkins([model, *(each.with_columns(userID=pl.lit("new")) for each in both)], shift_hours=1)
    assert (len(log), len(log.places), log.time.min()) == (16, 6, START * 10**6)


def test_one_id_at_two_positions_is_named(caplog):
    mirrored = places("rome")[1].with_columns(-pl.col("poiLon"))
    read_checkins(visits("rome"), places=pl.concat([places("rome"), mirrored]))
    assert "1 place ids, such as '2'" in caplog.text


def test_flickr(real_file):
    logs, tables = (
        [real_file(f"data/flickr/{n}-{city}.csv") for city in ("Edin", "Glas", "Osak")] for n in ("traj", "poi")
    )
    alone = [summarise(read_checkins(log, places=table))["cities"] for log, table in zip(logs, tables, strict=True)]
    assert summarise(read_checkins(logs, places=tables))["cities"] == alone[0] | alone[1] | alone[2]


def test_a_row_without_a_place_id_among_several_files_is_only_dropped():
    gap = located("rome").with_columns(pl.when(pl.col("poiID") != 2).then("poiID"))
    assert read_checkins([gap, located("rome").with_columns(userID=pl.lit("bo"))]).dropped == {"no place id": 1}
