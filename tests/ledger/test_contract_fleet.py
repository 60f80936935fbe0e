"""What every ledger knows of its replicas, and of the times that they missed."""

import asyncio
import os
import subprocess
import time

import pytest

from auditor.ledger import open_ledger, probe_ledger
from auditor.ledger.base import Retention
from auditor.ledger.gaps import MAX_GAPS
from auditor.model.findings import Signs
from auditor.model.rules import Limits
from auditor.util.errors import UsageError
from tests.ledger.samples import FAR, covers, entry, gap, identity

LAPSE = 0.3


async def beat(ledger):
    return await ledger.append([], [], time.time())


async def outlive_lapse():
    await asyncio.sleep(LAPSE + 0.05)


async def test_replicas_share_one_key_and_one_time(replica):
    before = time.time()
    a, b = await replica("a"), await replica("b")
    fleet = await beat(a)
    assert len(a.joined.caller_key) == 32
    assert a.joined.caller_key == b.joined.caller_key == fleet.caller_key
    assert before - 0.1 <= a.joined.now <= b.joined.now <= fleet.now <= time.time() + 0.1
    assert (fleet.gaps, fleet.mixed) == ([], False)


async def test_each_replica_gets_the_signs_of_the_others(replica):
    a, b = await replica("a"), await replica("b")
    signs = Signs(current=5.0, trailed=6.0, partial=7.0)
    assert (await a.append([], [], time.time(), signs)).signs == {}
    assert (await beat(b)).signs == {"a": signs}


async def test_the_slowest_live_replica_sets_seen_until(replica):
    a, b = await replica("a"), await replica("b")
    now = b.joined.now
    assert (await a.append([], [], now + 10)).watermark <= now
    assert (await b.append([], [], now + 5)).watermark == now + 5
    assert (await b.append([], [], now + 20)).watermark == now + 10


async def test_a_killed_replica_holds_the_rest_back_until_it_lapses(replica):
    a, killed = await replica("a"), await replica("killed", lapse=LAPSE)
    flushed = time.time()
    await killed.append([], [], flushed)
    await outlive_lapse()
    fleet = await beat(a)
    assert fleet.watermark > flushed + LAPSE
    assert covers(fleet, flushed, flushed + LAPSE)
    assert (await beat(a)).gaps == fleet.gaps


async def silent(replica, monkeypatch, target, value):
    """A replica that joined from another host or process, pinned a run, and has lapsed."""
    with monkeypatch.context() as patch:
        patch.setattr(target, lambda: value)
        ledger = await replica("silent", lapse=LAPSE)
    await ledger.append([entry("pinned", pinned=True)], [], time.time())
    await outlive_lapse()
    return ledger


async def gap_grows(ledger):
    before = (await beat(ledger)).gaps
    await asyncio.sleep(0.02)
    return (await beat(ledger)).gaps != before


@pytest.mark.parametrize("place", [("socket.gethostname", "far"), ("os.getpid", os.getppid())])
async def test_a_replica_that_may_still_relay_is_a_gap_until_it_is_back(
    replica, monkeypatch, place
):
    a = await replica("a")
    cut_off = await silent(replica, monkeypatch, *place)
    assert await gap_grows(a)
    fleet = await beat(a)
    assert fleet.watermark > time.time() - LAPSE
    assert covers(fleet, fleet.now - LAPSE, fleet.watermark - 0.01)
    assert [lease.key[0] for lease in await a.lease(5, 6, 10)] == ["pinned"]
    await beat(cut_off)
    assert not await gap_grows(a)


async def test_a_replica_that_stays_silent_is_given_up_at_the_horizon(replica, monkeypatch):
    a = await replica("a", limits=Limits(horizon=LAPSE))
    await silent(replica, monkeypatch, "socket.gethostname", "far")
    assert not await gap_grows(a)


async def test_a_process_that_is_seen_to_have_ended_is_given_up_at_once(replica, monkeypatch):
    a = await replica("a")
    with subprocess.Popen(["true"]) as ended:
        ended.wait()
    await silent(replica, monkeypatch, "os.getpid", ended.pid)
    assert not await gap_grows(a)


async def test_a_replica_that_comes_back_leaves_a_gap_for_its_whole_silence(replica):
    a, paused = await replica("a"), await replica("paused", lapse=LAPSE)
    await outlive_lapse()
    await beat(a)
    await asyncio.sleep(0.05)
    back = time.time()
    await paused.append([], [], back)
    fleet = await beat(a)
    assert covers(fleet, paused.joined.now, back - 0.01)
    assert fleet.watermark == back or fleet.now - back > LAPSE


