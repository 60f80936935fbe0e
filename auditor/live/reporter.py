"""Hands committed findings to the signals."""

from collections.abc import Callable, Sequence

from auditor.model.findings import Anomaly, Check, Suspect
from auditor.signals.log import log_anomaly, log_suspect
from auditor.signals.metrics import Metrics


class Reporter:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        #: Gives the reason why an anomaly or a suspect is a known issue at a time, if it is one.
        self.known: Callable[[Anomaly, float], str | None] = lambda anomaly, now: None
        #: Exports a check's span, and returns the id of the trace that holds it.
        self.trace: Callable[[Check], str | None] | None = None
        #: Whether anomalies go to the ledger's outbox.
        self.outbox = False

    def report(
        self, checks: Sequence[Check], anomalies: Sequence[Anomaly], suspects: Sequence[Suspect]
    ) -> None:
        """Each of them is new: it has not been reported before."""
        traces: dict[str, str] = {}
        for check in checks:
            self._metrics.checked(check)
            trace_id = self.trace(check) if self.trace else None
            if trace_id and (finding := check.anomaly or check.suspect):
                traces.setdefault(finding.id, trace_id)
        for anomaly in anomalies:
            self._metrics.found(anomaly, traces.get(anomaly.id, anomaly.trace_id))
            log_anomaly(anomaly)
        for suspect in suspects:
            self._metrics.suspected(suspect, traces.get(suspect.id, suspect.trace_id))
            log_suspect(suspect)
