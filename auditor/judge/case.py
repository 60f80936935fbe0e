"""One run under judgement: the findings so far, and the reading that a rule is waiting for."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from math import inf

from auditor.judge.timeline import Timeline, at_rest, back_from, since
from auditor.model.facts import Claim, Fact, Gap, Reading
from auditor.model.findings import Anomaly, Check, Judgement, Kind, Reason, Verdict
from auditor.model.rules import Limits, Traits
from auditor.model.statuses import Status

#: The longest pause between two reads of a run that is still of interest, in seconds.
LONGEST_PAUSE = 60.0


class Case(Timeline):
    def __init__(
        self,
        facts: Iterable[Fact],
        gaps: Sequence[Gap],
        traits: Traits,
        limits: Limits,
        now: float,
        seen_until: float,
    ) -> None:
        super().__init__(facts, gaps, traits, limits)
        self.now, self._seen_until = now, seen_until
        self.anomalies: dict[Kind, Anomaly] = {}
        self.checks: list[Check] = []
        #: Claims at rest, each with the reading that bore it out.
        self.confirmed: list[tuple[Claim, Reading]] = []
        self._accused: dict[int, float] = {}
        self._pending: Reason = ""
        self._doubt: Reason = ""
        #: The doubt left by a claim that the run went on from, until a later one is borne out.
        self._overtaken: Reason = ""
        self._read_at: float | None = None
        self._due_at: float | None = None
        self._urgent = False

    def accuse(
        self,
        kind: Kind,
        summary: str,
        evidence: Sequence[Fact],
        *,
        told: Status | None,
        stored: Status | None,
        at: float | None = None,
    ) -> None:
        """Report a proof, which was complete at `at`. Its first fact is the one contradicted."""
        subject = evidence[0]
        at = at or max(fact.end for fact in evidence)
        self.charge(subject, at)
        if at + self.skew > self._seen_until:
            self.hold("no_reading", until=max(at, self.now) + self.skew)
            return
        if kind not in self.anomalies:
            name = "\0".join((subject.run_id, subject.scope, kind, told or "", stored or ""))
            traced = next((fact for fact in (*evidence, *self.claims) if fact.trace_id), subject)
            self.anomalies[kind] = Anomaly(
                id=blake2b(name.encode(), digest_size=12).hexdigest(),
                kind=kind,
                run_id=subject.run_id,
                scope=subject.scope,
                client_status=told,
                persisted_status=stored,
                route=subject.route,
                summary=summary,
                evidence=list(evidence),
                trace_id=traced.trace_id or None,
                at=at,
                source=subject.source if isinstance(subject, Claim) else "",
            )
        reading = next((fact for fact in reversed(evidence) if isinstance(fact, Reading)), None)
        self.conclude("anomaly", subject, reading).anomaly = self.anomalies[kind]

    def charge(self, fact: Fact, at: float) -> None:
        """Mark a fact as accused, reported yet or not, so that no later proof accuses it again."""
        self._accused.setdefault(id(fact), at)

    def charged(self, fact: Fact, by: float = inf) -> bool:
        return self._accused.get(id(fact), inf) < by

    def conclude(
        self, verdict: Verdict, subject: Fact, reading: Reading | None, reason: Reason = ""
    ) -> Check:
        if reason in ("superseded", "moved_on"):
            self._overtaken = reason
        elif reason:
            self.doubt(reason)
        elif reading and isinstance(subject, Claim) and at_rest(subject):
            self._overtaken = ""
        check = Check(verdict=verdict, reason=reason, subject=subject, reading=reading)
        if self.readings and self.readings[0].end <= subject.begin:
            check.prior = next(back_from(self.readings, subject.begin)).status
        self.checks.append(check)
        return check

    def give_up(self, subject: Fact, reason: Reason, reading: Reading | None = None) -> None:
        self.conclude("inconclusive", subject, reading, reason)

    def doubt(self, reason: Reason) -> None:
        """The run cannot be called consistent."""
        self._doubt = self._doubt or reason

    def hold(self, reason: Reason, until: float) -> None:
        """Keep the run pending, and judge it again at a time."""
        self._pending = self._pending or reason
        if self._due_at is None or until < self._due_at:
            self._due_at = until

    def read(self, at: float, *, urgent: bool = False, latest: float | None = None) -> float:
        """Ask for a reading. While reads fail it is put off, but not past `latest`."""
        if self.failing:
            good = self.readings[-1].end if self.readings else 0.0
            failing_since = next(filter(_failed, since(self.attempts, good))).begin
            last = self.attempts[-1].end
            at = max(at, last + self._back_off(last - failing_since))
            urgent = False
        if latest is not None:
            at = min(at, latest)
        if self._read_at is None or at < self._read_at:
            self._read_at = at
        self._urgent |= urgent and at <= self._read_at + self.settle
        return at

    def pursue(
        self, subject: Fact, wait: float, *, eager: bool = False, urgent: bool = True
    ) -> bool:
        """Hold the run until the store has been read `wait` after a fact, or the horizon.

        An eager pursuit also reads at once and then with back-off, in case the store catches
        up. Returns False, having done nothing, once it is too late.
        """
        deadline = subject.end + wait - self.settle + self.limits.patience
        horizon = max(subject.end + self.limits.horizon, deadline + self.settle)
        tried = self.attempts[-1].begin if self.attempts else 0.0
        if tried >= horizon:
            return False
        at = deadline
        if eager and tried < subject.end:
            at = subject.end
        elif eager and tried < deadline:
            at = min(tried + self._back_off(tried - subject.end), deadline)
        elif tried >= deadline:
            at = tried + self._back_off(tried - deadline)
        urgent &= at in (deadline, subject.end) and not (isinstance(subject, Claim) and subject.row)
        self.hold(self.why_unread(), self.read(at, urgent=urgent, latest=horizon))
        return True

    def _back_off(self, waited: float) -> float:
        return min(max(waited, self.settle / 8), LONGEST_PAUSE)

    def confirm_later(self, subject: Fact, wait: float, *, eager: bool = False) -> None:
        """Pursue a reading for a suspicion, which leaves the run in doubt if none comes."""
        if not self.pursue(subject, wait, eager=eager):
            self.doubt(self.why_unread())

    def await_reading(self, subject: Fact, wait: float, *, eager: bool = False) -> None:
        """Pursue a reading for a check, which is inconclusive if none comes."""
        if not self.pursue(subject, wait, eager=eager):
            self.give_up(subject, self.why_unread())

    @property
    def failing(self) -> bool:
        """Whether the latest read of the store told nothing."""
        return bool(self.attempts) and _failed(self.attempts[-1])

    @property
    def unchecked(self) -> bool:
        """Whether no rule has had anything to say of the run, or is about to."""
        return not (self.checks or self._pending)

    def why_unread(self) -> Reason:
        if not self.failing or (last := self.attempts[-1]).reason == "shed":
            return "no_reading"
        if last.outcome == "found":
            return "unmapped_status"
        return "store_denied" if last.outcome == "denied" else "store_unreadable"

    def last_told(self, until: float) -> Claim | None:
        """The latest claim at rest by a time."""
        return next(filter(at_rest, back_from(self.claims, until)), None)

    def judgement(self) -> Judgement:
        verdict: Verdict = "consistent"
        reason: Reason = ""
        if self.anomalies:
            verdict = "anomaly"
        elif self._pending:
            verdict, reason = "pending", self._pending
        elif self._doubt or self._overtaken:
            verdict, reason = "inconclusive", self._doubt or self._overtaken
        due_at = self._due_at
        if due_at is None or (self._read_at is not None and self._read_at < due_at):
            due_at = self._read_at
        return Judgement(
            verdict=verdict,
            reason=reason,
            anomalies=list(self.anomalies.values()),
            checks=self.checks,
            read_at=self._read_at,
            urgent=self._urgent,
            due_at=due_at,
        )


def _failed(reading: Reading) -> bool:
    return not reading.status and reading.outcome != "absent"
