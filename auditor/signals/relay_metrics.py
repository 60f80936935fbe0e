"""The relay's metrics, which the audit process exports for it."""

from collections.abc import Callable, Iterator

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from auditor.model.byte_records import RelayStatus


class RelayMetrics(Collector):
    def __init__(
        self, pid: int, status: Callable[[], RelayStatus], lag: Callable[[], float]
    ) -> None:
        self._status, self._lag = status, lag
        self._process = ProcessCollector("auditor_relay", lambda: pid, registry=None)

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        yield from self._process.collect()
        yield CounterMetricFamily("auditor_connections", "Client connections.", status.connections)
        yield CounterMetricFamily(
            "auditor_upstream_errors", "Failed connections to the engine.", status.upstream_errors
        )
        yield GaugeMetricFamily(
            "auditor_audit_lag_seconds", "The age of the last traffic audited.", self._lag()
        )
        restarts = CounterMetricFamily(
            "auditor_audit_restarts", "Restarts of the audit process.", labels=["cause"]
        )
        for cause, count in status.restarts.items():
            restarts.add_metric([cause], count)
        yield restarts
