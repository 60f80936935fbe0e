"""Each claim that needs a check, beside the readings that follow it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from auditor.judge import commands, explain
from auditor.judge.explain.seen import command_for, is_seen
from auditor.judge.phrases import audience, passed, told
from auditor.judge.suspicion import Suspicion, Wait
from auditor.judge.timeline import Timeline, active, back_from, since
from auditor.model.facts import Claim, Command, Fact, Gap, Reading
from auditor.model.findings import Check, Reason
from auditor.model.rules import Limits, Traits
from auditor.model.statuses import FINISHED


@dataclass(slots=True)
class Comparison:
    claim: Claim
    #: The reading that bore it out.
    shown: Reading | None = None
    #: Those that did not: the first, the first that came a window later, and the deciding one.
    first: Reading | None = None
    raised: Reading | None = None
    last: Reading | None = None
    #: The reading, a window later or more, that a seen cause explains.
    changed: Reading | None = None
    #: A strict resume that was accepted before any reading bore out that the run had finished.
    resume: Command | None = None
    #: It repeats an ending that the store bore out and then lost.
    repeats: bool = False

    def suspicion(self) -> Suspicion:
        claim, first, last = self.claim, self.first, self.last
        assert first and self.raised and last
        said = "that the run had started" if active(claim) else told(claim)
        held = f"held {last.status}" if last.status else "had no record of the run"
        summary = f"{audience(claim)} {said}, but {passed(claim, last)} later the store {held}."
        evidence = claim, first, last
        return Suspicion(
            claim, last, summary, evidence, claim.statuses[0], last.status, self.raised.end
        )


class Run(Timeline):
    """A timeline whose claims have been compared with its readings."""

    def __init__(
        self, facts: Iterable[Fact], gaps: Sequence[Gap], traits: Traits, limits: Limits
    ) -> None:
        super().__init__(facts, gaps, traits, limits)
        self.comparisons: list[Comparison] = []
        #: Claims at rest, each with the reading that bore it out.
        self.confirmed: list[tuple[Claim, Reading]] = []
        self._resumes = [c for c in self.commands if c.strict and c.state == "accepted"]
        for claim in self.claims:
            if not active(claim) and not self.superseded(claim):
                self.comparisons.append(
                    self._compare(claim) if claim.statuses else Comparison(claim)
                )
            elif claim.role == "start":
                self.comparisons.append(self._announced(claim))

    def _compare(self, claim: Claim) -> Comparison:
        found = Comparison(claim)
        resume = self._resume_after(claim)
        wait = max(self.settle, claim.lag)
        # A list that is left open must not have each of its finished rows read again and again.
        fresh = self.limits.horizon if claim.row and not self.moves_on(claim.statuses) else wait
        for reading in since(self.readings, claim.begin - fresh):
            if resume and not self.before(reading, resume):
                break
            if found.raised and is_seen(self, claim, reading):
                found.changed = reading  # From here on, it is not the store catching up.
                break
            if self.agrees(claim, reading.status):
                if reading.end >= claim.begin or not commands.disturbed(self, reading, claim):
                    found.shown = reading
                    self.confirmed.append((claim, reading))
                    return found
            elif self.apart(claim, reading) >= 0:
                found.first = found.first or reading
                if not found.raised and self.apart(claim, reading) >= wait:
                    found.raised = reading
                    found.last = explain.lasting(
                        self, claim, reading, lambda r: not self.agrees(claim, r.status)
                    )
                    if found.last:
                        break
        # A store that may be trailing proves less than the engine's own acceptance.
        if not found.last or explain.settles_at(self, claim, found.last):
            found.resume = resume
        found.repeats = bool(found.last and self.confirmed and self._lost(claim, found.last))
        return found

    def _resume_after(self, claim: Claim) -> Command | None:
        if not self._resumes or self.moves_on(claim.statuses) or self.agrees(claim, "suspended"):
            return None
        resume = next((c for c in since(self._resumes, claim.end) if self.before(claim, c)), None)
        return None if not resume or command_for(self, claim, resume) else resume

    def _lost(self, claim: Claim, last: Reading) -> bool:
        shown = self.confirmed[-1][1]
        return bool(
            last.status
            and self.agrees(claim, shown.status)
            and shown.status in FINISHED - self.traits.moves_on
            and not commands.differ(shown.attempt, last.attempt)
            and not commands.disturbed(self, shown, last)
        )

    def _announced(self, claim: Claim) -> Comparison:
        """Any record bears out a start."""
        found = Comparison(claim)
        for reading in self.readings:
            if reading.status:
                found.shown = reading
                break
            found.first = found.first or reading
            if not found.raised and self.settled_between(claim, reading):
                found.raised = reading
                found.last = explain.lasting(self, claim, reading, lambda r: not r.status)
                if found.last:
                    break
        return found

    def endings(self) -> Iterator[tuple[Claim, Reading]]:
        """The first confirmed claim of each ending that the engine does not leave by itself."""
        before = None
        for claim, shown in self.confirmed:
            if shown.status in FINISHED and not self.moves_on([*claim.statuses, shown.status]):
                if not before or not commands.unchanged(self, before, shown):
                    yield claim, shown
                before = shown

    def checks(self) -> Iterator[Check | Wait]:
        """The check of each claim that raises no suspicion, or the reading that it waits for."""
        before = None
        for found in self.comparisons:
            claim, shown = found.claim, found.shown
            if shown:
                check = Check(verdict="consistent", subject=claim, reading=shown)
                if not active(claim) and shown.status != before:
                    before = shown.status
                    check.persist_lag = shown.begin - claim.end if found.first else 0.0
                    check.notify_lag = self._notify_lag(claim)
                yield check
            elif not claim.statuses:
                yield Check(verdict="inconclusive", reason="unmapped_status", subject=claim)
            elif overtaken := self._overtaken(found):
                yield overtaken
            elif not (found.last or found.resume):
                close = found.first and explain.needs_watching(self, claim)
                wait = max(self.settle, claim.lag)
                yield Wait(claim, wait, "close" if close else "eager", checks=True)

    def _overtaken(self, found: Comparison) -> Check | None:
        """Look-alikes: resumed or retried at once; an engine that deletes its records."""
        if found.resume or not found.first:
            return None
        claim, reading = found.claim, found.last or found.changed or self.readings[-1]
        if not is_seen(self, claim, reading):
            return None
        command = command_for(self, claim, reading)
        if command in self._resumes and "suspended" in claim.statuses:
            return Check(verdict="consistent", subject=claim)
        if not (reading.status or command or self.settled_between(claim, reading)):
            return None  # The record may yet appear.
        reason: Reason = "superseded" if reading.status else "deleted"
        return Check(verdict="inconclusive", reason=reason, subject=claim, reading=reading)

    def _notify_lag(self, claim: Claim) -> float | None:
        """How long the store is known to have held a status before a waiting client heard it."""
        if claim.role not in ("frame", "result"):
            return None
        stored = claim.end
        for reading in back_from(self.readings, claim.end):
            if not self.agrees(claim, reading.status):
                break
            stored = reading.end
        return claim.end - max(stored, (self.listener(claim.call) or claim).begin)
