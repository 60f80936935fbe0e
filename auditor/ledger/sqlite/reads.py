"""What the API, the page and `export` ask."""

from sqlite3 import Connection

import msgspec

from auditor.ledger.base import Finding, Page, Query, StoredRun, Totals
from auditor.ledger.common import SUSPECTS, FindingList, bounds, totals_of
from auditor.ledger.newer import read_run
from auditor.ledger.sqlite.statements import format_of, used_bytes, value

_SCAN_STEP = 200

_RUNS = """
SELECT json_group_array(json_array(
    id, run_id, scope, CAST(lines AS TEXT), verdict, reason,
    iif(verdict = 'anomaly', {anomalies}, NULL), {suspects}
)) FROM (SELECT * FROM runs WHERE {which}) AS chosen
"""
_OF_RUN = "(SELECT '[' || group_concat(body) || ']' FROM {} WHERE run = chosen.id)"

_decode_runs = msgspec.json.Decoder(
    list[tuple[int, str, str, str, str, str, str | None, str | None]]
).decode
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def services(db: Connection) -> list[str] | None:
    """None for a file that no auditor has set up."""
    if not format_of(db):
        return None
    return [name for (name,) in db.execute("SELECT name FROM services")]


def _has_suspects(db: Connection) -> bool:
    """Only a writer migrates a file, and one may do so while this reader has it open."""
    return format_of(db) >= 2


def _select_runs(db: Connection, which: str, *parameters: object) -> dict[int, StoredRun]:
    sql = _RUNS.format(
        which=which,
        anomalies=_OF_RUN.format("anomalies"),
        suspects=_OF_RUN.format("suspects") if _has_suspects(db) else "NULL",
    )
    rows = _decode_runs(value(db, sql, *parameters))
    return {
        run: read_run(
            (run_id, scope),
            lines.encode(),
            verdict,
            reason,
            _split(anomalies or "[]"),
            _split(suspects or "[]"),
        )
        for run, run_id, scope, lines, verdict, reason, anomalies, suspects in rows
    }


def runs(db: Connection, service: int, run_id: str) -> list[StoredRun]:
    return list(_select_runs(db, "service = ? AND run_id = ?", service, run_id).values())


def last_row(db: Connection) -> int:
    return value(db, "SELECT max(id) FROM runs") or 0


def runs_between(db: Connection, service: int, after: int, last: int) -> dict[int, StoredRun]:
    """The next few runs, by row. The plus sign keeps SQLite on the table's own order."""
    which = "+service = ? AND id > ? AND id <= ? ORDER BY id LIMIT ?"
    return _select_runs(db, which, service, after, last, _SCAN_STEP)


def findings(
    db: Connection, service: int, table: FindingList[Finding], query: Query
) -> Page[Finding]:
    first, after = bounds(query)
    if table is SUSPECTS and not _has_suspects(db):
        return Page(findings=[], cursor=None)
    filters = {
        "service = ?": service,
        "position >= ?": first,
        "position < ?": after,
        "kind = ?": query.kind,
        "route = ?": query.route,
        "client_status = ?": query.client_status,
        "persisted_status = ?": query.persisted_status,
        "known = ?": query.known,
        "instr(run_id, ?)": query.search or None,
    }
    used = {test: wanted for test, wanted in filters.items() if wanted is not None}
    index = "listed"
    if query.run_id is not None:
        used[f"run IN (SELECT id FROM runs WHERE service = {service} AND run_id = ?)"] = (
            query.run_id
        )
        index = "by_run"
    rows = db.execute(
        f"SELECT position, body FROM {table.name} INDEXED BY {table.name}_{index}"
        f" WHERE {' AND '.join(used)} ORDER BY position DESC LIMIT ?",
        (*used.values(), query.limit + 1),
    )
    return table.page(rows.fetchall(), query.limit)


def totals(db: Connection, service: int, now: float) -> Totals:
    counts = db.execute("SELECT name, detail, n FROM counts WHERE service = ?", (service,))
    due = value(db, "SELECT min(due) FROM runs WHERE service = ? AND due IS NOT NULL", service)
    return totals_of(counts, 0.0 if due is None else now - due, used_bytes(db))
