"""What each command can explain: the change that it can cause, and no other."""

from collections.abc import Iterable

from auditor.judge.timeline import Timeline, at_rest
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
    return [c for c in run.commands if not run.before(c, first) and not run.before(last, c)]


def in_force(run: Timeline, first: Fact, last: Fact) -> list[Command]:
    """The same, with commands so recent that the store may not have shown their effect yet."""
    return [
        command
        for command in run.commands
        if not run.before(last, command)
        and not (run.before(command, first) and run.settled_between(command, first))
    ]


def disturbed(run: Timeline, first: Reading, last: Fact) -> bool:
    """Whether a command may have moved the run from what a reading showed, by a later fact."""
    return any(leaves(run, command, [first.status]) for command in in_force(run, first, last))


def since_claim(run: Timeline, claim: Claim, last: Fact) -> list[Command]:
    """The commands that may have changed the run from what was claimed. Never its own."""
    return [
        command
        for command in run.commands
        if command.id != claim.call
        and not run.before(last, command)
        and (not run.before(command, claim) or _claim_predates(run, command, claim))
    ]


def _claim_predates(run: Timeline, command: Command, claim: Claim) -> bool:
    """Whether a claim that came after a command may still describe the run before it.

    Look-alikes: a list that trails a resume; a retry that is queued, so that the next call
    still answers `failed`; a new stream that replays the history.
    """
    if not leaves(run, command, claim.statuses) or not was_in(run, command, claim):
        return False
    if claim.role == "frame":
        stream = run.listener(claim.call)
        if stream and stream.ended_by != "server" and not run.before(stream, command):
            return stream.begin > command.begin or _recent(run, command, claim)
    if not _recent(run, command, claim):
        return False
    return claim.role == "snapshot" or not any(
        other.end >= command.end and run.before(other, claim) and other.statuses != claim.statuses
        for other in run.claims
    )


def _recent(run: Timeline, command: Command, claim: Claim) -> bool:
    takes = run.limits.command_deadline if command.verb == "cancel" else 0.0
    return run.apart(command, claim) <= takes + max(run.settle, claim.lag)


def was_in(run: Timeline, command: Command, claim: Claim) -> bool:
    """Whether the run may have had the claimed status when the command came."""
    if command.verb in ("resume", "cancel"):
        return True
    told = (c for c in reversed(run.claims) if at_rest(c) and run.before(c, command))
    read = (r for r in reversed(run.readings) if r.status in AT_REST and run.before(r, command))
    word, reading = next(told, None), next(read, None)
    if word and not set(word.statuses).isdisjoint(claim.statuses):
        return True
    if reading and run.agrees(claim, reading.status):
        return True
    # It may have failed unseen since it was last heard of, but successes are seldom rerun.
    return not FAILURE.isdisjoint(claim.statuses) or (
        command.verb == "set" and not (word or reading)
    )
