"""Anomalies and suspects as log lines."""

import logging
from typing import Any

from auditor.model.findings import Anomaly, Suspect

#: Anomalies and suspects, and nothing else.
FINDINGS = logging.getLogger("auditor.findings")


def _about(finding: Anomaly) -> dict[str, Any]:
    return {
        "run_id": finding.run_id,
        "scope": finding.scope,
        "attempt": finding.attempt,
        "client_status": finding.client_status,
        "persisted_status": finding.persisted_status,
        "route": finding.route,
        "source": finding.source,
        "trace_id": finding.trace_id,
        "known": finding.known,
        "id": finding.id,
    }


def log_anomaly(anomaly: Anomaly) -> None:
    level = logging.INFO if anomaly.known else logging.WARNING
    fields = {"kind": anomaly.kind} | _about(anomaly)
    FINDINGS.log(level, "%s", anomaly.summary, extra={"fields": fields})


def log_suspect(suspect: Suspect) -> None:
    """It has no field `kind`, so that a search of the log for anomalies does not find it."""
    fields = {"suspect": suspect.kind, "doubt": suspect.doubt} | _about(suspect)
    text = "Suspect, not proven: %s %s"
    FINDINGS.info(text, suspect.summary, suspect.unproven, extra={"fields": fields})
