"""Leases the runs that are due, reads the store where the judge asks, and commits verdicts."""

import asyncio
import logging
from itertools import zip_longest
from math import ceil

import msgspec
from msgspec.structs import replace

from auditor.judge import compact, differ, interpretable, judge, limits_of, origin
from auditor.ledger.base import Commit, Fleet, Identity, Lease, Ledger, LedgerError
from auditor.live.clock import Clock
from auditor.live.ledger_writer import LedgerWriter
from auditor.live.reporter import Reporter
from auditor.live.sign_tracker import store_of
from auditor.live.store_reader import TURN, StoreReader
from auditor.model.facts import Claim, Fact, Gap, Reading, decode_facts, dialect, encode_facts
from auditor.model.findings import Anomaly, Check, Judgement, Kind, Suspect, Verdict
from auditor.model.rules import Traits
from auditor.signals.metrics import Metrics
from auditor.util.bounded_cache import BoundedCache

_log = logging.getLogger(__name__)

#: Runs leased at once, and the most slices that they are judged in.
_BATCH, _SLICES = 256, 32
#: The pause between slices. Only a real sleep frees the core for a client or engine that shares it.
_BREATHER = 0.001
#: A timeline is compacted past these lengths: once settled, and while pending.
_TIDY, _TIDY_PENDING = 24, 200
#: The pause after a batch, and the longest after one of only a few runs.
_BUSY_TICK, _IDLE_TICK, _FEW = 0.02, 0.25, 8
_LONGEST_DEFERRAL = 60.0


class _Memo(msgspec.Struct, array_like=True, gc=False):
    """What one holder of a run leaves for the next."""

    verdict: Verdict = "pending"
    reason: str = ""
    #: The length of the facts that were judged, and the read that the judge then asked for.
    judged: int = 0
    read_at: float | None = None
    urgent: bool = False
    #: What has been reported: anomalies by kind, and checks by `_stamp`.
    kinds: tuple[Kind, ...] = ()
    checks: tuple[float, ...] = ()
    #: The attempt of each of `kinds`. Format 1 has none.
    attempts: tuple[str, ...] = ()
    #: The suspects in the ledger, each with its doubt.
    suspects: dict[str, str] = {}

    def has(self, anomaly: Anomaly) -> bool:
        return any(
            kind == anomaly.kind and not differ(attempt, anomaly.attempt)
            for kind, attempt in zip_longest(self.kinds, self.attempts, fillvalue="")
        )


_encode_memo = msgspec.msgpack.Encoder().encode
_decode_memo = msgspec.msgpack.Decoder(_Memo).decode


def _stamp(check: Check) -> float:
    return -check.subject.end if check.anomaly else check.subject.end


