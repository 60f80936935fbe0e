"""The store is read a few runs at a time, and less when it slows down or asks for a pause."""

import asyncio
from email.utils import formatdate
from itertools import pairwise

import pytest

from auditor.model.source import Fetched
from tests.live.crowd import crowded


def busy(reason, retry_after=None):
    return Fetched("unreadable", reason=reason, retry_after=retry_after)


def most_at_once(reads):
    return max(read.at_once for read in reads)


@crowded()
async def test_a_list_is_read_over_a_few_connections(crowd):
    crowd.latency = lambda read: 0.02
    crowd.list(runs := [crowd.store("completed") for _ in range(100)], "completed")
    await asyncio.sleep(5)
    assert crowd.verdicts(runs) == {"consistent": 100}
    assert most_at_once(crowd.log) <= 12


@crowded()
async def test_a_store_that_is_only_far_away_is_read_at_a_useful_rate(crowd):
    crowd.latency = lambda read: 0.25
    runs = await crowd.steadily(
        50, 12, lambda n: crowd.execute("completed" if n % 99 else "failed")
    )
    await asyncio.sleep(70)
    assert crowd.verdicts(runs) == {"consistent": 593, "anomaly": 7}
    assert most_at_once(crowd.log) == 16


@crowded()
async def test_reads_back_off_while_latency_is_high_and_then_recover(crowd):
    crowd.latency = lambda read: 0.5 if 3 < read.at < 10 else 0.1
    await crowd.steadily(60, 16, lambda _: crowd.execute())
    assert most_at_once(crowd.between(6, 10)) == 2
    assert len(crowd.between(14, 16)) >= 2 * 60


@crowded()
async def test_one_slow_record_costs_only_its_own_check(crowd):
    crowd.latency = lambda read: 5 if read.run_id == slow else 0.01
    crowd.refusal = lambda read: busy("timeout") if read.run_id == slow else None
    slow = crowd.execute()
    runs = await crowd.steadily(20, 20, lambda _: crowd.execute())
    await asyncio.sleep(1)
    assert crowd.verdicts(runs) == {"consistent": 400}
    assert crowd.drops["read_deferred"] == 0


@crowded()
async def test_large_records_are_read_slowly_and_cost_a_new_claim_nothing(crowd):
    crowd.refusal = lambda read: Fetched("found", crowd.records[read.run_id], size=2_000_000)
    crowd.list(runs := [crowd.store("completed") for _ in range(100)], "completed")
    await asyncio.sleep(0.1)
    new = crowd.execute()
    await asyncio.sleep(40)
    assert len(crowd.between(0, 1)) < 40
    assert [read.run_id for read in crowd.between(0.09, 0.2)] == [new]
    assert crowd.verdicts(runs) == {"consistent": 100}


@pytest.mark.parametrize("reason", ["throttled", "unavailable"])
@pytest.mark.parametrize("form", [lambda now: "20", lambda now: formatdate(now + 20, usegmt=True)])
@crowded()
async def test_retry_after_is_obeyed_and_the_lie_is_then_proved(crowd, reason, form):
    crowd.refusal = lambda read: busy(reason, form(crowd.now())) if read.at < 1 else None
    runs = await crowd.steadily(5, 10, lambda n: crowd.execute("completed" if n else "failed"))
    await asyncio.sleep(90)
    assert len(crowd.between(0, 19.9)) == 1
    assert crowd.verdicts(runs) == {"consistent": 49, "anomaly": 1}


@crowded()
async def test_a_long_pause_is_bounded_and_its_runs_are_counted(crowd):
    crowd.refusal = lambda read: busy("throttled", "86400") if read.at < 1 else None
    missed = await crowd.steadily(1, 3, lambda _: crowd.execute())
    await asyncio.sleep(300)
    lie = crowd.execute("failed")
    await asyncio.sleep(10)
    assert crowd.drops["store_busy"] == len(missed)
    assert crowd.verdicts([lie]) == {"anomaly": 1}


@pytest.mark.parametrize("reason", ["throttled", "unavailable"])
@crowded()
async def test_with_no_retry_after_the_pauses_grow(crowd, reason):
    crowd.refusal = lambda read: busy(reason)
    await crowd.steadily(10, 33, lambda _: crowd.execute())
    pauses = [round(b.at - a.at) for a, b in pairwise(crowd.log) if b.at - a.at > 0.5]
    assert pauses == [1, 2, 4, 8, 16]


@crowded()
async def test_a_503_for_one_run_pauses_no_other(crowd):
    crowd.refusal = lambda read: busy("unavailable") if read.run_id == broken else None
    broken = crowd.execute()
    await asyncio.sleep(12)
    runs = await crowd.steadily(10, 10, lambda _: crowd.execute())
    assert crowd.verdicts(runs[:-10]) == {"consistent": 90}
    assert crowd.drops["read_deferred"] == 0
