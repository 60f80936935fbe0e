"""Replicas and gaps, and the clock that the processes on one file share.

That clock is the machine's monotonic one plus an epoch, which is set from the wall clock only
when no replica is live. So a step of the wall clock never parts two live processes.
"""

import secrets
import time
from sqlite3 import Connection

import msgspec

from auditor.ledger.base import Identity
from auditor.ledger.fleet import Change, Member, Membership, is_live
from auditor.ledger.gaps import decode_span
from auditor.ledger.sqlite.statements import as_json, value

_READ = """
SELECT epoch, caller_key, forgotten, edition, (
    SELECT json_group_array(json_array(json(member), heard)) FROM replicas WHERE service = id
), CASE WHEN edition IS NOT ? THEN (SELECT json_group_array(span) FROM gaps WHERE service = id) END
FROM services WHERE id = ?
"""
_decode_members = msgspec.json.Decoder(list[tuple[Member, float]]).decode


def read(db: Connection, service: int, edition: str | None = None) -> Membership:
    epoch, key, forgotten, edition, members, gaps = db.execute(_READ, (edition, service)).fetchone()
    return Membership(
        now=epoch + time.monotonic(),
        members=_decode_members(members),
        caller_key=key,
        forgotten=forgotten,
        edition=edition or "",
        gaps=gaps and [decode_span(span) for span in msgspec.json.decode(gaps)],
    )


def look(db: Connection, service: int) -> Membership:
    """The membership for one who has not joined, for whom the epoch may be out of date."""
    membership = read(db, service)
    if not any(is_live(member, heard, membership.now) for member, heard in membership.members):
        latest = (max(member.flushed, heard) for member, heard in membership.members)
        membership.now = max([time.time(), *latest])
    return membership


def enrol(db: Connection, service: int, name: str, identity: Identity, caller_key: bytes) -> None:
    db.execute(
        "INSERT INTO services (id, name, caller_key, identity, epoch) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET identity = excluded.identity",
        (service, name, caller_key, msgspec.json.encode(identity), time.time() - time.monotonic()),
    )
    epoch = look(db, service).now - time.monotonic()
    db.execute("UPDATE services SET epoch = ? WHERE id = ?", (epoch, service))


def apply(db: Connection, service: int, change: Change) -> None:
    if member := change.member:
        db.execute(
            "REPLACE INTO replicas SELECT id, ?, ?, epoch + ? FROM services WHERE id = ?",
            (member.name, as_json(member), time.monotonic(), service),
        )
    for name in change.gone:
        db.execute("DELETE FROM replicas WHERE service = ? AND name = ?", (service, name))
    if change.add or change.remove:
        db.execute(
            "DELETE FROM gaps WHERE service = ? AND span IN (SELECT value FROM json_each(?))",
            (service, as_json([span.encode() for span in change.remove])),
        )
        db.execute(
            "REPLACE INTO gaps SELECT ?, value FROM json_each(?)",
            (service, as_json([span.encode() for span in change.add])),
        )
        db.execute("UPDATE services SET edition = ? WHERE id = ?", (secrets.token_hex(8), service))


def latest_identity(db: Connection, service: int) -> Identity | None:
    stored = value(db, "SELECT identity FROM services WHERE id = ?", service)
    return msgspec.json.decode(stored, type=Identity) if stored else None
