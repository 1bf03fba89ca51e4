"""Large synthetic logs: fitting them, serving them, and how costs grow."""

import asyncio
import re
import time
from collections.abc import Iterator
from pathlib import Path

import uvloop

import uptdnet
from benchmarks.inputs import Bench, visitors_requests
from benchmarks.measure import Cost, Figure, command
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


def _costs(bench: Bench, size: dict[str, int]) -> dict[str, Cost]:
    rows = uptdnet.synthetic_checkins(**size, seed=3)
    rows.write_parquet(log := bench.work / "all.parquet")
    rows.filter(rows["time"] < rows["time"].quantile(0.98)).write_parquet(early := bench.work / "early.parquet")
    model = bench.work / "early.uptd"
    return {
        "fit": command("fit", early, "--output", model, "--force"),
        "evaluate": command("evaluate", log, "--model", bench.model),
        "compare": command("compare", model, model, "--on", log),
    }


def growth(bench: Bench) -> Iterator[Figure]:
    """What ten times as many of one thing cost, from 50,000 check-ins by 500 users at 5,000 places in 10 cities."""
    size = {"checkins": 50_000, "users": 500, "places": 5_000, "cities": 10}
    size = {name: max(each // 25, 2) for name, each in size.items()} if bench.smoke else size
    command("demo")  # Any compiling would count against the base.
    base = _costs(bench, size)
    for name in size:
        for job, cost in _costs(bench, size | {name: 10 * size[name]}).items():
            memory = cost.gigabytes / base[job].gigabytes
            detail = f"CPU {base[job].cpu_seconds:.1f} s to {cost.cpu_seconds:.1f} s; {memory:.1f} times the memory"
            ratio = cost.cpu_seconds / base[job].cpu_seconds
            yield Figure(f"{job}, ten times the {name}", ratio, "times", detail, most=12)
