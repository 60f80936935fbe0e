"""What may have happened out of sight. Only attempts and final statuses rule it out."""

from math import inf

from auditor.judge import commands, transitions
from auditor.judge.timeline import Timeline, back_from
from auditor.judge.transitions import RETRIED, Said, Statement, stated
from auditor.model.facts import Claim, Command, Reading
from auditor.model.findings import Doubt


def unseen(run: Timeline, earlier: Said, later: Statement, attempt: str) -> Doubt | None:
    """What could have led from one fact to the other. `attempt` is known from after both."""
    told, shown = stated(run.traits, earlier), stated(run.traits, later)
    before = reading_before(run, earlier)
    # Counterexample to looking forward only: `running` can lead to `completed`, but not if the
    # run had completed long before.
    if before and shown == {before.status} != told and not commands.disturbed(run, before, later):
        same = bool(attempt) and before.attempt == attempt
        if not transitions.unseen(run.traits, shown, told, same_attempt=same):
            return None
    same = bool(attempt) and _had_begun(run, attempt, earlier)
    return transitions.unseen(run.traits, told, shown, same_attempt=same)


def reading_before(run: Timeline, fact: Said) -> Reading | None:
    """The last reading that the fact cannot predate."""
    return next(back_from(run.readings, _oldest(run, fact) - run.skew), None)


def _oldest(run: Timeline, fact: Said) -> float:
    """How long ago what a fact says may last have been true."""
    if isinstance(fact, Command):
        return fact.end + run.limits.max_read_delay
    if not isinstance(fact, Claim):
        return fact.begin - run.settle
    if fact.dated or commands.may_be_history(run, fact, run.settle) or run.superseded(fact):
        return -inf
    return fact.begin - max(run.settle, fact.lag)


def _had_begun(run: Timeline, attempt: str, fact: Said) -> bool:
    """Whether an attempt had begun by the time that a fact speaks of."""
    claim = fact if isinstance(fact, Claim) else None
    if attempt in (run.traits.first_attempt, claim and claim.attempt):
        return True
    first, oldest, start = run.first_reading_of(attempt), _oldest(run, fact), run.start
    if first and first.begin <= oldest:
        return True
    # Only history and lists can be older than the run, and so than the attempt that began it.
    if not (first and start) or oldest == -inf or (claim and (claim.row or claim.lag)):
        return False
    if isinstance(start, Claim) and first.begin - start.end <= run.limits.max_read_delay:
        return run.before(start, fact)
    # It is a start time, and that of the call which made the run.
    began_with_it = abs(first.attempt_at - start.begin) <= run.limits.max_read_delay
    retried_at_once = claim and not RETRIED.isdisjoint(claim.statuses)
    return began_with_it and first.attempt_at <= fact.end and not retried_at_once
