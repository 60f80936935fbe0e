"""One stream gives two endings, or an active last word after one.

Look-alikes: the same ending twice; a retry between, also in replayed history.
"""

from collections.abc import Iterator

from auditor.judge import commands, transitions
from auditor.judge.claims import Run
from auditor.judge.phrases import told
from auditor.judge.suspicion import Step, Suspicion
from auditor.judge.timeline import back_from, since
from auditor.model.facts import Claim, Command, Listener
from auditor.model.statuses import FINISHED


def check(run: Run) -> Iterator[Step]:
    for stream in run.listeners:
        if not stream.blocking:
            yield from _contradictions(run, stream)


def _contradictions(run: Run, stream: Listener) -> Iterator[Suspicion]:
    words = [word for word in run.words(stream.id) if not word.guessed]
    unspent = list(run.commands)
    ending: Claim | None = None
    for index, word in enumerate(words):
        finished = bool(word.statuses) and FINISHED.issuperset(word.statuses)
        if ending and word.statuses and set(ending.statuses).isdisjoint(word.statuses):
            if command := next((c for c in unspent if _reopens(run, c, ending, word)), None):
                unspent.remove(command)
                ending = None
            elif at := word.end if finished else _last_at(run, stream, words[index : index + 2]):
                shown = next((reading.status for reading in back_from(run.readings, at)), None)
                summary = f"One stream said {told(ending)} and then {told(word)}."
                said = [w for w in since(words, ending.end) if w.end <= at + run.settle]
                evidence = word, ending, stream
                yield Suspicion(
                    ending, word, summary, evidence, word.statuses[0], shown, at, covers=said
                )
                ending = None
        if finished or not word.statuses:
            ending = word if finished and not (word.dated or run.moves_on(word.statuses)) else None


def _reopens(run: Run, command: Command, ending: Claim, word: Claim) -> bool:
    """Whether a command may be what came between an ending and a word. In a replay, any may."""
    if run.before(word, command):
        return False
    if run.before(command, ending):
        old = commands.opens_stream(run, ending) or not run.settled_between(command, ending)
        if not (old and commands.was_in(run, command, ending)):
            return False
    return bool(transitions.commanded(run.traits, [command], ending.statuses, word.statuses))


def _last_at(run: Run, stream: Listener, words: list[Claim]) -> float | None:
    """When the first of one or two words became the stream's last, or will if no other comes."""
    quiet = max(words[0].end, stream.held_until) + run.settle
    if words[1:]:
        return quiet if words[1].begin >= quiet else None
    if stream.ended_by is None or stream.end >= quiet:
        return quiet
    return stream.end if stream.ended_by == "server" else None
