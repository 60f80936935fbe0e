"""Rules about what a listener was told, and what it never was."""

from bisect import bisect_right
from itertools import chain

from auditor.judge import causes, schedule
from auditor.judge.case import Case
from auditor.judge.phrases import told
from auditor.judge.timeline import active, at_rest, back_from, heard_at, since
from auditor.model.facts import Claim, Command, Fact, Listener, Mention, Reading, Refusal
from auditor.model.statuses import ACTIVE, AT_REST, FINISHED, Status
from auditor.units import format_duration


def self_contradiction(case: Case) -> None:
    """Look-alikes: the same ending twice; a retry between, also in replayed history."""
    for stream in case.listeners:
        if not stream.blocking and (proof := _contradiction(case, stream)):
            ending, word, at = proof
            if case.gap((case.first_traffic or stream).begin, at):
                case.doubt("gap")
                continue
            # These words are not also held against the store: that would be the same fault again.
            for said in since(case.words(stream.id), ending.end):
                if said.end <= at + case.settle:
                    case.charge(said, at)
            shown = next((reading.status for reading in back_from(case.readings, at)), None)
            summary = f"One stream said {told(ending)} and then {told(word)}."
            case.accuse(
                "self_contradiction",
                summary,
                [word, ending, stream],
                told=word.statuses[0],
                stored=shown,
                at=at,
            )


def _contradiction(case: Case, stream: Listener) -> tuple[Claim, Claim, float] | None:
    """An ending, a word that it rules out, and when that was sure."""
    words = case.words(stream.id)
    unspent = list(case.commands)
    ending: Claim | None = None
    for index, word in enumerate(words):
        if ending and word.statuses and set(ending.statuses).isdisjoint(word.statuses):
            if command := next((c for c in unspent if _reopens(case, c, ending, word)), None):
                unspent.remove(command)
                ending = None
            elif FINISHED.issuperset(word.statuses):
                return ending, word, word.end
            elif at := _last_at(case, stream, word, words[index + 1 : index + 2]):
                return ending, word, at
        if word.statuses and FINISHED.issuperset(word.statuses):
            ending = None if word.dated or case.moves_on(word.statuses) else word
        elif not word.statuses:
            ending = None
    return None


def _reopens(case: Case, command: Command, ending: Claim, word: Claim) -> bool:
    """Whether a command, however long ago, may be what came between an ending and a word."""
    if case.before(word, command):
        return False
    if case.before(command, ending) and not causes.was_in(case, command, ending):
        return False
    return any(causes.explains(case, [command], ending.statuses, s) for s in word.statuses)


def _last_at(case: Case, stream: Listener, word: Claim, following: list[Claim]) -> float | None:
    """When a word became the stream's last, or will if no other comes."""
    quiet = word.end + case.settle
    if following:
        return quiet if case.settled_between(word, following[0]) else None
    if stream.ended_by is None or stream.end >= quiet:
        return quiet
    return stream.end if stream.ended_by == "server" else None


def _stranger(case: Case, listener: Listener) -> bool:
    """Whether the run may not exist for a subscriber, as for another tenant."""
    if listener.blocking or not listener.caller or not case.claims:
        return False
    first = case.claims[0]
    known = first.role == "start" or first.end <= listener.begin
    return known and listener.caller not in case.callers


def _untold(case: Case, listener: Listener, until: float = float("inf")) -> bool:
    """Whether a listener that is owed an ending had an active last word by a time, or none."""
    if not listener.promises or _stranger(case, listener):
        return False
    words = case.words(listener.id)
    heard = bisect_right(words, until, key=heard_at)
    return not heard or active(words[heard - 1])


def _informs(case: Case, claim: Claim, status: Status | None, until: float) -> bool:
    """Whether a client who heard this claim has no ending left to hear.

    A wrong ending counts: it is another rule's fault.
    """
    if active(claim) or heard_at(claim) > until:
        return False
    if at_rest(claim) and case.moves_on(claim.statuses) and not case.agrees(claim, status):
        return False
    return not _outdated(case, claim, until)


