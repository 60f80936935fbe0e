"""When the store is read."""

from itertools import pairwise

import pytest

from auditor.model.facts import Command, Reading
from tests.judge.world import played


def read_times(script, windows=40):
    """Each as the judge asked for it. The checker then comes by within a tenth of a window."""
    run = played(script, windows)
    times = [fact.begin - run.began for fact in run.row.facts if isinstance(fact, Reading)]
    return pytest.approx(times, abs=0.15, rel=0.15), run


def is_due(run):
    return (run.id, "") in run.stage.tables.due


def ends(status, told=None, **fields):
    async def script(run):
        run.store(status, **fields)
        await run.execute(told or status)

    return script


@pytest.mark.parametrize(
    ("script", "times"),
    [
        (ends("completed"), [0, 2]),
        (ends("failed"), [0, 2, 6]),
        (ends("suspended"), [0]),
        (ends("failed", "completed"), [0, 0.15, 0.3, 0.6, 1.1]),
        (ends("running", "completed"), [0, 0.15, 0.3, 0.6, 1.1, 2.2, 3.1]),
        (ends("running", "completed", attempt=None), [*(n * 0.15 for n in range(8)), 2.2, 3.1]),
    ],
    ids=["success", "failure", "halt", "disagreement", "may be trailing", "close watch"],
)
def test_reads_after_a_result(script, times):
    found, run = read_times(script)
    assert times == found
    assert not is_due(run)


def test_a_start_is_read_once_and_at_once():
    async def script(run):
        run.store("running")
        await run.start()

    assert read_times(script)[0] == [0]


def test_failed_reads_back_off_until_the_horizon():
    async def script(run):
        run.break_store()
        await run.execute("completed")

    times, run = read_times(script)
    assert times == [0, 0.15, 0.3, 0.6, 1.3, 2.6, 5.3, 6]
    assert (run.row.reason, is_due(run)) == ("store_unreadable", False)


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

    run = played(script, 40)
    assert run.stage.reads[run.id] <= 4
    assert (run.row.verdict, is_due(run)) == ("consistent", False)


def test_a_command_that_is_never_answered_does_not_keep_a_run_pending():
    async def script(run):
        run.store("completed", steps=[{"name": "work", "status": "failed", "attempts": 1}])
        await run.execute("completed")
        times = dict.fromkeys(("begin", "end"), run.stage.now())
        command = Command(run_id=run.id, **times, id="c", verb="retry", state="sent")
        run.stage.proxies[0].recorder.add(command)

    assert not is_due(played(script, 40))


def test_a_quiet_stream_is_read_once_a_window_and_then_less_often():
    async def script(run):
        run.store("running")
        await run.sse()
        for _ in range(500):
            await run.wait(1)
            reads.append(run.stage.reads[run.id])

    reads = []
    played(script, 0)
    times = [second for second, (before, after) in enumerate(pairwise(reads)) if after > before]
    pauses = [later - earlier for earlier, later in pairwise(times)]
    assert (pauses[:7], pauses[-1]) == ([1] * 7, 60)
