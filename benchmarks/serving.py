"""The server under load: `python -m benchmarks.serving MODEL LOG`. It reads /proc, so it needs Linux.

The real command serves a copy of the model on loopback. This process keeps a fixed number of connections busy, each
sending its next request when it has the last answer, so the load generator's own work is part of every figure.
"""

import argparse
import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import uvloop

import uptdnet
from uptdnet.data.clock import to_iso
from uptdnet.data.log import Log
from uptdnet.recommender.request import MAX_HISTORY, MAX_K
from uptdnet.server.limits import MAX_BATCH

SWAPS = 10
_DIFFERENT_REQUESTS = 5_000
_SENT_ROWS = 5
_PATIENCE_SECONDS = 120
_LENGTH = re.compile(rb"content-length: (\d+)")


def http(path: str, body: Any = None) -> bytes:
    content = b"" if body is None else json.dumps(body).encode()
    head = (
        f"{'POST' if content else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
    )
    return head.encode() + content


def _checkins(log: Log, rows: range) -> list[dict[str, str]]:
    return [{"poi": log.places.ids[log.place[row]], "time": to_iso(log.time[row])} for row in rows]


def real_requests(log: Log) -> list[dict[str, Any]]:
    """One for each of a sample of visitors' check-ins. A quarter send a history, and a quarter want only new places."""
    rows = log.away.nonzero()[0] if log.away.any() else np.arange(len(log))
    requests = []
    for number, row in enumerate(np.random.default_rng(0).choice(rows, _DIFFERENT_REQUESTS).tolist()):
        user = log.user[row]
        city = log.places.cities[log.city[row]]
        request: dict[str, Any] = {"user": log.users[user], "city": city, "time": to_iso(log.time[row])}
        if number % 4 == 0:
            request["history"] = _checkins(log, range(max(log.span(user).start, row - _SENT_ROWS), row))
        requests.append(request | {"new_only": number % 4 == 1})
    return requests


class Server:
    def __init__(self, pid: int, port: int, model: Path) -> None:
        self.pid, self.port, self.model = pid, port, model

    def pids(self) -> list[int]:
        return [self.pid, *map(int, Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split())]

    def _stats(self) -> list[list[str]]:
        """For each of the server's processes, the fields of /proc/PID/stat from the third on."""
        return [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in self.pids()]

    def cpu_seconds(self) -> float:
        return sum(int(stat[11]) + int(stat[12]) for stat in self._stats()) / os.sysconf("SC_CLK_TCK")

    def memory_mb(self) -> int:
        return round(sum(int(stat[21]) for stat in self._stats()) * os.sysconf("SC_PAGE_SIZE") / 1e6)


@contextmanager
def serving(model: Path, workers: int, *options: str) -> Iterator[Server]:
    environment = {name: value for name, value in os.environ.items() if name != "UPTDNET_TOKEN"}
    with TemporaryDirectory() as folder:
        copy = Path(shutil.copy(model, folder))
        command = [sys.executable, "-m", "uptdnet", "serve", str(copy), "--port=0", f"--workers={workers}"]
        with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True, env=environment) as process:
            try:
                port = re.search(r"127.0.0.1:(\d+)", process.stdout.readline() if process.stdout else "")
                if port is None:
                    sys.exit("The server did not start.")
                yield Server(process.pid, int(port[1]), copy)
            finally:
                process.terminate()


