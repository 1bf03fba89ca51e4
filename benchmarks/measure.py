"""What a part reports, and the ways in which it measures."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from itertools import cycle
from typing import Any, NamedTuple

import uptdnet

# A process inherits the peak memory of its parent, so a small one starts the command.
_LAUNCHER = """
import json, os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([status, time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak / 1e9]))
"""


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    detail: str = ""
    most: float | None = None  # the target, where there is one
    least: float | None = None


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    messages: str

    def figure(self, name: str, most: float | None = None) -> Figure:
        return Figure(name, self.seconds, "s", f"CPU {self.cpu_seconds:.2f} s, peak {self.gigabytes:.2f} GB", most)


def command(*arguments: object, repeats: int = 1) -> Cost:
    """Run `uptdnet` as a whole process. Of several runs, the one with the median time counts."""
    costs = []
    for _ in range(repeats):
        line = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", "uptdnet", *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, check=True)
        status, *cost = json.loads(done.stdout)
        if status:
            raise RuntimeError(f"uptdnet {arguments[0]} ended with wait status {status}: {done.stderr[-2000:]}")
        costs.append(Cost(*cost, done.stderr))
    return sorted(costs)[len(costs) // 2]


def timed(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return call(*arguments, **keywords), time.perf_counter() - began


def latency(
    name: str, call: Callable[[Any], Any], inputs: Iterable[Any], seconds: float, most: float | None = None
) -> Figure:
    """The median time of one call, going round `inputs` for about `seconds`, after one call that warms up."""
    inputs = cycle(inputs)
    first = timed(call, next(inputs))[1] * 1000
    times: list[float] = []
    cpu, end = time.process_time(), time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        times.append(timed(call, next(inputs))[1] * 1000)
    cpu = (time.process_time() - cpu) / len(times) * 1000
    slow = sorted(times)[len(times) * 99 // 100]
    detail = f"median of {len(times):,}; p99 {slow:,.2f} ms, first {first:,.1f} ms, caller's CPU {cpu:,.2f} ms"
    return Figure(name, statistics.median(times), "ms", detail, most)


def rate(name: str, model: uptdnet.Recommender, requests: list[dict[str, Any]]) -> Figure:
    """Requests a second through `recommend_many`."""
    refused, seconds = timed(sum, (isinstance(each, uptdnet.UptdnetError) for each in model.recommend_many(requests)))
    return Figure(name, len(requests) / seconds, "a second", f"{len(requests):,} requests, {refused:,} refused")
