"""Causes that were seen: a command, a new attempt, or a deletion that the profile foresees."""

from auditor.judge import commands, transitions
from auditor.judge.timeline import Timeline
from auditor.judge.transitions import Said, Statement, stated
from auditor.model.facts import Claim, Command, Reading
from auditor.model.statuses import FINISHED


def is_seen(run: Timeline, earlier: Said, later: Statement) -> bool:
    if command_for(run, earlier, later):
        return True
    if isinstance(later, Reading) and not later.status:
        # A run that went on may have reached any of the statuses at which it is deleted.
        told = FINISHED if run.first_found_at <= later.end else stated(run.traits, earlier)
        return not run.traits.deletes_on.isdisjoint(told)
    attempt = later.attempt if isinstance(later, Claim | Reading) else ""
    if isinstance(earlier, Claim) and commands.differ(earlier.attempt, attempt):
        known = run.first_reading_of(attempt)
        return not known or known.begin > earlier.begin  # Else the store is behind.
    first = next(run.readings_after(earlier), None)
    return bool(first and first.end <= later.end and commands.differ(first.attempt, attempt))


def command_for(run: Timeline, earlier: Said, later: Statement) -> Command | None:
    start = stated(run.traits, earlier)
    if isinstance(earlier, Claim):
        near = commands.since_claim(run, earlier, later)
    else:
        near = [c for c in commands.in_force(run, earlier, later) if not run.before(c, earlier)]
    if isinstance(earlier, Command):  # It may have lost to any ending.
        start |= FINISHED
    near = [command for command in near if command is not later]
    return transitions.commanded(run.traits, near, start, stated(run.traits, later))
