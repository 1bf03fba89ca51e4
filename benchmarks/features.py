"""Each everyday feature on one log: through the command, the library and HTTP."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np

import uptdnet
from benchmarks.inputs import Bench, history_of, largest_city, visitors_requests
from benchmarks.measure import Figure, command, latency, rate, timed

Requests = list[dict[str, Any]]


def batch_file(bench: Bench, requests: Requests) -> Path:
    path = bench.work / "requests.jsonl"
    path.write_text("\n".join(map(json.dumps, requests)))
    return path


def _commands(bench: Bench, name: str, model: Path, one: Requests, many: Requests) -> Iterator[Figure]:
    yield command("inspect", bench.log(name)).figure("Command: inspect")
    arguments = [f"--{key}={value}" for key, value in one[0].items()]
    single = command("recommend", model, *arguments, repeats=bench.repeats)
    yield single.figure("Command: recommend", most=1.5)
    cost = command("recommend", model, "--requests", batch_file(bench, many))
    yield Figure("Command: recommend --requests", len(many) / cost.seconds, "a second", f"{len(many):,}, with start-up")
    cost = command("recommend", model, "--every-user", "--output", bench.work / "everyone.parquet")
    yield cost.figure("Command: recommend --every-user")
    yield command("evaluate", bench.log(name), "--model", "habit").figure("Command: evaluate --model habit")


def _library(bench: Bench, name: str, model: uptdnet.Recommender, one: Requests, many: Requests) -> Iterator[Figure]:
    log, places = model.log, model.log.places
    yield Figure("Library: read_checkins", timed(uptdnet.read_checkins, bench.log(name))[1], "s", "with its imports")
    copy = bench.work / "copy.uptd"
    yield latency("Library: save", model.save, [copy], bench.seconds / 4)
    yield latency("Library: load", uptdnet.load, [copy], bench.seconds / 4)
    span = places.span(largest_city(log))
    centre = {"lat": float(np.median(places.lat[span])), "lon": float(np.median(places.lon[span]))}
    kinds = {
        "stored history": {},
        "no history": {"user": None},
        "50 sent check-ins": {"user": None, "time": None, "history": history_of(log, slice(0, 50))},
        "near, with filters": {"city": None, "near": centre, "radius_km": 3, "new_only": True},
        "mode checkin": {"mode": "checkin"},
        "interests and like": {"interests": ["food"], "like": [places.ids[int(log.visitors.argmax())]]},
        "k = 1,000": {"k": 1000},
    }
    for kind, fields in kinds.items():
        yield latency(f"Library: recommend, {kind}", model.recommend, [each | fields for each in one], bench.seconds)
    yield rate("Library: recommend_many", model, many)


def _routes(bench: Bench, model: Path, one: Requests, many: Requests) -> Iterator[Figure]:
    city = urlencode({"city": one[0]["city"]})
    routes: dict[str, list[Any]] = {
        "/v1/recommend": one,
        "/v1/recommend/batch": [{"requests": many[:100]}],
        "/v1/plan": [each | {"time": each["time"][:10] + "T10:00", "stops": 8} for each in one],
        "/v1/trail": one,
        **{f"/v1/{route}?{city}": [None] for route in ("places", "backdrop", "travellers")},
        **{route: [None] for route in ("/v1/cities", "/v1/model", "/metrics", "/healthz", "/")},
    }
    line = [sys.executable, "-m", "uptdnet", "serve", str(model), "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            announced, seconds = timed(server.stdout.readline)
            if not (port := re.search(r"127\.0\.0\.1:(\d+)", announced)):
                raise RuntimeError("uptdnet serve did not start")
            yield Figure("Command: serve, until ready", seconds, "s")
            with closing(HTTPConnection("127.0.0.1", int(port[1]), timeout=60)) as connection:

                def fetch(call: tuple[str, bytes | None]) -> None:
                    connection.request("POST" if call[1] else "GET", *call, {"Content-Type": "application/json"})
                    reply = connection.getresponse()
                    if not (reply.read() and reply.status == 200):
                        raise RuntimeError(f"{call[0]} answered {reply.status}")

                for route, bodies in routes.items():
                    calls = [(route, body and json.dumps(body).encode()) for body in bodies]
                    title = route.partition("?")[0].replace("/batch", "/batch, 100 requests")
                    yield latency(f"HTTP: {title}", fetch, calls, bench.seconds / 4)
        finally:
            server.terminate()


def on_log(name: str, bench: Bench) -> Iterator[Figure]:
    path, cost = bench.fitted(name)
    yield cost.figure("Command: fit")
    model = uptdnet.load(path)
    log, city = model.log, largest_city(model.log)
    yield Figure("Model file", path.stat().st_size / 1e6, "MB", repr(log).strip("<>"))
    size = np.diff(log.places.city_starts)[city]
    yield Figure("Single requests go to the largest city", int(size), "places", log.places.cities[city])
    one, many = visitors_requests(log, 200, city), visitors_requests(log, 300 if bench.smoke else 5_000)
    yield from _commands(bench, name, path, one, many)
    yield from _library(bench, name, model, one, many)
    yield from _routes(bench, path, one, many)
