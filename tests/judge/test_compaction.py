"""Timelines stay small, and what is left of one never makes a lie."""

from types import SimpleNamespace

import pytest

from auditor.judge import compact
from auditor.judge.compaction import MAX_FACTS
from auditor.model.facts import Claim, Gap
from tests.judge.notation import facts_of, judged
from tests.judge.world import LIMITS, played


def counts(text, **options):
    return [fact.count for fact in compact(facts_of(text), LIMITS, **options)]


def repeated(*facts):
    return "; ".join(f"{10 + index} {fact}" for index, fact in enumerate(facts))


def test_polls_collapse_whatever_their_traces():
    async def script(run):
        run.store("running")
        for turn in range(300):
            run.headers["traceparent"] = f"00-{turn + 1:032x}-{'1' * 16}-01"
            await run.poll("running")
            await run.wait(0.2)

    facts = compact(played(script, 0).row.facts, LIMITS)
    assert len(facts) <= 8
    assert sum(fact.count for fact in facts if isinstance(fact, Claim)) == 300


@pytest.mark.parametrize(
    "fact",
    [
        "poll running",
        "stored failed",
        "mention asked",
        "refused not_found",
        "gap shed",
        "result failed",
        "wait timeout id={}",
        "poll failed trace_id={}",
        "result completed trace_id={}",
        "poll failed call={}",
    ],
)
def test_the_first_of_a_series_absorbs_all_but_the_last(fact):
    first, last = compact(facts_of(repeated(*map(fact.format, range(4)))), LIMITS)
    assert (first.count, first.end, first.last, last.count, last.end) == (3, 10, (12, 12), 1, 13)


@pytest.mark.parametrize(
    "fact",
    [
        "poll running attempt={}",
        "poll running caller={}",
        "stored failed attempt={}",
        "stored absent reason={}",
        "mention asked caller={}",
        "gap {}",
        "result failed trace_id={}",
        "frame running call={}",
        "retry accepted",
        "wait open id={}",
        "wait server starts id={}",
        "stream server id={}",
    ],
)
def test_facts_that_differ_in_what_matters_are_all_kept(fact):
    assert counts(repeated(*map(fact.format, range(4)))) == [1] * 4


def test_anything_new_ends_every_series():
    polls = ["poll running"] * 3
    assert counts(repeated(*polls, "stored running", *polls)) == [2, 1, 1, 2, 1]


def test_a_close_watch_keeps_its_pauses():
    times = 10, 10.1, 10.2, 10.3, 11.2, 11.3, 11.4, 11.5
    assert counts("; ".join(f"{at} stored running" for at in times)) == [1, 2, 1, 1, 2, 1]


def test_only_a_close_watch_is_kept_apart_by_replica():
    def by_turns(pause):
        return counts(
            "; ".join(f"{10 + n * pause} stored running origin={n % 2}" for n in range(7))
        )

    assert (by_turns(0.1), by_turns(1)) == ([1] * 7, [3, 2, 1, 1])


def test_evidence_is_not_absorbed():
    text = "10 result completed; 10.01 stored failed; 11.1 stored failed; "
    text += "12.2 stored failed; 13.5 stored failed; 14.5 stored failed; 15.5 stored failed"
    found = judged(text).anomalies
    ends = {fact.end for fact in compact(facts_of(text), LIMITS, found)}
    assert {fact.end for fact in found[0].evidence} == {10, 10.01, 13.5} <= ends


@pytest.mark.parametrize(("evidence", "expected"), [(0, [3, 1]), (12, [1, 2, 1]), (14, [1, 2, 1])])
def test_repeats_are_absorbed_whole_unless_one_is_evidence(evidence, expected):
    facts = facts_of("10 poll running; 12 poll running count=2 last=14,14; 16 poll running")
    found = SimpleNamespace(evidence=facts_of(f"{evidence} poll running"))
    kept = compact(facts, LIMITS, [found])
    assert ([fact.count for fact in kept], kept[-2].until) == (expected, 14)


def test_a_timeline_that_never_repeats_loses_its_past_to_a_gap():
    facts = facts_of(repeated(*(f"poll running caller={n}" for n in range(3 * MAX_FACTS))))
    kept = compact(facts, LIMITS)
    (gap,) = (fact for fact in kept if isinstance(fact, Gap))
    assert len(kept) == MAX_FACTS // 2 + 1
    assert (gap.begin, gap.end) == (10, facts[-MAX_FACTS // 2].end)


def test_what_excuses_later_facts_outlives_the_gap():
    excuses = "3 stored running; 5 retry accepted; 7 stream open"
    others = "4 stored absent; 6 resume rejected; 8 stream client id=t; 9 mention named"
    polls = repeated(*(f"poll running caller={n}" for n in range(20)))
    kept = compact(facts_of(f"{excuses}; {others}; {polls}"), LIMITS, most=10)
    assert [fact for fact in kept if fact.end < 10] == facts_of(excuses)
