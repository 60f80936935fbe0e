"""The innocent explanation of two facts that disagree.

Nothing else weighs gaps, a trailing store, attempts or finality.

seen          a command, a new attempt or a foreseen deletion
unseen        what may have happened out of sight, unless the profile or the record rules it out
assumption    the one thing that is assumed: nothing happens between a claim and a prompt reading
trailing      when the store must have caught up
silence       how a listener's client may have heard all the same
closed_world  the narrower doubts that exports in format 1 were made for
"""

from collections.abc import Callable
from typing import Literal

from auditor.judge import commands
from auditor.judge.explain import closed_world, silence, trailing
from auditor.judge.explain.assumption import caught, from_a_router
from auditor.judge.explain.seen import is_seen
from auditor.judge.explain.silence import Silence
from auditor.judge.explain.unseen import unseen
from auditor.judge.timeline import Timeline, since
from auditor.judge.transitions import Said, Statement
from auditor.model.facts import Claim, Reading, Refusal
from auditor.model.findings import Doubt

Earlier = Statement | Silence


def explain(run: Timeline, earlier: Earlier, later: Statement) -> Literal["seen"] | Doubt | None:
    """Something that was seen explains it; something unseen could; or nothing could."""
    if isinstance(earlier, Silence):
        assert isinstance(later, Reading)
        doubt = silence.doubt(run, earlier, later)
    elif isinstance(earlier, Reading):  # A record that is at odds with itself.
        doubt = None
    elif is_seen(run, earlier, later):
        return "seen"
    elif run.traits.closed:
        return closed_world.doubt(run, earlier, later)
    else:
        doubt = _mistaken(run, earlier, later) or _changed(run, earlier, later)
    if doubt or not isinstance(later, Reading) or settles_at(run, earlier, later) is None:
        return doubt
    return doubt_of_time(earlier)


def doubt_of_time(earlier: Earlier) -> Doubt:
    """The doubt that waiting removes."""
    return "slow_client" if isinstance(earlier, Silence) and earlier.left else "store_trails"


def _mistaken(run: Timeline, earlier: Said, later: Statement) -> Doubt | None:
    """Why one of the two facts may not be the engine's word on this run."""
    if isinstance(earlier, Claim) and earlier.guessed:
        return "unnamed_frame"
    if isinstance(earlier, Refusal):
        first = next(run.readings_after(earlier), None)
        if earlier.generic or (first and from_a_router(run, first)):
            return "router"
    if len(run.starters) > 1:
        return "other_tenant"
    return "wrong_not_found" if _mistrusted(run, later) else None


def _mistrusted(run: Timeline, fact: Statement) -> bool:
    return isinstance(fact, Reading) and bool(fact.reason) and not run.limits.trusted


def _changed(run: Timeline, earlier: Said, later: Statement) -> Doubt | None:
    """Where the traffic contradicts itself, the store is needed only to tell the attempt."""
    witness = later if isinstance(later, Reading) else trailing.first_current(run, later)
    own = later.attempt if isinstance(later, Claim) else ""
    doubt = unseen(run, earlier, later, own or (witness.attempt if witness else ""))
    if not doubt or caught(run, earlier, later):
        return None
    return "gap" if run.gap(earlier.begin, later.end) else doubt


def settles_at(run: Timeline, earlier: Earlier, later: Statement) -> float | None:
    """When a further reading could change the explanation, at the latest; None if none could."""
    if not isinstance(later, Reading):
        return None if trailing.first_current(run, later) else later.end + trailing.longest(run)
    if isinstance(earlier, Silence):
        return silence.settles_at(run, earlier, later)
    if earlier is later or (
        trailing.caught_up(run, earlier, later) and not _mistrusted(run, later)
    ):
        return None
    return earlier.end + trailing.longest(run)


def lasting(
    run: Timeline, earlier: Earlier, reading: Reading, holds: Callable[[Reading], bool]
) -> Reading | None:
    """Follow a suspicion from a reading to the first that settles it, or as far as it goes.

    None if the store was only trailing: with no command, it has stopped bearing the suspicion out.
    """
    for following in since(run.readings, reading.end):
        if settles_at(run, earlier, reading) is None:
            break
        seen = not isinstance(earlier, Silence | Reading) and is_seen(run, earlier, following)
        if seen or not holds(following):
            return reading if commands.disturbed(run, reading, following) else None
        reading = following
    return reading


def needs_watching(run: Timeline, earlier: Claim | Refusal) -> bool:
    """Whether proof rests on the assumption, so that a brief status must not slip between reads."""
    latest = run.readings[-1:]
    return any(unseen(run, earlier, r, r.attempt) and caught(run, earlier, r) for r in latest)
