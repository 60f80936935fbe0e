"""Keeps timelines small, so that a run's hundred-thousandth poll costs no more than its tenth."""

from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from auditor.judge.timeline import is_open, ordered
from auditor.model.facts import Claim, Command, Fact, Gap, Listener, Mention, Reading, Refusal
from auditor.model.findings import Anomaly
from auditor.model.rules import Limits
from auditor.model.statuses import FAILURE

#: A timeline that is longer than this once collapsed loses its older half, which becomes a gap.
MAX_FACTS = 500


def compact(
    facts: Iterable[Fact], limits: Limits, found: Iterable[Anomaly] = (), most: int = MAX_FACTS
) -> list[Fact]:
    """The same history in fewer facts. What is left out can hide a lie, but never make one.

    The evidence of what was `found` is not collapsed, so that a replay finds them again, until
    it falls in the half of a timeline that is lost.
    """
    evidence = {fact.end for finding in found for fact in finding.evidence}
    timeline = _collapse(ordered(facts), evidence, limits)
    return _shorten(timeline, limits, most) if len(timeline) > most else timeline


def _content(fact: Fact) -> Hashable | None:
    """What a fact says, whoever heard it. None for one that is never a repeat."""
    match fact:
        case Claim():
            return fact.statuses, fact.error_type, fact.attempt, fact.dated, fact.guessed
        case Reading():
            record = fact.outcome, fact.status, fact.error_type, fact.attempt, fact.broken
            return record, fact.reason, fact.trails, fact.partial
        case Mention():
            return fact.polls
        case Refusal():
            return fact.reason, fact.generic
        case Gap():
            return fact.reason
        case Listener(blocking=True) if not fact.starts:
            return fact.ended_by
    return None


def _audience(fact: Fact) -> Hashable:
    """What else two facts must share to be repeats. Only a failed result's trace is evidence."""
    if not isinstance(fact, Claim):
        return fact.caller, fact.origin
    traced = fact.role == "result" and not FAILURE.isdisjoint(fact.statuses)
    stream = fact.call if fact.role in ("frame", "ack") else ""
    return fact.caller, fact.origin, fact.role, fact.source, stream, traced and fact.trace_id


def _collapse(timeline: list[Fact], evidence: set[float], limits: Limits) -> list[Fact]:
    """In each series of repeats, the first absorbs all but the last.

    Anything new ends every series, so the facts on both sides of a change are always kept.
    """
    kept: list[Fact | None] = []
    said: dict[Hashable, Hashable] = {}
    series: dict[Hashable, list[int]] = {}
    last_read = 0.0
    for fact in timeline:
        channel, content = (type(fact), fact.route), _content(fact)
        if isinstance(fact, Reading):  # A close watch must not hide a pause among its repeats.
            close = fact.begin - last_read <= limits.brief
            content, last_read = (content, fact.origin if close else None), fact.until
        is_evidence = fact.end in evidence or fact.until in evidence
        if content is None or is_evidence or said.get(channel) != content:
            said[channel] = content
            series.clear()
        places = series.setdefault((channel, _audience(fact)), [])
        if len(places) == 2:
            middle = places.pop()
            first, repeat = kept[places[0]], kept[middle]
            assert first and repeat
            last = repeat.last or (repeat.begin, repeat.end)
            kept[places[0]] = replace(first, count=first.count + repeat.count, last=last)
            kept[middle] = None
        places.append(len(kept))
        kept.append(fact)
    return [fact for fact in kept if fact]


def _shorten(timeline: list[Fact], limits: Limits, most: int) -> list[Fact]:
    old, recent = timeline[: -most // 2], timeline[-most // 2 :]
    # These excuse what comes later, however long after: a record once seen, a call under way,
    # a command whose effect is still to show.
    found = [fact for fact in old if isinstance(fact, Reading) and fact.outcome == "found"]
    commands = [fact for fact in old if isinstance(fact, Command) and fact.state != "rejected"]
    waiting = [fact for fact in old if isinstance(fact, Listener) and is_open(fact)]
    spare = most // 10
    gap = Gap(
        run_id=old[0].run_id,
        scope=old[0].scope,
        begin=min(fact.begin for fact in old),
        end=max(fact.until for fact in old) + limits.settle,
        origin=old[-1].origin,
        reason="long_timeline",
    )
    return ordered([gap, *found[-1:], *commands[-spare:], *waiting[-spare:], *recent])