async def test_after_an_outage_the_first_back_waits_for_the_others(replica):
    a, b = await replica("a", lapse=LAPSE), await replica("b", lapse=LAPSE)
    await outlive_lapse()
    assert (await beat(a)).watermark <= b.joined.now


async def test_leaving_while_another_lives_leaves_no_gap(replica):
    a, b = await replica("a"), await replica("b", lapse=5)
    await b.leave(time.time())
    fleet = await a.append([], [], FAR)
    assert (fleet.gaps, fleet.watermark) == ([], FAR)
    await replica("c")
    assert (await beat(a)).gaps == []


async def test_the_time_with_no_replica_is_a_gap(replica):
    a = await replica("a")
    left = time.time()
    await a.leave(left)
    await asyncio.sleep(0.05)
    b = await replica("b")
    (missed,) = (await beat(b)).gaps
    assert missed.begin == left
    assert left + 0.04 < missed.end <= b.joined.now


async def test_a_mixed_fleet_is_a_gap_for_as_long_as_it_lasts(replica):
    old, new = await replica("old"), await replica("new", digest="d2")
    assert (await beat(old)).mixed and (await beat(new)).mixed
    await asyncio.sleep(0.05)
    left = time.time()
    await old.leave(left)
    fleet = await beat(new)
    assert not fleet.mixed
    assert covers(fleet, new.joined.now, left - 0.01)
    assert (await beat(new)).gaps == fleet.gaps


async def test_gaps_are_shared_merged_and_bounded_but_never_dropped(replica):
    a, b = await replica("a"), await replica("b")
    await a.append([], [gap(5, 7), gap(1, 2)], 9)
    await b.append([], [gap(6, 8), gap(1, 2)], 9)
    assert (await a.append([], [], 9)).gaps == [gap(1, 2), gap(5, 8)]
    await a.prune(FAR, Retention())
    many = [gap(n, n + 0.5) for n in range(10, 1000)]
    await a.append([], many, 1000)
    fleet = await b.append([], [], 1000)
    assert len(fleet.gaps) == MAX_GAPS
    assert all(covers(fleet, each.begin, each.end) for each in [gap(1, 2), *many])


@pytest.mark.parametrize("ending", ["leaves", "is killed"])
async def test_a_pinned_run_is_its_owners_while_that_lives(replica, ending):
    other = await replica("other")
    owner = await replica("owner")
    await owner.append([entry("pinned", pinned=True), entry("free")], [], 1)
    assert [lease.key[0] for lease in await other.lease(1, FAR, 99)] == ["free"]
    assert [lease.key[0] for lease in await owner.lease(1, 2, 99)] == ["pinned"]
    await other.append([entry("pinned")], [], 1)
    assert await other.lease(3, FAR, 99) == []
    if ending == "leaves":
        await owner.leave(time.time())
    else:
        await owner.join(identity("owner"), LAPSE)
        await outlive_lapse()
    await beat(other)
    assert [lease.key[0] for lease in await other.lease(3, FAR, 99)] == ["pinned"]


async def test_a_reader_sees_the_latest_identity_and_what_was_missed(replica, url, service):
    await (await replica("a")).leave(time.time())
    killed = await replica("b", digest="d2", lapse=LAPSE)
    flushed = time.time()
    await killed.append([], [gap(1, 2)], flushed)
    await outlive_lapse()
    reader = await open_ledger(url, service, create=False)
    latest, fleet = await reader.describe()
    await reader.close()
    assert latest == identity("b", "d2")
    assert fleet.watermark == flushed
    assert covers(fleet, 1, 2) and covers(fleet, flushed, flushed + LAPSE)
    assert fleet.caller_key == b""


async def test_a_ledger_that_none_has_joined_describes_nothing(url, service):
    ledger = await open_ledger(url, service)
    assert await ledger.describe() is None
    assert not any((await ledger.totals(1)).runs.values())
    await ledger.close()


async def test_a_probe_finds_a_service_only_once_it_is_there(replica, url, service):
    assert await probe_ledger(url, service) is None
    await replica("a")
    assert (await probe_ledger(url, service))[0] == identity("a")
    assert await probe_ledger(url, "another") is None


async def test_a_reader_must_name_one_of_several_services(replica, url, service):
    await replica("a"), await replica("a", service="second")
    for wanted, problem in (None, "several services"), ("typo", "no service 'typo'"):
        with pytest.raises(UsageError, match=f"{problem}.*{service}.*second"):
            await open_ledger(url, wanted, create=False)
