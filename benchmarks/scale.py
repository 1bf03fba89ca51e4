"""Large synthetic logs: fitting them, serving them, and how costs grow."""

import asyncio
import re
import time
from collections.abc import Iterator
from pathlib import Path

import uvloop

import uptdnet
from benchmarks.inputs import Bench, visitors_requests
from benchmarks.measure import Figure, command
from benchmarks.serving import Connection, Server, http, serving


def _shared_gigabytes(server: Server) -> float:
    """The proportional set size, in which a page that processes share counts once."""
    sizes = (re.findall(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M) for pid in server.pids())
    return sum(int(each[0]) for each in sizes) * 1024 / 1e9


async def _ask_all(server: Server, requests: list[bytes]) -> None:
    async def ask(client: Connection, some: list[bytes]) -> None:
        for request in some:
            if await client.ask(request) is None:
                raise RuntimeError("A request failed.")
        client.close()

    await asyncio.gather(*(ask(Connection(server.port), requests[each::32]) for each in range(32)))


def _when_idle(server: Server) -> None:
    """Wait until it has indexed every city, in its own processes or in one that they started."""
    while True:
        used = server.cpu_seconds()
        time.sleep(2)
        children = (
            each.read_text() for pid in server.pids()[1:] for each in Path(f"/proc/{pid}/task").glob("*/children")
        )
        if server.cpu_seconds() - used < 0.2 and not any(children):
            return


def workers(bench: Bench) -> Iterator[Figure]:
    """The memory of a server with the model of 10 million check-ins, after 10,000 requests in all of its cities."""
    path, sizes = bench.fitted("ten-million")[0], []
    asked = visitors_requests(uptdnet.load(path).log, 200 if bench.smoke else 10_000)
    for count in 1, 4:
        with serving(path, count) as server:
            _when_idle(server)
            uvloop.run(_ask_all(server, [http("/v1/recommend", each) for each in asked]))
            sizes.append(_shared_gigabytes(server))
        yield Figure(f"Memory with --workers {count}", sizes[-1], "GB")
    yield Figure("Four workers against one", sizes[1] / sizes[0], "times", "goal 1.2", most=1.6)


def hundred_million(bench: Bench) -> Iterator[Figure]:
    """100 million check-ins by a million users, from Parquet."""
    path, cost = bench.fitted("hundred-million")
    yield cost.figure("Command: fit", most=1200)
    yield Figure("Its peak memory", cost.gigabytes, "GB", "goal 4", most=8)
    yield Figure("Model file", path.stat().st_size / 1e6, "MB")
    yield command("recommend", path, "--city=Lisbon", "--user=u1000-0").figure("Command: recommend")
