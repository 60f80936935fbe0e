"""Which reads are made when there are more to make than the cap allows."""

import asyncio
from collections import Counter

import pytest

from auditor.model.rules import Limits
from auditor.model.source import Fetched
from tests.judge.world import Exchange
from tests.live.crowd import crowded

LEFT_OUT = "inconclusive no_reading"


@pytest.mark.parametrize("rate", [60, 120])
@pytest.mark.parametrize("attempt", [1, None], ids=["attempts", "close watch"])
@crowded(max_reads=40)
async def test_past_the_cap_each_lie_that_is_sampled_is_proved(crowd, rate, attempt, caplog):
    def make(number):
        return crowd.execute("failed" if number % 50 == 7 else "completed", attempt=attempt)

    runs = await crowd.steadily(rate, 20, make)
    await asyncio.sleep(2)
    # Those of the last seconds were left out at once.
    assert set(crowd.verdicts(run for run in runs[-200:] if not crowd.reads[run])) == {LEFT_OUT}
    await asyncio.sleep(80)
    told = {run: number / rate for number, run in enumerate(runs)}
    prompt = {read.run_id for read in crowd.log if read.at - told[read.run_id] < 0.5}
    lies = [run for run in runs[7::50] if run in prompt]
    assert len(prompt) > 0.85 * 40 * 20
    assert crowd.verdicts(lies) == {"anomaly": len(lies)}
    unread = [run for run in runs if not crowd.reads[run]]
    assert crowd.verdicts(unread) == {LEFT_OUT: len(unread)}
    assert crowd.drops["read_shed"] == len(unread)
    assert crowd.proxy.metrics.checks.counts["inconclusive", "no_reading"] == len(unread)
    assert 1 <= caplog.text.count("left out of the audit") <= 2
    assert all(b.at - a.at > 0.999 for a, b in zip(crowd.log, crowd.log[40:], strict=False))


@crowded(max_reads=40)
async def test_the_sample_is_even_over_a_burst(crowd):
    bursts = await crowd.steadily(1, 15, lambda _: [crowd.execute() for _ in range(120)])
    read = Counter(
        n // 40 for burst in bursts[5:] for n, run in enumerate(burst) if crowd.reads[run]
    )
    assert min(read[third] for third in range(3)) > 0.15 * read.total()


@crowded(max_reads=40)
async def test_one_burst_is_read_late_but_in_full(crowd):
    runs = [crowd.execute() for _ in range(160)] + [crowd.execute("failed")]
    await asyncio.sleep(100)
    assert crowd.verdicts(runs) == {"consistent": 160, "anomaly": 1}


@crowded(max_reads=10, limits=Limits(trusted=True))
async def test_a_check_leaves_nothing_out(crowd):
    runs = await crowd.steadily(30, 10, lambda _: crowd.execute())
    await asyncio.sleep(100)
    assert crowd.verdicts(runs) == {"consistent": 300}


@crowded(max_reads=10)
async def test_a_stream_that_cannot_be_followed_is_not_consistent_and_is_caught_later(crowd):
    run = crowd.store("running")
    crowd.call("POST", "/runs", {"run_id": run, "status": "running"})
    stream = Exchange(crowd, crowd.proxy)
    stream.begin("GET", f"/runs/{run}/events", {})
    stream.tell("response", 200, {"content-type": "text/event-stream"})
    await asyncio.sleep(1)
    await crowd.steadily(30, 20, lambda _: crowd.execute())
    assert crowd.verdicts([run]) == {LEFT_OUT: 1}
    crowd.records[run]["status"] = "completed"
    await asyncio.sleep(80)
    assert crowd.verdicts([run]) == {"anomaly": 1}


@pytest.mark.parametrize("status", ["running", "suspended", "completed"])
@crowded()
async def test_a_dashboard_adds_few_reads_and_they_reach_every_part_of_it(crowd, status):
    runs = [crowd.store(status) for _ in range(200)]
    await crowd.steadily(0.6, 35, lambda _: crowd.list(runs, status))
    assert len(crowd.between(15, 35)) < 13 * 20
    assert sum(crowd.reads[run] > 0 for run in runs[-50:]) > 30
    assert not crowd.verdicts(run for run in runs if not crowd.reads[run])["consistent"]


@crowded()
async def test_a_list_takes_no_reads_from_a_client_that_waits(crowd):
    runs = [crowd.store("running") for _ in range(400)]
    await crowd.steadily(0.5, 12, lambda _: crowd.list(runs, "running"))
    crowd.call("POST", f"/runs/{runs[-1]}/cancel", {})
    lie = crowd.execute("failed")
    await crowd.steadily(0.2, 70, lambda _: crowd.list(runs, "running"))
    assert crowd.verdicts([lie, runs[-1]]) == {"anomaly": 2}


@crowded()
async def test_an_unsafe_id_is_tried_once_and_counted_once(crowd):
    crowd.refusal = lambda read: Fetched("unreadable", reason="unsafe_id")
    run = crowd.execute()
    await asyncio.sleep(10)
    assert crowd.verdicts([run]) == {"inconclusive store_unreadable": 1}
    assert (len(crowd.log), crowd.drops["unsafe_id"]) == (1, 1)