class Connection:
    """As little of a client as will do: a library's would cost more than the server that it measures."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def ask(self, request: bytes) -> bytes | None:
        """The body of a 200, or None."""
        try:
            reader, writer = self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.findall(head)[0]))
        except (OSError, asyncio.IncompleteReadError):
            self.close()
            return None
        return body if head.startswith(b"HTTP/1.1 200") else None

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None


async def under_load(
    server: Server, clients: list[Connection], requests: list[bytes], meanwhile: Awaitable[dict[str, Any] | None]
) -> dict[str, Any]:
    """Keep every client busy until `meanwhile` ends, and add its figures to theirs."""
    times: list[float] = []
    errors, running, remaining = 0, True, cycle(requests)

    async def keep_asking(client: Connection) -> None:
        nonlocal errors
        while running:
            sent = perf_counter()
            if await client.ask(next(remaining)) is None:
                errors += 1
            else:
                times.append(perf_counter() - sent)

    start, cpu = perf_counter(), server.cpu_seconds()
    asking = asyncio.gather(*map(keep_asking, clients))
    try:
        more = await meanwhile
    finally:
        running = False
    await asyncio.wait_for(asking, _PATIENCE_SECONDS)
    p50, p99, longest = (1000 * np.percentile(times, [50, 99, 100])).round(2).tolist()
    return {
        "requests": len(times) + errors,
        "errors": errors,
        "per_second": round(len(times) / (perf_counter() - start)),
        "p50_ms": p50,
        "p99_ms": p99,
        "max_ms": longest,
        "server_cpu_ms": round(1000 * (server.cpu_seconds() - cpu) / len(times), 3),
    } | (more or {})


async def _send_heavy(client: Connection, requests: list[bytes], seconds: float) -> dict[str, Any]:
    end, answered = perf_counter() + seconds, []
    for request in cycle(requests):
        answered.append(await asyncio.wait_for(client.ask(request), _PATIENCE_SECONDS) is not None)
        if perf_counter() > end:
            break
    return {"heavy_requests": len(answered), "heavy_errors": answered.count(False)}


async def _swap(server: Server, client: Connection, model: Path, workers: int, seconds: float) -> dict[str, Any]:
    async def swapped() -> float:
        metrics = await client.ask(http("/metrics")) or b""
        return sum(map(float, re.findall(rb'uptdnet_model_swaps_total{outcome="done"} (\S+)', metrics)))

    memory = [server.memory_mb()]
    for swap in range(1, SWAPS + 1):
        draft = await asyncio.to_thread(shutil.copy, model, server.model.with_name("draft"))
        Path(draft).replace(server.model)
        await asyncio.sleep(seconds / SWAPS)
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while await swapped() < swap * workers:
                await asyncio.sleep(0.2)
        memory.append(server.memory_mb())
    return {"swaps": round(await swapped() / workers), "memory_mb": memory}


def measure(model: Path, log: Path, *, seconds: float = 10.0, workers: int = 2, connections: int = 8) -> dict[str, Any]:
    """The empty route, then real requests: alone, beside the heaviest allowed, and across swaps of the model."""
    checkins = uptdnet.read_checkins(log)
    real = real_requests(checkins)
    longest = {"city": real[0]["city"], "k": MAX_K, "history": _checkins(checkins, range(len(checkins))[:MAX_HISTORY])}
    heavy = [http("/v1/recommend", longest), http("/v1/recommend/batch", {"requests": real[:MAX_BATCH]})]
    small = [http("/v1/recommend", request) for request in real]

    async def phases(server: Server) -> dict[str, Any]:
        other, *clients = everyone = [Connection(server.port) for _ in range(connections + 1)]
        plan: dict[str, tuple[list[bytes], Callable[[], Awaitable[Any]]]] = {
            "empty": ([http("/healthz")], lambda: asyncio.sleep(seconds)),
            "recommend": (small, lambda: asyncio.sleep(seconds)),
            "swapping": (small, lambda: _swap(server, other, model, workers, seconds)),
            "beside_heavy": (small, lambda: _send_heavy(other, heavy, seconds)),
        }
        try:
            return {name: await under_load(server, clients, load, then()) for name, (load, then) in plan.items()}
        finally:
            for client in everyone:
                client.close()

    with serving(model, workers) as server:
        return {"workers": workers, "connections": connections} | uvloop.run(phases(server))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a file from `uptdnet fit`")
    parser.add_argument("log", type=Path, help="the log that it was fitted on, which the requests come from")
    parser.add_argument("--seconds", type=float, default=10, help="of each phase")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--connections", type=int, default=8)
    print(json.dumps(measure(**vars(parser.parse_args())), indent=2))


if __name__ == "__main__":
    main()
