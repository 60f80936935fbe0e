"""The small parts of the live audit."""

import asyncio
import time

from auditor.live.clock import Clock
from auditor.live.rate_limiter import RateLimiter
from auditor.live.sign_tracker import SignTracker
from auditor.live.task_supervisor import TaskSupervisor
from auditor.model.findings import Signs
from auditor.signals.metrics import Metrics
from auditor.util.bounded_cache import BoundedCache


def granted(allowance, now, *, urgent=True):
    return sum(allowance.take(now, urgent=urgent) for _ in range(1000))


def test_no_second_holds_more_reads_than_the_cap():
    allowance = RateLimiter(100)
    assert [granted(allowance, now) for now in (10, 10.5, 10.99, 11.01)] == [100, 0, 0, 100]


def test_routine_reads_leave_room_for_urgent_ones():
    allowance = RateLimiter(100)
    assert (granted(allowance, 10, urgent=False), granted(allowance, 10)) == (80, 20)


def test_a_cap_below_one_a_second():
    allowance = RateLimiter(0.5)
    assert [granted(allowance, now, urgent=False) for now in (10, 11.5, 12.1)] == [1, 0, 1]


def test_a_failing_store_is_only_probed():
    allowance = RateLimiter(1000)
    allowance.failures = 50
    assert granted(allowance, 10) == 10


def test_recent_keeps_the_newest_and_counts_the_rest():
    table = BoundedCache(10)
    forgotten = sum(table.put(n, str(n)) for n in range(103))
    kept = [n for n in range(103) if table.get(n)]
    assert (kept, forgotten) == (list(range(95, 103)), 95)


def test_a_replica_with_another_store_shares_only_its_view():
    signs, tracker = Signs(current=5.0, trailed=6.0, partial=7.0), SignTracker(600)
    tracker.share("a@ours", {"b@theirs": signs})
    assert tracker.latest == Signs(partial=7.0)
    tracker.share("a@ours", {"c@ours": signs})
    assert tracker.latest == signs


def test_the_clock_slews_for_drift_and_steps_for_more():
    clock = Clock()
    assert clock.follow(clock.now() + 0.05, clock.now(), 0.1) == 0
    assert abs(clock.now() - time.time()) < 0.04
    assert round(clock.follow(clock.now() + 3600, clock.now(), 0.1)) == 3600
    assert round(clock.now() - time.time()) == 3600


def test_a_slow_reply_is_no_reason_to_step():
    clock = Clock()
    assert clock.follow(clock.now() - 5, clock.now() - 10, 0.1) == 0


async def test_work_that_fails_is_counted_and_started_again():
    async def work():
        if not metrics.dropped.counts["internal_error"]:
            raise RuntimeError
        recovered.set()

    metrics, recovered = Metrics({}), asyncio.Event()
    chores = TaskSupervisor(metrics)
    chores.start(work)
    await asyncio.wait_for(recovered.wait(), 30)
    await chores.stop()
    assert metrics.dropped.counts["internal_error"] == 1
