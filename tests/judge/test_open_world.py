"""Set-ups in which the auditor does not see everything, on default limits and a virtual clock."""

import asyncio
from functools import wraps

import pytest

from auditor.model.rules import Limits
from tests.judge import virtual
from tests.judge.world import Run, World

DEFAULTS = Limits()
LATER = 2 * DEFAULTS.command_deadline


def in_a_world(test):
    async def main(**arguments):
        world = World()
        await test(world, **arguments)
        world.assert_sound()

    @wraps(test)
    def run(world, **arguments):
        virtual.play(main(**arguments))

    return run


@pytest.fixture
def world():
    """Stands for the world that `in_a_world` makes inside its loop."""


def runs_through(world, count, *proxies):
    proxies = proxies or [world.add_proxy(limits=DEFAULTS)]
    return [Run(world, proxies) for _ in range(count)]


def findings(runs, tables=None):
    """The set of (verdict, kinds of anomalies, doubts of suspects) over some runs."""
    rows = (tables.rows[run.id, ""] if tables else run.row for run in runs)
    return {
        (row.verdict, *(a.kind for a in row.anomalies), *(s.doubt for s in row.suspects))
        for row in rows
    }


async def each(runs, action):
    await asyncio.gather(*map(action, runs))


async def told_completed(run):
    run.store("running")
    await run.execute("completed")


@in_a_world
async def test_a_replica_that_trails_is_suspected_until_it_catches_up(world):
    runs = runs_through(world, 20)
    await each(runs, told_completed)
    await asyncio.sleep(8)
    assert findings(runs) == {("inconclusive", "store_trails")}
    for run in runs:
        run.store("completed")
    await asyncio.sleep(LATER)
    assert findings(runs) == {("consistent",)}


@pytest.mark.parametrize(("busy", "seconds"), [(True, 7), (False, 62)])
@in_a_world
async def test_a_lie_is_proved_once_the_store_is_known_to_be_current(world, busy, seconds):
    (run,) = runs_through(world, 1)
    await told_completed(run)
    await asyncio.sleep(1)
    if busy:
        await run.another_run_completes()
    await asyncio.sleep(seconds - 3.5)
    assert run.kinds == []
    await asyncio.sleep(2.5)
    assert findings([run]) == {("anomaly", "not_persisted")}


@in_a_world
async def test_a_replica_uses_the_signs_that_another_has_learnt(world):
    first, second = (world.add_proxy(limits=DEFAULTS) for _ in range(2))
    await asyncio.sleep(1)
    second.tasks.pop().cancel()
    await Run(world, [first]).another_run_completes()
    await asyncio.sleep(2)
    run = Run(world, [second])
    await told_completed(run)
    await asyncio.sleep(0.1)
    assert run.row.facts[-1].current == pytest.approx(run.began - 2, abs=0.1, rel=0)


@in_a_world
async def test_a_store_that_was_seen_to_trail_is_trusted_again_after_a_quiet_horizon(world):
    async def halt_is_never_saved(run):
        run.store("running")
        await run.result("suspended")
        await asyncio.sleep(LATER)
        return findings([run])

    late, *runs = runs_through(world, 4)
    await told_completed(late)
    await asyncio.sleep(8)
    late.store("completed")
    await asyncio.sleep(8)
    assert await halt_is_never_saved(runs[0]) == {("inconclusive", "moved_on")}
    await asyncio.sleep(DEFAULTS.horizon)
    assert await halt_is_never_saved(runs[1]) == {("inconclusive", "moved_on")}
    await each([late] * 100, Run.another_run_completes)
    await asyncio.sleep(1)
    assert await halt_is_never_saved(runs[2]) == {("anomaly", "not_persisted")}


