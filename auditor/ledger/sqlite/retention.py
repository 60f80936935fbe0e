"""Pruning: a service's own runs by age, and the whole file's by size."""

from sqlite3 import Connection

from auditor.ledger.base import Retention
from auditor.ledger.common import size_to_keep
from auditor.ledger.sqlite.statements import as_json, used_bytes, value
from auditor.model.findings import VERDICTS

#: The most runs that one transaction removes, and the most pages that one call gives back.
_STEP = 1000
_SHRINK_STEP = 4096
_MAX_LOG = 16 << 20

_ORDINARY, _ANOMALOUS = "verdict != 'anomaly'", "verdict = 'anomaly'"
_CHOSEN = "(SELECT value FROM json_each(?))"

Losses = tuple[int, int, int]


def _log_size(retention: Retention) -> int:
    """The share of the size limit that is set aside for the write-ahead log."""
    return min(retention.size // 8, _MAX_LOG)


def step(db: Connection, service: int, now: float, retention: Retention) -> Losses | None:
    """Remove some runs, and count the losses among them. None if there is nothing to remove."""
    for group, age in (_ORDINARY, retention.runs), (_ANOMALOUS, retention.anomalies):
        if losses := _remove(db, service, group, now - age, _STEP):
            return losses[0], losses[1], 0
    used = used_bytes(db)
    excess = used - size_to_keep(retention) + _log_size(retention)
    if excess <= 0:
        return None
    held = value(db, f"SELECT total(n) FROM counts WHERE name IN {_CHOSEN}", as_json(VERDICTS))
    count = min(_STEP, int(held * excess / used) + 1)
    for group in _ORDINARY, _ANOMALOUS:
        oldest = value(
            db,
            f"SELECT id, (SELECT min(touched) FROM runs WHERE service = services.id AND {group})"
            " AS oldest FROM services WHERE oldest IS NOT NULL ORDER BY oldest",
        )
        if oldest is not None:
            return _remove(db, oldest, group, float("inf"), count)
    return None


def _remove(db: Connection, service: int, group: str, before: float, limit: int) -> Losses | None:
    runs, pending, latest = db.execute(
        "SELECT json_group_array(id), sum(verdict = 'pending'), max(touched) FROM ("
        f" SELECT id, verdict, touched FROM runs WHERE service = ? AND {group} AND touched < ?"
        " ORDER BY touched LIMIT ?)",
        (service, before, limit),
    ).fetchone()
    if latest is None:
        return None
    events = anomalies = 0
    if group == _ANOMALOUS:
        events = db.execute(
            "DELETE FROM outbox"
            f" WHERE service = ? AND id IN (SELECT id FROM anomalies WHERE run IN {_CHOSEN})",
            (service, runs),
        ).rowcount
        anomalies = db.execute(f"DELETE FROM anomalies WHERE run IN {_CHOSEN}", (runs,)).rowcount
    db.execute(f"DELETE FROM runs WHERE id IN {_CHOSEN}", (runs,))
    db.execute("UPDATE services SET forgotten = max(forgotten, ?) WHERE id = ?", (latest, service))
    return pending, events, anomalies


def shrink(db: Connection, retention: Retention) -> None:
    """Bound the log, and give free pages back if the file has outgrown its limit."""
    log, page = _log_size(retention), value(db, "PRAGMA page_size")
    db.executescript(
        f"PRAGMA wal_autocheckpoint = {log // page}; PRAGMA journal_size_limit = {log}"
    )
    surplus = value(db, "PRAGMA page_count") - (retention.size - log) // page
    if surplus > 0:
        db.executescript(
            f"PRAGMA incremental_vacuum({min(surplus, _SHRINK_STEP)}); PRAGMA wal_checkpoint"
        )
