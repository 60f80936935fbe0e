"""One run's facts in order, and what their intervals prove."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, takewhile
from math import inf
from operator import attrgetter
from typing import Any, TypeVar

from msgspec.structs import replace

from auditor.model.facts import Claim, Command, Fact, Gap, Listener, Mention, Reading, Refusal
from auditor.model.rules import Limits, Traits
from auditor.model.statuses import ACTIVE, Status

F = TypeVar("F", bound=Fact)

_BEGIN, _END, _STATUS = attrgetter("begin"), attrgetter("end"), attrgetter("status")
_CALLS = (Command, Listener)
_ORDER = attrgetter("end", "begin", "route", "caller", "origin")
_CLAIM_ORDER = attrgetter("end", "begin", "seq", "call", "route", "caller", "origin", "statuses")


def _tidy(facts: list[Any]) -> list[Any]:
    """Sort facts of one type, drop doubles, and keep the last state of each call."""
    first = facts[0]
    facts.sort(key=_CLAIM_ORDER if type(first) is Claim else _ORDER)
    if isinstance(first, _CALLS):
        facts.sort(key=lambda call: (not is_open(call), getattr(call, "held_until", 0.0)))
        latest = {call.id: call for call in facts}
        return sorted(latest.values(), key=_ORDER)
    return [fact for fact, _ in groupby(facts)]


def _by_type(facts: Iterable[Fact]) -> dict[type, list[Any]]:
    groups: dict[type, list[Any]] = {}
    for fact in facts:
        groups.setdefault(type(fact), []).append(fact)
    for kind, group in groups.items():
        if len(group) > 1:
            groups[kind] = _tidy(group)
    return groups


def ordered(facts: Iterable[Fact]) -> list[Fact]:
    """Facts by the time they ended, each once, and each call in its latest state."""
    groups = _by_type(facts)
    kinds = (Mention, Command, Claim, Refusal, Listener, Reading, Gap)
    return sorted(chain.from_iterable(groups.get(kind, ()) for kind in kinds), key=_END)


def _occurrences(facts: list[F]) -> list[F]:
    """Open collapsed facts out into their first and last occurrence."""
    for fact in facts:
        if fact.last:
            break
    else:
        return facts
    spread: list[Any] = []
    for fact in facts:
        if fact.last:
            begin, end = fact.last
            spread.append(replace(fact, count=1, last=None))
            spread.append(replace(fact, begin=begin, end=end, count=fact.count - 1, last=None))
        else:
            spread.append(fact)
    return sorted(spread, key=_END)


def since(facts: list[F], time: float) -> Iterator[F]:
    """Those that ended at a time or later, in order."""
    return map(facts.__getitem__, range(bisect_left(facts, time, key=_END), len(facts)))


def back_from(facts: list[F], time: float) -> Iterator[F]:
    """Those that had ended by a time, latest first."""
    return map(facts.__getitem__, range(bisect_right(facts, time, key=_END) - 1, -1, -1))


def is_open(call: Command | Listener) -> bool:
    return call.state == "sent" if isinstance(call, Command) else call.ended_by is None


def at_rest(claim: Claim) -> bool:
    return bool(claim.statuses) and ACTIVE.isdisjoint(claim.statuses)


def heard_at(fact: Fact) -> float:
    """When a client may first have had a fact. A recorded frame has its whole stream's interval."""
    return fact.begin if isinstance(fact, Claim) and fact.role == "frame" else fact.end


def active(claim: Claim) -> bool:
    """Whether the claim says nothing but that the run goes on."""
    return bool(claim.statuses) and ACTIVE.issuperset(claim.statuses)


