"""The hot path (append, lease, commit) and the outbox.

Each batch takes one or two statements, and results come back as one JSON value rather than as
rows, for the reason that `execute_batch` gives.
"""

import secrets
from collections.abc import Sequence
from sqlite3 import Connection

import msgspec

from auditor.ledger.base import Commit, Entry, Lease
from auditor.ledger.common import ANOMALIES, SUSPECTS, position
from auditor.ledger.newer import read_events
from auditor.ledger.sqlite.statements import as_json, execute_batch, value
from auditor.model.findings import Anomaly

_APPEND = """
WITH batch (run_id, scope, lines, due, owner, awaits) AS ({rows})
INSERT INTO runs (run_id, scope, lines, due, owner, awaits, service, touched)
SELECT *, ?, ? FROM batch WHERE run_id IS NOT NULL
ON CONFLICT DO UPDATE SET
    lines = CAST(lines || excluded.lines AS BLOB),
    touched = max(touched, excluded.touched),
    due = iif(lease IS NOT NULL OR due < excluded.due, due, excluded.due),
    wanted = iif(wanted < excluded.due, wanted, excluded.due),
    owner = iif(excluded.owner = '', owner, excluded.owner),
    awaits = awaits OR excluded.awaits,
    verdict = iif(excluded.awaits AND verdict != 'anomaly', 'pending', verdict),
    reason = iif(excluded.awaits AND verdict != 'pending', '', reason)
"""

_DUE = """
SELECT json_group_array(json_array(id, run_id, scope, CAST(lines AS TEXT), hex(memo))) FROM (
    SELECT * FROM runs
    WHERE service = :service AND due <= :now AND owner NOT IN (
        SELECT name FROM replicas WHERE service = :service
        EXCEPT SELECT value FROM json_each(:owners)
    )
    ORDER BY due LIMIT :limit
)
"""

_LEASE = """
UPDATE runs SET lease = ?, due = ?, wanted = NULL, awaits = 0
WHERE id IN (SELECT value FROM json_each(?))
"""

_HELD = """
SELECT json_group_array(id || ':' || lease) FROM runs
WHERE id IN (SELECT value FROM json_each(?)) AND lease IS NOT NULL
"""

_COMMIT = """
WITH batch (id, lines, replaced, memo, verdict, reason, due) AS ({rows})
UPDATE runs SET
    lines = CAST(iif(
        replaced < 0, runs.lines || batch.lines, batch.lines || substr(runs.lines, replaced + 1)
    ) AS BLOB),
    touched = iif(length(batch.lines) OR batch.verdict = 'anomaly', max(touched, ?), touched),
    due = iif(batch.due IS NULL OR wanted < batch.due, wanted, batch.due),
    lease = NULL,
    memo = batch.memo,
    verdict = CASE
        WHEN 'anomaly' IN (runs.verdict, batch.verdict) THEN 'anomaly'
        WHEN awaits THEN 'pending'
        ELSE batch.verdict
    END,
    reason = iif(awaits OR 'anomaly' IN (runs.verdict, batch.verdict), '', batch.reason)
FROM batch WHERE runs.id = batch.id
"""

_QUEUE = """
WITH batch (id) AS ({rows})
INSERT OR IGNORE INTO outbox (id, service, due)
SELECT id, ?, ? FROM batch WHERE id IS NOT NULL
AND NOT EXISTS (SELECT 1 FROM anomalies WHERE service = ? AND anomalies.id = batch.id)
"""

_RECORD = """
WITH batch AS ({{rows}})
INSERT INTO {table} (
    id, run, position, kind, route, client_status, persisted_status, known, run_id, body, service
)
SELECT *, ? FROM batch WHERE column1 IS NOT NULL ON CONFLICT DO NOTHING
"""

_CLEAR_SUSPECTS = "DELETE FROM suspects WHERE run IN (SELECT value FROM json_each(?))"

_decode_due = msgspec.json.Decoder(list[tuple[int, str, str, str, str]]).decode


