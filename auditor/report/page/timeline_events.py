"""From a run's facts to the few events that are worth drawing, in order of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

from auditor.model.facts import Claim, Command, Fact, Gap, Listener, Mention, Reading, Refusal
from auditor.model.findings import Anomaly, Suspect

#: Past this many events, only the run's two ends and the surroundings of its evidence are drawn.
MAX_EVENTS = 40
_AT_EACH_END, _AROUND_EVIDENCE = 6, 2

_ENDINGS = {
    "server": "by the server",
    "break": "the connection broke",
    "client": "the client left",
    "timeout": "the wait timed out",
    "lost": "observation was lost",
}
_NO_STATUS = {"found": "unmapped", "absent": "no record", "denied": "access denied"}


#: In the order that they are drawn.
Group = Literal["told", "posted", "others", "commands", "store", "observer"]


class Lane(NamedTuple):
    group: Group
    name: str


COMMANDS = Lane("commands", "Commands")
STORE = Lane("store", "Store")
OBSERVER = Lane("observer", "Auditor")


@dataclass
class Event:
    at: float
    lane: Lane
    label: str
    detail: str
    #: The canonical status, where there is exactly one.
    status: str | None = None
    #: The listener that this event opens or closes.
    opens: str = ""
    closes: str = ""
    still_open: bool = False
    #: The blocking call whose answer it is.
    answers: str = ""
    #: How many observations it stands for.
    count: int = 1
    #: The earlier event that it repeats, with nothing else in their lane between them.
    repeats: "Event | None" = None
    #: The positions of the findings whose evidence it is, and which of those are only suspects.
    proves: set[int] = field(default_factory=set)
    unproven: set[int] = field(default_factory=set)
    #: It is the first fact of an anomaly's evidence, or of a suspect's.
    contradicted: bool = False
    doubted: bool = False
    attempt: str = ""
    #: How many events before it are left out.
    skipped: int = 0

    @property
    def look(self) -> tuple[Lane, str, str]:
        return self.lane, self.label, self.detail


def events_of(facts: Sequence[Fact], findings: Sequence[Anomaly]) -> list[Event]:
    events = [event for fact in facts for event in _events(fact)]
    _mark_evidence(events, findings)
    _tell_attempts_apart(events)
    events.sort(key=lambda event: (event.at, bool(event.closes) - bool(event.opens)))
    return _trimmed(_folded(_without_plain_endings(events)))


def _events(fact: Fact) -> Iterator[Event]:
    if isinstance(fact, Listener):
        yield from _listener_events(fact)
        return
    first = _event(fact)
    yield first
    if fact.last and fact.until > first.at:
        last = _event(fact)
        last.at, last.count = fact.until, fact.count - 1
        yield last


def _listener_events(listener: Listener) -> Iterator[Event]:
    lane = Lane("told", listener.route)
    noun = "call" if listener.blocking else "stream"
    if listener.blocking and listener.ended_by and listener.begin == listener.end:
        return  # It only marks a posted claim as a last word.
    still_open = listener.ended_by is None
    yield Event(listener.begin, lane, f"{noun} began", "", opens=listener.id, still_open=still_open)
    if listener.ended_by:
        ending = _ENDINGS[listener.ended_by]
        yield Event(listener.end, lane, f"{noun} ended", ending, closes=listener.id)


def _event(fact: Claim | Command | Refusal | Mention | Reading | Gap) -> Event:
    channel = Lane("told", fact.route)
    match fact:
        case Claim():
            lane = Lane("posted", fact.source) if fact.source else channel
            label = " or ".join(fact.statuses) or "unmapped"
            status = label if len(fact.statuses) == 1 else None
            detail = _joined(fact.role, _spelling(fact.native, label), fact.error_type)
            answers = fact.call if fact.role == "result" else ""
            return Event(
                fact.end, lane, label, detail, status, answers=answers, attempt=fact.attempt
            )
        case Reading():
            label = fact.status or _NO_STATUS.get(fact.outcome, fact.outcome)
            broken = (invariant.name for invariant in fact.broken)
            detail = _joined(*broken, _spelling(fact.native, label), fact.error_type, fact.reason)
            if fact.outcome == "absent" and fact.reason:
                detail = _joined("not trusted", fact.reason.replace("_", " "))
            return Event(fact.end, STORE, label, detail, fact.status, attempt=fact.attempt)
        case Command():
            return Event(fact.begin, COMMANDS, fact.verb, _joined(fact.state, *fact.statuses))
        case Refusal():
            return Event(fact.end, channel, "refused", fact.reason.replace("_", " "))
        case Mention():
            return Event(fact.end, channel, "no status", "named the run")
        case Gap():
            return Event(fact.begin, OBSERVER, "not observed", fact.reason.replace("_", " "))


def _spelling(native: str, canonical: str) -> str:
    return f"“{native}”" if native and native.lower() != canonical else ""


def _joined(*words: str) -> str:
    return " · ".join(word for word in words if word)


def _tell_attempts_apart(events: list[Event]) -> None:
    """A run's only attempt goes without saying."""
    known = [event for event in events if event.attempt]
    if len({event.attempt for event in known}) > 1:
        for event in known:
            event.detail = _joined(f"attempt {event.attempt}", event.detail)


def _mark_evidence(events: list[Event], findings: Sequence[Anomaly]) -> None:
    """Evidence that the timeline has since collapsed into a repeat is put back."""
    known = {(event.at, event.look): event for event in events}
    for number, finding in enumerate(findings):
        for position, fact in enumerate(finding.evidence):
            cites = list(_events(fact))
            # What counts of a listener is how it ended, or that it had not.
            for nth, cited in enumerate(cites[-1:] if isinstance(fact, Listener) else cites):
                event = known.setdefault((cited.at, cited.look), cited)
                if event is cited:
                    cited.count = 0
                    events.append(cited)
                event.proves.add(number)
                if isinstance(finding, Suspect):
                    event.unproven.add(number)
                    event.doubted |= position == nth == 0
                else:
                    event.contradicted |= position == nth == 0


def _without_plain_endings(events: list[Event]) -> list[Event]:
    """That a call ended with its answer goes without saying, unless it is evidence."""
    answered = {event.answers for event in events if event.answers}
    return [event for event in events if event.proves or event.closes not in answered]


def _folded(events: list[Event]) -> list[Event]:
    """Of each lane's like events in a row, keep the first, the last and any evidence."""
    kept: set[int] = set()
    for _, group in groupby(sorted(events, key=lambda e: e.lane), key=lambda e: e.look):
        first, *rest = alike = list(group)
        kept.update(id(event) for event in alike if event.proves or event is alike[-1])
        kept.add(id(first))
        if rest:
            rest[-1].count, rest[-1].repeats = sum(event.count for event in alike), first
            for event in alike[:-1]:
                event.count = 1
    return [event for event in events if id(event) in kept]


def _trimmed(events: list[Event]) -> list[Event]:
    if len(events) <= MAX_EVENTS:
        return events
    wanted = {*range(_AT_EACH_END), *range(len(events) - _AT_EACH_END, len(events))}
    for index, event in enumerate(events):
        if event.proves:
            wanted.update(range(index - _AROUND_EVIDENCE, index + _AROUND_EVIDENCE + 1))
    kept, previous = [], -1
    for index in sorted(wanted.intersection(range(len(events)))):
        events[index].skipped, previous = index - previous - 1, index
        kept.append(events[index])
    return kept
