"""The one assumption: a status that a client is told lasts long enough to be read.

So nothing unseen comes between a claim and a reading that begins within a tenth of a window, or
between the readings of a close watch. Most of this file is where not even that is assumed.
"""

from itertools import chain, pairwise, takewhile

from auditor.judge import commands, transitions
from auditor.judge.explain.unseen import reading_before
from auditor.judge.timeline import Timeline, back_from, since
from auditor.judge.transitions import GONE, RETRIED, Said, Statement, States, stated
from auditor.model.facts import Claim, Command, Reading
from auditor.model.statuses import FINISHED, SUCCESS


def caught(run: Timeline, earlier: Said, later: Statement) -> bool:
    """Whether the run was looked at so soon that nothing unseen can have come between."""
    if isinstance(earlier, Command):
        return _watched(run, earlier, later.end) and not _trails(later)
    told, held = stated(run.traits, earlier), stated(run.traits, later)
    reads = takewhile(lambda read: read.end <= later.end, since(run.reads, earlier.end))
    looks = (r for r in reads if r.status or r.outcome == "absent" or r.reason == "no_record_yet")
    first = next((r for r in looks if run.apart(earlier, r) >= 0), later)
    if isinstance(later, Claim) or (
        isinstance(later, Command) and stated(run.traits, first) != held
    ):
        first = later
    shown = stated(run.traits, first)
    answered = isinstance(earlier, Claim) and earlier.role in ("start", "result")
    if first.begin - (earlier.end if answered else earlier.begin) > run.limits.max_read_delay:
        return False
    # A record that is there or gone for a moment is not assumed to stay so.
    if told == shown == GONE or (held == GONE and _may_be_deleted(run, told, later)):
        return False
    if run.gap(earlier.begin, first.end):
        return False
    if isinstance(earlier, Claim) and (
        _may_be_old(run, earlier, later, shown) or _may_be_retried(run, told, shown, held)
    ):
        return False
    return not isinstance(first, Reading) or not _may_have_lagged(run, earlier, first, later)


def from_a_router(run: Timeline, reading: Reading) -> bool:
    return reading.reason == "no_control" and not run.limits.trusted


def _may_be_deleted(run: Timeline, told: States, later: Statement) -> bool:
    goes_on = not told <= FINISHED - run.traits.moves_on
    return bool(goes_on and run.traits.deletes_on) or run.first_found_at <= later.end


def _shows(run: Timeline, claim: Claim, reading: Reading) -> bool:
    retyped = commands.differ(claim.error_type.casefold(), reading.error_type.casefold())
    return run.agrees(claim, reading.status) and not retyped


def _may_be_old(run: Timeline, claim: Claim, later: Statement, shown: States) -> bool:
    if claim.dated or commands.may_be_history(run, claim, run.limits.max_read_delay):
        return True
    if isinstance(later, Claim) and commands.opens_stream(run, claim):
        return True  # Both words may be replayed history.
    if claim.row or claim.lag:  # It may trail, but hardly across a success that is run again.
        before = reading_before(run, claim)
        return not (before and shown == {before.status} <= SUCCESS)
    # The store bore the claim out when last read, and the run may only just have left it.
    prior = next(back_from(run.readings, claim.begin), None)
    return bool(prior and _shows(run, claim, prior) and not commands.disturbed(run, prior, claim))


def _may_be_retried(run: Timeline, told: States, shown: States, held: States) -> bool:
    """An automatic retry follows a failure at once, and is then seen under way."""
    retried = RETRIED | (run.traits.moves_on & FINISHED)
    return bool(told & retried) and not shown == held <= FINISHED | GONE


def _may_have_lagged(run: Timeline, earlier: Said, first: Reading, later: Statement) -> bool:
    """Whether the store was behind, and may have shown the claimed status between two readings."""
    told, shown, held = (stated(run.traits, fact) for fact in (earlier, first, later))
    same = isinstance(later, Reading) and bool(first.attempt) and first.attempt == later.attempt
    there = transitions.unseen(run.traits, shown, told, same_attempt=same)
    back = transitions.unseen(run.traits, told, held, same_attempt=same)
    if run.limits.trusted or not (there and back):
        return False
    if first.trails or _trails(later) or from_a_router(run, first):
        return True
    # To leave an ending and return to it takes two acts, which hardly fit in one window.
    if shown == held <= FINISHED and there != "moved_on":
        return False
    return not _watched(run, earlier, min(earlier.end + run.settle, later.begin))


def _watched(run: Timeline, fact: Said, until: float) -> bool:
    looks = (r for r in since(run.readings, fact.end) if not from_a_router(run, r))
    pauses = takewhile(lambda pair: pair[0].end < until, pairwise(chain([fact], looks)))
    return all(b.begin - a.end <= b.count * run.limits.brief for a, b in pauses)


def _trails(fact: Statement) -> bool:
    return isinstance(fact, Reading) and fact.trails