def append(db: Connection, service: int, replica: str, entries: Sequence[Entry], at: float) -> None:
    rows = [(*e.key, e.lines, e.due, replica if e.pinned else "", int(e.awaits)) for e in entries]
    execute_batch(db, _APPEND, rows, service, at)


def lease(
    db: Connection, service: int, owners: Sequence[str], now: float, until: float, limit: int
) -> list[Lease]:
    """Of the runs pinned to a replica on the membership, only those of `owners` are taken."""
    parameters = {"service": service, "owners": as_json(owners), "now": now, "limit": limit}
    rows = _decode_due(db.execute(_DUE, parameters).fetchone()[0])
    if not rows:
        return []
    nonce = secrets.randbits(47)
    db.execute(_LEASE, (nonce, until, as_json([row[0] for row in rows])))
    return [
        Lease((run_id, scope), lines.encode(), bytes.fromhex(memo), f"{run}:{nonce}")
        for run, run_id, scope, lines, memo in rows
    ]


def commit(
    db: Connection, service: int, commits: Sequence[Commit], now: float, outbox: bool
) -> list[bool]:
    runs = [int(c.lease.token.partition(":")[0]) for c in commits]
    held = set(msgspec.json.decode(value(db, _HELD, as_json(runs))))
    stored, rows = [], []
    found: list[tuple[int, Anomaly]] = []
    suspects: dict[int, Sequence[Anomaly]] = {}
    for run, c in zip(runs, commits, strict=True):
        stored.append(c.lease.token in held)
        if stored[-1]:
            held.remove(c.lease.token)
            replaced = len(c.lease.lines) if c.replace else -1
            verdict = "anomaly" if c.anomalies else c.verdict
            rows.append((run, c.lines, replaced, c.memo, verdict, c.reason, c.due))
            if c.anomalies:
                found += [(run, anomaly) for anomaly in c.anomalies]
            if c.suspects is not None:
                suspects[run] = c.suspects
    execute_batch(db, _COMMIT, rows, now)
    if outbox:
        events = [(anomaly.id,) for _, anomaly in found if anomaly.known is None]
        execute_batch(db, _QUEUE, events, service, now, service)
    if found:
        _record(db, service, ANOMALIES.name, found)
    if suspects:
        db.execute(_CLEAR_SUSPECTS, (as_json(list(suspects)),))
        _record(db, service, SUSPECTS.name, [(r, s) for r in suspects for s in suspects[r]])
    return stored


def _record(db: Connection, service: int, table: str, found: list[tuple[int, Anomaly]]) -> None:
    execute_batch(db, _RECORD.format(table=table), [_row(*pair) for pair in found], service)


def _row(run: int, a: Anomaly) -> tuple[object, ...]:
    facets = a.kind, a.route, a.client_status, a.persisted_status, a.known is not None, a.run_id
    return a.id, run, position(a.at, a.id), *facets, msgspec.json.encode(a)


def take_events(
    db: Connection, service: int, now: float, until: float, limit: int
) -> list[tuple[Anomaly, int]]:
    rows = db.execute(
        "SELECT id, body, attempts FROM outbox JOIN anomalies USING (service, id)"
        " WHERE service = ? AND due <= ? ORDER BY due LIMIT ?",
        (service, now, limit),
    ).fetchall()
    db.execute(
        "UPDATE outbox SET due = ?, attempts = attempts + 1"
        " WHERE service = ? AND id IN (SELECT value FROM json_each(?))",
        (until, service, as_json([row[0] for row in rows])),
    )
    return read_events((body, attempts) for _, body, attempts in rows)


def settle_event(db: Connection, service: int, anomaly_id: str, retry_at: float | None) -> None:
    if retry_at is None:
        db.execute("DELETE FROM outbox WHERE service = ? AND id = ?", (service, anomaly_id))
    else:
        db.execute(
            "UPDATE outbox SET due = ? WHERE service = ? AND id = ?",
            (retry_at, service, anomaly_id),
        )
