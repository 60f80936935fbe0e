"""Honest histories give no anomaly, and one lie gives one, in whatever order the facts come."""

import os
import random
from functools import partial

import pytest

from auditor.judge import compact, describe, ordered
from auditor.model.findings import KINDS
from tests.judge import histories
from tests.judge.fleet import FleetRun
from tests.judge.world import LIMITS, Run, play

SEEDS = int(os.environ.get("JUDGE_SEEDS", 1200))


def story(seed, run):
    lines = (f"{fact.begin:.3f}-{fact.end:.3f} {describe(fact)}" for fact in ordered(run.facts))
    gaps = [(round(gap.begin, 3), round(gap.end, 3)) for gap in run.gaps]
    found = [(a.kind, [round(fact.end, 3) for fact in a.evidence]) for a in run.anomalies.values()]
    return "\n".join([f"seed {seed}, gaps {gaps}, found {found}", *lines])


def assert_finds(kinds, seed, run):
    assert set(run.anomalies) == kinds, story(seed, run)
    shuffled = random.Random(seed).sample(run.facts, len(run.facts))
    for facts in (shuffled, compact(shuffled, LIMITS)):
        assert {anomaly.kind for anomaly in run.judge(facts).anomalies} == kinds, story(seed, run)


@pytest.mark.parametrize("faults", [False, True], ids=["observed", "gaps and failed reads"])
@pytest.mark.parametrize("replicas", [False, True], ids=["one proxy", "replicas"])
def test_honest_histories_give_no_anomaly(faults, replicas):
    for seed in range(SEEDS // 2):
        rng = random.Random(f"{replicas} {seed}")
        run = FleetRun(rng) if replicas else Run()
        engine = histories.Honest(run, rng, faults=faults)
        play(lambda _, engine=engine, rng=rng: engine.live(rng.randint(2, 14)), run)
        run.advance(9)
        assert_finds(set(), seed, run)


@pytest.mark.parametrize("kind", KINDS)
def test_one_lie_gives_that_anomaly(kind):
    async def script(run):
        engine = histories.Honest(run, rng, faults=False)
        await engine.live(rng.randint(0, 10))
        if await engine.start_afresh():
            await getattr(histories, kind)(run)
            told.append(seed)

    told = []
    for seed in range(SEEDS // 10):
        rng = random.Random(f"{kind} {seed}")
        run = play(script, Run())
        run.advance(9)
        assert_finds({kind} if seed in told else set(), seed, run)
    assert len(told) > SEEDS // 20


def test_any_history_is_settled_with_few_reads_and_found_again_in_hindsight():
    for seed in range(SEEDS // 2):
        run = play(partial(histories.anything, rng=random.Random(seed)), Run())
        run.advance(9)
        assert run.judgement.verdict != "pending", story(seed, run)
        assert run.reads < 60, story(seed, run)
        found = {anomaly.kind for anomaly in run.judge(run.facts).anomalies}
        assert found == set(run.anomalies), story(seed, run)
