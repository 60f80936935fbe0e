"""The ledger's interface on SQLite: each call is one job on one of the file's threads."""

import asyncio
import hashlib
import os.path
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from sqlite3 import Connection

from auditor.ledger.base import (
    Commit,
    Fleet,
    Identity,
    Lease,
    Ledger,
    LedgerError,
    Page,
    Query,
    Retention,
    StoredRun,
    Totals,
)
from auditor.ledger.common import ANOMALIES, LOSSES, PRUNE_STEPS, SUSPECTS, choose_service
from auditor.ledger.fleet import Change, Membership, Replica
from auditor.ledger.sqlite import membership, reads, work
from auditor.ledger.sqlite.database import Database
from auditor.ledger.sqlite.retention import shrink, step
from auditor.model.findings import Anomaly, Suspect
from auditor.util.errors import UsageError


async def open_sqlite(path: Path, service: str | None, *, create: bool) -> Ledger:
    database = await _database(path)
    try:
        if create:
            await _set_up(database)
        if service is None or not create:
            services = await database.read(reads.services)
            if services is None:
                raise UsageError(f"ledger {database.path} is empty")
            service = choose_service(service, services, str(database.path))
    except (LedgerError, UsageError) as error:
        await database.close()
        raise UsageError(str(error)) from None
    return SqliteLedger(database, service)


async def probe_sqlite(path: Path, service: str) -> tuple[Identity, Fleet] | None:
    database = await _database(path)
    try:
        services = await database.read(reads.services) if await database.probe() else None
        return await SqliteLedger(database, service).describe() if services else None
    finally:
        await database.close()


async def _database(path: Path) -> Database:
    return Database(await asyncio.to_thread(Path(os.path.expanduser(path)).resolve))


async def _set_up(database: Database) -> None:
    try:
        await database.maintain(reads.services)
        await database.read(reads.services)
    except LedgerError as error:
        # These pass, and must not keep the proxy from starting. The next job tries again.
        if error.reason not in ("locked", "full"):
            raise


class SqliteLedger(Replica):
    def __init__(self, database: Database, service: str) -> None:
        super().__init__()
        self._database = database
        self._service_name = service
        self._service = int.from_bytes(hashlib.sha256(service.encode()).digest()[:6]) >> 1

    async def _exchange(self, change: Change) -> Membership:
        if change == Change():
            return await self._database.read(membership.look, self._service)
        return await self._database.write(self._store, change)

    def _store(self, db: Connection, change: Change) -> Membership:
        if change.identity:
            membership.enrol(
                db, self._service, self._service_name, change.identity, change.caller_key
            )
        if member := change.member:
            work.append(db, self._service, member.name, change.entries, member.flushed)
        membership.apply(db, self._service, change)
        return membership.read(db, self._service, change.edition)

    async def _latest_identity(self) -> Identity | None:
        return await self._database.read(membership.latest_identity, self._service)

    async def lease(self, now: float, until: float, limit: int) -> list[Lease]:
        owners = [self._name, *self._missing]
        return await self._database.write(work.lease, self._service, owners, now, until, limit)

    async def commit(self, commits: Sequence[Commit], now: float, outbox: bool) -> list[bool]:
        return await self._database.write(work.commit, self._service, commits, now, outbox)

    async def take_events(self, now: float, until: float, limit: int) -> list[tuple[Anomaly, int]]:
        return await self._database.write(work.take_events, self._service, now, until, limit)

    async def settle_event(self, anomaly_id: str, retry_at: float | None) -> None:
        await self._database.write(work.settle_event, self._service, anomaly_id, retry_at)

    async def runs(self, run_id: str) -> list[StoredRun]:
        return await self._database.read(reads.runs, self._service, run_id)

    async def anomalies(self, query: Query) -> Page[Anomaly]:
        return await self._database.read(reads.findings, self._service, ANOMALIES, query)

    async def suspects(self, query: Query) -> Page[Suspect]:
        return await self._database.read(reads.findings, self._service, SUSPECTS, query)

    async def totals(self, now: float) -> Totals:
        return await self._database.read(reads.totals, self._service, now)

    async def scan(self) -> AsyncIterator[StoredRun]:
        # Short reads, since a long one would keep the log from being reused; and only up to the
        # present last row, since a busy proxy may add runs as fast as they are read.
        after, last = 0, await self._database.read(reads.last_row)
        while runs := await self._database.read(reads.runs_between, self._service, after, last):
            after = max(runs)
            for run in runs.values():
                yield run

    async def prune(self, now: float, retention: Retention) -> dict[str, int]:
        dropped: Counter[str] = Counter()
        for _ in range(PRUNE_STEPS):
            losses = await self._database.write(step, self._service, now, retention)
            if losses is None:
                break
            dropped.update(dict(zip(LOSSES, losses, strict=True)))
        await self._database.maintain(shrink, retention)
        return dict(+dropped)

    async def close(self) -> None:
        await self._database.close()
