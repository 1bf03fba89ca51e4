import json
import subprocess
import sys
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import uptdnet

TIME = "2025-07-01T12:00:00Z"
REQUESTS = [
    {"city": "Lisbon"},
    {"city": "madrid", "user": "u0", "k": 1000},
    {"near": {"lat": 38.74, "lon": -9.16}, "radius_km": 4, "user": "u1", "new_only": True},
    {"city": "Lisbon", "user": "nobody", "categories": ["Bar", "Pub"], "exclude": ["p1"]},
    {"city": "Lisbon", "history": [{"poi": "x", "time": "2025-06-30T10:00", "lat": 38.7, "lon": -9.1}] * 500},
]


@pytest.mark.parametrize("fields", REQUESTS)
def test_http_answers_as_python_does(server, model, fields):
    assert server.recommend(**fields, time=TIME).json() == model.recommend(**fields, time=TIME).to_dict()


def test_a_batch_keeps_its_order_and_goes_on_after_a_bad_request(server, model):
    good = [fields | {"time": TIME} for fields in REQUESTS]
    requests = [{"city": "Atlantis"}, *good[:2], {"city": "Lisbon", "k": 0}, 7, *good[2:]]
    responses = server.post("/v1/recommend/batch", json={"requests": requests}).json()["responses"]
    assert [each for each in responses if "error" not in each] == [model.recommend(each).to_dict() for each in good]
    faults = {number: each["field"] for number, each in enumerate(responses) if "error" in each}
    assert faults == {0: "city", 3: "k", 4: None}
    assert server.post("/v1/recommend/batch", json={"requests": []}).json() == {"responses": []}


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/v1/recommend", {"city": "Atlantis"}, "city"),
        ("/v1/recommend", {"city": "Lisbon", "k": 1001}, "k"),
        ("/v1/recommend", {"city": "Lisbon", "usr": "secret"}, "usr"),
        ("/v1/recommend", {"city": "Lisbon", "history": [{"poi": "secret", "time": "secret"}]}, "history.0.time"),
        ("/v1/recommend", {"near": {"lat": 0, "lon": 0}}, "near"),
        ("/v1/recommend", {"near": {"lat": float("nan"), "lon": 0}}, "near.lat"),
        ("/v1/recommend/batch", {"requests": "secret"}, "requests"),
        ("/v1/trail", {"city": "Lisbon", "time": "secret"}, "time"),
        ("/v1/places?limit=secret", None, "limit"),
        ("/v1/places?town=secret", None, "town"),
        ("/v1/backdrop", None, "city"),
        ("/v1/travellers?city=Atlantis", None, "city"),
    ],
)
def test_bad_input_is_named_and_not_echoed(server, path, body, field):
    reply = server.get(path) if body is None else server.post(path, content=json.dumps(body))
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert "secret" not in reply.text


@pytest.mark.parametrize("path", ["/v1/recommend", "/v1/recommend/batch", "/v1/trail"])
@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe", b"null", b'{"city": "\\ud800"}', b'"}:\\' * 9000])
def test_a_body_that_is_no_request_is_refused(server, path, body):
    reply = server.post(path, content=body)
    assert reply.status_code == 422
    assert reply.json()["error"].startswith("Invalid")


def test_wrong_routes_get_errors_of_the_same_shape(server):
    missing, wrong_method = server.get("/v2"), server.get("/v1/recommend")
    assert (missing.status_code, wrong_method.status_code, wrong_method.headers["allow"]) == (404, 405, "POST")
    assert missing.json().keys() == wrong_method.json().keys() == {"error", "field"}


def test_places_are_found_by_city_text_category_and_id(server, table, markup):
    def found(**query):
        return server.get("/v1/places", params=query).json()

    bars = table.filter(city="Madrid", category="Bar").group_by("poi").agg(pl.col("user").n_unique())
    listed = found(city="MADRID", category="bar")["places"]
    assert {place["poi"]: place["visitors"] for place in listed} == dict(bars.rows())
    assert [place["visitors"] for place in listed] == sorted(bars["user"], reverse=True)
    assert found(city="Madrid", q="BAR ", limit=1, offset=1) == {"total": len(listed), "places": listed[1:2]}
    assert [place["name"] for place in found(poi=[f"../{markup}", "unknown"])["places"]] == [markup]
    assert found(offset=10**30)["places"] == []


def test_travellers_are_listed_visitors_first(server, table):
    listed = server.get("/v1/travellers?city=Madrid").json()["travellers"]
    assert {each["user"] for each in listed} == set(table.filter(city="Madrid")["user"])
    order = [(each["home"] == "Madrid", -each["checkins"]) for each in listed]
    assert order == sorted(order)