@in_a_world
async def test_a_router_that_answers_404_during_a_redeploy(world):
    runs = runs_through(world, 20)
    await runs[0].another_run_completes()

    async def start(run):
        run.store("running")
        await run.start()

    await asyncio.sleep(1)
    world.redeploying = True
    await each(runs, start)
    await asyncio.sleep(LATER)
    assert findings(runs) == {("inconclusive", "wrong_not_found")}
    world.redeploying = False
    await asyncio.sleep(LATER)
    assert findings(runs) == {("consistent",)}


@in_a_world
async def test_a_control_that_was_deleted_is_not_the_only_one(world):
    lost, deleted = runs_through(world, 2)
    await lost.another_run_completes()
    deleted.store("completed")
    await deleted.execute("completed")
    await asyncio.sleep(20)
    deleted.delete()
    await lost.start()
    await asyncio.sleep(LATER)
    assert findings([lost]) == {("anomaly", "not_persisted")}


@in_a_world
async def test_a_second_tenant_whose_runs_the_store_does_not_show(world):
    runs = runs_through(world, 5)
    await runs[0].another_run_completes()
    for run in runs:
        run.headers = {"Authorization": "Bearer second-tenant-secret"}
        await run.execute("completed")
    await asyncio.sleep(LATER)
    assert findings(runs) == {("inconclusive", "wrong_not_found")}


@in_a_world
async def test_a_record_that_expired_before_a_read_that_the_cap_delayed(world):
    proxy = world.add_proxy(limits=DEFAULTS, max_reads=1)
    first, run = runs_through(world, 2, proxy)
    await first.another_run_completes()
    run.store("completed")
    await run.execute("completed")
    await asyncio.sleep(0.6)
    run.delete()
    await asyncio.sleep(LATER)
    assert (run.kinds, run.row.reason) == ([], "suspect")


async def waits_and_is_told_running(run):
    run.store("running")
    await run.execute("running")
    await asyncio.sleep(1)
    run.store("completed")


@pytest.mark.parametrize(
    ("polls", "found"), [(True, ("consistent",)), (False, ("anomaly", "stale_final"))]
)
@in_a_world
async def test_a_client_that_polls_every_15_seconds(world, polls, found):
    (run,) = runs_through(world, 1)
    await waits_and_is_told_running(run)
    await asyncio.sleep(14)
    assert findings([run]) == {("inconclusive", "slow_client")}
    if polls:
        await run.poll("completed")
    await asyncio.sleep(LATER)
    assert findings([run]) == {found}


@in_a_world
async def test_round_robin_over_two_ledgers(world):
    proxies = [world.add_proxy(virtual.Tables(), DEFAULTS) for _ in range(2)]
    ours, theirs = runs_through(world, 5, *proxies), runs_through(world, 5, *reversed(proxies))
    await each(ours + theirs, waits_and_is_told_running)
    await each(ours + theirs, lambda run: run.poll("completed"))
    await asyncio.sleep(LATER)
    assert findings(ours, proxies[0].tables) == {("inconclusive", "partial_view")}
    assert findings(theirs, proxies[0].tables) == {("consistent",)}


@in_a_world
async def test_a_gap_does_not_leave_a_lying_run_consistent(world):
    (run,) = runs_through(world, 1)
    run.store("running")
    await run.sse()
    world.record_gap(world.now() + 1, world.now() + 1.1)
    await asyncio.sleep(5)
    run.store("completed")
    await asyncio.sleep(LATER)
    assert findings([run]) == {("inconclusive", "gap")}


@in_a_world
async def test_a_run_keeps_its_limits_under_a_proxy_with_others(world):
    hasty = Limits(settle=0.5, command_deadline=1)
    old, new = world.add_proxy(limits=DEFAULTS), world.add_proxy(limits=hasty)
    old.tasks[1].cancel()
    runs = Run(world, [old]), Run(world, [new])
    await each(runs, told_completed)
    await asyncio.sleep(3)
    assert [run.row.verdict for run in runs] == ["pending", "anomaly"]
    old.tasks.clear()