def _outdated(case: Case, claim: Claim, until: float) -> bool:
    """Whether the run provably went on after a claim at rest."""
    going = (r for r in case.readings_after(claim) if r.status in ACTIVE and r.end <= until)
    if any(case.settled_between(claim, reading) for reading in going) and any(
        active(word) and case.before(claim, word) and word.end <= until for word in case.claims
    ):
        return True
    return any(
        command.verb != "delete"
        and command.state == "accepted"
        and claim.end < command.begin <= until
        and causes.leaves(case, command, claim.statuses)
        and (case.before(claim, command) or _streamed_after(case, command, until))
        for command in case.commands
    )


def _streamed_after(case: Case, command: Command, until: float) -> bool:
    """Whether a stream said that the run went on, which settles an order that clocks leave open."""
    later = since(case.claims, command.begin)
    return any(word.role == "frame" and active(word) and word.end <= until for word in later)


def _unseen(case: Case, listener: Listener, rested: Reading, until: float) -> bool:
    """Whether a gap may hide an ending, told at any time since the run was known to be active."""
    going = (r for r in back_from(case.readings, rested.begin) if r.status not in AT_REST)
    start = next(going, None) or case.first_traffic or listener
    return case.gap(min(start.begin, listener.begin), until)


def silent_stream(case: Case) -> None:
    """Look-alikes: told and left open; attached by a client that knew; no ending promised."""
    ever_rested = not AT_REST.isdisjoint(case.statuses_read)
    for listener in case.listeners:
        if not listener.promises or "silent_stream" in case.anomalies:
            continue
        is_open = listener.ended_by is None
        if not is_open and listener.end - listener.begin < case.settle:
            continue
        if _told_throughout(case, listener):
            continue
        first = None
        for reading in case.readings_since(listener.begin) if ever_rested else ():
            if not is_open and reading.end + case.skew > listener.end:
                break
            if reading.status not in AT_REST or not _kept_waiting(case, listener, reading):
                first = None
            elif (
                not first
                or first.status != reading.status
                or causes.disturbed(case, first, reading)
            ):
                first = reading
            elif case.settled_between(first, reading):
                _report_silence(case, listener, first, reading)
                is_open = False
                break
        if is_open and _untold(case, listener):
            _watch_listener(case, listener, first)


def _told_throughout(case: Case, listener: Listener) -> bool:
    words = case.words(listener.id)
    if not words or heard_at(words[0]) >= listener.begin + case.settle:
        return False
    return not any(map(active, words))


def _kept_waiting(case: Case, listener: Listener, reading: Reading) -> bool:
    return _untold(case, listener, reading.end + case.skew) and not any(
        _informs(case, claim, reading.status, reading.end + case.skew)
        for claim in case.claims
        if claim.call == listener.id
        or (claim.caller == listener.caller and claim.begin <= listener.begin + case.skew)
    )


def _watch_listener(case: Case, listener: Listener, rested: Reading | None) -> None:
    if case.gap(listener.begin, case.now):
        return
    if rested and not causes.unanswered(case, rested):
        case.confirm_later(rested, case.settle)
        return
    last = case.readings[-1] if case.readings else None
    # A finished run whose client knew it is not read again, unless something has happened since.
    if not last or last.status not in FINISHED or last.begin < case.last_traffic + case.settle:
        _follow(case)


def _follow(case: Case) -> float | None:
    """Watch a run that owes a client its ending. While reads fail, it may have one unseen."""
    if case.failing:
        case.doubt(case.why_unread())
    return schedule.follow(case, schedule.LONGEST_WATCH)


