"""The ledger's interface on Redis.

Lua's MessagePack has no binary type and its tables hold no nil, so scripts get text and `False`.
"""

import asyncio
import math
import secrets
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import TypeVar

import msgspec

from auditor.ledger.base import (
    Commit,
    Entry,
    Finding,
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
from auditor.ledger.common import (
    ANOMALIES,
    LOSSES,
    PRUNE_STEPS,
    SUSPECTS,
    FindingList,
    bounds,
    choose_service,
    size_to_keep,
    totals_of,
)
from auditor.ledger.fleet import Change, Member, Membership, Replica, decode_member
from auditor.ledger.gaps import Span, decode_span
from auditor.ledger.newer import read_events, read_run
from auditor.ledger.redis.client import Connection, Script
from auditor.ledger.redis.keys import SERVICES, Keys, field_of, key_of
from auditor.ledger.redis.listing import line_of, rows_wanted
from auditor.ledger.redis.url import parse_url
from auditor.model.findings import Anomaly, Suspect
from auditor.util.errors import UsageError

#: The most anomalies that a service's streams hold, and the share of the size limit for each.
STREAM_LENGTH = 10_000
_BYTES_PER_STREAM_ENTRY = 16 * 4096

_SERVICES = Script("services", returns=list[str])
_IDENTITY = Script("identity", returns=str)
_MEMBERSHIP = Script(
    "membership", returns=tuple[float, list[tuple[str, float]], str, str, list[str]]
)
_APPEND = Script("shard", "append", returns=tuple[float, float, float])
_LEASE = Script("shard", "lease", returns=list[tuple[str, str, str]])
_COMMIT = Script("shard", "findings", "commit", returns=list[bool])
_TAKE_EVENTS = Script("shard", "findings", "take_events", returns=list[tuple[str, int]])
_SETTLE_EVENT = Script("shard", "settle_event", returns=bool)
_RUNS = Script(
    "shard", "findings", "runs", returns=list[tuple[str, str, str, str, list[str], list[str]]]
)
_LIST = Script("shard", "findings", "list", returns=tuple[list[tuple[str, str]], str])
_TOTALS = Script("shard", "totals", returns=tuple[list[tuple[str, str, int]], float, int])
_PRUNE = Script("shard", "findings", "prune", returns=tuple[tuple[int, int, int], bool])

T = TypeVar("T")


async def open_redis(url: str, service: str | None, *, create: bool) -> Ledger:
    connection = Connection(await asyncio.to_thread(parse_url, url))
    if service is None or not create:
        try:
            (services,) = await connection.run(_SERVICES, [([SERVICES], False)])
            service = choose_service(service, services, connection.shown)
        except (LedgerError, UsageError) as error:
            await connection.close()
            raise UsageError(str(error)) from None
    return RedisLedger(connection, service)


def _owner(member: Member) -> str:
    """A replica's name on the runs pinned to it. `lease.lua` reads the time back."""
    return f"{member.joined:.6f} {member.name}"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


class RedisLedger(Replica):
    def __init__(self, connection: Connection, service: str) -> None:
        super().__init__()
        self._connection = connection
        self._service = service
        self._known_keys: Keys | None = None
        #: Each append leaves a higher mark in every shard. One that has less has lost something.
        self._marks: defaultdict[int, float] = defaultdict(float)
        #: A loss that this replica has found and has not yet returned as a gap.
        self._loss: Span | None = None
        self._forgotten = 0.0
        self._turn = 0

    async def _keys(self) -> Keys:
        if not self._known_keys:
            self._known_keys = Keys(self._service, await self._connection.is_cluster())
        return self._known_keys

    async def _each(self, script: Script[T], requests: Mapping[int, object]) -> dict[int, T]:
        """Call a script on some shards, each with its own request."""
        shards = (await self._keys()).shards
        calls = [(shards[shard], request) for shard, request in requests.items()]
        return dict(zip(requests, await self._connection.run(script, calls), strict=True))

    async def _all(self, script: Script[T], request: object) -> list[T]:
        shards = (await self._keys()).shards
        return await self._connection.run(script, [(keys, request) for keys in shards])

    async def _take(
        self, script: Script[list[T]], limit: int, request: Callable[[int, int], object]
    ) -> list[T]:
        """Take up to `limit` items, in equal shares from the shards that have any left."""
        self._turn += 1
        count = len((await self._keys()).shards)
        shards = [(self._turn + shard) % count for shard in range(count)]
        taken: list[T] = []
        while shards and len(taken) < limit:
            share, extra = divmod(limit - len(taken), len(shards))
            shares = {shard: share + (rank < extra) for rank, shard in enumerate(shards)}
            replies = await self._each(script, {s: request(s, n) for s, n in shares.items() if n})
            taken += [item for reply in replies.values() for item in reply]
            shards = [s for s in shards if len(replies.get(s, ())) == shares[s]]
        return taken

    async def _heartbeat(self, me: Member, change: Change) -> Fleet:
        fleet = await super()._heartbeat(me, change)
        self._loss = None
        return fleet

    async def _exchange(self, change: Change) -> Membership:
        identity, add = change.identity, list(change.add)
        if change.member:
            await self._append(change.member, change.entries)
            if self._loss:
                identity = self._identity
                add.append(self._loss)
        if identity:
            await self._connection.run(_SERVICES, [([SERVICES], self._service)])
        request = {
            "identity": identity and _json(identity),
            "caller_key": change.caller_key.hex() or None,
            "member": change.member and (change.member.name, _json(change.member)),
            "mark": change.member and self._marks[0],
            "gone": change.gone,
            "add": [span.encode() for span in add],
            "remove": [span.encode() for span in change.remove],
            "known_edition": change.edition,
            "new_edition": secrets.token_hex(8),
        }
        calls = [((await self._keys()).membership, request)]
        ((now, members, key, edition, gaps),) = await self._connection.run(_MEMBERSHIP, calls)
        return Membership(
            now=now,
            members=[(decode_member(member), heard) for member, heard in members],
            caller_key=bytes.fromhex(key),
            forgotten=self._forgotten,
            edition=edition,
            gaps=None if edition == change.edition else [decode_span(span) for span in gaps],
        )

    async def _append(self, me: Member, entries: Sequence[Entry]) -> None:
        """Every shard is called, so that a replica flushes no further than it has checked them."""
        keys, owner = await self._keys(), _owner(me)
        batches: dict[int, list[object]] = {shard: [] for shard in range(len(keys.shards))}
        for e in entries:
            row = field_of(*e.key), e.lines.decode(), e.due, e.pinned and owner, e.awaits
            batches[keys.shard_of(e.key[0])].append(row)
        mark = max(me.flushed, math.nextafter(max(self._marks.values(), default=0.0), math.inf))
        while batches:
            requests = {
                shard: (me.name, self._marks[shard], mark, me.flushed, rows)
                for shard, rows in batches.items()
            }
            for shard, (held, forgotten, now) in (await self._each(_APPEND, requests)).items():
                self._forgotten = max(self._forgotten, forgotten)
                self._marks[shard] = held
                if held >= mark:
                    del batches[shard]
                else:
                    # The gap runs on for as long as other replicas may take to register again.
                    begin = min(held, self._loss.begin if self._loss else now)
                    self._loss = Span(begin, now + me.lapse, "ledger_lost")

    async def _latest_identity(self) -> Identity | None:
        (stored,) = await self._connection.run(
            _IDENTITY, [((await self._keys()).membership, False)]
        )
        with self._connection.decoding():
            return msgspec.json.decode(stored, type=Identity) if stored else None

    async def lease(self, now: float, until: float, limit: int) -> list[Lease]:
        if self._loss:
            return []
        token, me = secrets.token_hex(6), self._name
        others = {_owner(m): True for m in self._others}
        terms = now, until, token, others, self._membership.now
        rows = await self._take(_LEASE, limit, lambda shard, n: (me, self._marks[shard], n, *terms))
        if self._loss:  # It was found meanwhile.
            return []
        return [
            Lease(key_of(field), lines.encode(), memo.encode("latin-1"), token)
            for field, lines, memo in rows
        ]

    async def commit(self, commits: Sequence[Commit], now: float, outbox: bool) -> list[bool]:
        keys = await self._keys()
        shards = [keys.shard_of(c.lease.key[0]) for c in commits]
        batches: defaultdict[int, list[object]] = defaultdict(list)
        for shard, c in zip(shards, commits, strict=True):
            batches[shard].append(_commit_row(c))
        cap = STREAM_LENGTH // len(keys.shards)
        requests = {shard: (now, outbox, cap, rows) for shard, rows in batches.items()}
        stored = {s: iter(reply) for s, reply in (await self._each(_COMMIT, requests)).items()}
        return [next(stored[shard]) for shard in shards]

    async def take_events(self, now: float, until: float, limit: int) -> list[tuple[Anomaly, int]]:
        rows = await self._take(_TAKE_EVENTS, limit, lambda _, n: (now, until, n))
        with self._connection.decoding():
            return read_events(rows)

    async def settle_event(self, anomaly_id: str, retry_at: float | None) -> None:
        await self._all(_SETTLE_EVENT, (anomaly_id, retry_at is not None and retry_at))

    async def runs(self, run_id: str) -> list[StoredRun]:
        shard, field = (await self._keys()).shard_of(run_id), field_of(run_id)
        return [run async for run in self._runs_between(shard, f"[{field}", f"({field}\U0010ffff")]

    async def scan(self) -> AsyncIterator[StoredRun]:
        for shard in range(len((await self._keys()).shards)):
            async for run in self._runs_between(shard, "-", "+"):
                yield run

    async def _runs_between(self, shard: int, first: str, last: str) -> AsyncIterator[StoredRun]:
        while rows := (await self._each(_RUNS, {shard: (first, last)}))[shard]:
            first = f"({rows[-1][0]}"
            for field, lines, verdict, reason, anomalies, suspects in rows:
                with self._connection.decoding():
                    run = read_run(
                        key_of(field), lines.encode(), verdict, reason, anomalies, suspects
                    )
                yield run

    async def anomalies(self, query: Query) -> Page[Anomaly]:
        return await self._list(ANOMALIES, query)

    async def suspects(self, query: Query) -> Page[Suspect]:
        return await self._list(SUSPECTS, query)

    async def _list(self, which: FindingList[Finding], query: Query) -> Page[Finding]:
        first, after = bounds(query)
        wanted = query.limit + 1
        terms = which.name, first, wanted, rows_wanted(query), query.search or False
        keys = await self._keys()
        shards = range(len(keys.shards)) if query.run_id is None else [keys.shard_of(query.run_id)]
        resume = dict.fromkeys(shards, after)
        found: list[tuple[str, str]] = []
        while resume:
            replies = await self._each(_LIST, {s: (at, *terms) for s, at in resume.items()})
            found += [row for rows, _ in replies.values() for row in rows]
            found = sorted(found, reverse=True)[:wanted]
            # A shard is done when all that it has left is older than a full page.
            floor = found[-1][0] if len(found) == wanted else ""
            resume = {shard: at for shard, (_, at) in replies.items() if at > floor}
        with self._connection.decoding():
            return which.page(found, query.limit)

    async def totals(self, now: float) -> Totals:
        counts, backlogs, sizes = zip(*await self._all(_TOTALS, now), strict=True)
        return totals_of((row for rows in counts for row in rows), max(backlogs), sum(sizes))

    async def prune(self, now: float, retention: Retention) -> dict[str, int]:
        count = len((await self._keys()).shards)
        stream = min(STREAM_LENGTH, retention.size // _BYTES_PER_STREAM_ENTRY) // count
        size = size_to_keep(retention) // count
        request = now - retention.runs, now - retention.anomalies, size, stream
        requests = dict.fromkeys(range(count), request)
        dropped: Counter[str] = Counter()
        for _ in range(PRUNE_STEPS):
            for shard, (losses, more) in (await self._each(_PRUNE, requests)).items():
                dropped.update(dict(zip(LOSSES, losses, strict=True)))
                if not more:
                    del requests[shard]
            if not requests:
                break
        return dict(+dropped)

    async def close(self) -> None:
        await self._connection.close()


def _commit_row(c: Commit) -> tuple[object, ...]:
    return (
        field_of(*c.lease.key),
        c.lease.token,
        c.lines.decode(),
        c.replace and len(c.lease.lines),
        c.memo.decode("latin-1"),
        "anomaly" if c.anomalies else c.verdict,
        c.reason,
        c.due is not None and c.due,
        [(a.known is not None, *_finding_row(ANOMALIES, a)) for a in c.anomalies],
        c.suspects is not None and [_finding_row(SUSPECTS, s) for s in c.suspects],
    )


def _finding_row(which: FindingList[Anomaly], finding: Anomaly) -> tuple[str, ...]:
    group = f"{which.prefix}{finding.kind} {'' if finding.known is None else 'known'}"
    return finding.id, line_of(finding), group, _json(finding)
