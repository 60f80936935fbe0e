"""The innocent explanation of two facts that disagree.

This is the only place that weighs gaps, a trailing store, attempts and finality. It makes one
assumption: nothing unseen happens between a claim and a reading that begins within a tenth of a
window. `_caught` lists where even that is not assumed.
"""

from collections.abc import Callable
from itertools import chain, islice, pairwise, takewhile
from math import inf
from typing import Literal, NamedTuple

from auditor.judge import closed_world, commands, transitions
from auditor.judge.timeline import Timeline, back_from, heard_at, since
from auditor.judge.transitions import GONE, Statement, stated
from auditor.model.facts import Claim, Command, Listener, Reading, Refusal
from auditor.model.findings import Doubt
from auditor.model.statuses import ACTIVE, AT_REST, FINISHED, SUCCESS

_RETRIED = frozenset({"failed", "timed_out"})


class Silence(NamedTuple):
    """A listener that was not told what `rested` first showed."""

    listener: Listener
    rested: Reading
    #: When its client was last heard from, if the server had ended the stream or call.
    left: float | None = None
    #: The last that it was told, if it is still open.
    word: Claim | None = None

    def over_at(self, run: Timeline) -> float:
        """When a client that left has been silent for longer than a slow poller would be."""
        patience = 0.0 if run.limits.trusted else run.limits.command_deadline
        return max(self.rested.end + max(patience, run.settle), (self.left or 0.0) + patience)


#: What a client was told, or a command that was accepted.
Said = Claim | Command | Refusal
Earlier = Statement | Silence
#: Something that was seen explains it; something unseen could; or nothing could.
Cause = Literal["seen"] | Doubt | None


def explain(run: Timeline, earlier: Earlier, later: Statement) -> Cause:
    if isinstance(earlier, Silence):
        assert isinstance(later, Reading)
        return _silence(run, earlier, later)
    if isinstance(earlier, Reading):  # A record at odds with itself. Its parts may be written late.
        return None if earlier is later or _is_current(run, earlier, later) else "store_trails"
    if is_seen(run, earlier, later):
        return "seen"
    if run.traits.closed:
        return closed_world.doubt(run, earlier, later)
    if isinstance(earlier, Claim) and earlier.guessed:
        return "unnamed_frame"
    if isinstance(earlier, Refusal) and (earlier.generic or _store_said_so_too(run, earlier)):
        return "router"
    if len(run.starters) > 1:
        return "other_tenant"
    if isinstance(later, Reading) and _mistrusted(run, later):
        return "wrong_not_found"
    if not isinstance(later, Reading):
        return _on_the_wire(run, earlier, later)
    doubt = _unseen(run, earlier, later, later.attempt)
    if doubt and not _caught(run, earlier, later):
        return "gap" if run.gap(earlier.begin, later.end) else doubt
    return None if _is_current(run, earlier, later) else "store_trails"


def lasting(
    run: Timeline, earlier: Earlier, reading: Reading, holds: Callable[[Reading], bool]
) -> Reading | None:
    """Follow a suspicion from a reading to the first that settles it, or as far as it goes.

    None if the store was only trailing: with no command, it has stopped bearing the suspicion out.
    """
    for following in since(run.readings, reading.end):
        if settles_at(run, earlier, reading) is None:
            break
        if not holds(following) or is_seen(run, earlier, following):
            return reading if commands.disturbed(run, reading, following) else None
        reading = following
    return reading


def settles_at(run: Timeline, earlier: Earlier, later: Statement) -> float | None:
    """When a further reading could change the explanation, at the latest; None if none could."""
    deadline = run.lag if run.limits.trusted else max(run.limits.command_deadline, run.lag)
    if not isinstance(later, Reading):
        return None if _reading_after(run, later) else later.end + deadline
    if isinstance(earlier, Silence) and earlier.left is not None:
        return (
            None if run.traits.closed or later.end >= earlier.over_at(run) else earlier.over_at(run)
        )
    if earlier is later or (_is_current(run, earlier, later) and not _mistrusted(run, later)):
        return None
    return _told_at(run, earlier) + deadline


def needs_watching(run: Timeline, earlier: Claim | Refusal) -> bool:
    """Whether proof rests on the assumption, so that a brief status must not slip between reads."""
    latest = run.readings[-1] if run.readings else None
    return bool(
        latest and _unseen(run, earlier, latest, latest.attempt) and _caught(run, earlier, latest)
    )


# What was seen


def is_seen(run: Timeline, earlier: Earlier, later: Statement) -> bool:
    if isinstance(earlier, Silence | Reading):
        return False
    return bool(command_for(run, earlier, later)) or _by_the_engine(run, earlier, later)


def command_for(run: Timeline, earlier: Said, later: Statement) -> Command | None:
    if isinstance(earlier, Claim):
        near = commands.since_claim(run, earlier, later)
    else:
        near = [
            c
            for c in commands.in_force(run, earlier, later)
            if not (c is earlier or run.before(c, earlier))
        ]
    start, end = stated(run.traits, earlier), stated(run.traits, later)
    if isinstance(earlier, Command):  # It may have lost to any ending.
        start |= FINISHED
    return transitions.commanded(run.traits, [c for c in near if c is not later], start, end)


