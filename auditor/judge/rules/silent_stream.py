"""A stream or blocking call stays open and untold while the store rests.

Look-alikes: told and left open; attached by a client that knew; a reader that is slow.
"""

from collections.abc import Iterator
from functools import partial

from auditor.judge import commands
from auditor.judge.claims import Run
from auditor.judge.explain import lasting
from auditor.judge.explain.silence import Silence
from auditor.judge.phrases import passed
from auditor.judge.rules.listeners import informs, untold
from auditor.judge.suspicion import Follow, Step, Suspicion, Wait
from auditor.judge.timeline import active, back_from, heard_at, since
from auditor.model.facts import Listener, Reading
from auditor.model.statuses import AT_REST, FINISHED


def check(run: Run) -> Iterator[Step]:
    for listener in run.listeners:
        words = run.words(listener.id)
        told = words and heard_at(words[0]) < listener.begin + run.settle
        if listener.promises and (not told or any(map(active, words))):
            yield from _silences(run, listener)


def _silences(run: Run, listener: Listener) -> Iterator[Step]:
    first, raised = None, False
    heard_from = max(listener.begin, listener.held_until)
    for reading in since(run.readings, heard_from):
        if listener.ended_by and reading.end + run.skew > listener.end:
            return
        if reading.status not in AT_REST or not _kept_waiting(run, listener, reading):
            first = None
        elif not first or not commands.unchanged(run, first, reading):
            first, raised = reading, False
        elif not raised and run.settled_between(first, reading):
            word = next(back_from(run.words(listener.id), reading.end), None)
            if not word or reading.begin - heard_at(word) >= run.lag:
                raised = True
                yield _suspicion(run, Silence(listener, first, word=word), reading)
    if listener.ended_by or not untold(run, listener):
        return
    latest = run.readings[-1] if run.readings else None
    news = max(run.last_traffic, heard_from) + run.settle
    if first and not raised and not commands.unanswered(run, first):
        word = next(since(run.words(listener.id)[-1:], first.end), None)
        yield Wait(word or first, run.settle)
    elif not latest or latest.status not in FINISHED or latest.begin < news:
        yield Follow()


def _suspicion(run: Run, silence: Silence, raised: Reading) -> Suspicion:
    listener, first, word = silence.listener, silence.rested, silence.word
    last = lasting(run, silence, raised, partial(commands.unchanged, run, first)) or raised
    summary = (
        f"The store had held {first.status} for {passed(first, raised)}, "
        f"but an open {'call' if listener.blocking else 'stream'} had not been told."
    )
    evidence = [fact for fact in (listener, word, first, raised, last) if fact]
    said = word.statuses[0] if word else None
    return Suspicion(silence, last, summary, evidence, said, first.status, raised.end)


def _kept_waiting(run: Run, listener: Listener, reading: Reading) -> bool:
    until = reading.end + run.skew
    return untold(run, listener, until) and not any(
        informs(run, claim, reading.status, until)
        for claim in run.claims
        if claim.call == listener.id
        or (claim.caller == listener.caller and claim.begin <= listener.begin + run.skew)
    )
