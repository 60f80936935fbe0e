"""The server ended a client's last wait with no ending, and the client never heard one.

Look-alikes: fire and forget; the client left, reconnected or kept polling; a timed-out wait.
"""

from collections.abc import Iterator
from itertools import chain
from math import inf

from auditor.judge.claims import Run
from auditor.judge.explain import Silence, lasting, settles_at
from auditor.judge.phrases import passed, told
from auditor.judge.rules.listeners import informs, untold
from auditor.judge.suspicion import Follow, Step, Suspicion, Wait
from auditor.judge.timeline import active, at_rest, since
from auditor.model.facts import Claim, Fact, Listener, Mention, Refusal
from auditor.model.statuses import ACTIVE, AT_REST, Status


def check(run: Run) -> Iterator[Step]:
    for listener in run.listeners:
        if listener.ended_by == "server" and untold(run, listener):
            yield from _unheard(run, listener)


def _unheard(run: Run, listener: Listener) -> Iterator[Step]:
    if _came_back(run, listener, listener.end + run.settle):
        return
    asked = next((f.end for f in _asking(run) if f.end > listener.end), listener.end)
    for rested in run.readings_after(listener):
        if rested.status not in AT_REST:
            continue
        # An ask that comes too late to excuse the silence does not lengthen it either.
        silence = Silence(listener, rested, listener.end)
        if asked <= (settles_at(run, silence, rested) or 0.0):
            silence = Silence(listener, rested, asked)
        until = (settles_at(run, silence, rested) or 0.0) + run.skew
        if _is_excused(run, listener, rested.status, until):
            return
        raised = next(
            (r for r in run.readings_after(rested) if run.settled_between(rested, r)), None
        )
        if not raised:
            yield Wait(rested, run.settle)
            return
        if raised.status not in ACTIVE and (
            last := lasting(run, silence, raised, lambda reading: reading.status not in ACTIVE)
        ):
            heard = [c for c in _audible(run, listener) if active(c) and c.end <= until]
            word = next((c for c in reversed(heard) if c.end >= listener.begin), None)
            ended = f"last word was {told(word)}" if word else "wait ended with no word"
            summary = (
                f"The client's {ended}, and {passed(rested, last)} after the run became "
                f"{rested.status} it had not heard."
            )
            evidence = [fact for fact in (word, listener, rested, last) if fact]
            said = word.statuses[0] if word else None
            yield Suspicion(
                silence, last, summary, evidence, said, rested.status, raised.end, [listener]
            )
            return
    if _is_excused(run, listener, None, inf):
        return
    if not next(run.readings_after(listener), None):
        yield Wait(listener, run.settle, "eager")
    elif run.readings[-1].status:
        yield Follow(hold=listener.end + run.limits.horizon)


def _is_excused(run: Run, listener: Listener, status: Status | None, until: float) -> bool:
    heard = any(informs(run, claim, status, until) for claim in _audible(run, listener))
    return heard or _came_back(run, listener, until)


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
