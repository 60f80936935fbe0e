"""Judges one run of a history, from what each recording has of it."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from auditor.har.play import NO_STREAM
from auditor.judge import interpretable, judge, limits_of
from auditor.ledger.base import StoredRun
from auditor.ledger.gaps import Span, merged
from auditor.model.facts import (
    Claim,
    Command,
    Fact,
    Gap,
    Listener,
    Reading,
    Refusal,
    RunKey,
    encode_facts,
)
from auditor.replay.har_facts import Readings
from auditor.replay.history import Recording
from auditor.replay.settled import assume_settled
from auditor.report.export_format import Ruling, recorded_under


@lru_cache(maxsize=64)
def _gaps(recordings: tuple[Recording, ...]) -> list[Gap]:
    """Their own gaps, and the time between them, which nobody observed."""
    spans = [span for recording in recordings for span in recording.gaps]
    seen = None
    for recording in sorted(recordings, key=lambda recording: recording.begin):
        if seen is not None and recording.begin > seen:
            spans.append(Span(seen, recording.begin, "between_recordings"))
        seen = max(seen or 0.0, recording.watermark)
    return [span.as_fact() for span in merged(spans, recordings[-1].end)]


def _absorbs(collapsed: Fact, fact: Fact) -> bool:
    return (
        type(collapsed) is type(fact)
        and (collapsed.route, collapsed.caller) == (fact.route, fact.caller)
        and collapsed.origin == fact.origin
        and collapsed.begin <= fact.begin
        and fact.until <= collapsed.until
    )


def _union(timelines: list[list[Fact]]) -> list[Fact]:
    """A later export may have collapsed what an earlier one lists, which must not count twice."""
    facts = timelines[-1]
    for earlier in reversed(timelines[:-1]):
        collapsed = [fact for fact in facts if fact.count > 1]
        facts = facts + [f for f in earlier if not any(_absorbs(c, f) for c in collapsed)]
    return facts


def _from_har(facts: list[Fact], recording: Recording, readings: Readings) -> Iterator[Fact]:
    """What could not be decided until every entry had been read."""
    told = {"", *(fact.caller for fact in facts if not isinstance(fact, Reading | Refusal))}
    for fact in facts:
        if isinstance(fact, Gap) and fact.reason == NO_STREAM:
            yield replace(fact, end=recording.end, last=None)
        elif not isinstance(fact, Reading):
            yield fact
        elif fact.outcome != "absent" or fact.caller in told:  # not another tenant's 404
            yield readings.final(fact)


def _renumber(facts: list[Fact]) -> None:
    """Replace a HAR's random hashes and call ids, so that one input gives one report."""
    callers: dict[str, str] = {"": ""}
    calls: dict[str, str] = {"": ""}
    for fact in sorted(facts, key=lambda fact: (fact.begin, fact.end, fact.route)):
        fact.caller = callers.setdefault(fact.caller, f"caller-{len(callers)}")
        if isinstance(fact, Claim):
            fact.call = calls.setdefault(fact.call, f"call-{len(calls)}")
        elif isinstance(fact, Command | Listener):
            fact.id = calls.setdefault(fact.id, f"call-{len(calls)}")


def _as_ruled(key: RunKey, facts: list[Fact], ruling: Ruling | None) -> StoredRun:
    if not ruling or ruling.verdict == "pending":
        ruling = Ruling(verdict="inconclusive", reason="profile_changed", run_id=key[0])
    return StoredRun(
        key=key,
        lines=encode_facts(facts),
        verdict=ruling.verdict,
        reason=ruling.reason,
        anomalies=ruling.anomalies,
        suspects=ruling.suspects,
    )


def _with_present(facts: list[Fact], reading: Reading, end: float, settled: bool) -> list[Fact]:
    """Add what the store holds now: as its state at the end, or else after a gap."""
    origin = max(facts, key=lambda fact: fact.until).origin
    at = end + 0.001 if settled else max(reading.begin, end + 0.001)
    added: list[Fact] = [replace(reading, begin=at, end=at, origin=origin, route="--store")]
    if not settled:
        added.append(Span(end, at, "after_recording").as_fact(*reading.key))
    return facts + added


def verdict_on(
    key: RunKey,
    found: dict[Recording, list[Fact]],
    *,
    readings: Readings,
    ruling: Ruling | None,
    present: Reading | None,
    settled: bool,
) -> StoredRun:
    """A run's clock stops with the last recording that has it, whose rules it is judged by.

    A later recording of other traffic shows nothing of what this run's clients heard.
    """
    recordings = tuple(sorted(found, key=lambda recording: recording.end))
    latest = recordings[-1]
    traits = latest.traits
    played = [f for r in recordings if not r.exported for f in _from_har(found[r], r, readings)]
    _renumber(played)
    exported = _union([found[r] for r in recordings if r.exported] or [[]])
    dialect = next((r.dialect for r in reversed(recordings) if r.exported), "")
    foreign = not recorded_under(dialect, exported)
    only_foreign = foreign and not any(recorded_under(dialect, [fact]) for fact in exported)
    if only_foreign or (ruling and ruling.anomalies):
        return _as_ruled(key, exported, ruling)
    facts = (interpretable(exported, dialect) if foreign else exported) + played
    limits = limits_of(facts, latest.limits)
    if settled:
        limits = replace(limits, sees="all", trusted=True)
    if latest.given:
        limits = replace(limits, **latest.given)

    now, watermark = latest.end, max(recording.watermark for recording in recordings)
    if played:
        # The judge allows for facts still on their way from another replica. A HAR has none.
        watermark += limits.skew
    if present:
        facts = _with_present(facts, readings.final(present), watermark, settled)
        now = watermark = max(now, facts[-1].end) + limits.skew
    if settled and (extended := assume_settled(facts, traits, limits, now)):
        facts, now = extended
        watermark = now
    judgement = judge(facts, _gaps(recordings), traits, limits, now, watermark)
    return StoredRun(
        key=key,
        lines=encode_facts(facts) if judgement.anomalies or judgement.suspects else b"",
        verdict=judgement.verdict,
        reason=judgement.reason,
        anomalies=judgement.anomalies,
        suspects=judgement.suspects,
    )
