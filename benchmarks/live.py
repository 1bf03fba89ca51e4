"""A server with a store: how fast it takes writes, what they cost requests, and whether any is lost."""

import asyncio
import json
import os
import random
import re
import signal
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import count, islice
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import uvloop

import uptdnet
from benchmarks.inputs import Bench
from benchmarks.measure import Figure, latency, timed
from benchmarks.postgres import running_postgres
from benchmarks.serving import Connection, Server, http, real_requests, serving, under_load
from uptdnet.data.clock import SECOND, to_iso
from uptdnet.live.store import Store

_WORKERS, _CONNECTIONS, _BATCH = 2, 8, 1_000
_WRITES_A_SECOND = 500


def _checkins(log: uptdnet.Log, start: int = 0) -> Iterator[dict[str, Any]]:
    """Synthetic: the log's users go back to its places, a second apart. One in ten goes to a new place beside one."""
    places, rows, end = log.places, random.Random(start), int(log.time.max())
    for number in count(start):
        place = log.place[row := rows.randrange(len(log))]
        checkin = {"user": log.users[log.user[row]], "poi": places.ids[place], "time": to_iso(end + number * SECOND)}
        if number % 10 == 0:
            checkin |= {"poi": f"new{number}", "lat": places.lat[place] + 0.001, "lon": places.lon[place]}
        yield checkin


def _writes(checkins: Iterator[dict[str, Any]], size: int, number: int) -> list[bytes]:
    return [http("/v1/checkins", {"checkins": list(islice(checkins, size))}) for _ in range(number)]


async def _send_all(server: Server, writes: list[bytes], connections: int, a_second: float = np.inf) -> dict[str, Any]:
    remaining, began = enumerate(writes), perf_counter()

    async def send(client: Connection) -> None:
        for number, write in remaining:
            await asyncio.sleep(max(0, began + number / a_second - perf_counter()))
            if b'"rejected":[]' not in (await client.ask(write) or b""):
                raise RuntimeError("A write failed.")
        client.close()

    await asyncio.gather(*(send(Connection(server.port)) for _ in range(connections)))
    return {"writes_a_second": len(writes) / (perf_counter() - began)}


async def _settled(server: Server) -> float:
    """The seconds until a check-in counts in the crowd."""
    client, began = Connection(server.port), perf_counter()
    await client.ask(http("/v1/checkins", {"checkins": [], "wait": True}))
    seconds = perf_counter() - began
    await asyncio.sleep(2)
    client.close()
    return seconds


async def _beside_writes(server: Server, requests: list[bytes], writes: list[bytes]) -> dict[str, Any]:
    clients, delays = [Connection(server.port) for _ in range(_CONNECTIONS + 1)], [0.0]

    async def meanwhile() -> dict[str, Any]:
        writing = asyncio.ensure_future(_send_all(server, writes, 32, _WRITES_A_SECOND))
        while not writing.done():
            metrics = await clients[0].ask(http("/metrics")) or b""
            delays.extend(map(float, re.findall(rb"\nuptdnet_crowd_delay_seconds (\S+)", metrics)))
            await asyncio.sleep(0.25)
        return await writing | {"delay": max(delays)}

    found = await under_load(server, clients[1:], requests, meanwhile())
    for client in clients:
        client.close()
    return found