def _by_the_engine(run: Timeline, earlier: Said, later: Statement) -> bool:
    """A new attempt, or a deletion that the profile foresees."""
    told = stated(run.traits, earlier)
    if isinstance(later, Reading) and later.outcome == "absent":
        deletes = run.traits.deletes_on
        return bool(deletes if told & ACTIVE or run.moves_on(told) else deletes & told)
    attempt = later.attempt if isinstance(later, Claim | Reading) else ""
    if isinstance(earlier, Claim) and commands.differ(earlier.attempt, attempt):
        return run.attempt_read_at(attempt) > earlier.begin  # Else the store is behind.
    first = next(run.readings_after(earlier), None)
    return bool(first and first.end <= later.end and commands.differ(first.attempt, attempt))


# What may have happened unseen


def _unseen(run: Timeline, earlier: Said, later: Statement, attempt: str) -> Doubt | None:
    """What could have led from one fact to the other. `attempt` is known from after both."""
    told, shown = stated(run.traits, earlier), stated(run.traits, later)
    if isinstance(earlier, Claim) and (before := _before(run, earlier)):
        # Counterexample to looking forward only: `running` can lead to `completed`, but not
        # if the run had completed long before.
        same = bool(attempt) and before.attempt == attempt
        there = transitions.unseen(run.traits, frozenset({before.status}), told, same_attempt=same)
        if shown == {before.status} != told and not (
            there or commands.disturbed(run, before, later)
        ):
            return None
    same = _same_attempt(run, earlier, attempt)
    return transitions.unseen(run.traits, told, shown, same_attempt=same)


def _store_said_so_too(run: Timeline, refusal: Refusal) -> bool:
    return any(_router(run, reading) for reading in islice(run.readings_after(refusal), 1))


def _mistrusted(run: Timeline, reading: Reading) -> bool:
    return bool(reading.reason) and not run.limits.trusted


def _router(run: Timeline, reading: Reading) -> bool:
    return reading.reason == "no_control" and not run.limits.trusted


def _oldest(run: Timeline, fact: Said) -> float:
    """How long ago what a fact says may last have been true."""
    if isinstance(fact, Command):
        return fact.end + run.limits.prompt
    if isinstance(fact, Refusal):
        return fact.begin - run.settle
    if fact.dated or commands.may_be_history(run, fact, run.settle) or run.superseded(fact):
        return -inf
    return fact.begin - max(run.settle, fact.lag)


def _before(run: Timeline, claim: Claim) -> Reading | None:
    """The last reading that the claim cannot predate."""
    return next(back_from(run.readings, _oldest(run, claim) - run.skew), None)


def _same_attempt(run: Timeline, fact: Said, attempt: str) -> bool:
    """Whether an attempt had begun by the time that a fact speaks of."""
    if not attempt:
        return False
    if attempt in (run.traits.first_attempt, isinstance(fact, Claim) and fact.attempt):
        return True
    oldest, start = _oldest(run, fact), run.start
    # Only history and lists can be older than the run, so a reading at its start came first.
    past = isinstance(fact, Claim) and (fact.row or fact.lag or oldest == -inf)
    if isinstance(start, Claim) and run.before(start, fact) and not past:
        oldest = max(oldest, start.end + run.limits.prompt)
    return run.attempt_read_at(attempt) <= oldest


def _on_the_wire(run: Timeline, earlier: Said, later: Said) -> Cause:
    """The traffic contradicts itself. The store is needed only to tell the attempt."""
    own = later.attempt if isinstance(later, Claim) else ""
    doubt = _unseen(run, earlier, later, own)
    if not doubt or _caught(run, earlier, later):
        return None
    reading = _reading_after(run, later)
    return _unseen(run, earlier, later, reading.attempt) if reading else doubt


def _reading_after(run: Timeline, fact: Statement) -> Reading | None:
    return next((r for r in run.readings_after(fact) if _is_current(run, fact, r)), None)


# The one assumption


