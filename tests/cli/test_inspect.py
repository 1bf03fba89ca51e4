import json
import os
import re


def test_every_reading_option_reaches_the_reader(run, tmp_path):
    (tmp_path / "a.csv").write_text("member_no;poi;time\n007;1;01/02/2024 12:00\n007;2;never\n")
    (tmp_path / "b.csv").write_text("member_no;poi;time\n7;2;02/02/2024 12:00\n")
    (tmp_path / "places.csv").write_bytes(
        "id,lat,lon,city\n1,55.75,37.62,Арбат\n2,38.72,-9.14,Baixa\n".encode("cp1251")
    )
    options = "--places places.csv --column user=member_no --date-order dmy --timezone UTC --encoding cp1251"
    more = "--detect-cities --rejected rejected.csv --max-rejected 0.5 --json"
    # The machine's own zone and locale must change nothing.
    machine = os.environ | {"TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = run("inspect", "a.csv", "b.csv", *options.split(), *more.split(), cwd=tmp_path, env=machine)
    summary = json.loads(result.stdout)
    assert (summary["checkins"], summary["users"], summary["pois"]) == (2, 2, 2)
    assert (summary["first"], summary["last"]) == ("2024-02-01T12:00:00Z", "2024-02-02T12:00:00Z")
    assert (summary["cities"], summary["dropped"]) == ({"Lisbon": 1, "Moscow": 1}, {"unreadable time": 1})
    assert "Read 3 rows and kept 2" in result.stderr
    assert "a.csv,3,unreadable time" in (tmp_path / "rejected.csv").read_text()


def test_the_table_for_people(run, tmp_path):
    visits = [("a", 38.72, -9.14, "Lisbon\x1b[2J"), ("b", 38.72, -9.14, "Lisbon\x1b[2J"), ("c", 40.42, -3.7, "Madrid")]
    lines = [f"u,{poi},2024-01-01 12:00,{lat},{lon},{city}" for poi, lat, lon, city in visits]
    (tmp_path / "log.csv").write_text("\n".join(["user,poi,time,lat,lon,city", *lines]))
    shown = run("inspect", tmp_path / "log.csv", "--top", 1, "--encoding", "utf-8").stdout
    assert re.search(
        r"Home +Visited +Users +Places +Check-ins\n.*\nLisbon\S+ +Lisbon\S+ +1 +2 +2\n... and 1 more", shown
    )
    assert "3 times have no zone and were taken as local time at the place" in shown
    assert "\x1b" not in shown


def test_a_mistake_gets_one_message(run, tmp_path):
    (tmp_path / "log.txt").write_text("1\t2010-10-17T01:48:53Z\t39.7\t-104.9\t2\n")
    result = run("inspect", tmp_path / "log.txt")
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"Error: .*--format snap.*", result.stderr.splitlines()[-1])
    assert "Traceback" not in result.stderr
