"""A replica of a newer release shares the ledger, and writes words that this one does not know."""

import asyncio
import json
import subprocess

import msgspec
import pytest
from msgspec.structs import replace

from auditor.ledger.base import Entry, LedgerError, Query, Retention
from auditor.model.facts import Gap, decode_facts
from auditor.model.rules import Limits
from tests.ledger.samples import FAR, anomaly, claim, entry, judged, line, result, suspect
from tests.support.processes import AUDITOR

NEW_FACT = {"fact": "callback", "run_id": "r", "begin": 2.0, "end": 3.0, "origin": "99:d9:"}
ITS_GAP = Gap(run_id="r", begin=2, end=3, origin="99:d9:", reason="newer_release")


def formless(run_id, at=5.0):
    """A finding with a field of another type."""
    return anomaly(run_id, at, summary=["several", "sentences"])


async def store(ledger, verdict, **fields):
    """The run `r`, with one fact that this release knows and one that it does not."""
    lines = line("r") + msgspec.json.encode(NEW_FACT) + b"\n"
    await ledger.append([Entry(("r", ""), lines, 1.0)], [], 1.0)
    [lease] = await ledger.lease(1.0, FAR, 1)
    assert await ledger.commit([result(lease, verdict, **fields)], 1.0, True) == [True]


@pytest.mark.parametrize(
    "words", [{"kind": "new_kind"}, {"client_status": "new"}, {"persisted_status": "new"}]
)
async def test_new_words_are_listed_counted_sent_and_pruned(ledger, words):
    found, suspected = anomaly("r", **words), suspect("s", doubt="new_doubt", **words)
    await judged(ledger, ["r", "s"], anomalies=[found], suspects=[suspected], outbox=True)
    assert (await ledger.anomalies(Query())).findings == [found]
    assert (await ledger.suspects(Query())).findings == [suspected]
    assert {run.key[0]: run.anomalies + run.suspects async for run in ledger.scan()} == {
        "r": [found],
        "s": [suspected],
    }
    totals = await ledger.totals(1)
    assert {kind: n for kind, n in totals.anomalies.items() if n} == {found.kind: 1}
    assert {kind: n for kind, n in totals.suspects.items() if n} == {found.kind: 1}
    [(event, _)] = await ledger.take_events(2, FAR, 9)
    assert msgspec.json.encode(event) == msgspec.json.encode(found)
    await ledger.append([entry("later")], [], 2)
    await ledger.prune(FAR, Retention())
    assert not any((await ledger.totals(1)).anomalies.values())


async def test_a_new_fact_is_shown_as_a_gap_and_sent_as_it_is(ledger):
    found = replace(anomaly("r"), evidence=[claim("r"), NEW_FACT])
    await store(ledger, "anomaly", anomalies=[found])
    [run] = await ledger.runs("r")
    assert decode_facts(run.lines) == run.anomalies[0].evidence == [claim("r"), ITS_GAP]
    [(event, _)] = await ledger.take_events(2, FAR, 9)
    assert msgspec.json.encode(event) == msgspec.json.encode(found)


@pytest.mark.parametrize(
    ("verdict", "reason"), [("inconclusive", "new_reason"), ("new_verdict", "profile_changed")]
)
async def test_a_new_reason_is_kept_and_a_new_verdict_is_inconclusive(ledger, verdict, reason):
    await store(ledger, verdict, reason="new_reason")
    [run] = await ledger.runs("r")
    assert (run.verdict, run.reason) == ("inconclusive", reason)
    assert not any((await ledger.totals(1)).anomalies.values())


async def test_a_finding_of_an_unknown_form_hides_no_other_and_its_event_waits(ledger):
    old = anomaly("old", 1.0)
    await judged(ledger, ["new"], anomalies=[formless("new")], outbox=True)
    await judged(ledger, ["old"], at=2.0, anomalies=[old], outbox=True)
    first = await ledger.anomalies(Query(limit=1))
    assert first.findings == []
    assert (await ledger.anomalies(Query(cursor=first.cursor))).findings == [old]
    assert await ledger.take_events(3, 10, 1) == []
    assert await ledger.take_events(3, 10, 1) == [(old, 0)]
    await ledger.settle_event(old.id, None)
    assert (await ledger.prune(FAR, Retention()))["retention_event"] == 1


async def test_unknown_settings_are_not_taken_for_damage(ledger, replica):
    await replica("newer", limits=Limits(sees="new"))
    with pytest.raises(LedgerError, match="newer auditor") as caught:
        await ledger.describe()
    assert caught.value.reason == "other"
    await ledger.append([entry("r")], [], 1)
    assert await ledger.runs("r")


async def test_an_export_says_what_it_left_out_and_can_be_replayed(ledger, url, service, tmp_path):
    found = [anomaly("r"), anomaly("r", kind="new_kind")]
    await store(ledger, "anomaly", anomalies=found, suspects=[suspect("r", id="s", doubt="new")])

    def run(*words):
        return subprocess.run([*AUDITOR, *words], capture_output=True, text=True, timeout=60)

    export = await asyncio.to_thread(run, "export", "--ledger", url, "--service", service)
    assert export.returncode == 0 and "newer release can read, in 1 of" in export.stderr
    (tmp_path / "export.jsonl").write_text(export.stdout)
    replay = await asyncio.to_thread(run, "replay", tmp_path / "export.jsonl", "--format", "json")
    assert [each["id"] for each in json.loads(replay.stdout)["anomalies"]] == [found[0].id]
