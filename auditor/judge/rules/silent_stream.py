"""A stream or blocking call stays open and untold while the store rests.

Look-alikes: told and left open; attached by a client that knew; a reader that is slow.
"""

from collections.abc import Iterator
from functools import partial

from auditor.judge import commands
from auditor.judge.claims import Run
from auditor.judge.explain import Silence, lasting
from auditor.judge.phrases import passed
from auditor.judge.rules.listeners import informs, untold
from auditor.judge.suspicion import Follow, Step, Suspicion, Wait
from auditor.judge.timeline import active, back_from, heard_at, since
from auditor.model.facts import Listener, Reading
from auditor.model.statuses import AT_REST, FINISHED


def check(run: Run) -> Iterator[Step]:
    for listener in run.listeners:
        long = listener.ended_by is None or listener.end - listener.begin >= run.settle
        if long and listener.promises and not _told_throughout(run, listener):
            yield from _silences(run, listener)


def _told_throughout(run: Run, listener: Listener) -> bool:
    words = run.words(listener.id)
    early = bool(words) and heard_at(words[0]) < listener.begin + run.settle
    return early and not any(map(active, words))


def _silences(run: Run, listener: Listener) -> Iterator[Step]:
    words, first, raised = run.words(listener.id), None, False
    ever_rested = not AT_REST.isdisjoint(run.statuses_read)
    for reading in since(
        run.readings, max(listener.begin, listener.held_until) if ever_rested else 1e99
    ):
        if listener.ended_by and reading.end + run.skew > listener.end:
            return
        word = next(back_from(words, reading.end), None)
        if reading.status not in AT_REST or not _kept_waiting(run, listener, reading):
            first = None
        elif (
            not first
            or not commands.unchanged(run, first, reading)
            or (word and heard_at(word) > first.end)
        ):
            first, raised = reading, False
        elif not raised and run.settled_between(first, reading):
            raised, silence = True, Silence(listener, first)
            last = (
                lasting(run, silence, reading, partial(commands.unchanged, run, first)) or reading
            )
            summary = (
                f"The store had held {first.status} for {passed(first, reading)}, "
                f"but an open {'call' if listener.blocking else 'stream'} had not been told."
            )
            evidence = [fact for fact in (listener, word, first, reading, last) if fact]
            said = word.statuses[0] if word else None
            yield Suspicion(silence, last, summary, evidence, said, first.status, reading.end)
    if listener.ended_by or not untold(run, listener):
        return
    latest = run.readings[-1] if run.readings else None
    if first and not raised and not commands.unanswered(run, first):
        yield Wait(first, run.settle)
    # A finished run is not read again, unless something has happened since.
    elif (
        not latest
        or latest.status not in FINISHED
        or latest.begin < max(run.last_traffic, listener.held_until) + run.settle
    ):
        yield Follow()


def _kept_waiting(run: Run, listener: Listener, reading: Reading) -> bool:
    until = reading.end + run.skew
    return untold(run, listener, until) and not any(
        informs(run, claim, reading.status, until)
        for claim in run.claims
        if claim.call == listener.id
        or (claim.caller == listener.caller and claim.begin <= listener.begin + run.skew)
    )
