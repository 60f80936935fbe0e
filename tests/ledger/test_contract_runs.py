"""What every ledger does with runs, anomalies and events."""

import asyncio
from collections import Counter

import pytest

from auditor.ledger.base import Query, Retention
from auditor.model.facts import Gap, decode_facts
from tests.ledger.samples import FAR, anomaly, entry, gap, judged, line, result, suspect

ODD_IDS = [
    "a\0b",
    "a",
    "a\n",
    "'; DROP TABLE runs; --",
    "{x}",
    '"\\',
    "雪\U0001f600",
    "x" * 1024,
    "007",
]


EACH_LIST = pytest.mark.parametrize(
    ("name", "make"), [("anomalies", anomaly), ("suspects", suspect)]
)


def ids(leases):
    return [lease.key[0] for lease in leases]


async def only(ledger, run_id):
    (run,) = await ledger.runs(run_id)
    return run


async def test_facts_accumulate_and_a_new_run_is_pending(ledger):
    await ledger.append([entry("r", 1), entry("r", 2)], [], 2)
    await ledger.append([entry("r", 3)], [], 3)
    run = await only(ledger, "r")
    assert run.lines == line("r", 1) + line("r", 2) + line("r", 3)
    assert (run.key, run.verdict, run.anomalies) == (("r", ""), "pending", [])
    assert await ledger.runs("other") == []


async def test_any_text_is_a_run_id_and_scopes_are_apart(ledger):
    keys = [(run_id, scope) for run_id in ODD_IDS for scope in ("", "workflow=a", "workflow=b")]
    await ledger.append([entry(run_id, 1, scope) for run_id, scope in keys], [], 1)
    leases = await ledger.lease(1, 9, 1000)
    assert sorted(lease.key for lease in leases) == sorted(keys)
    assert all(lease.lines == line(lease.key[0], 1, lease.key[1]) for lease in leases)
    assert all(await ledger.commit([result(lease) for lease in leases], 2, False))
    for run_id in ODD_IDS:
        assert sorted(run.key for run in await ledger.runs(run_id)) == [
            key for key in keys if key[0] == run_id
        ]


async def test_a_run_is_leased_when_due_and_again_when_the_lease_ends(ledger):
    start = 1_800_000_000.123456
    await ledger.append([entry("r", start + 5), entry("r", start), entry("r", start + 7)], [], 1)
    assert await ledger.lease(start - 0.000001, FAR, 10) == []
    (first,) = await ledger.lease(start, start + 10, 10)
    assert await ledger.lease(start + 9, FAR, 10) == []
    (second,) = await ledger.lease(start + 10, FAR, 10)
    late = result(first, "anomaly", anomalies=[anomaly("r")])
    assert await ledger.commit([late, result(second)], start + 11, True) == [False, True]
    assert await ledger.commit([result(second, "inconclusive")], start + 12, True) == [False]
    run = await only(ledger, "r")
    assert (run.verdict, run.anomalies) == ("consistent", [])
    assert await ledger.lease(FAR, FAR, 10) == []


async def test_leases_keep_to_their_limit_and_favour_the_overdue(ledger):
    await ledger.append([entry(f"r{n}", n) for n in reversed(range(1200))], [], 1)
    taken = await ledger.lease(2000, FAR, 120)
    assert len(taken) == 120
    assert max(int(run_id[1:]) for run_id in ids(taken)) < 300
    while leases := await ledger.lease(2000, FAR, 7):
        assert len(leases) <= 7
        taken += leases
    assert sorted(ids(taken)) == sorted(f"r{n}" for n in range(1200))
    assert await ledger.commit([result(lease) for lease in taken], 2000, False) == [True] * 1200


async def test_replicas_never_hold_one_run_at_once(replica):
    ledgers = [await replica(name) for name in "abc"]
    await ledgers[0].append([entry(f"r{n}") for n in range(300)], [], 1)

    async def drain(ledger):
        taken = []
        while leases := await ledger.lease(2, FAR, 20):
            taken += ids(leases)
        return taken

    counts = Counter(run for taken in await asyncio.gather(*map(drain, ledgers)) for run in taken)
    assert len(counts) == 300
    assert set(counts.values()) == {1}


async def test_a_commit_leaves_its_memo_reason_and_due_time(ledger):
    await ledger.append([entry("r")], [], 1)
    (lease,) = await ledger.lease(1, 9, 1)
    assert lease.memo == b""
    memo = bytes(range(256))
    commit = result(lease, "inconclusive", reason="gap", memo=memo, due=20.0, lines=line("r", 2))
    await ledger.commit([commit], 2, False)
    run = await only(ledger, "r")
    assert (run.verdict, run.reason) == ("inconclusive", "gap")
    assert await ledger.lease(19, FAR, 1) == []
    (lease,) = await ledger.lease(20, FAR, 1)
    assert (lease.memo, lease.lines) == (memo, line("r", 1) + line("r", 2))


