"""Prometheus metrics. Under `--workers`, the library adds them up through a shared folder."""

import os

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_LATENCY_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)


class Metrics:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self.workers = self._gauge("workers", "Worker processes that are serving.")
        self.streams = self._gauge("streams", "Streams that are open.")
        self.subscribers = self._gauge("subscribers", "Open dashboards and event subscribers.")
        self.backlog = self._gauge("backlog_seconds", "Audio received and not yet analysed.")
        self.history_queue = self._gauge("history_queue", "Rows waiting for the database.")
        self.history_failing = self._gauge("history_failing", "Workers that cannot write history.")
        self.opened = self._counter("opened_streams", "Streams accepted.", "protocol")
        self.skipped = self._counter("skipped_utterances", "Utterances not judged.", "reason")
        self.alerts = self._counter("alerts", "Alerts raised.", "kind")
        self.refusals = self._counter("refusals", "Peers refused, or ended by an error.", "code")
        self.drops = self._counter("drops", "History rows, alerts and events lost.", "queue")
        self.latency = Histogram(
            "dulcet_score_latency_seconds",
            "From the audio that ends an utterance to its score.",
            buckets=_LATENCY_BUCKETS,
            registry=self._registry,
        )
        # A series that appears with its first count would hide that count from rate().
        self.refusals.labels("over_capacity")
        for queue in ("history", "webhook", "events"):
            self.drops.labels(queue)

    def exposition(self) -> bytes:
        if FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        registry = CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(
            f"dulcet_{name}", meaning, registry=self._registry, multiprocess_mode="livesum"
        )

    def _counter(self, name: str, meaning: str, label: str) -> Counter:
        return Counter(f"dulcet_{name}", meaning, [label], registry=self._registry)