class Timeline:
    def __init__(
        self, facts: Iterable[Fact], gaps: Sequence[Gap], traits: Traits, limits: Limits
    ) -> None:
        self.traits, self.limits = traits, limits
        self.settle, self.skew = limits.settle, limits.skew
        #: How long a store that is current may take to show that a run has gone on.
        self.lag = 0.0 if traits.closed else limits.settle
        groups = _by_type(facts)
        self.claims: list[Claim] = _occurrences(groups.get(Claim, []))
        self.refusals: list[Refusal] = _occurrences(groups.get(Refusal, []))
        self.mentions: list[Mention] = groups.get(Mention, [])
        self.listeners: list[Listener] = groups.get(Listener, [])
        #: Every read of the store; those that gave a known status or "absent"; and of them, those
        #: that break an invariant.
        self.reads: list[Reading] = _occurrences(groups.pop(Reading, []))
        self.readings = [r for r in self.reads if r.status or r.outcome == "absent"]
        self.broken = [reading for reading in self.readings if reading.broken]
        self.statuses_read: set[Status | None] = set(map(_STATUS, self.readings))
        self.own_gaps: list[Gap] = groups.get(Gap, [])
        self._shared_gaps = gaps
        self._traffic = groups
        self._listeners = {listener.id: listener for listener in self.listeners}
        self._words: dict[str, list[Claim]] = {}
        for claim in self.claims:
            self._words.setdefault(claim.call, []).append(claim)
        #: Those that may have taken effect: all but the rejected.
        self.commands: list[Command] = [c for c in groups.get(Command, ()) if c.state != "rejected"]
        starts: list[Claim | Listener] = [c for c in self.claims if c.role == "start"]
        starts += [listener for listener in self.listeners if listener.starts]
        #: The call that made the run, if this ledger saw it.
        self.start = min(starts, key=_BEGIN, default=None)
        self.starters = {start.caller for start in starts}
        self.commands += self._restarts(starts)

    def _restarts(self, starts: list[Claim | Listener]) -> Iterator[Command]:
        """A start under an id that was used before may have replaced that run.

        Look-alike: a repeated start that answers with the old run's ending.
        """
        for start in starts:
            used = self.claims and self.before(self.claims[0], start)
            if used and not (isinstance(start, Claim) and at_rest(start)):
                yield Command(
                    run_id=start.run_id,
                    begin=start.begin,
                    end=start.end,
                    origin=start.origin,
                    id=start.id if isinstance(start, Listener) else "start",
                    verb="retry",
                    state="unknown",
                )

    @property
    def begun(self) -> bool:
        """Whether this ledger saw the run begin. A `set` may make one under a client's own id."""
        sets = (command for command in self.commands[:1] if command.verb == "set")
        return bool(self.start) or any(c.begin <= min(map(_END, self.traffic())) for c in sets)

    @cached_property
    def first_found_at(self) -> float:
        return next((read.begin for read in self.reads if read.outcome == "found"), inf)

    def first_reading_of(self, attempt: str) -> Reading | None:
        return self._attempts.get(attempt)

    @cached_property
    def _attempts(self) -> dict[str, Reading]:
        return {reading.attempt: reading for reading in reversed(self.readings)}

    def superseded(self, claim: Claim) -> bool:
        """A frame that its own stream soon supersedes is history, and no claim.

        If that history is impossible, self_contradiction says so. A frame that was followed by a
        command before the next one was news when it was sent. A source's posts are its stream.
        """
        if claim.source and self.moves_on(claim.statuses):
            later = (c for c in since(self.claims, claim.end) if c.source == claim.source)
        elif claim.role == "frame":
            words = since(self.words(claim.call), claim.end)
            later = (word for word in words if (word.end, word.seq) > (claim.end, claim.seq))
        else:
            return False
        soon = takewhile(lambda word: not self.settled_between(claim, word), later)
        word = next((word for word in soon if word.statuses != claim.statuses), None)
        if not word:
            return False
        near = self.commands_near(claim.end, word.begin)
        return not any(self.before(claim, c) and c.begin < word.begin for c in near)

    def traffic(self) -> Iterator[Fact]:
        """All but the readings, with repeats still collapsed."""
        return chain.from_iterable(self._traffic.values())

    @cached_property
    def trace_id(self) -> str:
        return next(filter(None, (claim.trace_id for claim in self.claims)), "")

    @cached_property
    def callers(self) -> set[str]:
        """Those who were told of the run."""
        return {claim.caller for claim in self.claims}

    @cached_property
    def first_traffic(self) -> Fact | None:
        return min((group[0] for group in self._traffic.values()), key=_END, default=None)

    @cached_property
    def last_traffic(self) -> float:
        return max((fact.until for fact in self.traffic()), default=0.0)

    def margin(self, one: Fact, other: Fact) -> float:
        """How far the clocks that stamped two facts may differ."""
        return 0.0 if one.origin == other.origin else self.skew

    def apart(self, first: Fact, second: Fact) -> float:
        """The time that provably passed between two facts; negative if they may overlap."""
        return second.begin - first.end - self.margin(first, second)

    def before(self, first: Fact, second: Fact) -> bool:
        if isinstance(first, _CALLS) and is_open(first):
            return False
        return self.apart(first, second) > 0

    def settled_between(self, first: Fact, second: Fact) -> bool:
        return self.apart(first, second) >= self.settle

    def readings_after(self, fact: Fact) -> Iterator[Reading]:
        return (r for r in since(self.readings, fact.end) if self.apart(fact, r) >= 0)

    def commands_near(self, begin: float, end: float) -> list[Command]:
        """At least all the commands that may overlap a time span."""
        if not self.commands:
            return []
        answered, longest, under_way = self._command_index
        first = bisect_left(answered, begin - self.skew, key=_END)
        last = bisect_right(answered, end + longest + self.skew, key=_END)
        return answered[first:last] + under_way

    @cached_property
    def _command_index(self) -> tuple[list[Command], float, list[Command]]:
        answered = sorted((c for c in self.commands if not is_open(c)), key=_END)
        longest = max((c.end - c.begin for c in answered), default=0.0)
        return answered, longest, [c for c in self.commands if is_open(c)]

    def agrees(self, claim: Claim, stored: Status | None) -> bool:
        if stored in claim.statuses:
            return True
        return any((told, stored) in self.traits.allowed for told in claim.statuses)

    def moves_on(self, statuses: Iterable[Status | None]) -> bool:
        return not self.traits.moves_on.isdisjoint(statuses)

    def words(self, call: str) -> list[Claim]:
        """What one listener or command was told, in order."""
        return self._words.get(call, [])

    def listener(self, call: str) -> Listener | None:
        return self._listeners.get(call)

    def gap(self, begin: float, end: float) -> bool:
        """Whether something between two times may have gone unseen."""
        begin, end = begin - self.skew, end + self.skew
        shared = bisect_left(self._shared_gaps, begin, key=_END)
        near = chain(self.own_gaps, self._shared_gaps[shared : shared + 1])
        return any(gap.begin <= end and gap.until >= begin for gap in near)
