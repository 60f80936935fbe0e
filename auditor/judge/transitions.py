"""Who can move a run from what to what: a command, the engine, or an operator."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import NamedTuple

from auditor.model.facts import Claim, Command, Reading, Refusal, Verb
from auditor.model.findings import Doubt
from auditor.model.rules import Traits
from auditor.model.statuses import ACTIVE, FINISHED, STATUSES, Status

#: A status, or None for a record that is gone.
State = Status | None
States = frozenset[State]
#: What a client was told, or a command that was accepted; and any fact that names a state.
Said = Claim | Command | Refusal
Statement = Said | Reading

ANY: States = frozenset(STATUSES)
GONE: States = frozenset({None})
HALTED: States = frozenset({"suspended"})
#: The endings that engines commonly retry by themselves, whatever their profile says.
RETRIED: States = frozenset({"failed", "timed_out"})


class Move(NamedTuple):
    sources: States
    targets: States


@cache
def _table(traits: Traits) -> tuple[dict[Verb, Move], dict[Doubt, Move]]:
    """The moves of commands, and those that need none on the wire."""
    commanded: dict[Verb, Move] = {
        "resume": Move(HALTED, ANY),
        "retry": Move(FINISHED | GONE, ANY),  # or a new start under the same id
        "cancel": Move(ACTIVE | HALTED | traits.cancellable, frozenset({"cancelled"})),
        "suspend": Move(ACTIVE, HALTED),
        "delete": Move(ANY, GONE),
        "set": Move(ANY, ANY),
    }
    unseen: dict[Doubt, Move] = {
        "moved_on": Move(ACTIVE | traits.moves_on, ANY),
        "retry": commanded["retry"],
        "set": Move((FINISHED - traits.final) | traits.cancellable, ANY),
        "deleted": commanded["delete"],
    }
    return commanded, unseen


def stated(traits: Traits, fact: Statement) -> States:
    """The states that a fact says the run is in, or for a command, that it will be."""
    match fact:
        case Claim():
            return frozenset(fact.statuses)
        case Reading():
            return frozenset({fact.status})
        case Refusal():
            return GONE if fact.reason == "not_found" else ANY - HALTED
    if fact.verb == "resume":  # A strict one, which was accepted.
        return HALTED
    # A cancel may lose to an ending that the engine then retries by itself.
    return _table(traits)[0][fact.verb].targets | (traits.moves_on & FINISHED)


def leaves(traits: Traits, command: Command, states: Iterable[State]) -> bool:
    """Whether the command can move a run that is in one of these states."""
    return not _table(traits)[0][command.verb].sources.isdisjoint(states)


def leads_to(traits: Traits, command: Command) -> States:
    """Its own effect, and whatever can follow that by itself."""
    commanded, unseen = _table(traits)
    states = frozenset(command.statuses) or commanded[command.verb].targets
    return states | ANY if states & (unseen["moved_on"].sources | GONE) else states


def commanded(
    traits: Traits, commands: list[Command], start: Iterable[State], end: Collection[State]
) -> Command | None:
    """The command, if any, by which a run could get from `start` to `end`."""
    reached = set(start)
    # Twice over, since commands that overlap may have taken effect in either order.
    for command in commands * 2:
        if leaves(traits, command, reached):
            effect = leads_to(traits, command)
            if not effect.isdisjoint(end):
                return command
            reached |= effect
    return None


def unseen(traits: Traits, start: States, end: States, *, same_attempt: bool) -> Doubt | None:
    """What could move a run from `start` to `end` with no command on the wire."""
    for doubt, move in _table(traits)[1].items():
        if move.sources & start and move.targets & end and not (same_attempt and doubt == "retry"):
            return doubt
    return None
