"""The server ended a client's last wait with no ending, and the client never heard one.

Look-alikes: fire and forget; the client left, reconnected or kept polling; a timed-out wait.
"""

from collections.abc import Iterator
from itertools import chain
from math import inf

from auditor.judge.claims import Run
from auditor.judge.explain import lasting
from auditor.judge.explain.silence import Silence
from auditor.judge.phrases import told
from auditor.judge.rules.listeners import informs, untold
from auditor.judge.suspicion import Follow, Step, Suspicion, Wait
from auditor.judge.timeline import active, at_rest, back_from, since
from auditor.model.facts import Claim, Fact, Listener, Mention, Reading, Refusal
from auditor.model.statuses import ACTIVE, AT_REST, Status
from auditor.util.units import format_duration


def check(run: Run) -> Iterator[Step]:
    for listener in run.listeners:
        left = listener.ended_by == "server" and untold(run, listener)
        if left and not _came_back(run, listener, listener.end + run.settle):
            yield from _unheard(run, listener)


def _unheard(run: Run, listener: Listener) -> Iterator[Step]:
    asked = min((f.end for f in _asking(run) if f.end > listener.end), default=listener.end)
    for rested in (r for r in run.readings_after(listener) if r.status in AT_REST):
        # An ask that comes too late to excuse the silence does not lengthen it either.
        silence = Silence(listener, rested, listener.end)
        if asked <= silence.over_at(run):
            silence = Silence(listener, rested, asked)
        if _is_excused(run, listener, rested.status, silence.over_at(run) + run.skew):
            return
        later = since(run.readings, rested.end)
        later = (r for r in later if r.end - rested.end >= run.lag or not _rests(r))
        if not (raised := next(later, None)):
            yield Wait(rested, run.settle)
            return
        if _rests(raised) and (last := lasting(run, silence, raised, _rests)):
            yield _suspicion(run, silence, max(raised.end, rested.end + run.settle), last)
            return
    if _is_excused(run, listener, None, inf):
        return
    if not next(run.readings_after(listener), None):
        yield Wait(listener, run.settle, "eager")
    elif run.readings[-1].status:
        yield Follow(hold=listener.end + run.limits.horizon)


def _rests(reading: Reading) -> bool:
    return reading.status not in ACTIVE


def _suspicion(run: Run, silence: Silence, raised: float, last: Reading) -> Suspicion:
    listener, rested = silence.listener, silence.rested
    heard = (c for c in back_from(_audible(run, listener), last.end) if c.end >= listener.begin)
    word = next(filter(active, heard), None)
    ended = f"last word was {told(word)}" if word else "wait ended with no word"
    quiet = format_duration(max(last.begin - rested.end, run.settle))
    summary = (
        f"The client's {ended}, and {quiet} after the run became {rested.status} it had not heard."
    )
    evidence = [fact for fact in (word, listener, rested, last) if fact]
    said = word.statuses[0] if word else None
    return Suspicion(silence, last, summary, evidence, said, rested.status, raised, [listener])


def _is_excused(run: Run, listener: Listener, status: Status | None, until: float) -> bool:
    heard = any(
        informs(run, claim, status, until) or (at_rest(claim) and listener.end < claim.end <= until)
        for claim in _audible(run, listener)
    )
    gone = any(
        refusal.reason == "not_found" and refusal.end <= until
        for refusal in since(run.refusals, listener.end)
        if any(not reading.status for reading in run.readings_after(refusal))
    )
    return heard or gone or _came_back(run, listener, until)


def _came_back(run: Run, listener: Listener, until: float) -> bool:
    """Whether any client went on listening or asking. Any, since credentials get refreshed."""
    for other in chain(since(run.listeners, listener.end), run.listeners):
        outlasts = other.ended_by is None or (other.until, other.id) > (listener.end, listener.id)
        if other.promises and outlasts and other.begin <= until:
            return True
    if any(listener.end < command.begin <= until for command in run.commands):
        return True
    return sum(_times(fact, listener.end, until) for fact in _asking(run)) > 1


def _asking(run: Run) -> Iterator[Fact]:
    """Each time that a client asked for the status and got no ending."""
    for fact in run.traffic():
        if isinstance(fact, Claim):
            if fact.role == "snapshot" and fact.polls and not at_rest(fact):
                yield fact
        elif fact.polls if isinstance(fact, Mention) else isinstance(fact, Refusal):
            yield fact


def _times(fact: Fact, begin: float, end: float) -> int:
    """How many of a fact's repeats may lie between two times."""
    if fact.until <= begin or fact.begin > end:
        return 0
    return fact.count - (fact.end <= begin) - bool(fact.last and fact.last[0] > end)


def _audible(run: Run, listener: Listener) -> list[Claim]:
    """The claims that could have told a listener's client.

    A layer that posts an active last word has lost whatever the wire told it before.
    """
    words = run.words(listener.id)
    if not words or not (layer := words[-1].source):
        return run.claims
    return [claim for claim in run.claims if claim.source == layer or claim.begin > listener.end]
