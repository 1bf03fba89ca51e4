"""The parts, in the order in which they run. Each yields its figures as it gets them."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import uptdnet
from benchmarks import features, live, peer, plans
from benchmarks.inputs import HEAVY_USER, SYNTHETIC, Bench, history_of, largest_city, visitors_requests
from benchmarks.measure import Figure, command, latency, timed
from benchmarks.scale import growth, hundred_million, workers
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.evaluation.run import fit_on
from uptdnet.models.registry import make_model


def prepare(bench: Bench) -> Iterator[Figure]:
    """Generate the synthetic logs and install the peer, unless the cache has them."""
    for name in SYNTHETIC:
        yield Figure(f"Synthetic log: {name}", bench.log(name).stat().st_size / 1e6, "MB")
    peer.environment(bench)


def _compiling(bench: Bench) -> Iterator[Figure]:
    script = "import uptdnet; uptdnet.fit(uptdnet.synthetic_checkins(20, 40, 2, 400)).recommend(city='Lisbon')"
    run = partial(subprocess.run, [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": str(bench.work)})
    first, second = (timed(partial(run, check=True))[1] for _ in range(2))
    yield Figure("Compiling on first use", first - second, "s", "a first fit and request, less a second", most=11)


def indexing(bench: Bench) -> Iterator[Figure]:
    """Building the index, which a model file does not hold."""
    for name in "gowalla", "million":
        fitted = uptdnet.load(bench.fitted(name)[0])
        log, city = fitted.log, fitted.cities[largest_city(fitted.log)]
        fitted.recommend(city=city)  # This loads the compiled code.
        model = uptdnet.Recommender(fitted.model, log, data_fingerprint=fitted.fingerprint)
        yield Figure(f"{name}: the first request", 1000 * timed(model.recommend, {"city": city})[1], "ms", city)
        seconds = timed(list, model.recommend_many({"city": each} for each in model.cities))[1]
        yield Figure(f"{name}: then one in each city", seconds, "s", f"{len(model.cities)} cities")


def start(bench: Bench) -> Iterator[Figure]:
    """Commands that need no log. The demo also leaves any compiled code cached for the other parts."""
    yield command("--help", repeats=2 * bench.repeats - 1).figure("Command: --help", most=0.3)
    yield command("models").figure("Command: models")
    yield from _compiling(bench)
    yield command("demo").figure("Command: demo", most=60)


def training(bench: Bench) -> Iterator[Figure]:
    """How fast the networks train."""
    log = uptdnet.read_checkins(bench.log("gowalla"))
    benchmark = make_benchmark(uptdnet.read_checkins(bench.log("washington")), "temporal" if bench.smoke else "paper")
    fit_on(benchmark, make_model("flashback", epochs=1))  # PyTorch imports much of itself at the first step.
    for name in ("flashback", "uptdnet"):
        effort = make_model(name, epochs=3, patience=0).fit(log).effort
        detail = f"{effort.examples:,} examples: three epochs in each city, batching included"
        yield Figure(f"{name} on Gowalla", effort.examples / effort.seconds, "a second", detail, least=25_000)
    seconds = timed(fit_on, benchmark, make_model("uptdnet", **{"epochs": 2} if bench.smoke else {}))[1]
    detail = "half of both directions; with the choice of the stopping epoch"
    yield Figure("uptdnet on Washington-Baltimore, paper protocol, one direction", seconds / 2, "s", detail, most=10)


def reading(bench: Bench) -> Iterator[Figure]:
    """Reading 10 million synthetic rows that name no city, with every cell quoted."""
    cost = command("inspect", bench.log("quoted"))
    yield cost.figure("Command: inspect", most=20)
    yield Figure("Its peak memory", cost.gigabytes, "GB", " ".join(re.findall(r"Read [\d,]+ rows.*", cost.messages)), 4)


def _shortlist_recall(model: uptdnet.Recommender, city: int) -> Iterator[Figure]:
    """How much of the top ten that ranking every place would give is served."""
    if "shortlist" in model.info()["settings"]:
        unlimited = make_model(model.model, shortlist=len(model.log.places)).restore(model.model.state)
        thorough, requests = uptdnet.Recommender(unlimited, model.log), visitors_requests(model.log, 100, city)
        tops = (
            [{place.poi for place in each.recommend(request)} for each in (model, thorough)] for request in requests
        )
        recall = np.mean([len(served & best) / len(best) for served, best in tops])
        yield Figure("Recall of the shortlist", 100 * float(recall), "%", "of the top ten without one; 100 requests")


def _extremes(bench: Bench, name: str) -> Iterator[Figure]:
    model = uptdnet.load(bench.fitted(name)[0])
    log, city = model.log, largest_city(model.log)
    where = f"city of {np.diff(log.places.city_starts)[city]:,} places"
    yield latency(f"A visitor, {where}", model.recommend, visitors_requests(log, 200, city), bench.seconds, most=20)
    yield from _shortlist_recall(model, city)
    rows, request = log.span(log.users.number(HEAVY_USER)), {"city": log.places.cities[city]}
    who = f"A user with {rows.stop - rows.start:,}"
    stored, sent = request | {"user": HEAVY_USER}, request | {"history": history_of(log, rows)}
    yield latency(f"{who} stored check-ins, {where}", model.recommend, [stored], bench.seconds, most=20)
    yield latency(f"{who} sent check-ins, {where}", model.recommend, [sent], bench.seconds, most=20)


def scale(bench: Bench) -> Iterator[Figure]:
    """Fitting 1 and 10 million synthetic check-ins at 500,000 places in 200 cities, from a CSV file."""
    small = bench.fitted("million")[1]
    yield small.figure("Command: fit, 1 million")
    path, large = bench.fitted("ten-million")
    yield large.figure("Command: fit, 10 million", most=77)
    yield Figure("Its peak memory", large.gigabytes, "GB", most=3)
    yield Figure("Ten times the rows cost", large.seconds / small.seconds, "times", most=12)
    yield Figure("Model file", path.stat().st_size / 1e6, "MB")
    yield command("recommend", path, "--city=Lisbon", "--user=u1000", repeats=3).figure("Command: recommend", most=1)
    yield from _extremes(bench, "ten-million")


def metropolis(bench: Bench) -> Iterator[Figure]:
    """A synthetic city of over 100,000 places."""
    yield bench.fitted("metropolis")[1].figure("Command: fit")
    yield from _extremes(bench, "metropolis")


def shortlist(bench: Bench) -> Iterator[Figure]:
    """The largest city of the Gowalla sample."""
    model = uptdnet.load(bench.fitted("gowalla")[0])
    yield from _shortlist_recall(model, largest_city(model.log))


def load(bench: Bench) -> Iterator[Figure]:
    """The server under load, with the Gowalla model."""
    from benchmarks.serving import measure

    found = measure(bench.fitted("gowalla")[0], bench.log("gowalla"), seconds=1 if bench.smoke else 10)
    setting = f"{found['workers']} workers, {found['connections']} connections"
    for key in ("empty", "recommend", "beside_heavy", "swapping"):
        each, title, main = found[key], key.replace("_", " ").capitalize(), key == "recommend"
        detail = f"{setting}; {each['server_cpu_ms']:.2f} ms of the server's CPU each"
        yield Figure(f"{title}: rate", each["per_second"], "a second", detail, least=500 if main else None)
        detail = f"median {each['p50_ms']:.1f} ms, most {each['max_ms']:.1f} ms"
        yield Figure(f"{title}: p99", each["p99_ms"], "ms", detail, most=50 if main else None)
        yield Figure(f"{title}: errors", each["errors"], "requests", f"of {each['requests']:,}", most=0)
    memory = found["swapping"]["memory_mb"]
    detail = ", ".join(f"{each:.0f}" for each in memory)
    yield Figure(f"Memory gained over {found['swapping']['swaps']} swaps", memory[-1] - memory[0], "MB", detail)


def cluster(bench: Bench) -> Iterator[Figure]:
    """One process against `--cluster local`, on Gowalla."""
    model = bench.fitted("gowalla")[0]
    requests = visitors_requests(uptdnet.load(model).log, 600 if bench.smoke else 30_000)
    epochs = 1 if bench.smoke else 5
    network = "--model=uptdnet", f"--set=epochs={epochs}", "--set=patience=0", "--output", bench.work / "network.uptd"
    jobs = {
        f"fit --model uptdnet, {epochs} epochs": ("fit", bench.log("gowalla"), *network),
        f"recommend, {len(requests):,} requests": (
            "recommend",
            model,
            "--requests",
            features.batch_file(bench, requests),
        ),
    }
    for title, arguments in jobs.items():
        yield command(*arguments).figure(f"{title}: one process")
        yield Figure(f"{title}: --cluster local", command(*arguments, "--cluster=local").seconds, "s")


def study(bench: Bench) -> Iterator[Figure]:
    """The researcher's commands, on Washington-Baltimore."""
    log, protocol = bench.log("washington"), "--protocol=" + ("temporal" if bench.smoke else "paper")
    yield command("evaluate", log, protocol, "--model", bench.model).figure("Command: evaluate")
    yield command("tune", log, protocol, "--model", bench.model, "--trials=2").figure("Command: tune, 2 trials")
    few = ["--model=habit", "--model=flashback"] * bench.smoke
    cost = command("reproduce", log, protocol, "--quick", *few, "--output", bench.work / "study")
    yield cost.figure("Command: reproduce --quick", most=300)


PARTS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "prepare": prepare,
    "start": start,
    "peer": peer.compare,
    "training": training,
    "reading": reading,
    "scale": scale,
    "workers": workers,
    "hundred-million": hundred_million,
    "growth": growth,
    "metropolis": metropolis,
    "shortlist": shortlist,
    "indexing": indexing,
    "plans": plans.plans,
    "load": load,
    "live": live.live,
    "crashes": live.crashes,
    **{name: partial(features.on_log, name) for name in ("gowalla", "washington", "million")},
    "cluster": cluster,
    "study": study,
}
