"""Turns what the rules yield into checks, suspects, anomalies and the run's verdict."""

from hashlib import blake2b
from math import inf
from operator import attrgetter
from typing import Any, TypeVar

from auditor.judge.claims import Run
from auditor.judge.commands import differ
from auditor.judge.explain import doubt_of_time, explain, settles_at
from auditor.judge.explain.silence import Silence
from auditor.judge.phrases import UNPROVEN
from auditor.judge.rules import RULES
from auditor.judge.schedule import Schedule
from auditor.judge.signs import signs_of
from auditor.judge.suspicion import Follow, Suspicion, Wait
from auditor.judge.timeline import at_rest, back_from, since
from auditor.model.facts import Claim, Reading
from auditor.model.findings import Anomaly, Check, Doubt, Judgement, Kind, Reason, Suspect, Verdict

F = TypeVar("F", bound=Anomaly)


def decide(run: Run, now: float, watermark: float) -> Judgement:
    case = _Case(run, now, watermark)
    suspicions: list[tuple[Kind, Suspicion]] = []
    waits: list[tuple[Kind, Wait | Follow]] = []
    for kind, rule in RULES.items():
        for step in rule(run):
            if isinstance(step, Suspicion):
                suspicions.append((kind, step))
            else:
                waits.append((kind, step))
    for result in run.checks():
        if isinstance(result, Check):
            case.conclude(result)
        else:
            case.wait(result)
    case.weigh(suspicions)
    attempt = run.readings[-1].attempt if run.readings else ""
    for kind, step in waits:
        if not _reported(case.anomalies, kind, attempt):
            case.wait(step)
    return case.judgement()


def _reported(findings: list[F], kind: Kind, attempt: str) -> F | None:
    return next((f for f in findings if f.kind == kind and not differ(f.attempt, attempt)), None)


def _first_of_its_kind(findings: list[F], finding: F) -> F:
    if earlier := _reported(findings, finding.kind, finding.attempt):
        return earlier
    findings.append(finding)
    return finding


