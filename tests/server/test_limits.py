import asyncio
import json
import socket
import threading
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uptdnet.recommender.request import MAX_CATEGORIES, MAX_EXCLUDE, MAX_HISTORY, MAX_K
from uptdnet.server import limits
from uptdnet.server.limits import MAX_BATCH, MAX_BODY_BYTES, MAX_FIELDS, MAX_HEAD_BYTES, MAX_VALUES, Refusal

POST = b"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\n"
ROW = {
    "poi": "x",
    "time": "2024-05-01T10:00Z",
    "lat": 38.7,
    "lon": -9.1,
    "city": "Lisbon",
    "category": "Bar",
    "name": "A",
}


def status_of_unfinished(server, start):
    """The server has to answer although the request never ends."""
    with socket.create_connection(server.address, timeout=60) as connection:
        with suppress(ConnectionError):
            connection.sendall(start)
        return int(connection.recv(12)[9:])


def test_a_long_body_is_refused_before_its_end(server):
    assert status_of_unfinished(server, POST + b"Content-Length: %d\r\n\r\n" % (MAX_BODY_BYTES + 1)) == 413
    chunk = b"%x\r\n" % (MAX_BODY_BYTES + 1) + b" " * (MAX_BODY_BYTES + 1)
    assert status_of_unfinished(server, POST + b"Transfer-Encoding: chunked\r\n\r\n" + chunk) == 413
    assert server.post("/v1/recommend", content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413


def test_an_endless_header_is_refused(server):
    assert status_of_unfinished(server, POST + b"Cookie: " + b"a" * MAX_HEAD_BYTES) == 400


def test_a_client_may_leave_in_mid_request(server):
    with socket.create_connection(server.address) as connection:
        connection.sendall(POST + b"Content-Length: 99\r\n\r\n{")
    server.wait_for(lambda: server.metric("uptdnet_requests_total", status="499"))
    assert server.log == ""


def test_a_request_at_every_limit_is_answered(server):
    lists = {"history": [ROW] * MAX_HISTORY, "exclude": ["p1"] * MAX_EXCLUDE, "categories": ["Bar"] * MAX_CATEGORIES}
    assert server.recommend(city="Lisbon", k=MAX_K, **lists).json()["recommendations"][0]["poi"] == "x"
    batch = {"requests": [{"city": "Lisbon", "k": 1}] * MAX_BATCH}
    assert len(server.post("/v1/recommend/batch", json=batch).json()["responses"]) == MAX_BATCH


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("", lambda: {"city": "Lisbon", "history": [ROW] * (MAX_HISTORY + 1)}, 422, "history"),
        ("", lambda: {"city": "Lisbon", "exclude": [0] * MAX_VALUES}, 413, "values"),
        ("", lambda: {"near": {f"field {number}": {} for number in range(5 * MAX_FIELDS)}}, 413, "fields"),
        ("/batch", lambda: {"requests": [{}] * (MAX_BATCH + 1)}, 422, "requests"),
        ("/batch", lambda: {"requests": [{"city": "Lisbon", "k": MAX_K}] * 101}, 422, "100,000 places"),
    ],
)
def test_past_a_limit_the_refusal_names_it(server, path, body, status, words):
    reply = server.post(f"/v1/recommend{path}", json=body())
    assert reply.status_code == status
    assert words in reply.json()["error"]


@pytest.mark.parametrize("path", ["/v1/recommend", "/v1/recommend/batch"])
@pytest.mark.parametrize("depth", [250, 100_000])
def test_deep_nesting_is_refused(server, path, depth):
    reply = server.post(path, content=b'{"requests":' + b"[" * depth + b"]" * depth + b"}")
    assert reply.status_code == 422
    assert "recursion limit" in reply.json()["error"]


AWKWARD = st.text('"\\{}[]:,a', max_size=5)


@given(st.recursive(AWKWARD, lambda inner: st.lists(inner) | st.dictionaries(AWKWARD, inner), max_leaves=20))
def test_fields_are_counted_exactly_whatever_the_strings_hold(value):
    sizes = [0]
    json.loads(body := json.dumps(value).encode(), object_pairs_hook=lambda pairs: sizes.append(len(pairs)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "MAX_FIELDS", max(sizes))
        limits.check_values(body)
        if max(sizes):
            patch.setattr(limits, "MAX_FIELDS", max(sizes) - 1)
            with pytest.raises(Refusal, match="fields"):
                limits.check_values(body)


def test_the_slow_lane_refuses_work_when_full_and_recovers():
    async def crowd():
        lane, release, body = limits.SlowLane(), threading.Event(), bytes(MAX_BODY_BYTES)
        room = limits.MAX_WAITING_BYTES // MAX_BODY_BYTES
        jobs = asyncio.gather(*(lane.run(release.wait, body) for _ in range(room + 1)), return_exceptions=True)
        await asyncio.sleep(0)
        release.set()
        return await jobs, await lane.run(release.wait, body)

    (*admitted, last), later = asyncio.run(crowd())
    assert (set(admitted), last.status, later) == ({True}, 429, True)
