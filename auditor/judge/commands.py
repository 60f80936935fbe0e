"""Which seen commands bear on two facts. A command counts from when it is sent."""

from itertools import takewhile
from math import inf

from auditor.judge.timeline import Timeline, at_rest, back_from, is_open, since
from auditor.judge.transitions import ANY, leads_to, leaves
from auditor.model.facts import Claim, Command, Fact, Reading
from auditor.model.statuses import AT_REST, FAILURE


def in_force(run: Timeline, first: Fact, last: Fact) -> list[Command]:
    """Those between two facts, or so recent that the first may not have shown their effect."""
    return [
        command
        for command in run.commands_near(first.begin - run.settle, last.end)
        if not run.before(last, command)
        and (is_open(command) or not run.settled_between(command, first))
    ]


def disturbed(run: Timeline, first: Reading, last: Fact) -> bool:
    """Whether a command may have moved the run from what a reading showed, by a later fact."""
    # A run that can move on unseen may have reached the status that any command needs.
    states = ANY if run.moves_on([first.status]) else [first.status]
    return any(leaves(run.traits, command, states) for command in in_force(run, first, last))


def unchanged(run: Timeline, first: Reading, last: Reading) -> bool:
    same = first.status == last.status and not differ(first.attempt, last.attempt)
    return same and not disturbed(run, first, last)


def differ(attempt: str, other: str) -> bool:
    return bool(attempt and other) and attempt != other


def unanswered(run: Timeline, reading: Reading) -> bool:
    """Whether a command that can move the run is under way, so that no reading proves anything."""
    return any(is_open(c) and leaves(run.traits, c, [reading.status]) for c in run.commands)


def since_claim(run: Timeline, claim: Claim, last: Fact) -> list[Command]:
    """Those that may have changed the run from what was claimed."""
    replayed = may_be_history(run, claim, run.settle)
    reach = claim.begin - run.limits.command_deadline - max(run.settle, claim.lag)
    return [
        command
        for command in run.commands_near(-inf if replayed else reach, last.end)
        if (command.id != claim.call or _queued_cancel(command, claim))
        and not run.before(last, command)
        and (not run.before(command, claim) or _claim_predates(run, command, claim, replayed))
    ]


def _queued_cancel(command: Command, ack: Claim) -> bool:
    """The one command that explains its own ack, which names the status that it has yet to end."""
    return command.verb == "cancel" and ack.statuses == ("suspended",)


def _claim_predates(run: Timeline, command: Command, claim: Claim, replayed: bool) -> bool:
    """Whether a claim that came after a command may still describe the run before it.

    Look-alikes: a list that trails a resume; a retry that is queued, so that the next call
    still answers `failed`; a new stream that replays the history.
    """
    if not was_in(run, command, claim):
        return False
    takes = run.limits.command_deadline if command.verb == "cancel" else 0.0
    recent = run.apart(command, claim) <= takes + max(run.settle, claim.lag)
    return replayed or (recent and not _took_effect(run, command, claim))


def _took_effect(run: Timeline, command: Command, claim: Claim) -> bool:
    """Whether a client was told of a command's effect before a claim that cannot trail it."""
    effect = leads_to(run.traits, command).difference(claim.statuses)
    meanwhile = takewhile(lambda other: other.end < claim.end, since(run.claims, command.end))
    return not (claim.row or claim.lag) and any(
        run.before(other, claim) and not effect.isdisjoint(other.statuses) for other in meanwhile
    )


def opens_stream(run: Timeline, claim: Claim) -> bool:
    """Whether a frame came in the first window of a stream, which may begin with a replay."""
    stream = run.listener(claim.call) if claim.role == "frame" else None
    return bool(stream and not stream.starts and claim.begin < stream.begin + run.settle)


def may_be_history(run: Timeline, claim: Claim, burst: float) -> bool:
    """Whether a frame may be the last of a replay that was cut short, or has no more to tell.

    A replay that leaves the stream open is taken to be over `burst` seconds after it began.
    """
    stream = run.listener(claim.call)
    if not (stream and opens_stream(run, claim)) or stream.ended_by == "server":
        return False
    if stream.ended_by and stream.end < claim.end + run.limits.confirm_after:
        return True
    reading = next(run.readings_after(claim), None)
    over = reading and reading.status in AT_REST and not run.gap(claim.begin, claim.end + burst)
    return claim.begin < stream.begin + burst and not over


def was_in(run: Timeline, command: Command, claim: Claim) -> bool:
    """Whether the run may have had the claimed status when the command came."""
    if command.verb in ("resume", "cancel") or not FAILURE.isdisjoint(claim.statuses):
        return True  # It may have got there unseen since it was last heard of.
    word = next(filter(at_rest, back_from(run.claims, command.begin)), None)
    reading = next((r for r in back_from(run.readings, command.begin) if r.status in AT_REST), None)
    if word and not set(word.statuses).isdisjoint(claim.statuses):
        return True
    return run.agrees(claim, reading.status) if reading else command.verb == "set" and not word
