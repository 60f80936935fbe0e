"""When the store is read, and that timelines stay small."""

from itertools import pairwise

import pytest

from auditor.judge import compact
from auditor.judge.compaction import MAX_FACTS
from auditor.model.facts import Claim, Command, Gap, Reading
from tests.judge.world import LIMITS, Run, play


def read_times(script, windows=40):
    run = play(script, Run())
    run.advance(windows)
    return [round(f.begin - 1000, 1) for f in run.facts if isinstance(f, Reading)], run


def ends(status, told=None):
    async def script(run):
        run.store(status)
        await run.execute(told or status)

    return script


@pytest.mark.parametrize(
    ("script", "times"),
    [
        (ends("completed"), [0, 2]),
        (ends("failed"), [0, 2, 6]),
        (ends("suspended"), [0]),
        (ends("failed", "completed"), [0, 0.1, 0.3, 0.5, 1]),
    ],
    ids=["success", "failure", "halt", "disagreement"],
)
def test_reads_after_a_result(script, times):
    found, run = read_times(script)
    assert found == times
    assert run.judgement.due_at is None


def test_a_start_is_read_once():
    async def script(run):
        run.store("running")
        await run.start()

    assert read_times(script)[0] == [1.1]


def test_failed_reads_back_off_until_the_horizon():
    async def script(run):
        run.break_store()
        await run.execute("completed")

    times, run = read_times(script)
    assert times == [0, 0.1, 0.3, 0.5, 1, 2, 4, 6]
    assert (run.judgement.reason, run.judgement.due_at) == ("store_unreadable", None)


@pytest.mark.parametrize("retried", [False, True], ids=["deleted", "retried"])
def test_a_suspected_rewrite_is_dropped_once_no_reading_can_prove_it(retried):
    async def script(run):
        await ends("failed")(run)
        await run.wait(0.5)
        run.store("running")
        await run.wait(2)
        if retried:
            await run.command("retry")
        else:
            run.delete()

    times, run = read_times(script)
    assert len(times) <= 3
    assert (run.judgement.verdict, run.judgement.due_at) == ("consistent", None)


def test_a_command_that_is_never_answered_does_not_keep_a_run_pending():
    async def script(run):
        run.store("completed", steps=[{"name": "work", "status": "failed", "attempts": 1}])
        await run.execute("completed")
        run.add(
            Command(run_id=run.id, begin=run.now, end=run.now, id="c", verb="retry", state="sent")
        )

    _, run = read_times(script)
    assert run.judgement.due_at is None


def test_a_quiet_stream_is_read_once_a_window_and_then_less_often():
    async def script(run):
        run.store("running")
        await run.sse()

    times, _ = read_times(script, 2000)
    pauses = [round(later - earlier) for earlier, later in pairwise(times)]
    assert pauses[:9] == [1] * 9
    assert pauses == sorted(pauses)
    assert pauses[-1] == 60


def test_polls_collapse_whatever_their_traces():
    async def script(run):
        run.store("running")
        for turn in range(300):
            run.headers["traceparent"] = f"00-{turn + 1:032x}-{'1' * 16}-01"
            await run.poll("running")
            await run.wait(0.2)
            run.facts = compact(run.facts, LIMITS)

    facts = play(script, Run()).facts
    assert len(facts) <= 8
    assert sum(fact.count for fact in facts if isinstance(fact, Claim)) == 300


def test_a_timeline_that_never_repeats_loses_its_past_to_a_gap():
    facts = [
        Claim(run_id="r", begin=n, end=n, role="snapshot", statuses=("running",), caller=str(n))
        for n in range(3 * MAX_FACTS)
    ]
    kept = compact(facts, LIMITS)
    (gap,) = (fact for fact in kept if isinstance(fact, Gap))
    assert len(kept) < MAX_FACTS
    assert all(fact in kept or gap.begin <= fact.end <= gap.end for fact in facts[::7])
