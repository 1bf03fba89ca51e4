"""A model file as a log."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import uptdnet
from uptdnet import UptdnetError, read_checkins
from uptdnet.data.stored import fingerprint, log_from, read_file

OLD_FILES = sorted((Path(__file__).parents[1] / "recommender" / "formats").glob("*.uptd"))
PLACES = pl.DataFrame(
    {
        "id": ["p1", "p2", "unvisited"],
        "lat": [None, None, 60.17],
        "lon": [None, None, 24.94],
        "categories": [["Pub, Big", "Zoo"], ["Apartment"], None],
        "private": [True, False, None],
        "closed": [None, True, None],
        "kind": ["food", None, None],
        "opening_hours": ["24/7", None, None],
        "price": [1, 2, None],
    }
)


@pytest.fixture(scope="module")
def stored(travellers):
    return read_checkins(travellers.with_columns(offset=pl.when(user="u0").then(330)), places=PLACES)


@pytest.fixture(scope="module")
def file(stored, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "any name"
    uptdnet.fit(stored, "habit").save(path)
    return path


def test_gives_back_the_stored_log(file, stored, tmp_path):
    assert fingerprint(read_checkins(file)) == fingerprint(stored)
    # An option takes it through the whole of reading, which must change nothing either.
    assert fingerprint(read_checkins(str(file), rejected=tmp_path / "rejected.csv")) == fingerprint(stored)
    assert fingerprint(read_checkins([file, file])) == fingerprint(stored)


@pytest.mark.parametrize("path", OLD_FILES, ids=lambda path: path.stem)
def test_an_old_files_places_can_be_declared_public(path, rows):
    log = read_checkins(path)
    assert fingerprint(log) == fingerprint(log_from(read_file(path)[1]))
    assert read_checkins(path, all_public=True).places.listed.all()
    declared = read_checkins(path, places=pl.DataFrame({"id": log.places.ids.ids[:2]}))
    assert rows(declared) == rows(log)
    assert declared.places.listed.tolist() == [True, True, *log.places.listed[2:]]


def test_a_table_of_places_outranks_the_file(file):
    changes = pl.DataFrame(
        {"id": ["p1", "p2"], "private": [False, None], "closed": [None, False], "category": "Spa", "price": [3, None]}
    )
    places = read_checkins(file, places=changes).places
    both = places.ids.numbers(["p1", "p2"])
    assert (places.private[both].tolist(), places.closed.any(), places.listed.sum()) == ([0, 0], False, 3)
    assert [places.columns["price"].values[each] for each in places.columns["price"].numbers[both]] == ["3", "2"]
    assert [places.categories[each] for each in (*places.category[both], *places.other_categories[1])] == [
        "Spa",
        "Spa",
        "Apartment",
    ]
    assert set(read_checkins(file, columns={"name": ""}, detect_cities=True).places.name) == {None}


def test_further_logs_can_stand_beside_it(travellers, log, tmp_path, write):
    rows = travellers.sort("time")
    uptdnet.fit(rows[:2000], "habit").save(tmp_path / "early.uptd")
    later = write(rows[1500:].rename({"user": "member_no"}).write_csv())
    joined = read_checkins([tmp_path / "early.uptd", later], columns={"user": "member_no"})
    assert (fingerprint(joined), joined.dropped["exact repeat"]) == (fingerprint(log), 500)


def test_a_cut_off_file_is_refused(file, write):
    with pytest.raises(UptdnetError, match="cut off"):
        read_checkins(write(file.read_bytes()[:-9]))


def test_commands_take_it_and_need_no_pytorch(run):
    path = next(path for path in OLD_FILES if path.stem == "1-uptdnet")
    assert json.loads(run("inspect", path, "--all-public", "--json").stdout)["checkins"] == len(read_checkins(path))
    code = "import sys, uptdnet; uptdnet.read_checkins(sys.argv[1]); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, path], check=False).returncode == 0