class _Case:
    def __init__(self, run: Run, now: float, watermark: float) -> None:
        self._run, self._now, self._watermark = run, now, watermark
        self._schedule = Schedule(run, now)
        self.anomalies: list[Anomaly] = []
        self._suspects: list[Suspect] = []
        self._checks: list[Check] = []
        self._pending = False
        self._due_at = inf
        #: Why the run cannot be called consistent.
        self._doubt: Reason = ""
        #: The doubt left by a claim that the run went on from, until a later one is borne out.
        self._overtaken: Reason = ""

    def conclude(self, check: Check) -> None:
        subject = check.subject
        if check.reason == "superseded":
            self._overtaken = check.reason
        elif check.reason:
            self._doubt = self._doubt or check.reason
        elif check.reading and isinstance(subject, Claim) and at_rest(subject):
            self._overtaken = ""
        check.prior = next((r.status for r in back_from(self._run.readings, subject.begin)), None)
        self._checks.append(check)

    def wait(self, step: Wait | Follow, *, urgent: bool = True) -> None:
        schedule = self._schedule
        if isinstance(step, Follow):
            self._pending |= schedule.follow() and self._now < step.hold
            if schedule.failing:  # The run may have an ending that was not read.
                self._doubt = self._doubt or schedule.why_unread()
        elif schedule.wait(step, urgent=urgent):
            self._pending = True
        elif step.checks:
            reason = schedule.why_unread()
            self.conclude(Check(verdict="inconclusive", reason=reason, subject=step.subject))
        else:
            self._doubt = self._doubt or schedule.why_unread()

    def weigh(self, suspicions: list[tuple[Kind, Suspicion]]) -> None:
        """One fault is reported once: by the first suspicion of it that is, or may be, proved."""
        run, found = self._run, []
        taken: dict[int, bool] = {}
        for kind, suspicion in sorted(suspicions, key=lambda pair: pair[1].raised):
            cause = explain(run, suspicion.earlier, suspicion.later)
            # A record that breaks an invariant is a fault apart from what was told of it.
            own = () if isinstance(suspicion.earlier, Reading) else suspicion.evidence[:1]
            about = [id(fact) for fact in (*own, *suspicion.about)]
            rivals = [taken[fact] for fact in about if fact in taken]
            if cause == "seen" or any(rivals) or (rivals and cause):
                continue
            at = max(suspicion.raised, suspicion.later.end)
            is_open = bool(cause) and self._pursue(suspicion)
            if at + run.skew > self._watermark:
                self._pending = is_open = True
                cause = cause or doubt_of_time(suspicion.earlier)
                self._due_at = min(self._due_at, max(at, self._now) + run.skew)
            taken |= dict.fromkeys([*about, *map(id, suspicion.covers)], is_open or not cause)
            if suspicion.raised + run.skew <= self._watermark:
                found.append((self._finding(kind, suspicion, cause, at), suspicion))
        for finding, suspicion in sorted(found, key=lambda p: (type(p[0]) is Suspect, p[0].at)):
            self._report(finding, suspicion)

    def _pursue(self, suspicion: Suspicion) -> bool:
        """Ask for the reading that could settle a suspicion. False if none could."""
        run, earlier, later = self._run, suspicion.earlier, suspicion.later
        deadline = settles_at(run, earlier, later)
        if deadline is None or (isinstance(later, Reading) and later is not run.readings[-1]):
            return False
        start = earlier.rested.end if isinstance(earlier, Silence) else earlier.end
        if not isinstance(later, Reading) and not any(
            run.settled_between(later, reading) for reading in run.readings[-1:]
        ):
            self.wait(Wait(later, run.settle))
        step = 0.0 if doubt_of_time(earlier) == "store_trails" else None
        return self._schedule.pursue(start, deadline, step, urgent=True)

    def _finding(self, kind: Kind, suspicion: Suspicion, doubt: Doubt | None, at: float) -> Anomaly:
        run, subject, later = self._run, suspicion.evidence[0], suspicion.later
        near = later if isinstance(later, Reading) else next(since(run.readings, later.end), None)
        attempt = (isinstance(later, Claim) and later.attempt) or (near.attempt if near else "")
        name = [subject.run_id, subject.scope, kind, suspicion.told or "", suspicion.stored or ""]
        # The first finding of a kind has the same id whether or not its attempt is known yet.
        if attempt and attempt != next((r.attempt for r in run.readings if r.attempt), attempt):
            name.append(attempt)
        trace_id = next((f.trace_id for f in suspicion.evidence if f.trace_id), run.trace_id)
        fields: dict[str, Any] = {
            "id": blake2b("\0".join(name).encode(), digest_size=12).hexdigest(),
            "kind": kind,
            "run_id": subject.run_id,
            "scope": subject.scope,
            "client_status": suspicion.told,
            "persisted_status": suspicion.stored,
            "route": subject.route,
            "summary": suspicion.summary,
            "evidence": list({id(fact): fact for fact in suspicion.evidence}.values()),
            "trace_id": trace_id or None,
            "source": subject.source if isinstance(subject, Claim) else "",
            "attempt": attempt,
        }
        if doubt:
            return Suspect(**fields, at=suspicion.raised, doubt=doubt, unproven=UNPROVEN[doubt])
        return Anomaly(**fields, at=at)

    def _report(self, finding: Anomaly, suspicion: Suspicion) -> None:
        """Keep one finding for each kind and attempt, an anomaly before a suspect."""
        readings = [fact for fact in finding.evidence if isinstance(fact, Reading)]
        reading = max(readings, key=attrgetter("end"), default=None)
        check = Check(verdict="anomaly", subject=suspicion.evidence[0], reading=reading)
        if not isinstance(finding, Suspect):
            check.anomaly = _first_of_its_kind(self.anomalies, finding)
        elif _reported(self.anomalies, finding.kind, finding.attempt):
            return
        else:
            check.suspect = _first_of_its_kind(self._suspects, finding)
            check.verdict, check.reason = "inconclusive", "suspect"
        self.conclude(check)

    def _account(self) -> None:
        """A run is consistent only if its record was read, and nothing of it went unseen."""
        run, first = self._run, self._run.first_traffic
        unchecked = not (self._checks or self._pending)
        if not run.readings:
            if first:
                self.wait(Wait(first, run.settle, checks=unchecked), urgent=False)
            self._doubt = self._doubt or self._schedule.why_unread()
            return
        self._schedule.keep_watch()
        shortened = any(gap.reason == "long_timeline" for gap in run.own_gaps)
        hidden = run.own_gaps or any(listener.held_until for listener in run.listeners)
        if shortened or (hidden and not run.confirmed):
            self._doubt = self._doubt or "gap"
        elif run.reads[-1].outcome == "found" and not run.reads[-1].status:
            self._doubt = self._doubt or "unmapped_status"
        elif run.statuses_read == {None} and run.claims:
            self._doubt = self._doubt or "deleted"
        elif unchecked and first and not run.claims:
            self.conclude(Check(verdict="consistent", subject=first, reading=run.readings[0]))

    def judgement(self) -> Judgement:
        self._account()
        schedule = self._schedule
        verdict: Verdict = "inconclusive"
        reason: Reason = "suspect" if self._suspects else self._doubt or self._overtaken
        if self.anomalies:
            verdict, reason = "anomaly", ""
        elif self._pending:
            verdict, reason = "pending", schedule.why_unread()
        elif not reason:
            verdict = "consistent"
        due_at = min(self._due_at, inf if schedule.read_at is None else schedule.read_at)
        return Judgement(
            verdict=verdict,
            reason=reason,
            anomalies=self.anomalies,
            suspects=self._suspects,
            checks=self._checks,
            read_at=schedule.read_at,
            urgent=schedule.urgent,
            due_at=due_at if due_at < inf else None,
            signs=signs_of(self._run, self._watermark),
        )