class Checker:
    def __init__(
        self,
        ledger: Ledger,
        identity: Identity,
        traits: Traits,
        writer: LedgerWriter,
        reader: StoreReader,
        reporter: Reporter,
        *,
        read_timeout: float,
        clock: Clock,
        metrics: Metrics,
    ) -> None:
        self._ledger, self._traits, self._limits = ledger, traits, identity.limits
        self._dialect = dialect(identity.digest)
        self._origin = origin(self._dialect, identity.limits, identity.replica)
        self._writer, self._reader, self._reporter = writer, reader, reporter
        self._clock, self._metrics = clock, metrics
        self._lease_time = TURN + read_timeout + 1
        self._fleet = Fleet(watermark=0.0, gaps=[])
        self._reading: set[asyncio.Task[None]] = set()
        self._done: list[tuple[Commit, list[Check], list[Suspect]]] = []
        #: Other replicas' stores that have proved to be this one's too.
        self._same_store: BoundedCache[str, bool] = BoundedCache(10_000)
        self._said_fault = False
        self.paused = False

    async def run(self) -> None:
        idle = min(max(self._limits.skew, _BUSY_TICK), _IDLE_TICK)
        while True:
            try:
                await asyncio.shield(self._commit())
                leased = await self._lease()
            except LedgerError as error:
                self._writer.failed(error)
                leased = 0
            tick = _BUSY_TICK if leased > _FEW else idle
            await asyncio.sleep(0 if leased == _BATCH else tick)

    async def finish(self) -> None:
        """Commit what is under way, so that no other replica waits for its lease to end."""
        if self._reading:
            await asyncio.wait(self._reading, timeout=0.5)
        for task in self._reading:
            task.cancel()
        try:
            await self._commit()
        except LedgerError as error:
            self._writer.failed(error)

    async def _lease(self) -> int:
        if len(self._reading) >= _BATCH:
            await asyncio.sleep(0.005)
            return _BATCH
        if self.paused or not self._writer.fleet:
            return 0
        # Taken before the lease, so that the lease holds every fact that it vouches for.
        self._fleet, now = self._writer.fleet, self._clock.now()
        leases = await self._ledger.lease(now, now + self._lease_time, _BATCH)
        size = ceil(len(leases) / _SLICES)
        pause = _BREATHER if len(leases) < _BATCH else 0
        for index, lease in enumerate(leases):
            if index and index % size == 0:
                await asyncio.sleep(pause)
            try:
                self._examine(lease)
            except Exception:
                self._set_aside(lease)
        return len(leases)

    async def _commit(self) -> None:
        done, self._done = self._done, []
        if not done:
            return
        commits = [commit for commit, _, _ in done]
        accepted = await self._ledger.commit(commits, self._clock.now(), self._reporter.outbox)
        for (commit, checks, suspects), stored in zip(done, accepted, strict=True):
            if stored and (checks or commit.anomalies or suspects):
                self._reporter.report(checks, commit.anomalies, suspects)

    def _examine(self, lease: Lease) -> None:
        try:
            memo = _decode_memo(lease.memo) if lease.memo else _Memo()
            facts = decode_facts(lease.lines)
        except msgspec.DecodeError:
            self._leave_alone(lease, _Memo())
            return
        if not any(fact.origin.startswith(self._dialect) for fact in facts):
            self._leave_alone(lease, memo)
            return
        if memo.judged != len(lease.lines) or not self._is_due(memo.read_at):
            judgement = self._judge(facts, self._fleet)
            if not self._is_due(judgement.read_at):
                self._conclude(lease, memo, facts, judgement, None)
                return
            memo.urgent = judgement.urgent
        task = asyncio.create_task(self._read_and_judge(lease, memo, facts, self._fleet))
        self._reading.add(task)
        task.add_done_callback(self._reading.discard)

    def _is_due(self, read_at: float | None) -> bool:
        return read_at is not None and read_at <= self._clock.now()

    def _judge(self, facts: list[Fact], fleet: Fleet) -> Judgement:
        ours, now = interpretable(facts, self._dialect), self._clock.now()
        limits = limits_of(ours, self._limits)
        return judge(ours, fleet.gaps, self._traits, limits, now, fleet.watermark)

    async def _read_and_judge(
        self, lease: Lease, memo: _Memo, facts: list[Fact], fleet: Fleet
    ) -> None:
        try:
            caller = next((fact.caller for fact in facts if type(fact) is Claim), "")
            reading = await self._reader.read(lease.key, caller, urgent=memo.urgent)
            reading = self._vetted(reading, facts) if reading else self._given_up(lease, facts)
            if reading:
                reading.origin = self._origin
                facts.append(reading)
            judgement = self._judge(facts, fleet)
            if not reading and judgement.read_at is not None and self._is_due(judgement.read_at):
                judgement.due_at = self._deferral(judgement.read_at, facts)
            self._conclude(lease, memo, facts, judgement, reading)
        except Exception:
            self._set_aside(lease)

    def _vetted(self, reading: Reading, facts: list[Fact]) -> Reading:
        """Each pod's engine may keep a store of its own, whose "absent" says nothing of others."""
        stores = {store_of(fact.origin) for fact in facts if type(fact) is Claim}
        if not stores or store_of(self._origin) in stores:
            return reading
        if reading.outcome == "found":
            for store in stores:
                self._same_store.put(store, True)
        elif reading.outcome == "absent" and not any(map(self._same_store.get, stores)):
            return replace(reading, outcome="unreadable", reason="other_store")
        return reading

    def _horizon(self, facts: list[Fact]) -> float:
        traffic = max((fact.until for fact in facts if type(fact) is not Reading), default=0.0)
        return traffic + max(self._limits.horizon, self._limits.confirm_after + self._limits.settle)

    def _deferral(self, read_at: float, facts: list[Fact]) -> float:
        """When to try again for a read that had to wait: the longer it has, the later."""
        now = self._clock.now()
        wait = min(max(now - read_at, self._limits.settle / 4), _LONGEST_DEFERRAL)
        return min(now + wait, max(self._horizon(facts), now + self._limits.max_read_delay))

    def _given_up(self, lease: Lease, facts: list[Fact]) -> Reading | None:
        """Past the horizon, a read that still cannot be made counts as one that failed."""
        now = self._clock.now()
        if now < self._horizon(facts):
            return None
        self._metrics.drop("read_shed")
        run_id, scope = lease.key
        return Reading(
            run_id=run_id, scope=scope, begin=now, end=now, outcome="unreadable", reason="shed"
        )

    def _conclude(
        self,
        lease: Lease,
        memo: _Memo,
        facts: list[Fact],
        judgement: Judgement,
        reading: Reading | None,
    ) -> None:
        self._reader.signs.note(judgement.signs, first=not lease.memo)
        findings = [*judgement.anomalies, *judgement.suspects]
        for finding in findings:
            finding.known = self._reporter.known(finding, self._clock.now())
        anomalies = [anomaly for anomaly in judgement.anomalies if not memo.has(anomaly)]
        suspects = [suspect for suspect in judgement.suspects if not memo.has(suspect)]
        doubts: dict[str, str] = {suspect.id: suspect.doubt for suspect in suspects}
        raised = [suspect for suspect in suspects if suspect.id not in memo.suspects]
        reported = set(memo.checks)
        # A suspect's check is reported with it, and again once it is settled.
        checks = [c for c in judgement.checks if not c.suspect and _stamp(c) not in reported]
        reported.update(map(_stamp, checks))
        checks += [check for check in judgement.checks if check.suspect in raised]

        tidy = len(facts) > (_TIDY_PENDING if judgement.verdict == "pending" else _TIDY)
        if tidy:
            kept = compact(facts, limits_of(facts, self._limits), findings)
            if any(type(fact) is Gap and fact not in facts for fact in kept):
                self._metrics.drop("long_timeline")
            ends = {fact.end for fact in kept} | {fact.until for fact in kept}
            reported = {stamp for stamp in reported if abs(stamp) in ends}
            lines = encode_facts(kept)
        else:
            lines = encode_facts([reading]) if reading else b""
        left = _Memo(
            judgement.verdict,
            judgement.reason,
            len(lines) + (0 if tidy else len(lease.lines)),
            judgement.read_at,
            judgement.urgent,
            (*(anomaly.kind for anomaly in anomalies), *memo.kinds),
            tuple(reported),
            (*(anomaly.attempt for anomaly in anomalies), *memo.attempts),
            doubts,
        )
        verdict, reason, due = judgement.verdict, judgement.reason, judgement.due_at
        commit = Commit(lease, lines, tidy, _encode_memo(left), verdict, reason, due, anomalies)
        if doubts != memo.suspects:
            commit.suspects = suspects
        self._done.append((commit, checks, raised))

    def _leave_alone(self, lease: Lease, memo: _Memo) -> None:
        """A run of another profile or format waits for a replica of its own, while one lives."""
        verdict, reason, due = memo.verdict, memo.reason, None
        if self._fleet.mixed:
            due = self._clock.now() + self._limits.settle / 4
        elif verdict == "pending":
            verdict, reason = "inconclusive", "profile_changed"
            self._metrics.checks.counts[verdict, reason] += 1
        self._done.append((Commit(lease, b"", False, lease.memo, verdict, reason, due), [], []))

    def _set_aside(self, lease: Lease) -> None:
        """A fault of the auditor's own on one run must not end the audit of the others."""
        self._metrics.drop("internal_error")
        if not self._said_fault:
            self._said_fault = True
            _log.exception("A run could not be judged", extra={"fields": {"run_id": lease.key[0]}})
        self._done.append(
            (Commit(lease, b"", False, lease.memo, "inconclusive", "gap", None), [], [])
        )
