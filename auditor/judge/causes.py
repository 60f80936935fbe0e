"""What each command can explain: the change that it can cause, and no other."""

from collections.abc import Iterable
from itertools import takewhile
from math import inf

from auditor.judge.timeline import Timeline, at_rest, back_from, is_open, since
from auditor.model.facts import Claim, Command, Fact, Reading, Verb
from auditor.model.statuses import ACTIVE, AT_REST, FAILURE, FINISHED, STATUSES, Status

#: A status, or None for a record that is gone.
State = Status | None

_ANY: frozenset[State] = frozenset(STATUSES)

# verb: (the statuses that it takes a run from, the states that it may lead to)
_EFFECTS: dict[Verb, tuple[frozenset[State], frozenset[State]]] = {
    "resume": (frozenset({"suspended"}), _ANY),
    "retry": (FINISHED, _ANY),
    "cancel": (ACTIVE | {"suspended"}, frozenset({"cancelled"})),
    "suspend": (ACTIVE, frozenset({"suspended"})),
    "delete": (_ANY, frozenset({None})),
    "set": (_ANY, _ANY),
}


def leaves(run: Timeline, command: Command, states: Iterable[State]) -> bool:
    """Whether the command can move a run that is in one of these states."""
    sources = _EFFECTS[command.verb][0]
    if command.verb == "cancel":
        sources |= run.traits.cancellable
    return not sources.isdisjoint(states)


def _leads_to(run: Timeline, command: Command) -> frozenset[State]:
    states = frozenset(command.statuses) or _EFFECTS[command.verb][1]
    goes_on = not ACTIVE.isdisjoint(states) or run.moves_on(states)
    return states | _ANY if goes_on else states


def explains(
    run: Timeline, commands: list[Command], start: Iterable[State], state: State
) -> Command | None:
    """The command, if any, by which a run could get from `start` to `state`."""
    reached = set(start)
    # Twice over, since commands that overlap may have taken effect in either order.
    for command in commands * 2:
        if leaves(run, command, reached):
            effect = _leads_to(run, command)
            if state in effect:
                return command
            reached |= effect
    return None


def between(run: Timeline, first: Fact, last: Fact) -> list[Command]:
    """The commands that are not provably before one fact or after another."""
    near = run.commands_near(first.begin, last.end)
    return [c for c in near if not run.before(c, first) and not run.before(last, c)]


def in_force(run: Timeline, first: Fact, last: Fact) -> list[Command]:
    """The same, with commands so recent that the store may not have shown their effect yet."""
    return [
        command
        for command in run.commands_near(first.begin - run.settle, last.end)
        if not run.before(last, command)
        and not (run.before(command, first) and run.settled_between(command, first))
    ]


def disturbed(run: Timeline, first: Reading, last: Fact) -> bool:
    """Whether a command may have moved the run from what a reading showed, by a later fact."""
    # A run that can move on unseen may have reached the status that any command needs.
    states = _ANY if run.moves_on([first.status]) else [first.status]
    return any(leaves(run, command, states) for command in in_force(run, first, last))


def unanswered(run: Timeline, reading: Reading) -> bool:
    """Whether a command that can move the run is under way, so that no reading proves anything."""
    return any(is_open(c) and leaves(run, c, [reading.status]) for c in run.commands)


def since_claim(run: Timeline, claim: Claim, last: Fact) -> list[Command]:
    """The commands that may have changed the run from what was claimed."""
    if not run.commands:
        return []
    reach = claim.begin - run.limits.command_deadline - max(run.settle, claim.lag)
    return [
        command
        for command in run.commands_near(-inf if _opens_stream(run, claim) else reach, last.end)
        if (command.id != claim.call or _queued_cancel(command, claim))
        and not run.before(last, command)
        and (not run.before(command, claim) or _claim_predates(run, command, claim))
    ]


def _queued_cancel(command: Command, ack: Claim) -> bool:
    """The one command that explains its own ack, which names the status that it has yet to end."""
    return command.verb == "cancel" and ack.statuses == ("suspended",)


def _claim_predates(run: Timeline, command: Command, claim: Claim) -> bool:
    """Whether a claim that came after a command may still describe the run before it.

    Look-alikes: a list that trails a resume; a retry that is queued, so that the next call
    still answers `failed`; a new stream that replays the history.
    """
    if not leaves(run, command, claim.statuses) or not was_in(run, command, claim):
        return False
    if _opens_stream(run, claim):
        return True
    return _recent(run, command, claim) and not took_effect(run, command, claim)


def took_effect(run: Timeline, command: Command, claim: Claim) -> bool:
    """Whether a client was told of a command's effect before a claim that cannot trail it."""
    effect = _leads_to(run, command).difference(claim.statuses)
    meanwhile = takewhile(lambda other: other.end < claim.end, since(run.claims, command.end))
    return not (claim.row or claim.lag) and any(
        run.before(other, claim) and not effect.isdisjoint(other.statuses) for other in meanwhile
    )


def _opens_stream(run: Timeline, claim: Claim) -> bool:
    """Whether a frame may be the last of a replay that was cut short, or has no more to tell."""
    stream = run.listener(claim.call) if claim.role == "frame" else None
    if not stream or stream.ended_by == "server" or claim.begin >= stream.begin + run.settle:
        return False
    if stream.ended_by and stream.end < claim.end + run.limits.patience:
        return True
    reading = next(run.readings_after(claim), None)
    rests = reading and reading.status in AT_REST
    return not rests or run.gap(claim.begin, claim.end + run.settle)


def _recent(run: Timeline, command: Command, claim: Claim) -> bool:
    takes = run.limits.command_deadline if command.verb == "cancel" else 0.0
    return run.apart(command, claim) <= takes + max(run.settle, claim.lag)


def was_in(run: Timeline, command: Command, claim: Claim) -> bool:
    """Whether the run may have had the claimed status when the command came."""
    if command.verb in ("resume", "cancel"):
        return True
    if not FAILURE.isdisjoint(claim.statuses):
        return True  # It may have failed unseen since it was last heard of.
    told = (c for c in back_from(run.claims, command.begin) if at_rest(c))
    read = (r for r in back_from(run.readings, command.begin) if r.status in AT_REST)
    word, reading = next(told, None), next(read, None)
    if word and not set(word.statuses).isdisjoint(claim.statuses):
        return True
    if reading and run.agrees(claim, reading.status):
        return True
    return command.verb == "set" and not (word or reading)
