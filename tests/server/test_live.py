"""Writes to a real server."""

import json
import os
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx
import psutil
import pytest

import uptdnet

ASK = {"city": "Madrid", "time": "2026-04-01T12:00:00Z", "mode": "checkin", "k": 1000}
CAFE = {"poi": "cafe", "lat": 40.42, "lon": -3.7, "category": "Café"}
CLOSE = {"connection": "close"}  # so that the next request may reach another worker


def visit(user, number=0, **place):
    time = datetime(2025, 7, 1, tzinfo=UTC) + timedelta(hours=number)
    return {"user": user, "poi": "p61", "time": time.isoformat()} | place


def send(server, *checkins, **more):
    return server.post("/v1/checkins", json={"checkins": checkins} | more, headers=CLOSE)


def ask(server, **fields):
    return server.post("/v1/recommend", json=ASK | fields, headers=CLOSE).json()


def listed(server, **fields):
    return [each["poi"] for each in ask(server, **fields)["recommendations"]]


@pytest.mark.parametrize("route", ["checkins", "places", "forget"])
def test_without_a_store_a_write_names_the_option(server, route):
    reply = server.post(f"/v1/{route}", json={})
    assert (reply.status_code, "--store" in reply.json()["error"]) == (409, True)


def test_each_kind_of_write_counts_in_the_next_request_on_any_worker_and_soon_on_a_replica(start, store, own_file):
    server, replica = start("--workers=2", "--store", store), start("--store", store)
    for number in range(30):
        position = {} if number % 2 else {"lat": 40.4, "lon": -3.7}
        assert send(server, visit("ann", number, poi=f"new{number // 2}", **position)).json()["accepted"] == 1
        assert ask(server, user="ann")["checkins"] == number + 1
    for closed in True, False, True:
        assert server.post("/v1/places", json={"places": [{"poi": "p62", "closed": closed}]}).status_code == 200
        assert {"p62" in listed(server) for _ in range(6)} == {not closed}
    send(server, visit("bo", poi="louvre", lat=48.86, lon=2.34, category="Art Museum"))
    assert all(listed(server, city="Paris") == ["louvre"] for _ in range(6))
    send(server, visit("bo", 50, **CAFE), wait=True)
    assert all("cafe" in listed(server) for _ in range(6))

    assert server.post("/v1/forget", json={"user": "u0"}).status_code == 200
    for _ in range(6):
        assert ask(server, user="u0") == ask(server, user="nobody")
        assert '"u0"' not in server.get("/v1/travellers?city=Lisbon", headers=CLOSE).text
        assert server.post("/v1/trail", json={"city": "Lisbon", "user": "u0"}).json()["stops"] == []

    send(server, *(visit(user, 60, poi="new0") for user in ("cy", "di", "ed")))
    request = ASK | {"user": "ann"}
    expected = json.loads(uptdnet.load(own_file, store=store).recommend(request).to_json())
    for each in server, replica:
        each.wait_for(lambda each=each: ask(each, **request) == expected and "new0" in listed(each))
        assert each.log == ""


def test_a_bad_row_is_named_and_a_bad_body_refused(start, tmp_path):
    server = start("--store", tmp_path / "live.db")
    reply = send(server, visit("ann"), visit("ann", 1, poi="unheard-of"), visit("ann", 2, time="soon"))
    assert (reply.status_code, reply.json()["accepted"]) == (200, 1)
    assert [each["field"] for each in reply.json()["rejected"]] == ["checkins.1.poi", "checkins.2.time"]
    reply = send(server, visit(None))
    assert (reply.status_code, reply.json()["field"], len(reply.json()["rejected"])) == (422, "checkins.0.user", 1)
    assert send(server).json() == {"accepted": 0, "rejected": [], "notes": []}
    assert [server.metric("uptdnet_rows_written_total", outcome=each) for each in ("accepted", "rejected")] == [1, 3]
    for route, body in ("checkins", b"[]"), ("places", b'{"places": [{"poi": 1e400}]}'), ("forget", b'{"user": ""}'):
        assert server.post(f"/v1/{route}", content=body).status_code == 422
    assert send(server, *[{}] * 50_001).json()["field"] == "checkins"
    hours = server.post("/v1/places", json={"places": [{"poi": "p61", "opening_hours": "whenever"}]})
    assert "cannot be read" in hours.json()["notes"][0]
    assert (
        server.post("/v1/forget", json={"user": "u0"}, headers={"origin": "http://elsewhere.test"}).status_code == 403
    )
    assert server.log == ""


