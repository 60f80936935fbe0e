"""What a listener is owed, for the two kinds that rest on a silence."""

from bisect import bisect_right
from math import inf

from auditor.judge.claims import Run
from auditor.judge.timeline import active, heard_at, since
from auditor.judge.transitions import leaves
from auditor.model.facts import Claim, Command, Listener
from auditor.model.statuses import ACTIVE, Status


def untold(run: Run, listener: Listener, until: float = inf) -> bool:
    """Whether a listener that is owed an ending had an active last word by a time, or none."""
    if not listener.promises or _stranger(run, listener):
        return False
    words = run.words(listener.id)
    heard = bisect_right(words, until, key=heard_at)
    return not heard or active(words[heard - 1])


def _stranger(run: Run, listener: Listener) -> bool:
    """Whether the run may not exist for a subscriber, as for another tenant."""
    if listener.blocking or not listener.caller or not run.claims:
        return False
    first = run.claims[0]
    known = first.role == "start" or first.end <= listener.begin
    return known and listener.caller not in run.callers


def informs(run: Run, claim: Claim, status: Status | None, until: float) -> bool:
    """Whether a client who heard this claim has no ending left to hear.

    A wrong ending counts: it is another rule's fault.
    """
    if active(claim) or heard_at(claim) > until:
        return False
    if run.moves_on(claim.statuses) and not run.agrees(claim, status):
        return False
    return not _outdated(run, claim, until)


def _outdated(run: Run, claim: Claim, until: float) -> bool:
    """Whether the run provably went on after a claim at rest."""
    going = (r for r in run.readings_after(claim) if r.status in ACTIVE and r.end <= until)
    if any(run.settled_between(claim, reading) for reading in going) and any(
        active(word) and run.before(claim, word) and word.end <= until for word in run.claims
    ):
        return True
    return any(
        command.verb != "delete"
        and command.state == "accepted"
        and claim.end < command.begin <= until
        and leaves(run.traits, command, claim.statuses)
        and (run.before(claim, command) or _streamed_after(run, command, until))
        for command in run.commands
    )


def _streamed_after(run: Run, command: Command, until: float) -> bool:
    """Whether a stream said that the run went on, which settles an order that clocks leave open."""
    later = since(run.claims, command.begin)
    return any(word.role == "frame" and active(word) and word.end <= until for word in later)
