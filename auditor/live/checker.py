"""Leases the runs that are due, reads the store where the judge asks, and commits verdicts."""

import asyncio
import logging
from math import ceil, inf

import msgspec
from msgspec.structs import replace

from auditor.judge import compact, interpretable, judge, limits_of, origin
from auditor.ledger.base import Commit, Fleet, Identity, Lease, Ledger, LedgerError
from auditor.live.clock import Clock
from auditor.live.ledger_writer import LedgerWriter
from auditor.live.memo import Memo, decode_memo, encode_memo
from auditor.live.needs import Need, Obstacle, is_row, need_of
from auditor.live.read_budget import Ticket
from auditor.live.read_queue import TURN
from auditor.live.reporter import Reporter
from auditor.live.sign_tracker import store_of
from auditor.live.store_reader import StoreReader
from auditor.live.waiting_room import WaitingRoom
from auditor.model.facts import Claim, Fact, Gap, Reading, decode_facts, dialect, encode_facts
from auditor.model.findings import Check, Judgement, Suspect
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
        self._waiting = WaitingRoom(reader.budget, identity.limits, metrics)
        self._said_fault = False
        self.paused = False

    async def run(self) -> None:
        idle = min(max(self._limits.skew, _BUSY_TICK), _IDLE_TICK)
        while True:
            self._reader.expire_credentials()
            self._waiting.warn()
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
            memo = decode_memo(lease.memo) if lease.memo else Memo()
            facts = decode_facts(lease.lines)
        except msgspec.DecodeError:
            self._leave_alone(lease, Memo())
            return
        if not any(fact.origin.startswith(self._dialect) for fact in facts):
            self._leave_alone(lease, memo)
            return
        listed, now = any(map(is_row, facts)), self._clock.now()
        unchanged = memo.judged == len(lease.lines) and self._is_due(memo.read_at)
        need, row, judgement = Need.REREAD, False, None
        if listed or not (unchanged and memo.verdict == "consistent"):
            judgement = self._judge(facts, self._fleet)
            if not self._is_due(judgement.read_at):
                memo.refused_at, memo.left_out = None, False
                self._conclude(lease, memo, facts, judgement, None)
                return
            need = need_of(facts, judgement, self._limits.settle, now)
            row = listed and not self._is_due(self._read_at_without_rows(facts, self._fleet))
        last = self._waiting.is_last_chance(facts, now) if need <= Need.LATE else False
        ticket = Ticket(need, row, last, again=memo.refused_at is not None)
        work = self._read_and_judge(lease, memo, facts, self._fleet, ticket, judgement)
        task = asyncio.create_task(work)
        self._reading.add(task)
        task.add_done_callback(self._reading.discard)

    def _is_due(self, read_at: float | None) -> bool:
        return read_at is not None and read_at <= self._clock.now()

    def _judge(self, facts: list[Fact], fleet: Fleet) -> Judgement:
        ours, now = interpretable(facts, self._dialect), self._clock.now()
        limits = limits_of(ours, self._limits)
        return judge(ours, fleet.gaps, self._traits, limits, now, fleet.watermark)

    def _read_at_without_rows(self, facts: list[Fact], fleet: Fleet) -> float | None:
        rest = [fact for fact in facts if not is_row(fact)]
        if all(type(fact) in (Reading, Gap) for fact in rest):
            return None
        return self._judge(rest, fleet).read_at

    async def _read_and_judge(
        self,
        lease: Lease,
        memo: Memo,
        facts: list[Fact],
        fleet: Fleet,
        ticket: Ticket,
        judgement: Judgement | None,
    ) -> None:
        try:
            caller = next((fact.caller for fact in facts if type(fact) is Claim), "")
            answer: Reading | Obstacle | None = "unsafe_id"
            if not any(self._is_unsafe(fact) for fact in facts):
                answer = await self._reader.read(lease.key, caller, ticket)
            reading = None
            if isinstance(answer, Reading):
                reading = self._vetted(answer, facts)
                reading.origin = self._origin
                facts.append(reading)
                memo.refused_at, memo.left_out = None, False
            if reading or not judgement:
                judgement = self._judge(facts, fleet)
            if not isinstance(answer, Reading) and self._is_due(judgement.read_at):
                self._put_off(memo, facts, fleet, judgement, ticket, answer)
            self._conclude(lease, memo, facts, judgement, reading)
        except Exception:
            self._set_aside(lease)

    def _is_unsafe(self, fact: Fact) -> bool:
        ours = fact.origin.startswith(self._dialect)
        return ours and type(fact) is Reading and fact.reason == "unsafe_id"

    def _put_off(
        self,
        memo: Memo,
        facts: list[Fact],
        fleet: Fleet,
        judgement: Judgement,
        ticket: Ticket,
        obstacle: Obstacle | None,
    ) -> None:
        now = self._clock.now()
        if obstacle in (None, "paused"):
            judgement.due_at = now + self._limits.settle / 4
            return
        self._waiting.put_off(memo, judgement, facts, ticket, obstacle, now)
        # Whatever becomes of this read, the judge may still need another, or only the watermark.
        dues = [judgement.due_at, self._read_at_without_rows(facts, fleet) if ticket.row else None]
        recent = max(fact.until for fact in facts) + self._limits.skew > fleet.watermark
        if recent and not all(map(is_row, facts)):
            later = self._judge(facts, replace(fleet, watermark=inf))
            if (later.anomalies, later.suspects) != (judgement.anomalies, judgement.suspects):
                dues.append(now + self._limits.settle / 4)
        judgement.due_at = min((due for due in dues if due is not None), default=None)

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

    def _conclude(
        self,
        lease: Lease,
        memo: Memo,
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
        left = Memo(
            judgement.verdict,
            judgement.reason,
            len(lines) + (0 if tidy else len(lease.lines)),
            judgement.read_at,
            judgement.urgent,
            (*(anomaly.kind for anomaly in anomalies), *memo.kinds),
            tuple(reported),
            (*(anomaly.attempt for anomaly in anomalies), *memo.attempts),
            doubts,
            memo.refused_at,
            memo.left_out,
        )
        verdict, reason, due = judgement.verdict, judgement.reason, judgement.due_at
        commit = Commit(lease, lines, tidy, encode_memo(left), verdict, reason, due, anomalies)
        if doubts != memo.suspects:
            commit.suspects = suspects
        self._done.append((commit, checks, raised))

    def _leave_alone(self, lease: Lease, memo: Memo) -> None:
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
