import logging
import stat

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uptdnet import UptdnetError, read_checkins
from uptdnet.data.clock import SECOND

HEADER = "user,poi,time,lat,lon\n"
START = 1_700_000_000
GOOD = "".join(f"u{n},p,{START},38.72,-9.14\n" for n in range(80))
BAD = {
    "no user id": f",p,{START},38.72,-9.14",
    "no place id": f"u, ,{START},38.72,-9.14",
    "unreadable time": "u,p,=NOW(),38.72,-9.14",
    "unreadable coordinates": f"u,p,{START},about 38,-9.14",
    "impossible coordinates": f"u,p,{START},38.72,-914",
    "coordinates at 0,0": f"u,p,{START},0.0,0.0",
    "no coordinates": f"u,nowhere,{START},,",
    "malformed line": f"u,p,{START},38,72,-9,14",
}


def test_unusable_rows_are_counted_located_and_written(read, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    log = read(HEADER + GOOD + "\n" + "\n".join(BAD.values()), rejected=tmp_path / "rejected.csv")
    assert (len(log), log.dropped) == (80, dict.fromkeys(BAD, 1))
    assert "unreadable time: 1, first at line 85 of log.csv" in log.notes[0]
    assert "Read 88 rows and kept 80" in caplog.text
    written = pl.read_csv(tmp_path / "rejected.csv", infer_schema=False)
    assert written["line", "reason"].rows() == [(str(line), reason) for line, reason in enumerate(BAD, 83)]
    assert written.row(2) == ("log.csv", "85", "unreadable time", "u", "p", "'=NOW()", "38.72", "-9.14")
    assert stat.S_IMODE((tmp_path / "rejected.csv").stat().st_mode) == 0o600


def test_many_unusable_rows_stop_reading_but_are_still_written(read, tmp_path):
    content = HEADER + GOOD + "u,p,yesterday,38.72,-9.14\n" * 20
    with pytest.raises(UptdnetError, match=r"20 of 100 rows.*line 82.*'yesterday'.*--max-rejected 0.2 "):
        read(content, rejected=tmp_path / "rejected.csv")
    assert len(pl.read_csv(tmp_path / "rejected.csv")) == 20
    assert read(content, max_rejected=0.2).dropped == {"unreadable time": 20}
    with pytest.raises(UptdnetError, match="1 of 81 rows"):
        read(HEADER + GOOD + BAD["no user id"], max_rejected=0)


def test_the_rejected_file_never_replaces_an_input(write):
    path = write(HEADER + GOOD)
    with pytest.raises(UptdnetError, match="would overwrite"):
        read_checkins(path, rejected=path.parent / "." / path.name)
    assert path.read_text() == HEADER + GOOD


@pytest.mark.parametrize(
    ("city", "lat", "lon"), [("Washington", 38.9, -77.03), ("Tokyo", 35.68, 139.69), ("Rome", 41.9, 12.5)]
)
def test_swapped_coordinates_get_a_message(city, lat, lon, read):
    content = f"{HEADER}u,p,{START},{lon},{lat}"
    with pytest.raises(UptdnetError, match=r"look swapped.*--column 'lat=lon' --column 'lon=lat'"):
        read(content)
    assert read(content, columns={"lat": "lon", "lon": "lat"}).places.cities.ids == [city]


def test_coordinates_that_only_look_swapped_can_be_kept(read):
    log = read(f"{HEADER}u,p,{START},-77.03,38.9", columns={"lat": "lat"})
    assert log.places.cities.ids == ["Remote 77S 39E"]


def test_check_ins_a_second_apart_keep_their_order(read):
    log = read(HEADER + "".join(f"u,{poi},2024-01-01T00:00:0{n}Z,38.72,-9.14\n" for poi, n in ("a3", "c1", "b2")))
    assert [log.places.ids[place] for place in log.place] == ["c", "b", "a"]


def test_a_place_takes_its_category_from_its_earliest_row_that_has_one(read, rows):
    content = f"""user,poi,time,lat,lon,category
        c,p,{START + 2},38.72,-9.14,Pub
        a,p,{START},,,
        b,p,{START + 1},38.72,-9.14,n/a
        d,p,{START + 3},38.72,-9.14,Bar"""
    assert [row[4:] for row in rows(read(content))] == [(38.72, -9.14, "Lisbon", "Pub")] * 4


def test_a_table_of_places_adds_attributes_and_unvisited_places(read, write, rows):
    places = pl.DataFrame(
        {"id": [1, 2, 3], "lat": [38.72, 40.42, None], "lon": [-9.14, -3.7, None], "name": ["One", "Two", "Three"]}
    )
    for source in (places, write(places.write_csv(), "places.csv")):
        log = read(f"user,poi,time,category\nu,1,{START},Bar", places=source)
        assert rows(log) == [("u", "1", "2023-11-14T22:13:20Z", 0, 38.72, -9.14, "Lisbon", "Bar")]
        assert (log.places.name, log.places.cities.ids) == (["One", "Two"], ["Lisbon", "Madrid"])
        assert log.dropped == {}
        assert "Rows of places left out: no coordinates: 1" in log.notes[0]
    with pytest.raises(UptdnetError, match=r"unreadable coordinates: 3.*table of places"):
        read(f"user,poi,time\nu,1,{START}", places=places.with_columns(lat=pl.lit("north")))


def test_a_users_own_name_and_city_are_not_taken_for_the_places(travellers):
    homes = pl.col("city").first().over("user")
    log = read_checkins(travellers.with_columns(name="Person " + pl.col("user"), city=homes + " home"))
    assert set(log.places.name) == {None}
    assert log.places.cities.ids == ["Lisbon", "Madrid"]


def test_arrays_are_fit_for_compiled_code(log):
    kinds = {"user": np.int32, "place": np.int32, "time": np.int64, "offset": np.int32}
    place_kinds = {"lat": np.float64, "lon": np.float64, "city": np.int32, "category": np.int32, "zone": np.int32}
    for owner, expected in ((log, kinds), (log.places, place_kinds)):
        for name, kind in expected.items():
            array = getattr(owner, name)
            assert (array.dtype, array.flags.writeable, array.flags.c_contiguous) == (kind, True, True)


CITIES = {"10": "Porto", "9": "Lisbon", "b": "Lisbon", "É": "Porto"}
visits = st.lists(
    st.tuples(
        st.sampled_from(["007", "7", "NA"]),
        st.sampled_from(list(CITIES)),
        st.sampled_from([0, 1, 600, 601, 1200, 1802, 5000]),
        st.sampled_from(["Bar", "Pub", None]),
    ),
    min_size=1,
    max_size=25,
)


def frame(visits):
    records = [(user, poi, START + at, 38.72, -9.14, CITIES[poi], kind) for user, poi, at, kind in visits]
    return pl.DataFrame(records, ["user", "poi", "time", "lat", "lon", "venue_city", "category"], orient="row")


@given(visits)
def test_cleaning_follows_the_rule_and_accounts_for_every_row(visits):
    distinct = sorted({(user, at, poi) for user, poi, at, _ in visits})
    expected = [
        (user, at, poi)
        for before, (user, at, poi) in zip([None, *distinct], distinct, strict=False)
        if not (before and (before[0], before[2]) == (user, poi) and at - before[1] <= 600)
    ]
    log = read_checkins(frame(visits))
    kept = zip(log.user, log.time // SECOND - START, log.place, strict=True)
    assert [(log.users[user], at, log.places.ids[place]) for user, at, place in kept] == expected
    assert log.dropped.get("exact repeat", 0) == len(visits) - len(distinct)
    assert len(log) + sum(log.dropped.values()) == len(visits)
    assert log.places.ids.ids == sorted({poi for _, poi, _, _ in visits}, key=lambda poi: (CITIES[poi], poi))


@given(visits=visits, random=st.randoms())
def test_the_order_of_rows_changes_nothing(visits, random, rows):
    assert rows(read_checkins(frame(random.sample(visits, len(visits))))) == rows(read_checkins(frame(visits)))


@given(
    ids=st.lists(st.text("ab07,;\"\n\t' é", max_size=6).map(lambda text: f"<{text}>"), min_size=1, unique=True),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_id_survives_a_file(ids, separator, encoding, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(frame([(each, "9", 0, "Bar") for each in ids]).write_csv(separator=separator).encode(encoding))
    assert read_checkins(path).users.ids == sorted(ids)


@given(
    edits=st.lists(st.tuples(st.integers(0, 200), st.integers(0, 5), st.binary(max_size=3)), max_size=5),
    method=st.sampled_from(["write_csv", "write_ndjson"]),
)
def test_a_damaged_file_is_read_or_refused(edits, method, tmp_path_factory):
    content = bytearray(getattr(frame([("7", poi, 0, "Bar") for poi in CITIES]), method)().encode())
    for start, length, replacement in edits:
        content[start : start + length] = replacement
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(content)
    try:
        assert 1 <= len(read_checkins(path, max_rejected=1)) <= len(CITIES)
    except UptdnetError as error:
        assert "\n" not in str(error)


def test_the_rejected_file_replaces_only_an_earlier_one(read, tmp_path):
    other = tmp_path / "january.csv"
    other.write_text(HEADER + GOOD)
    with pytest.raises(UptdnetError, match="not a list of rejected rows"):
        read(HEADER + GOOD, rejected=other)
    assert other.read_text() == HEADER + GOOD
    for bad_rows in (0, 1, 2):
        read(HEADER + GOOD + f"{BAD['no user id']}\n" * bad_rows, rejected=tmp_path / "rejected.csv")
        assert len(pl.read_csv(tmp_path / "rejected.csv")) == bad_rows


def test_a_file_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~export.csv").write_text(HEADER + GOOD)
    assert len(read_checkins("~export.csv", rejected="rejected.csv")) == 80


def test_options_for_a_log_that_is_read_already_are_refused(log, travellers):
    assert read_checkins(log) is log
    for options in ({"places": travellers}, {"detect_cities": True}):
        with pytest.raises(UptdnetError, match="read already"):
            read_checkins(log, **options)