@pytest.mark.parametrize("due", [None, 50.0])
async def test_what_arrives_during_a_lease_outlives_its_commit(ledger, due):
    await ledger.append([entry("雪", 1), entry("雪", 2)], [], 2)
    (lease,) = await ledger.lease(2, 30, 1)
    await ledger.append([entry("雪", 3, awaits=True)], [], 3)
    assert await ledger.lease(4, 30, 1) == []
    await ledger.commit([result(lease, lines=line("雪", 9), replace=True, due=due)], 4, False)
    assert (await only(ledger, "雪")).verdict == "pending"
    (lease,) = await ledger.lease(4, 30, 1)
    assert lease.lines == line("雪", 9) + line("雪", 3)
    await ledger.commit([result(lease)], 5, False)
    assert (await only(ledger, "雪")).verdict == "consistent"
    assert await ledger.lease(FAR, FAR, 1) == []


async def test_only_a_claim_reopens_a_run_and_none_clears_an_anomaly(ledger):
    await judged(ledger, ["quiet", "claimed", "bad"], anomalies=[anomaly("bad")])
    entries = [entry("quiet"), entry("claimed", awaits=True), entry("bad", awaits=True)]
    await ledger.append(entries, [], 2)
    verdicts = [(await only(ledger, e.key[0])).verdict for e in entries]
    assert verdicts == ["consistent", "pending", "anomaly"]
    await ledger.commit([result(lease) for lease in await ledger.lease(2, 9, 99)], 2, False)
    assert (await only(ledger, "bad")).verdict == "anomaly"


async def test_an_anomaly_is_stored_and_queued_once(ledger):
    found = anomaly("r")
    await judged(ledger, ["r"], anomalies=[found, found], outbox=True)
    assert await ledger.take_events(9, 10, 9) == [(found, 0)]
    await ledger.settle_event(found.id, None)
    await judged(ledger, ["r"], anomalies=[found], outbox=True)
    assert await ledger.take_events(FAR, FAR, 9) == []
    assert (await only(ledger, "r")).anomalies == [found]
    assert (await ledger.totals(9)).anomalies["wrong_outcome"] == 1


async def test_the_outbox_redelivers_until_an_event_is_settled(ledger, replica):
    loud, known = anomaly("loud"), anomaly("known", known="upstream bug")
    await judged(ledger, ["loud", "known"], anomalies=[loud, known], outbox=True)
    await judged(ledger, ["unsent"], anomalies=[anomaly("unsent")])
    assert await ledger.take_events(2, 10, 99) == [(loud, 0)]
    assert await ledger.take_events(9, 20, 99) == []
    other = await replica("b")
    assert await other.take_events(10, 20, 99) == [(loud, 1)]
    await ledger.settle_event(loud.id, 50)
    assert await ledger.take_events(49, 60, 99) == []
    assert await ledger.take_events(50, 60, 99) == [(loud, 2)]
    await ledger.settle_event(loud.id, None)
    await other.settle_event(loud.id, 70)
    assert await ledger.take_events(FAR, FAR, 99) == []