def _report_silence(case: Case, listener: Listener, first: Reading, last: Reading) -> None:
    if _unseen(case, listener, first, last.end):
        case.doubt("gap")
        return
    word = next((w for w in reversed(case.words(listener.id)) if w.end <= last.end), None)
    summary = (
        f"The store had held {last.status} for {format_duration(last.begin - first.end)}, "
        f"but an open {'call' if listener.blocking else 'stream'} had not been told."
    )
    evidence: list[Fact] = [listener, *([word] if word else []), first, last]
    said = word.statuses[0] if word else None
    case.accuse("silent_stream", summary, evidence, told=said, stored=last.status, at=last.end)


def stale_final(case: Case) -> None:
    """Look-alikes: fire and forget; client left; reconnected; kept polling; a timed-out wait."""
    resting = None
    for listener in case.listeners:
        if listener.ended_by != "server" or not _untold(case, listener):
            continue
        if case.charged(listener) or "stale_final" in case.anomalies:
            continue
        if resting is None:
            resting = [reading for reading in case.readings if reading.status in AT_REST]
        rested = next(
            (r for r in since(resting, listener.end) if case.apart(listener, r) >= 0), None
        )
        deadline = rested.end + case.settle + case.skew if rested else float("inf")
        if _came_back(case, listener, deadline):
            continue
        status = rested.status if rested else None
        if any(_informs(case, c, status, deadline) for c in _audible(case, listener)):
            continue
        if not rested:
            _await_rest(case, listener)
        elif _unseen(case, listener, rested, deadline):
            case.doubt("gap")
        else:
            _report_stale_final(case, listener, rested, deadline)


def _came_back(case: Case, listener: Listener, deadline: float) -> bool:
    """Whether any client went on listening or asking. Any, since credentials get refreshed."""
    for other in chain(since(case.listeners, listener.end), case.listeners):
        outlasts = other.ended_by is None or (other.until, other.id) > (listener.end, listener.id)
        if other.promises and outlasts and other.begin <= deadline:
            return True
    if any(c.begin > listener.end and c.begin <= deadline for c in case.commands):
        return True
    asked = filter(_asks, case.traffic())
    return sum(_times(fact, listener.end, deadline) for fact in asked) > 1


def _asks(fact: Fact) -> bool:
    """Whether a client asked for the status and got no ending."""
    if isinstance(fact, Claim):
        return fact.role == "snapshot" and fact.polls and not at_rest(fact)
    return fact.polls if isinstance(fact, Mention) else isinstance(fact, Refusal)


def _times(fact: Fact, begin: float, end: float) -> int:
    """How many of a fact's repeats may lie between two times."""
    if fact.until <= begin or fact.begin > end:
        return 0
    return fact.count - (fact.end <= begin) - bool(fact.last and fact.last[0] > end)


def _audible(case: Case, listener: Listener) -> list[Claim]:
    """The claims that could have told a listener's client.

    A layer that posts an active last word has lost whatever the wire told it before.
    """
    words = case.words(listener.id)
    if not words or not (layer := words[-1].source):
        return case.claims
    return [claim for claim in case.claims if claim.source == layer or claim.begin > listener.end]


def _await_rest(case: Case, listener: Listener) -> None:
    if not next(case.readings_after(listener), None):
        case.confirm_later(listener, case.settle, eager=True)
    elif case.readings[-1].status and not case.gap(listener.begin, case.now):
        at = _follow(case)
        if at and case.now < listener.end + case.limits.horizon:
            case.hold(case.why_unread(), at)


def _report_stale_final(case: Case, listener: Listener, rested: Reading, deadline: float) -> None:
    heard = [c for c in _audible(case, listener) if active(c) and c.end <= deadline]
    word = next((c for c in reversed(heard) if c.end >= listener.begin), None)
    last = f"last word was {told(word)}" if word else "wait ended with no word"
    summary = f"The client's {last}, and it never heard that the run became {rested.status}."
    evidence: list[Fact] = [word, listener, rested] if word else [listener, rested]
    said = word.statuses[0] if word else None
    case.accuse("stale_final", summary, evidence, told=said, stored=rested.status, at=deadline)
