"""`--assume-settled`: a run's last reading is still true after the recording ends."""

from collections.abc import Iterator

from msgspec.structs import replace

from auditor.judge import ordered
from auditor.model.facts import Claim, Command, Fact, Gap, Listener, Reading, Refusal
from auditor.model.rules import Limits, Traits
from auditor.model.statuses import ACTIVE

#: The route of a reading that was assumed and not made.
ASSUMED = "assumed"


def _agrees(claim: Claim, reading: Reading, traits: Traits) -> bool:
    return any(
        told == reading.status
        or (told in ACTIVE and reading.status in ACTIVE)
        or (told, reading.status) in traits.allowed
        for told in claim.statuses
    )


def _outdated(reading: Reading, facts: list[Fact], traits: Traits) -> bool:
    """Whether traffic that did not end before the reading began suggests a change since.

    An early poll that says `running` must not accuse a later `completed`.
    """
    read_at = reading.last[0] if reading.last else reading.begin
    last_word = None
    for fact in facts:
        if isinstance(fact, Command) and fact.state == "sent":
            return True
        if fact.until <= read_at:
            continue
        match fact:
            case Claim():
                last_word = fact
                at_rest = ACTIVE.isdisjoint(fact.statuses)
                if at_rest and not _agrees(fact, reading, traits):
                    return True
            case Command() if fact.state != "rejected":
                return True
            case Refusal() if reading.outcome == "found":
                return True
            case Listener(ended_by="server") | Gap() if reading.status in ACTIVE:
                return True
    return last_word is not None and not _agrees(last_word, reading, traits)


def _left(facts: list[Fact], end: float) -> Iterator[Fact]:
    """What an open stream heard after the end is unknown, so it cannot be called silent."""
    for fact in facts:
        if isinstance(fact, Listener) and fact.ended_by is None:
            fact = replace(fact, end=max(end, fact.end), ended_by="client")
        yield fact


def assume_settled(
    facts: list[Fact], traits: Traits, limits: Limits, end: float
) -> tuple[list[Fact], float] | None:
    """The facts with the last reading repeated past every deadline, and the time they run to.

    None if there is no reading that can stand.
    """
    facts = ordered(facts)
    readings = (f for f in facts if isinstance(f, Reading) and f.outcome in ("found", "absent"))
    last = max(readings, key=lambda reading: reading.until, default=None)
    if last is None or _outdated(last, facts, traits):
        return None
    window = limits.settle + 2 * limits.skew
    lag = max((fact.lag for fact in facts if isinstance(fact, Claim)), default=0.0)
    far = end + max(limits.horizon, limits.command_deadline, lag) + 2 * window
    assumed = (
        replace(last, begin=at, end=at, count=1, last=None, route=ASSUMED)
        for at in (end + window, far)
    )
    return [*_left(facts, end), *assumed], far + 2 * window
