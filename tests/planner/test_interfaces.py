"""The command gives the library's plan, and writes it for maps and calendars."""

import json
from datetime import datetime

import geojson
import icalendar
import pytest

import uptdnet

REQUEST = {"city": "Lisbon", "time": "2025-06-07T10:00", "stops": 3, "start": "hotel 0", "include": ["cafe 2"]}


@pytest.fixture(scope="module")
def file(lisbon, tmp_path_factory):
    uptdnet.fit(lisbon, "popular").save(path := tmp_path_factory.mktemp("plans") / "model.uptd")
    return path


def test_the_command_writes_json_geojson_and_icalendar(run, file, tmp_path):
    plan, files = uptdnet.load(file).plan(REQUEST), [tmp_path / f"day.{each}" for each in ("json", "geojson", "ICS")]
    options = [f"--{name}={value}" for name, value in (REQUEST | {"include": "cafe 2"}).items()]
    done = run("plan", file, *options, *(f"--output={each}" for each in files))
    assert done.stdout == f"{plan}\n" and "the start" in done.stdout
    assert json.loads(files[0].read_text()) == plan.to_dict()

    collection = geojson.loads(files[1].read_text())
    *points, route = collection.features
    assert collection.is_valid and [each.properties["poi"] for each in points] == ["hotel 0", *(s.poi for s in plan)]
    assert route.geometry.coordinates[1] == pytest.approx([plan[0].lon, plan[0].lat])

    events = icalendar.Calendar.from_ical(files[2].read_bytes()).walk("VEVENT")
    assert [(each.start, each.end) for each in events] == [
        (datetime.fromisoformat(each.arrive), datetime.fromisoformat(each.leave)) for each in plan
    ]
    assert sum(each["summary"].startswith("Chain; =1+1,") and "END:VEVENT" in each["summary"] for each in events) == 1


def test_a_file_of_requests_gets_a_line_each(run, file):
    lines = [json.dumps(REQUEST), "", json.dumps(REQUEST | {"include": ["gone"]})]
    done = run("plan", file, "--requests", "-", input="\n".join(lines))
    first, second = map(json.loads, done.stdout.splitlines())
    assert first == uptdnet.load(file).plan(REQUEST).to_dict() and second["field"] == "include"
    assert done.returncode == 1 and "1 of the requests failed" in done.stderr


def test_an_unknown_kind_of_output_is_refused(run, file, tmp_path):
    done = run("plan", file, "--city=Lisbon", "--stops=2", "--output", tmp_path / "day.kml")
    assert ".geojson, .ics" in done.stderr and not list(tmp_path.iterdir())
