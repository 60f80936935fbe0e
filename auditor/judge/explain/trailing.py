"""When a store that may trail must have caught up."""

from auditor.judge import transitions
from auditor.judge.timeline import Timeline
from auditor.judge.transitions import Statement, stated
from auditor.model.facts import Claim, Reading
from auditor.model.statuses import AT_REST


def longest(run: Timeline) -> float:
    """How far a store may trail."""
    return run.lag if run.limits.trusted else max(run.limits.command_deadline, run.lag)


def is_current(run: Timeline, reading: Reading, time: float) -> bool:
    """Whether a reading shows all that had happened by a time."""
    waited = reading.begin - time
    return waited >= longest(run) or (waited >= run.lag and reading.current > time + run.skew)


def first_current(run: Timeline, fact: Statement) -> Reading | None:
    return next((r for r in run.readings_after(fact) if is_current(run, r, fact.end)), None)


def caught_up(run: Timeline, fact: Statement, reading: Reading) -> bool:
    """The same for a fact, which a claim's own run may show sooner."""
    if is_current(run, reading, fact.end):
        return True
    if not isinstance(fact, Claim) or reading.begin - fact.end < run.lag:
        return False
    if fact.attempt and fact.attempt == reading.attempt:
        # Within one attempt nothing follows a final status, so there is nothing to catch up with.
        shown, told = stated(run.traits, reading), stated(run.traits, fact)
        if not transitions.unseen(run.traits, shown, told, same_attempt=True):
            return True
    # The store showed this run at rest within a window of the request that made it.
    first = run.readings[0]
    new = fact.starts and fact is run.claims[0] and first.status in AT_REST
    return new and first.end - fact.begin <= run.settle and not reading.trails
