"""What the page says. How it behaves in a browser is in test_browser.py."""

import re
import subprocess
import sys
from html import unescape

from auditor.admin import Activity
from auditor.ledger.base import Entry
from auditor.model.findings import Anomaly
from auditor.report.page import render_report
from auditor.report.page.render import MAX_DRAWN, MAX_LISTED
from tests.admin.bench import honest, lie, open_bench, unreadable


def text_of(html):
    markup = r"<(style|script)>.*?</\1>|<[^>]*>"
    return " ".join(unescape(re.sub(markup, " ", html, flags=re.DOTALL)).split())


async def read(bench, path):
    return text_of((await bench.call(path)).body)


async def test_the_empty_state_says_what_is_watched_and_whether_anything_matched(bench):
    text = await read(bench, "/")
    assert "No traffic yet. Point clients at 127.0.0.1:8080" in text
    assert "Upstream http://127.0.0.1:8000" in text and "Profile reference" in text
    bench.activity = Activity(requests=1200)
    assert "nothing has matched the profile" in await read(bench, "/")
    bench.activity = Activity(requests=1200, matched=9, store_reads={"denied": 9, "found": 0})
    text = await read(bench, "/")
    assert "nothing has matched" not in text and "auditor doctor" in text
    await bench.record("fine", honest())
    assert "No anomaly. 1 of 1 runs are consistent" in await read(bench, "/")


async def test_a_worker_is_not_told_to_expect_traffic(tmp_path):
    async with open_bench(tmp_path, watching={"store": "/data"}) as bench:
        assert "claims posted to /api/claims" in await read(bench, "/")


async def test_shares_and_known_issues(bench):
    await bench.record("unheard-of", lie())
    await bench.record("old-news", lie(), known="fixed next month")
    bench.activity = Activity(checks={"consistent": 6, "anomaly": 2, "inconclusive": 2})
    text = await read(bench, "/")
    assert "Checks that agree 75%" in text
    assert "Anomalies 1 plus 1 known" in text
    new, known = text.split("Known issues")
    assert "unheard-of" in new and "old-news" not in new and "old-news fixed next month" in known
    assert "old-news" not in await read(bench, "/?known=false")
    assert "unheard-of" not in await read(bench, "/?known=true")


async def test_runs_that_are_pending_or_left_out_are_not_covered(bench):
    await bench.record("fine", honest())
    await bench.record("lied", lie())
    await bench.record("unread", unreadable())
    await bench.ledger.append([Entry(("new", ""), b"", due=0.0, awaits=True)], [], 0.0)
    bench.activity = Activity(checks={"consistent": 9}, drops={"read_shed": 4400, "store_busy": 0})
    text = await read(bench, "/")
    assert "Coverage 50% 2 of 4 runs are decided" in text
    assert text.count("Runs left out") == 1
    assert "Runs left out of the audit: 4,400. There were more runs than --max-reads" in text


async def test_a_search_finds_a_run_with_no_anomaly(bench):
    await bench.record("fine", honest())
    assert "Run fine ✓ consistent" in await read(bench, "/?search=+fine+")
    assert "only by its whole id" in await read(bench, "/?search=fin")


async def test_older_anomalies_keep_the_filter(bench):
    for run_id in "a1", "b1", "a2", "a3":
        await bench.record(run_id, lie())
    seen, path = [], "?search=a&limit=2"
    for _ in range(2):
        html = (await bench.call(f"/{path}")).body
        seen += re.findall(r'href="runs/(\w+)"', html)
        path = unescape("".join(re.findall(r'id="older-anomalies" href="(.*?)"', html)))
    assert (sorted(seen), path) == (["a1", "a2", "a3"], "")


async def test_a_bad_filter_is_a_page_that_names_it(bench):
    reply = await bench.call("/?kind=fib")
    assert (reply.status, reply.content_type) == (400, "text/html")
    assert "kind: 'fib' is not one of 'wrong_outcome'" in text_of(reply.body)


async def test_each_scope_of_an_id_has_its_own_verdict_and_timeline(bench):
    await bench.record("r", lie(), scope="workflow=a")
    await bench.record("r", unreadable(), scope="workflow=b")
    html = (await bench.call("/runs/r")).body
    assert html.count('<svg class="timeline"') == 2
    assert 'href="../runs/r?scope=workflow%3Db"' in html
    text = await read(bench, "/runs/r?scope=workflow%3Db")
    assert "could not be checked" in text and "wrong_outcome" not in text


def test_a_large_report_is_bounded_and_counts_everything():
    shared = {"kind": "wrong_outcome", "route": "execute", "summary": "", "trace_id": None, "at": 7}
    shared |= {"client_status": "completed", "persisted_status": None, "evidence": lie()}
    anomalies = (Anomaly(id=str(n), run_id=str(n), **shared) for n in range(MAX_LISTED + 5))
    html = render_report(runs={}, reasons={}, anomalies=anomalies, timelines={}, about={})
    assert (html.count("<tr data-run="), html.count("<svg class=")) == (MAX_LISTED, MAX_DRAWN)
    assert f"<strong>{MAX_LISTED + 5:,}</strong>" in html and "5 more are left out" in html


def test_the_server_starts_without_the_template_engine():
    script = "import sys, auditor.admin; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
