"""What every ledger does with suspects. How they are listed is tested with the anomalies."""

from collections import Counter

import pytest

from auditor.ledger.base import Query, Retention
from tests.ledger.samples import FAR, anomaly, entry, judged, result, suspect


async def rejudge(ledger, run_id, verdict="inconclusive", **fields):
    await ledger.append([entry(run_id)], [], 1)
    (lease,) = await ledger.lease(2, FAR, 9)
    assert await ledger.commit([result(lease, verdict, **fields)], 2, True) == [True]


async def held(ledger):
    """Every suspect, on which the list, the runs and the counts must agree."""
    listed = (await ledger.suspects(Query())).findings
    of_runs = [each async for run in ledger.scan() for each in run.suspects]
    assert sorted(of_runs, key=lambda each: (each.at, each.id), reverse=True) == listed
    totals = await ledger.totals(9)
    assert Counter(totals.suspects) == Counter(each.kind for each in listed)
    assert Counter(totals.known_suspects) == Counter(each.kind for each in listed if each.known)
    return listed


async def test_a_suspect_is_stored_once_and_is_no_anomaly(ledger):
    found = suspect("r")
    await judged(ledger, ["r", "honest"], suspects=[found, found], outbox=True)
    assert await held(ledger) == [found]
    (run,) = await ledger.runs("r")
    assert (run.verdict, run.reason, run.anomalies) == ("inconclusive", "suspect", [])
    assert run.suspects == [found]
    assert (await ledger.anomalies(Query())).findings == []
    assert await ledger.take_events(FAR, FAR, 9) == []
    totals = await ledger.totals(9)
    assert (totals.reasons, sum(totals.anomalies.values())) == ({"suspect": 1}, 0)


async def test_a_commit_replaces_its_own_runs_suspects_or_leaves_them(ledger):
    first, other = suspect("r", 3), suspect("other", 1)
    await judged(ledger, ["r", "other"], suspects=[first, suspect("r", kind="stale_read"), other])
    changed = suspect("r", 4, doubt="retry", known="upstream bug")
    await rejudge(ledger, "r", suspects=[changed])
    assert await held(ledger) == [changed, other]
    await rejudge(ledger, "r", suspects=None)
    assert await held(ledger) == [changed, other]
    await rejudge(ledger, "r", "consistent", suspects=[])
    assert await held(ledger) == [other]


@pytest.mark.parametrize("suspects", [None, [], [suspect("r")]])
async def test_an_anomaly_takes_the_place_of_its_suspect(ledger, suspects):
    await judged(ledger, ["r"], suspects=[suspect("r")], outbox=True)
    await rejudge(ledger, "r", "anomaly", anomalies=[anomaly("r")], suspects=suspects)
    assert await held(ledger) == []
    assert await ledger.take_events(FAR, FAR, 9) == [(anomaly("r"), 0)]
    await rejudge(ledger, "r", suspects=[suspect("r")])
    assert await held(ledger) == []


async def test_a_run_has_a_finding_for_each_attempt(ledger):
    proven = [anomaly("r", id=f"lie-{n}", attempt=n) for n in "12"]
    third = suspect("r", id="lie-3", attempt="3")
    await judged(ledger, ["r"], anomalies=proven, suspects=[third])
    (run,) = await ledger.runs("r")
    assert (run.verdict, run.anomalies, run.suspects) == ("anomaly", proven, [third])
    await ledger.prune(FAR, Retention())
    assert await held(ledger) == []


async def test_a_late_commit_changes_no_suspect(ledger):
    await judged(ledger, ["r"], suspects=[suspect("r")])
    await ledger.append([entry("r")], [], 1)
    (late,) = await ledger.lease(2, 3, 9)
    assert await ledger.lease(3, FAR, 9)
    assert await ledger.commit([result(late, suspects=[])], 4, False) == [False]
    assert await held(ledger) == [suspect("r")]


async def test_services_share_no_suspect(ledger, replica, service):
    other = await replica("a", service=service + "-other")
    for each in ledger, other:
        await judged(each, ["r"], suspects=[suspect("r")])
    await rejudge(other, "r", "anomaly", anomalies=[anomaly("r")])
    assert (await held(ledger), await held(other)) == ([suspect("r")], [])


async def test_a_suspect_goes_with_its_run_at_the_ordinary_age(ledger):
    await judged(ledger, ["old"], suspects=[suspect("old")])
    await judged(ledger, ["new"], at=90, suspects=[suspect("new")])
    assert await ledger.prune(150, Retention(runs=100, anomalies=1000)) == {}
    assert await held(ledger) == [suspect("new")]


async def test_suspects_count_towards_the_size_and_go_before_anomalies(ledger):
    retention = Retention(size=1 << 20)
    await judged(ledger, ["bad"], anomalies=[anomaly("bad")])
    found = [suspect(f"r{n}", unproven="x" * 4000) for n in range(300)]
    await judged(ledger, [each.run_id for each in found], at=2, suspects=found)
    assert (await ledger.totals(2)).size > retention.size
    assert await ledger.prune(2, retention) == {}
    totals = await ledger.totals(2)
    assert totals.size <= retention.size
    assert 0 < totals.suspects["wrong_outcome"] == totals.runs["inconclusive"] < 300
    assert await ledger.runs("bad")