def _caught(run: Timeline, earlier: Said, later: Statement) -> bool:
    """Whether the run was looked at so soon that nothing unseen can have come between."""
    if isinstance(earlier, Command):
        return _watched(run, earlier, later.end) and not _trails(later)
    reads = takewhile(lambda r: r.end <= later.end, since(run.reads, earlier.end))
    looks = [r for r in reads if r.status or r.outcome == "absent" or r.reason == "no_record_yet"]
    first = next((r for r in looks if run.apart(earlier, r) >= 0), later)
    told, held = stated(run.traits, earlier), stated(run.traits, later)
    if isinstance(later, Claim) or (
        isinstance(later, Command) and stated(run.traits, first) != held
    ):
        first = later
    answered = isinstance(earlier, Claim) and earlier.role in ("start", "result")
    if first.begin - (earlier.end if answered else earlier.begin) > run.limits.prompt:
        return False
    if run.gap(earlier.begin, first.end):
        return False
    if isinstance(earlier, Claim) and (
        any(_shows(run, earlier, reading) for reading in looks if first is not later)
        or _may_have_changed_at_once(run, earlier, first, later)
    ):
        return False
    if not isinstance(first, Reading) or run.limits.trusted:
        return True
    # The store may have been behind, and have shown the claimed status between two readings.
    same = isinstance(later, Reading) and bool(first.attempt) and first.attempt == later.attempt
    there = transitions.unseen(run.traits, stated(run.traits, first), told, same_attempt=same)
    if not (there and transitions.unseen(run.traits, told, held, same_attempt=same)):
        return True
    if _trails(first) or _trails(later) or _router(run, first):
        return False
    finished = first.status in FINISHED and there != "moved_on"
    return finished or _watched(run, earlier, min(earlier.end + run.settle, later.begin))


def _shows(run: Timeline, claim: Claim, reading: Reading) -> bool:
    retyped = commands.differ(claim.error_type.casefold(), reading.error_type.casefold())
    return run.agrees(claim, reading.status) and not retyped


def _may_have_changed_at_once(
    run: Timeline, claim: Claim, first: Statement, later: Statement
) -> bool:
    shown = stated(run.traits, first)
    if claim.dated or commands.may_be_history(run, claim, run.limits.prompt):
        return True
    stream = run.listener(claim.call) if isinstance(later, Claim) else None
    if stream and not stream.starts and claim.begin < stream.begin + run.settle:
        return True  # Both words may be replayed history.
    held = stated(run.traits, later)
    if not _RETRIED.isdisjoint(claim.statuses) and not (shown == held <= FINISHED | GONE):
        return True  # An automatic retry follows a failure at once.
    if held == GONE and run.first_found_at <= later.end:
        return True  # An engine may delete a record as the run ends.
    if claim.row or claim.lag:  # It may trail, but hardly across a success that is run again.
        before = _before(run, claim)
        return not (before and shown == {before.status} and before.status in SUCCESS)
    # The store bore the claim out when last read, and the run may only just have left it.
    prior = next(back_from(run.readings, claim.begin), None)
    return bool(prior and _shows(run, claim, prior) and not commands.disturbed(run, prior, claim))


def _watched(run: Timeline, fact: Said, until: float) -> bool:
    """Whether the store was read so often after a fact that no status can have slipped between."""
    looks = (r for r in since(run.readings, fact.end) if not _router(run, r))
    pauses = takewhile(lambda pair: pair[0].end < until, pairwise(chain([fact], looks)))
    return all((b.begin - a.end) / b.count <= run.limits.brief for a, b in pauses)


def _trails(fact: Statement) -> bool:
    return isinstance(fact, Reading) and fact.trails


# A store that trails


def _told_at(run: Timeline, earlier: Earlier) -> float:
    if not isinstance(earlier, Silence):
        return earlier.end
    return heard_at(earlier.word) if earlier.word else earlier.listener.begin


def _is_current(run: Timeline, earlier: Earlier, reading: Statement) -> bool:
    """Whether the store must have caught up with a fact by the time of a reading."""
    assert isinstance(reading, Reading)
    told_at = _told_at(run, earlier)
    waited = reading.begin - told_at
    if waited < run.lag:
        return False
    if run.limits.trusted or waited >= run.limits.command_deadline:
        return True
    if reading.current > told_at + run.skew:
        return True
    if not isinstance(earlier, Claim):
        return False
    if earlier.attempt and earlier.attempt == reading.attempt:
        # Within one attempt nothing follows a final status, so there is nothing to catch up with.
        told, shown = frozenset(earlier.statuses), frozenset({reading.status})
        if not transitions.unseen(run.traits, shown, told, same_attempt=True):
            return True
    # The store showed this run at rest within a window of the request that made it.
    first = run.readings[0]
    new = earlier.starts and earlier is run.claims[0] and first.status in AT_REST
    return new and first.end - earlier.begin <= run.settle and not reading.trails


# Silences


def _silence(run: Timeline, silence: Silence, later: Reading) -> Cause:
    listener, rested, left, _ = silence
    going = next((r for r in back_from(run.readings, rested.begin) if r.status in ACTIVE), None)
    start = going or run.first_traffic or listener
    until = max(rested.end + run.settle, 0.0 if left is None else later.end)
    if run.gap(min(start.begin, listener.begin), until):
        return "gap"
    if run.limits.sees == "auto":
        partial = later.partial or not run.begun
    else:
        partial = run.limits.sees == "part"
    # Elsewhere a client may have heard the ending: after it left, or before it came.
    may_know = not (run.words(listener.id) or (going and going.begin > listener.begin))
    if partial and (left is not None or (may_know and not listener.starts)):
        return "partial_view"
    if left is not None:
        return "slow_client" if settles_at(run, silence, later) else None
    return None if _is_current(run, silence, later) else "store_trails"
