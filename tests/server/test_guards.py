import socket

import httpx
import pytest

REQUEST = {"city": "Lisbon"}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "app.localhost", "127.0.0.1:80", "127.8.8.8", "[::1]:80"])
def test_loopback_takes_its_own_names(server, host):
    assert server.get("/v1/model", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["example.test", "localhost.example.test", "127.0.0.1.example.test", "a.test@localhost", "localhost/a", "["]
)
def test_loopback_refuses_other_names(server, host):
    for path in ("/v1/model", "/", "/healthz"):
        reply = server.get(path, headers={"Host": host})
        assert (reply.status_code, reply.json()["field"]) == (403, "Host")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_pages_of_other_sites_cannot_ask(server, headers):
    assert server.post("/v1/recommend", json=REQUEST, headers=headers).status_code == 403
    assert server.get("/", headers=headers).status_code == 200
    assert server.post("/v1/recommend", json=REQUEST, headers={"Origin": server.url}).status_code == 200


def test_everything_but_health_and_static_files_needs_the_token(locked):
    routes = [(method, path) for path, item in locked.get("/openapi.json").json()["paths"].items() for method in item]
    routes += [("get", path) for path in ("/openapi.json", "/docs", "/unknown", "/healthz/", "/v1/model/")]
    with httpx.Client(base_url=locked.url, trust_env=False) as stranger:
        let_in = [path for method, path in routes if stranger.request(method, path).status_code != 401]
        assert let_in == ["/healthz"]
        for path in ("/", "/static/page.js", "/static/leaflet/leaflet.js"):
            assert stranger.get(path).status_code == 200
        for path in ("/static/%2e%2e/guard.py", "/static/%2e%2e/v1/model", "/static/%00", "/static/" + "a" * 5000):
            assert stranger.get(path).status_code == 404
    assert locked.get("/docs").status_code == 200


@pytest.mark.parametrize("form", ["", "Bearer", "Bearer wrong", "Basic {}", "{}", "Bearer {}x", "Bearer é"])
def test_a_wrong_token_is_refused(locked, token, form):
    reply = locked.post("/v1/recommend", json=REQUEST, headers={"Authorization": form.format(token).encode()})
    assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")


def test_with_the_token_any_host_name_will_do(locked):
    assert locked.post("/v1/recommend", json=REQUEST, headers={"Host": "places.example.test"}).status_code == 200


def test_logs_and_metrics_hold_nothing_that_a_client_sent(locked, token):
    locked.recommend(city="Lisbon", user="secret", history=[{"poi": "secret", "time": "2025-01-01"}])
    locked.recommend(city="secret", secret=1)
    locked.get("/secret?user=secret", headers={"Authorization": "Bearer secret"})
    locked.get("/v1/places?q=secret")
    locked.get("/secret")
    recorded = locked.log + locked.get("/metrics").text
    assert "secret" not in recorded
    assert token not in recorded
    assert locked.metric("uptdnet_requests_total", route="other", status="404") > 0
    assert locked.metric("uptdnet_answers_total", basis="sent history") > 0


def test_ipv6_loopback_needs_no_token(start):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6")
    server = start("--host=::1")
    assert server.url.startswith("http://[::1]:")
    assert server.recommend(**REQUEST).status_code == 200
    assert server.get("/v1/model", headers={"Host": "example.test"}).status_code == 403
