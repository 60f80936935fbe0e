"""Honest histories give no anomaly, one lie gives one, and hindsight finds the same."""

import asyncio
import os
import random
from functools import partial

import pytest

from auditor.judge import compact
from auditor.model.findings import KINDS
from tests.judge import hostile, lies, virtual
from tests.judge.world import LIMITS, Run, World

HISTORIES = int(os.environ.get("HISTORIES", 3000))
#: How many share one store and its proxies.
TOGETHER = 50


@pytest.mark.parametrize("first", range(0, HISTORIES // TOGETHER, 20))
def test_honest_engines_in_a_hostile_world_are_never_accused(first):
    verdicts = set()
    for seed in range(first, first + 20):
        world = hostile.lived(seed, TOGETHER)
        assert not (accused := list(hostile.accusations(world))), f"seed {seed}\n{accused[0]}"
        verdicts |= {row.reason or row.verdict for row in world.tables.rows.values()}
    assert {"consistent", "suspect"} <= verdicts


@pytest.mark.parametrize("kind", KINDS)
def test_one_lie_after_any_honest_history_gives_that_anomaly(kind):
    async def lie(history):
        await history.live()
        run = await history.start_afresh()
        await getattr(lies, kind)(run)
        return run

    async def main():
        world = hostile.Hostile(kind, benign=True)
        await world.warm_up()
        runs = await asyncio.gather(*(lie(hostile.History(world, False)) for _ in range(30)))
        await asyncio.sleep(3 * hostile.DEADLINE)
        world.assert_sound()
        return runs

    for run in virtual.play(main()):
        assert run.kinds == [kind], run.story()


def test_any_history_is_settled_with_few_reads_and_found_again_in_hindsight():
    async def main():
        world = World()
        world.add_proxy(max_reads=1e6)
        await world.warm_up()
        runs = [Run(world, world.proxies) for _ in range(600)]
        await asyncio.gather(*(lies.anything(run, random.Random(run.id)) for run in runs))
        await asyncio.sleep(2 * LIMITS.horizon)
        world.assert_sound()
        for run in runs:
            run.ended = world.now()
        return runs

    for run in virtual.play(main()):
        row, story = run.row, partial(run.story)
        assert row.verdict != "pending", story()
        assert run.stage.reads[run.id] < 100, story()
        shuffled = random.Random(1).sample(row.facts, len(row.facts))
        for facts in shuffled, compact(shuffled, LIMITS, row.anomalies + row.suspects):
            again = run.in_hindsight(facts)
            assert (again.verdict, again.reason) == (row.verdict, row.reason), story()
            assert {a.id for a in again.anomalies} == {a.id for a in row.anomalies}, story()
