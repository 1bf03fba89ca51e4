"""Prometheus metrics. Every label's values are fixed by the code, so nothing that a client sends gets into them."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # where workers keep their counts, so that any of them can add all up
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        requests = Counter("uptdnet_requests", "HTTP requests.", ["route", "status"], registry=registry)
        seconds = Histogram(
            "uptdnet_request_seconds", "Time to answer.", ["route"], registry=registry, buckets=_SECONDS
        )
        answers = Counter("uptdnet_answers", "Answers, by what they rest on.", ["basis"], registry=registry)
        swaps = Counter("uptdnet_model_swaps", "Replacements of the model file.", ["outcome"], registry=registry)
        self.requests, self.seconds, self.answers = cache(requests.labels), cache(seconds.labels), cache(answers.labels)
        self.swaps_done, self.swaps_failed = swaps.labels("done"), swaps.labels("failed")
        self.loaded = Gauge(
            "uptdnet_model_loaded_timestamp_seconds",
            "When a model was last loaded.",
            registry=registry,
            multiprocess_mode="max",
        )
        rows = Counter("uptdnet_rows_written", "Check-ins and places written.", ["outcome"], registry=registry)
        self.rows = cache(rows.labels)
        self.store_up = Gauge(
            "uptdnet_store_up", "Whether the store answers.", registry=registry, multiprocess_mode="mostrecent"
        )
        self.crowd_delay = Gauge(
            "uptdnet_crowd_delay_seconds",
            "How long the oldest check-in that the index lacks has waited.",
            registry=registry,
            multiprocess_mode="mostrecent",
        )
        if SHARED_FOLDER in os.environ:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]

    def text(self) -> bytes:
        return generate_latest(self._registry)
