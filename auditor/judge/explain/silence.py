"""How the client of a listener that was never told may have heard all the same."""

from typing import NamedTuple

from auditor.judge.explain import trailing
from auditor.judge.timeline import Timeline, active, back_from, heard_at
from auditor.model.facts import Claim, Listener, Reading
from auditor.model.findings import Doubt
from auditor.model.statuses import ACTIVE


class Silence(NamedTuple):
    """A listener that was not told what `rested` first showed."""

    listener: Listener
    rested: Reading
    #: When its client was last heard from, if the server had ended the stream or call.
    left: float = 0.0
    #: The last that it was told, if it was still open.
    word: Claim | None = None

    def over_at(self, run: Timeline) -> float:
        """When a client that left has been silent for longer than a slow poller would be."""
        patience = 0.0 if run.limits.trusted else run.limits.command_deadline
        return max(self.rested.end + max(patience, run.settle), self.left + patience)


def doubt(run: Timeline, silence: Silence, later: Reading) -> Doubt | None:
    listener, rested, left, _ = silence
    going = next((r for r in back_from(run.readings, rested.begin) if r.status in ACTIVE), None)
    begin = min((going or run.first_traffic or listener).begin, listener.begin)
    if run.gap(begin, max(rested.end + run.settle, later.end if left else 0.0)):
        return "gap"
    sees = run.limits.sees
    partial = sees == "part" or (sees == "auto" and (later.partial or not run.begun))
    # Elsewhere a client may have heard the ending: after it left, or before it came.
    came_first = (
        listener.starts or run.words(listener.id) or (going and going.begin > listener.begin)
    )
    return "partial_view" if partial and (left or not came_first) else None


def settles_at(run: Timeline, silence: Silence, later: Reading) -> float | None:
    if silence.left:
        over = silence.over_at(run)
        return None if later.end >= over or run.traits.closed else over
    told_at = heard_at(silence.word) if silence.word else silence.listener.begin
    if trailing.is_current(run, later, told_at) or _heard_it_all(run, silence):
        return None
    return told_at + trailing.longest(run)


def _heard_it_all(run: Timeline, silence: Silence) -> bool:
    """Whether it listened from the run's start, so that even an old ending was owed to it.

    Counterexample: a trailing store shows the ending of an earlier run under the same id.
    """
    listener, rested = silence.listener, silence.rested
    early = run.start and listener.begin - run.start.begin <= run.limits.max_read_delay
    fresh = run.readings[0].status in ACTIVE and not rested.trails
    words = back_from(run.words(listener.id), silence.word.end) if silence.word else ()
    return bool(early and fresh and all(map(active, words)))
