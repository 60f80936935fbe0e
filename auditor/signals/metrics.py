"""Prometheus metrics. No label holds a run id, a raw path or an unmapped status."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from auditor.model.facts import Outcome
from auditor.model.findings import KINDS, LEFT_OUT, Anomaly, Check, Suspect

_LAGS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
# Dense around the time-outs that ingresses and load balancers commonly have.
_DURATIONS = (0.1, 1, 5, 14, 16, 29, 31, 59, 61, 119, 121, 299, 301, 599, 601, 1800, 3600)


class Tally(Collector):
    """A counter for hot paths: `tally.counts[labels] += 1` takes no lock and makes no object."""

    def __init__(self, registry: CollectorRegistry, name: str, text: str, *labels: str) -> None:
        self._name, self._text, self._labels = name, text, labels
        #: Keyed by the label's value, or by a tuple if there are several.
        self.counts: defaultdict[Any, int] = defaultdict(int)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(self._name, self._text, labels=self._labels)
        for values, count in list(self.counts.items()):
            family.add_metric(values if len(self._labels) > 1 else [values], count)
        yield family

    def count(self, labels: object) -> None:
        self.counts[labels] += 1

    def starting_with(self, *keys: object) -> "Tally":
        """Show these series from the start, so that `increase` sees their first step."""
        self.counts.update(dict.fromkeys(keys, 0))
        return self


class _Sampled(Collector):
    def __init__(self, name: str, text: str, read: Callable[[], int]) -> None:
        self._name, self._text, self._read = name, text, read

    def collect(self) -> Iterator[Metric]:
        yield CounterMetricFamily(self._name, self._text, value=self._read())


def _exemplar(trace_id: str | None) -> dict[str, str] | None:
    return {"trace_id": trace_id} if trace_id else None


class Metrics:
    def __init__(self, info: dict[str, str]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Info("auditor", "This process's version and set-up.", registry=registry).info(info)

        def tally(name: str, text: str, *labels: str) -> Tally:
            return Tally(registry, f"auditor_{name}_total", text, *labels)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"auditor_{name}_total", text, labels, registry=registry)

        def gauge(name: str, text: str) -> Gauge:
            return Gauge(f"auditor_{name}", text, registry=registry)

        def seconds(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            name = f"auditor_{name}_seconds"
            return Histogram(name, text, labels, buckets=buckets, registry=registry)

        self.claims = tally("claims", "Statuses that clients were told.", "role", "status")
        self.checks = tally("checks", "Settled checks.", "verdict", "reason").starting_with(
            ("consistent", ""), ("anomaly", "")
        )
        self.dropped = tally("dropped", "What went unaudited.", "reason").starting_with(
            "shed", "unmapped_status", *LEFT_OUT
        )
        self.reads = tally("store_reads", "Reads of the engine's store.", "outcome").starting_with(
            *get_args(Outcome)
        )
        self.ledger_errors = tally("ledger_errors", "Failed ledger calls.", "reason")
        self.events = tally("events", "Webhook deliveries.", "outcome")

        self._anomalies = counter("anomalies", "Proven anomalies, but for known issues.", "kind")
        self._known = counter("known_anomalies", "Anomalies that are known issues.", "kind")
        self._suspects = counter("suspects", "Suspects raised, but for known issues.", "kind")
        self._known_suspects = counter("known_suspects", "Suspects that are known issues.", "kind")
        for kind in KINDS:
            for by_kind in self._anomalies, self._known, self._suspects, self._known_suspects:
                by_kind.labels(kind)
        self._mismatches = counter(
            "mismatches",
            "Anomalies by what was told and stored, but for known issues.",
            *("client_status", "persisted_status", "route"),
        )
        self._by_route = counter(
            "route_anomalies", "Anomalies by route, but for known issues.", "kind", "route"
        )
        self._persist_lag = seconds("persist_lag", "Told before stored.", _LAGS)
        self._notify_lag = seconds("notify_lag", "Stored before told.", _LAGS)
        self._listeners = seconds(
            "listener_duration",
            "Streams and blocking calls, by who ended them.",
            _DURATIONS,
            *("route", "cause"),
        )

        self._endings = cache(self._listeners.labels)

        self.pending = gauge("pending_runs", "Runs in the ledger that await a check.")
        self.backlog = gauge("backlog_seconds", "How long the most overdue run has waited.")
        self.ledger_size = gauge("ledger_size_bytes", "What the ledger holds.")
        self.ledger_up = gauge("ledger_up", "Whether the last write to the ledger succeeded.")
        self.auditing = gauge("auditing", "0 while auditing is switched off.")
        self.buffered = gauge("buffered_facts", "Facts not yet in the ledger.")
        self.open_connections = gauge("open_connections", "Client connections being relayed.")

    def sample(self, name: str, text: str, read: Callable[[], int]) -> None:
        """Export a counter that another object keeps."""
        self.registry.register(_Sampled(f"auditor_{name}_total", text, read))

    def drop(self, reason: str, count: int = 1) -> None:
        self.dropped.counts[reason] += count

    def listener_ended(self, route: str, cause: str, seconds: float) -> None:
        self._endings(route, cause).observe(seconds)

    def checked(self, check: Check) -> None:
        reason = "known" if check.anomaly and check.anomaly.known else check.reason
        self.checks.counts[check.verdict, reason] += check.subject.count
        if check.persist_lag is not None:
            self._persist_lag.observe(check.persist_lag)
        if check.notify_lag is not None:
            self._notify_lag.observe(check.notify_lag)

    def suspected(self, suspect: Suspect, trace_id: str | None) -> None:
        counter = self._known_suspects if suspect.known else self._suspects
        counter.labels(suspect.kind).inc(exemplar=_exemplar(trace_id))

    def found(self, anomaly: Anomaly, trace_id: str | None) -> None:
        exemplar = _exemplar(trace_id)
        if anomaly.known:
            self._known.labels(anomaly.kind).inc(exemplar=exemplar)
            return
        self._anomalies.labels(anomaly.kind).inc(exemplar=exemplar)
        self._by_route.labels(anomaly.kind, anomaly.route).inc(exemplar=exemplar)
        told, stored = anomaly.client_status or "none", anomaly.persisted_status or "none"
        self._mismatches.labels(told, stored, anomaly.route).inc(exemplar=exemplar)