@EACH_LIST
async def test_findings_are_paged_newest_first(ledger, name, make):
    found = [make(f"r{n}", at=float(n // 3)) for n in range(50)]
    await judged(ledger, [a.run_id for a in found], **{name: found})
    listed, cursor = [], None
    for _ in range(5):
        page = await getattr(ledger, name)(Query(limit=10, cursor=cursor))
        listed += page.findings
        cursor = page.cursor
    assert cursor is None
    assert listed == sorted(found, key=lambda a: (a.at, a.id), reverse=True)
    with pytest.raises(ValueError, match="cursor"):
        await getattr(ledger, name)(Query(cursor="nonsense"))


@EACH_LIST
async def test_findings_are_filtered(ledger, name, make):
    found = [
        make("plain", 1),
        make("stale", 2, kind="stale_read", client_status="running", route="poll"),
        make("100%_\n\0x", 3, persisted_status=None, known="upstream bug", route="poll\nmore"),
        make("plain-too", 4, client_status="failed", persisted_status="completed"),
    ]
    await judged(ledger, [a.run_id for a in found], **{name: found})
    for filters, wanted in [
        ({"kind": "stale_read"}, [2]),
        ({"route": "poll"}, [2]),
        ({"client_status": "failed"}, [4]),
        ({"persisted_status": "failed"}, [2, 1]),
        ({"known": True}, [3]),
        ({"known": False, "route": "execute"}, [4, 1]),
        ({"run_id": "plain"}, [1]),
        ({"run_id": "plain", "kind": "stale_read"}, []),
        ({"run_id": "100%_\n\0x"}, [3]),
        ({"search": "lai"}, [4, 1]),
        ({"search": "%"}, [3]),
        ({"search": "x"}, [3]),
        ({"search": "poll"}, []),
        ({"since": 3.0}, [4, 3]),
    ]:
        page = await getattr(ledger, name)(Query(**filters))
        assert [a.at for a in page.findings] == wanted, filters


async def test_totals_follow_every_change(ledger):
    found = [anomaly("bad"), anomaly("bad", kind="stale_read", known="upstream bug")]
    await judged(ledger, ["good", "bad", "unsure"], anomalies=found)
    await ledger.append([entry("unsure", 2, awaits=True), entry("late", 7)], [], 2)
    (lease,) = await ledger.lease(2, 9, 99)
    await ledger.commit([result(lease, "inconclusive", reason="gap")], 2, False)
    totals = await ledger.totals(10)
    assert totals.runs == {"anomaly": 1, "pending": 1, "inconclusive": 1, "consistent": 1}
    assert totals.reasons == {"gap": 1}
    assert +Counter(totals.anomalies) == {"wrong_outcome": 1, "stale_read": 1}
    assert +Counter(totals.known) == {"stale_read": 1}
    assert totals.backlog == 3
    assert totals.size > 0
    await ledger.prune(FAR, Retention())
    totals = await ledger.totals(FAR)
    assert not any([*totals.runs.values(), *totals.anomalies.values(), *totals.known.values()])
    assert (totals.reasons, totals.backlog) == ({}, 0)


async def test_scan_gives_every_run_once(ledger):
    names = [f"r{n}" for n in range(700)]
    await judged(ledger, names, anomalies=[anomaly("r7")])
    runs = [run async for run in ledger.scan()]
    assert sorted(run.key[0] for run in runs) == sorted(names)
    assert [a for run in runs for a in run.anomalies] == [anomaly("r7")]


async def test_services_share_nothing(ledger, replica, service):
    other = await replica("a", service=service + "-other", digest="d2")
    await judged(ledger, ["r"], anomalies=[anomaly("r")], outbox=True)
    await ledger.append([entry("due")], [gap(1, 2)], 1)
    fleet = await other.append([], [], 5)
    assert (fleet.gaps, fleet.mixed, fleet.watermark) == ([], False, 5)
    assert await other.runs("r") == await other.lease(9, 10, 9) == []
    assert await other.take_events(9, 10, 9) == [run async for run in other.scan()] == []
    assert (await other.anomalies(Query())).findings == []
    assert other.joined.caller_key != ledger.joined.caller_key
    await other.prune(FAR, Retention())
    assert (await only(ledger, "r")).verdict == "anomaly"


async def test_anomalies_outlive_other_runs_and_losses_are_counted(ledger):
    retention = Retention(runs=100, anomalies=1000)
    await judged(ledger, ["old", "bad", "revived"], anomalies=[anomaly("bad")], outbox=True)
    await ledger.append([entry("unchecked", FAR)], [], 1)
    await judged(ledger, ["revived"], at=90)
    assert await ledger.prune(100, retention) == {}
    assert await ledger.prune(150, retention) == {"retention_pending": 1}
    assert sorted([run.key[0] async for run in ledger.scan()]) == ["bad", "revived"]
    assert await ledger.prune(1500, retention) == {"retention_event": 1}
    assert [run async for run in ledger.scan()] == []
    assert (await ledger.anomalies(Query())).findings == []
    assert await ledger.take_events(FAR, FAR, 9) == await ledger.lease(FAR, FAR, 9) == []


async def test_past_the_size_limit_the_oldest_go_and_anomalies_go_last(ledger):
    retention = Retention(size=1 << 20)
    await judged(ledger, ["bad"], anomalies=[anomaly("bad")])
    for step in range(2, 12):
        await judged(ledger, [f"{step}-{n:0200}" for n in range(300)], at=step)
        assert await ledger.prune(step, retention) == {}
        assert (await ledger.totals(step)).size <= retention.size
    assert not await ledger.runs(f"2-{0:0200}")
    assert await ledger.runs(f"11-{0:0200}")
    assert await ledger.runs("bad")

    found = [anomaly(f"{n:<200}") for n in range(1000)]
    await judged(ledger, [a.run_id for a in found], at=20, anomalies=found)
    dropped = await ledger.prune(20, retention)
    totals = await ledger.totals(20)
    assert totals.size <= retention.size
    assert totals.runs["consistent"] == 0 < totals.runs["anomaly"]
    assert dropped == {"retention_anomaly": 1001 - totals.anomalies["wrong_outcome"]}


async def test_a_fact_that_began_before_its_run_was_pruned_brings_a_gap(ledger):
    await judged(ledger, ["stream"], at=10)
    await ledger.prune(500, Retention(runs=100))
    await ledger.append([], [], 500)
    await ledger.append([entry("stream", 5), entry("new", 500)], [], 500)
    facts = decode_facts((await only(ledger, "stream")).lines)
    assert facts[1:] == [Gap(run_id="stream", begin=5, end=10, reason="retention")]
    assert (await only(ledger, "new")).lines == line("new", 500)