def _rates(bench: Bench, model: Path, name: str, store: str) -> Iterator[Figure]:
    log, scale, is_sqlite = uptdnet.load(model).log, 50 if bench.smoke else 1, name == "SQLite"
    checkins, requests = _checkins(log), [http("/v1/recommend", each) for each in real_requests(log)]
    with serving(model, _WORKERS, "--store", store) as server:
        uvloop.run(_settled(server))
        found = uvloop.run(_beside_writes(server, requests, _writes(checkins, 1, 20 * _WRITES_A_SECOND // scale)))
        detail = "{per_second:,} requests and {writes_a_second:.0f} writes a second; {errors} errors".format(**found)
        yield Figure(f"{name}: p99 of a request beside writes", found["p99_ms"], "ms", detail, most=15)
        yield Figure(f"{name}: the longest wait for the crowd meanwhile", found["delay"], "s")
        for size, number, connections, least in (
            (1, 5_000, 1, 500),
            (1, 20_000, _CONNECTIONS, 500),
            (_BATCH, 200, 2, 20_000),
        ):
            yield Figure(f"{name}: a write that waits for the index", uvloop.run(_settled(server)), "s")
            found = uvloop.run(_send_all(server, _writes(checkins, size, number // scale), connections))
            title = f"{name}: check-ins, {size:,} a request, {connections} connections"
            yield Figure(title, size * found["writes_a_second"], "a second", least=least if is_sqlite else None)


def _restart(bench: Bench, model: Path, name: str, store: str) -> Iterator[Figure]:
    live, written = uptdnet.load(model, store=store), 0
    checkins = _checkins(live.log, 10**6)
    for rows in (2_000,) if bench.smoke else (100_000, 1_000_000):
        while written < rows:
            written += live.observe(list(islice(checkins, 2 * _BATCH)), crowd=False).accepted
        with ExitStack() as stack:
            server, seconds = timed(stack.enter_context, serving(model, _WORKERS, "--store", store))
            detail = f"{_WORKERS} workers, {server.memory_mb():,} MB"
            yield Figure(f"{name}: ready with {rows:,} check-ins in the store", seconds, "s", detail, most=10)


async def _write_until_killed(server: Server, checkins: Iterator[dict[str, Any]], seconds: float) -> list[str]:
    acknowledged: list[str] = []

    async def send(client: Connection, size: int) -> None:
        while True:
            rows = [each | {"user": f"killed {each['time']}"} for each in islice(checkins, size)]
            if (reply := await client.ask(http("/v1/checkins", {"checkins": rows}))) is None:
                return
            assert json.loads(reply)["accepted"] == size
            acknowledged.extend(each["user"] for each in rows)

    sending = asyncio.gather(*(send(Connection(server.port), size) for size in (1, 1, 1, 20)))
    await asyncio.sleep(seconds)
    for pid in server.pids():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    await sending
    return acknowledged


def _killing(bench: Bench, model: Path, name: str, store: str) -> Iterator[Figure]:
    rounds, acknowledged, checkins = 2 if bench.smoke else 50, [], _checkins(uptdnet.load(model).log)
    for number in range(rounds):
        with serving(model, 1 + number % 2, "--store", store) as server:
            acknowledged += uvloop.run(_write_until_killed(server, checkins, random.Random(number).uniform(0.05, 0.3)))
    lost = len(set(acknowledged) - set(uptdnet.load(model, store=store).log.users.ids))
    yield Figure(
        f"{name}: lost over {rounds} rounds of kill -9", lost, "check-ins", f"of {len(acknowledged):,}", most=0
    )


def _on_each_store(bench: Bench, model: Path, *measures: Any) -> Iterator[Figure]:
    with running_postgres() as postgres:
        for measure in measures:
            file = str(bench.work / f"{measure.__name__}.db")
            for name, store in ("SQLite", file), ("PostgreSQL", postgres.new_database()):
                Store(store, create=True).close()
                yield from measure(bench, model, name, store)


def live(bench: Bench) -> Iterator[Figure]:
    """The Gowalla model, with synthetic writes."""
    model = uptdnet.load(path := bench.fitted("gowalla")[0])
    checkins = _checkins(model.log)
    yield latency("Library: observe one", lambda each: model.observe([each], crowd=False), checkins, bench.seconds / 10)
    yield latency(
        "Library: observe one, and refresh",
        lambda each: (model.observe([each]), model.refresh()),
        checkins,
        bench.seconds,
    )
    yield from _on_each_store(bench, path, _rates, _restart)


def crashes(bench: Bench) -> Iterator[Figure]:
    """All of a server's processes are killed in the midst of writes, again and again."""
    uptdnet.fit(bench.log("washington"), "habit").save(path := bench.work / "habit.uptd")
    yield from _on_each_store(bench, path, _killing)
