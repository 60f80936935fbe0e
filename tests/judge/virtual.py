"""An event loop whose clock jumps to the next timer, and a ledger that takes no time."""

import asyncio
from dataclasses import dataclass, field
from math import inf

from auditor.ledger.base import Fleet, Joined, Lease
from auditor.ledger.gaps import Span, merged
from auditor.model.facts import decode_facts


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self._now, self._selector, self._clock_resolution = 1e9, self, 1e-6

    def time(self):
        return self._now

    def select(self, timeout):
        assert timeout is not None, "every task waits for something real"
        self._now += timeout

    def _process_events(self, events):
        """There are no sockets."""

    def _write_to_self(self):
        """Nor other threads."""


def play(main):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(main)


class SkewedClock:
    def __init__(self, offset):
        self._time, self._offset = asyncio.get_running_loop().time, offset

    def now(self):
        return self._time() + self._offset

    def follow(self, theirs, asked, tolerance):
        return 0.0


@dataclass
class Row:
    lines: bytes = b""
    memo: bytes = b""
    verdict: str = "pending"
    reason: str = ""
    anomalies: list = field(default_factory=list)
    suspects: list = field(default_factory=list)
    #: While it is leased: the earliest due time appended since, and whether a claim was.
    leased: bool = False
    wanted: float = inf
    awaits: bool = False

    @property
    def facts(self):
        return decode_facts(self.lines)


@dataclass
class Tables:
    rows: dict = field(default_factory=dict)
    due: dict = field(default_factory=dict)
    flushed: dict = field(default_factory=dict)
    signs: dict = field(default_factory=dict)
    spans: list = field(default_factory=list)

    @property
    def gaps(self):
        return [span.as_fact() for span in self.spans]


class MemoryLedger:
    """One replica's use of the tables. The real ledgers wait on threads and sockets."""

    def __init__(self, tables, delay):
        self._tables, self._delay = tables, delay

    async def join(self, identity, lapse, pid=None):
        self._name = identity.replica
        return Joined(caller_key=b"key", now=0.0)

    async def append(self, entries, gaps, flushed, signs):
        if delay := self._delay():
            await asyncio.sleep(delay)
        tables = self._tables
        for entry in entries:
            row = tables.rows.setdefault(entry.key, Row())
            row.lines += entry.lines
            if entry.awaits and row.verdict != "anomaly":
                row.verdict, row.awaits = "pending", row.leased
            if row.leased:
                row.wanted = min(row.wanted, entry.due)
            else:
                tables.due[entry.key] = min(tables.due.get(entry.key, inf), entry.due)
        if gaps:
            spans = (Span(gap.begin, gap.until, gap.reason) for gap in gaps)
            tables.spans = merged([*tables.spans, *spans], flushed)
        tables.flushed[self._name], tables.signs[self._name] = flushed, signs
        return Fleet(watermark=min(tables.flushed.values()), gaps=tables.gaps, signs=tables.signs)

    async def lease(self, now, until, limit):
        tables, leases = self._tables, []
        for key in [key for key, due in tables.due.items() if due <= now][:limit]:
            del tables.due[key]
            row = tables.rows[key]
            row.leased, row.wanted, row.awaits = True, inf, False
            leases.append(Lease(key, row.lines, row.memo, ""))
        return leases

    async def commit(self, commits, now, outbox):
        for commit in commits:
            key, held = commit.lease.key, len(commit.lease.lines)
            row = self._tables.rows[key]
            row.lines = (
                commit.lines + row.lines[held:] if commit.replace else row.lines + commit.lines
            )
            row.memo, row.leased = commit.memo, False
            row.anomalies += commit.anomalies
            row.suspects = row.suspects if commit.suspects is None else list(commit.suspects)
            row.verdict, row.reason = (
                ("pending", "") if row.awaits else (commit.verdict, commit.reason)
            )
            if row.anomalies:
                row.verdict, row.reason = "anomaly", ""
            if (due := min(row.wanted, inf if commit.due is None else commit.due)) < inf:
                self._tables.due[key] = due
        return [True] * len(commits)