def test_a_swap_neither_drops_a_write_nor_counts_it_twice_nor_brings_back_a_user(start, make_store, own_file, model):
    server = start("--store", store := make_store())
    server.post("/v1/forget", json={"user": "u1"})
    send(server, visit("ann", **CAFE))
    newer = uptdnet.fit(uptdnet.read_checkins(own_file, store=store), "habit")
    sent = count(1)
    for swapped in newer, model:
        swapped.save(own_file)
        while True:
            send(server, visit("ann", number := next(sent), poi="cafe"))
            answer = ask(server, user="ann")
            assert (answer["checkins"], ask(server, user="u1")["known_user"]) == (number + 1, False)
            if answer["model"] == swapped.id:
                break


def test_no_acknowledged_write_is_lost_to_kill_9(start, store, own_file):
    numbers, acknowledged = count(), []

    def keep_writing(server):
        try:
            while send(server, visit(user := f"w{next(numbers)}")).status_code == 200:
                acknowledged.append(user)
        except httpx.TransportError:
            return

    for round_ in 1, 2:
        server = start("--store", store)
        with ThreadPoolExecutor(3) as pool:
            pool.map(keep_writing, [server] * 3)
            server.wait_for(lambda least=50 * round_: len(acknowledged) > least)
            os.kill(server.process.pid, signal.SIGKILL)
    assert set(acknowledged) <= set(uptdnet.load(own_file, store=store).log.users.ids)


def test_with_the_database_down_writes_fail_clearly_and_answers_go_on(start, postgres, own_file, table):
    server = start("--store", postgres.new_database())
    send(server, visit("ann"))
    assert ask(server, user="ann")["checkins"] == 1
    postgres.stop()
    try:
        for reply in send(server, visit("ann", 1)), send(server, visit("ann", 1, poi="unheard-of")):
            assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
            assert "the store postgresql://127.0.0.1" in reply.json()["error"]
        (newer := uptdnet.fit(table, "popular")).save(own_file)
        server.wait_for(lambda: server.metric("uptdnet_model_swaps_total", outcome="failed"))
        assert (ask(server, user="ann")["checkins"], server.metric("uptdnet_store_up")) == (1, 0)
    finally:
        postgres.start()
    assert send(server, visit("ann", 1)).status_code == 200
    server.wait_for(lambda: ask(server)["model"] == newer.id)
    assert ask(server, user="ann")["checkins"] == 2
    assert not any(secret in server.log + reply.text for secret in (postgres.password, "ann'", "Traceback"))


def test_with_the_disk_full_writes_fail_clearly_and_answers_go_on(start, tmp_path):
    server = start("--store", tmp_path / "live.db")
    send(server, visit("ann"))
    process, batch = psutil.Process(server.process.pid), [visit("bo", number) for number in range(3000)]
    process.rlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    reply = send(server, *batch)
    assert (reply.status_code, "Cannot write to the store" in reply.json()["error"]) == (503, True)
    assert [ask(server, user=user)["checkins"] for user in ("ann", "bo")] == [1, 0]
    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert send(server, *batch).status_code == 200
    assert ask(server, user="bo")["checkins"] == 3000


def test_a_write_to_a_store_whose_file_is_gone_is_not_acknowledged(start, tmp_path):
    (tmp_path / "data").mkdir()
    server = start("--store", tmp_path / "data" / "live.db")
    send(server, visit("ann"))
    shutil.rmtree(tmp_path / "data")
    assert send(server, visit("ann", 1)).status_code == 503
