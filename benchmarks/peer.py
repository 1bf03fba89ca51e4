"""The default model against RecTools' SASRec, on the Gowalla temporal benchmark."""

import subprocess
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import uptdnet
from benchmarks.inputs import Bench, history_of, largest_city, requests_at
from benchmarks.measure import Figure, latency, rate, timed
from uptdnet.evaluation.metrics import summarise
from uptdnet.evaluation.protocols import Benchmark, make_benchmark
from uptdnet.evaluation.run import fit_on, rank_targets
from uptdnet.models.popular import Popular
from uptdnet.models.registry import make_model

_HERE = Path(__file__).parent


def _run(*line: object) -> None:
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"The peer ended with status {done.returncode}: {done.stderr[-2000:]}")


def environment(bench: Bench) -> Path:
    """The Python of the peer's own environment: it needs older libraries than uptdnet does."""
    folder, wanted = bench.cache / "peer", _HERE / "peer-requirements.txt"
    python, installed = folder / "bin" / "python", folder / wanted.name
    if not (installed.exists() and installed.read_text() == wanted.read_text()):
        _run(sys.executable, "-m", "venv", folder)
        _run(python, "-m", "pip", "install", "--requirement", wanted)
        installed.write_text(wanted.read_text())
    return python


def _key(query: uptdnet.Query) -> bytes:
    return query.history.place.tobytes()


class Sasrec(Popular):
    """Scores with the vectors that SASRec gave. Where it knows nothing, popularity stands in for it."""

    name = "sasrec"

    def __init__(self, found: dict[str, Any], queries: list[uptdnet.Query]) -> None:
        super().__init__()
        rows = zip(queries, found["query_vectors"], found["answerable"], strict=True)
        self.queries = {_key(query): vector for query, vector, answerable in rows if answerable}
        self.places = np.full((len(queries[0].places), found["place_vectors"].shape[1]), np.nan, np.float32)
        self.places[found["places"]] = found["place_vectors"]

    def score(self, query: uptdnet.Query) -> np.ndarray:
        if _key(query) not in self.queries:
            return super().score(query)
        scores = query.with_extras(self.places[query.span] @ self.queries[_key(query)], np.nan)
        return np.where(np.isnan(scores), super().score(query) - 1e9, scores)


def _ask_peer(bench: Bench, benchmark: Benchmark, queries: list[uptdnet.Query], singles: np.ndarray) -> dict[str, Any]:
    train, histories = benchmark.train, [query.history.place for query in queries]
    np.savez(
        bench.work / "task.npz",
        train=train.place,
        train_starts=train.user_starts[:-1],
        place_city=train.places.city,
        histories=np.concatenate(histories),
        history_starts=np.cumsum([0, *map(len, histories[:-1])]),
        query_city=[query.city for query in queries],
        city=largest_city(train),
        singles=singles,
    )
    _run(environment(bench), "-P", _HERE / "sasrec.py", bench.work, bench.peer_epochs, 2 * bench.seconds)
    return dict(np.load(bench.work / "found.npz"))


def _with_later_checkins(benchmark: Benchmark) -> list[dict[str, Any]]:
    """The benchmark's requests for a model of the training rows, each with its user's check-ins since."""
    log, requests = benchmark.log, requests_at(benchmark.log, benchmark.asked)
    for row, request in zip(benchmark.asked, requests, strict=True):
        earlier = np.arange(log.span(log.user[row]).start, row)
        request["history"] = history_of(log, earlier[~benchmark.trains[earlier]])
    return requests


def _speeds(
    bench: Bench, how: str, model: uptdnet.Recommender, requests: list[dict[str, Any]], singles: np.ndarray
) -> tuple[Figure, Figure, Figure]:
    list(
        model.recommend_many({"city": each} for each in model.cities)
    )  # The peer's clock, too, starts after its setup.
    one = latency(f"One request, {how}", model.recommend, [requests[each] for each in singles], 2 * bench.seconds)
    table = pl.DataFrame(requests, infer_schema_length=None)
    as_table = Figure(f"Table, {how}", len(table) / timed(model.recommend_table, table)[1], "a second")
    return one, rate(f"Batch, {how}", model, requests), as_table


def compare(bench: Bench) -> Iterator[Figure]:
    benchmark = make_benchmark(uptdnet.read_checkins(bench.log("gowalla")))
    train, queries = benchmark.train, [question.query for question in benchmark.questions()]
    city = largest_city(train)
    name = train.places.cities[city]
    there = np.flatnonzero(benchmark.slices[f"to {name}"])
    singles = np.random.default_rng(0).permutation(there)[:200]

    uptdnet.fit(uptdnet.synthetic_checkins(20, 40, 2, 400), bench.model)  # As for the peer, no imports are timed.
    fitted, fit_seconds = timed(fit_on, benchmark, make_model(bench.model))
    yield Figure("Fit", fit_seconds, "s", f"{len(train):,} check-ins; single requests go to {name}")
    # The peer's histories are built before its clock starts. The like of that is a model that has them stored.
    whole = uptdnet.load(bench.fitted("gowalla")[0])
    stored = _speeds(bench, "stored history", whole, requests_at(benchmark.log, benchmark.asked), singles)
    sent = _speeds(bench, "sent history", uptdnet.Recommender(fitted, train), _with_later_checkins(benchmark), singles)
    yield from (*stored, *sent)
    runs = {bench.model: [rank_targets(benchmark, fitted)]}

    found = _ask_peer(bench, benchmark, queries, singles)
    peer_fit, peer_one = float(found["fit_seconds"]), 1000 * float(found["one_seconds"])
    peer_batch = len(queries) / float(found["batch_seconds"])
    yield Figure("SASRec: fit", peer_fit, "s", f"{bench.peer_epochs} epochs")
    yield Figure("SASRec: one request", peer_one, "ms", "through its `recommend`")
    yield Figure("SASRec: its network alone", 1000 * float(found["bare_seconds"]), "ms", "tensors in, top ten out")
    yield Figure("SASRec: batch", peer_batch, "a second", "one call for each city")
    yield Figure("Faster than SASRec: fit", peer_fit / fit_seconds, "times", "goal 40", least=20)
    yield Figure(
        "Faster than SASRec: one request", peer_one / stored[0].value, "times", "goal 100; stored history", least=40
    )
    for each, least in (*product(stored[1:], [4]), *product(sent[1:], [2])):
        title = f"Faster than SASRec: {each.name.lower()}"
        yield Figure(title, each.value / peer_batch, "times", f"goal {2 * least}", least=least)

    runs["SASRec"] = [rank_targets(benchmark, Sasrec(found, queries).fit(train))]
    figures = summarise(benchmark, runs)["models"]
    for label, each in figures.items():
        for metric in ("mrr", "rec@10"):
            interval = "95% interval {:.4f} to {:.4f}".format(*each["intervals"][metric])
            yield Figure(f"{metric.upper()} of {label}", each[metric], "", interval)
    gap = figures[bench.model]["differences"]["SASRec"]
    yield Figure("MRR above SASRec", gap["mrr"], "", "95% interval {:.4f} to {:.4f}".format(*gap["interval"]))