def test_private_places_are_in_no_look_up_or_count(server, model, table):
    paths = ["/v1/cities", "/v1/places?limit=1000", "/v1/places?poi=private-home", "/v1/places?q=private"]
    paths += [f"/v1/{route}?city={city}" for route in ("backdrop", "travellers") for city in ("Lisbon", "Privateville")]
    for path in paths:
        assert "private" not in server.get(path).raise_for_status().text.lower()
    assert "Privateville" not in server.recommend(city="Privatevill").json()["error"]
    assert server.get("/v1/travellers?city=Privateville").json()["total"] == 0

    public_rows = int(model.index.public[model.log.place].sum())
    cities, info = server.get("/v1/cities").json()["cities"], server.get("/v1/model").json()
    assert public_rows <= len(model.log) - 6
    assert sum(city["checkins"] for city in cities) == info["checkins"] == public_rows
    assert sum(city["places"] for city in cities) == info["pois"] == model.index.public.sum()


def test_a_trail_shows_only_the_travellers_own_private_places(server):
    def trail(**request):
        return server.post("/v1/trail", json={"city": "Lisbon", **request}).json()

    own = trail(user="u0")
    assert {stop["poi"] for stop in own["stops"] if stop["private"]} == {"private-home", "private-haunt"}
    assert "private" not in json.dumps(own["taste"])
    guessed = [{"poi": "private-haunt", "time": TIME}, {"poi": "private-retreat", "time": "2025-07-02T12:00Z"}]
    for user in (None, "u6"):
        assert not any(stop["private"] for stop in trail(user=user, history=guessed)["stops"])
    assert trail(history=guessed[1:])["home"] is None


def test_a_trail_joins_sent_stops_and_compares_tastes(server, table):
    sent = {"poi": "x", "time": TIME, "lat": 40.42, "lon": -3.7, "name": "Kiosk"}
    trail = server.post("/v1/trail", json={"city": "Madrid", "user": "u1", "history": [sent]}).json()
    rows = table.filter(user="u1", city="Madrid").sort("time")
    assert [stop["poi"] for stop in trail["stops"]] == [*rows["poi"], "x"]
    shares = dict(rows["category"].value_counts(normalize=True).rows())
    assert trail["taste"][0]["here"] == pytest.approx(max(shares.values()))


def test_without_categories_taste_is_by_time_of_day(table, own_file, start):
    uptdnet.fit(table.drop("category"), "habit").save(own_file)
    trail = start().post("/v1/trail", json={"city": "Madrid", "user": "u1"}).json()
    assert trail["taste_by"] == "time of day"
    assert sum(each["here"] for each in trail["taste"]) == pytest.approx(1)


def test_no_import_lands_on_a_request(model_file):
    script = """
import json, pathlib, sys
from uptdnet.server.served import Metrics, ServedModel
model = ServedModel(pathlib.Path(sys.argv[1]), None, Metrics(), None).current.recommender
before = set(sys.modules)
for request in json.load(sys.stdin):
    model.recommend(request).to_json()
print(sorted({name for name in set(sys.modules) - before if "tzdata" not in name} | before & {"polars", "torch"}))
"""
    abroad = {"city": "Lisbon", "history": [{"poi": "x", "time": "2025-06-30T10:00", "lat": 35.7, "lon": 139.7}]}
    command = [sys.executable, "-c", script, model_file]
    assert subprocess.check_output(command, input=json.dumps([*REQUESTS, abroad]), text=True) == "[]\n"


MOMENTS = st.datetimes(datetime(1900, 1, 1), datetime(2999, 12, 31)).map(datetime.isoformat)
POSITIONS = st.fixed_dictionaries({"lat": st.floats(-90, 90), "lon": st.floats(-180, 180)})
CHECKINS = st.builds(
    dict.__or__,
    st.fixed_dictionaries(
        {"poi": st.sampled_from(["p1", "p70", "private-home", "x", ""]), "time": MOMENTS},
        optional={"city": st.sampled_from(["Lisbon", "Atlantis"]), "category": st.text(), "name": st.text()},
    ),
    POSITIONS | st.just({}),
)


@given(st.sampled_from([None, "u0", ""]), MOMENTS, st.lists(CHECKINS, max_size=6), POSITIONS | st.none())
def test_any_valid_request_gets_valid_json(server, user, time, history, near):
    """Schemathesis seldom guesses a city, so it stops short of this."""
    request = {"city": "Lisbon", "user": user, "time": time, "history": history, "near": near, "k": 100}
    for path in ("/v1/recommend", "/v1/trail"):
        answer = json.loads(server.post(path, json=request).raise_for_status().text, parse_constant=pytest.fail)
        assert answer["city"] == "Lisbon"


def test_schemathesis_finds_no_fault(start, token, tmp_path):
    locked = start("--store", tmp_path / "live.db", token=token)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{locked.url}/openapi.json", f"--checks={checks}"]
    command += ["--header", f"Authorization: Bearer {token}", "--max-examples=15", "--seed=1", "--no-color"]
    command += ["--phases=examples,coverage,fuzzing", "--suppress-health-check=all"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 14" in done.stdout
    assert "ERROR" not in locked.log
