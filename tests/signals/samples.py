"""Checks and anomalies, as the judge would give them."""

from msgspec.structs import asdict

from auditor.model.facts import Claim, Reading
from auditor.model.findings import Anomaly, Check, Suspect

NOW = 1_800_000_000.0  # 2027-01-15 08:00 UTC
TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SECRET = "whsec_" + "c2lnbmluZyBrZXkgZm9yIHRoZSB0ZXN0cyBvbmx5"


def _facts(stored, **claim):
    told = {"role": "result", "statuses": ("completed",), "route": "execute"} | claim
    return (
        Claim(run_id="r1", begin=NOW - 1, end=NOW, **told),
        Reading(run_id="r1", begin=NOW, end=NOW + 0.5, outcome="found", status=stored),
    )


def anomaly(**changes):
    values = {
        "id": "a1",
        "kind": "wrong_outcome",
        "run_id": "r1",
        "client_status": "completed",
        "persisted_status": "failed",
        "route": "execute",
        "summary": "Told completed, but the store says failed.",
        "evidence": list(_facts("failed")),
        "trace_id": None,
        "at": NOW + 5,
    }
    return Anomaly(**values | changes)


def suspected(known=None, **claim):
    subject, reading = _facts("failed", **claim)
    suspect = Suspect(**asdict(anomaly(known=known)), doubt="retry", unproven="It may be a retry.")
    return Check(
        verdict="inconclusive", reason="suspect", subject=subject, reading=reading, suspect=suspect
    )


def honest(**claim):
    subject, reading = _facts("completed", **claim)
    return Check(
        verdict="consistent", subject=subject, reading=reading, prior="running", persist_lag=0.5
    )


def lie(known=None, **claim):
    subject, reading = _facts("failed", **claim)
    return Check(verdict="anomaly", subject=subject, reading=reading, anomaly=anomaly(known=known))
