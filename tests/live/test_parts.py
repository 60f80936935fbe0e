"""The small parts of the live audit."""

import asyncio
import time

import pytest

from auditor.live import lent_credentials
from auditor.live.back_off import seconds_asked
from auditor.live.clock import Clock
from auditor.live.rate_limiter import RateLimiter
from auditor.live.sign_tracker import SignTracker
from auditor.live.task_supervisor import TaskSupervisor
from auditor.model.findings import Signs
from auditor.signals.metrics import Metrics
from auditor.util.bounded_cache import BoundedCache


def granted(cap, now, share=1.0):
    reads = 0
    while cap.has_room(now, share):
        cap.spend(now)
        reads += 1
    return reads


def test_no_second_holds_more_reads_than_the_cap():
    cap = RateLimiter(100)
    assert [granted(cap, now) for now in (10, 10.5, 10.99, 11.01)] == [100, 0, 0, 100]


def test_a_share_of_the_cap_leaves_the_rest():
    cap = RateLimiter(100)
    assert (granted(cap, 10, 0.8), granted(cap, 10)) == (80, 20)


def test_a_cap_below_one_a_second():
    cap = RateLimiter(0.5)
    assert [granted(cap, now, 0.8) for now in (10, 11.5, 12.1)] == [1, 0, 1]


def test_a_failing_store_is_only_probed():
    cap = RateLimiter(1000)
    cap.failures = 50
    assert granted(cap, 10) == 10


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (" 30 ", 30),
        ("1.5", 1.5),
        ("9" * 5000, 300),
        ("Sun, 09 Sep 2001 01:47:00 GMT", 20),
        ("Sunday, 09-Sep-01 01:47:00 GMT", 20),
        ("Sun Sep  9 01:47:00 2001", 20),
        ("Fri, 31 Dec 9999 23:59:59 GMT", 300),
        ("Thu, 01 Jan 1970 00:00:00 GMT", 0),
        *((junk, 0) for junk in (None, "", "-5", "nan", "²", "soon", "Sun, 99 Sep 2001 01:47 GMT")),
    ],
    ids=lambda value: str(value)[:32],
)
def test_retry_after_in_each_form(header, seconds):
    assert seconds_asked(header, 1e9) == seconds


def test_credentials_stay_within_their_budget_and_only_real_losses_count(monkeypatch):
    monkeypatch.setattr(lent_credentials, "MAX_BYTES", 100_000)
    lent = lent_credentials.LentCredentials(lifetime=600, needed_for=60)

    def lend(number, now):
        return lent.put((str(number), ""), {"authorization": f"{number:9000}"}, now)

    assert sum(lend(number, 0) for number in range(100)) == 90
    assert sum(lend(number, 100) for number in range(100, 110)) == 0
    assert 90_000 < lent.size <= 100_000
    assert lent.use(("105", ""), 500) == {"authorization": f"{105:9000}"}
    lent.expire(1000)
    assert [number for number in range(110) if (str(number), "") in lent] == [105]
    lent.expire(1101)
    assert lent.size == 0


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
