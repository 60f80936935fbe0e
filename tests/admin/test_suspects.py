"""Suspects in the API and on the page, where they stand apart from anomalies."""

import re
from html import unescape

from auditor.model.facts import Reading
from tests.admin.bench import honest, lie, stored, told, unreadable
from tests.admin.test_page import read

WHY = "A <b>retry</b> could explain it."


async def test_the_api_lists_suspects_apart(bench):
    await bench.record("proven", lie())
    await bench.record("unproven", lie(), unproven=WHY)
    await bench.record("other", lie("running"), unproven=WHY)
    run = (await bench.call("/api/runs/unproven")).body
    assert (run["verdict"], run["reason"], run["anomalies"]) == ("inconclusive", "suspect", [])
    [suspect] = run["suspects"]
    [anomaly] = (await bench.call("/api/anomalies")).body["anomalies"]
    assert suspect.keys() - anomaly.keys() == {"doubt", "unproven"}
    assert (suspect["unproven"], anomaly["run_id"]) == (WHY, "proven")
    assert (await bench.call("/api/runs/proven")).body["suspects"] == []
    listed = (await bench.call("/api/suspects?kind=wrong_outcome")).body
    assert listed == {"suspects": [suspect], "cursor": None}
    for field in "cursor", "kind":
        reply = await bench.call(f"/api/suspects?{field}=junk")
        assert (reply.status, reply.body["field"]) == (400, field)


async def test_a_suspect_gives_its_reason_to_an_id_with_several_scopes(bench):
    await bench.record("r", unreadable(), scope="workflow=a")
    await bench.record("r", lie(), scope="workflow=b", unproven=WHY)
    assert (await bench.call("/api/runs/r")).body["reason"] == "suspect"


async def test_the_overview_does_not_say_that_all_is_well(bench):
    await bench.record("fine", honest())
    await bench.record("unproven", lie(), unproven=WHY)
    text = await read(bench, "/")
    assert "No anomaly is proven, but there is 1 suspect" in text and "so far" not in text
    assert "Anomalies 0 proven contradictions Suspects 1" in text
    await bench.record("lied-about", lie())
    await bench.record("old-news", lie(), unproven=WHY, known="bug 12")
    anomalies, suspects = (await read(bench, "/")).split("Suspects wire and store disagree")
    new, known = suspects.split("match a known issue")
    assert "lied-about" in anomalies and "unproven" not in anomalies
    assert "unproven" in new and WHY in new and "lied-about" not in suspects
    assert "old-news bug 12" in known and "Suspects 1 plus 1 known" in anomalies
    assert WHY not in await read(bench, "/?search=lied")


async def test_older_suspects_keep_the_filter(bench):
    for run_id in "a1", "b1", "a2", "a3":
        await bench.record(run_id, lie(), unproven=WHY)
    seen, path = [], "?search=a&limit=2"
    for _ in range(2):
        html = (await bench.call(f"/{path}")).body
        seen += re.findall(r'href="runs/(\w+)"', html)
        path = unescape("".join(re.findall(r'id="older-suspects" href="(.*?)"', html)))
    assert (sorted(seen), path) == (["a1", "a2", "a3"], "")
    assert "No suspect matches" in await read(bench, "/?list=suspects&kind=stale_read")
    assert (await bench.call("/?list=junk")).status == 400


async def test_a_runs_page_does_not_call_a_suspect_proven(bench):
    await bench.record("r", lie(), unproven=WHY)
    text = await read(bench, "/runs/r")
    assert "suspect wrong_outcome" in text and f"Not proven. {WHY}" in text and "in doubt" in text
    assert "contradicted" not in text and "Proven" not in text


async def test_the_timeline_shows_attempts_and_a_not_found_that_is_not_trusted(bench):
    absent = Reading(run_id="", begin=0.5, end=0.6, outcome="absent", reason="other_tenant")
    once = [absent, told(1, "failed"), stored(1.004, "failed", attempt="1")]
    await bench.record("once", once)
    drawn, table = (await read(bench, "/runs/once")).split("All facts")
    assert "not trusted · other tenant" in drawn and "attempt" not in drawn
    assert "not trusted" in table and "attempt 1" in table
    twice = [stored(1, "failed", attempt="1"), stored(2, "failed", attempt="2")]
    await bench.record("twice", twice)
    drawn = (await read(bench, "/runs/twice")).split("All facts")[0]
    assert "attempt 1" in drawn and "attempt 2" in drawn
