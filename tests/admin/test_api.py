import asyncio
import json
import subprocess
from urllib.parse import quote

import pytest
from prometheus_client import Counter

from auditor.admin import serve_admin
from auditor.util.errors import UsageError
from auditor.util.links import run_path
from auditor.util.units import parse_address
from tests.admin.bench import AWKWARD_IDS, honest, lie, open_bench, unreadable
from tests.ledger.samples import anomaly, judged
from tests.support.processes import AUDITOR
from tests.support.redis import redis_server


async def listed(bench, query=""):
    reply = await bench.call(f"/api/anomalies?{query}")
    assert reply.status == 200, reply.body
    return sorted(anomaly["run_id"] for anomaly in reply.body["anomalies"])


async def test_readiness_follows_the_process_and_health_does_not(bench):
    assert (await bench.call("/readyz")).status == 200
    bench.ready = False
    assert (await bench.call("/readyz")).status == 503
    assert (await bench.call("/healthz")).status == 200


async def test_exemplars_show_when_openmetrics_is_asked_for(bench):
    Counter("lies", "Lies.", registry=bench.registry).inc(exemplar={"trace_id": "abc"})
    plain = await bench.call("/metrics")
    rich = await bench.call("/metrics", headers={"Accept": "application/openmetrics-text"})
    assert plain.content_type == "text/plain"
    assert "lies_total 1.0\n" in plain.body
    assert 'lies_total 1.0 # {trace_id="abc"}' in rich.body


async def test_anomalies_are_filtered(bench):
    await bench.record("order-1", lie("suspended"))
    await bench.record("order-2", lie("running", route="result"))
    await bench.record("refund", lie("failed"), known="reported")
    await bench.record("fine", honest())
    for query, expected in {
        "": ["order-1", "order-2", "refund"],
        "kind=&route=": ["order-1", "order-2", "refund"],
        "kind=not_persisted": ["order-2"],
        "kind=Wrong_Outcome&known=false": ["order-1"],
        "known=true": ["refund"],
        "route=result": ["order-2"],
        "client_status=completed&persisted_status=failed": ["refund"],
        "run_id=order": [],
        "run_id=order-2": ["order-2"],
        "search=order": ["order-1", "order-2"],
        "search=%25": [],
        "since=2001-01-01T00:00:00Z": ["order-1", "order-2", "refund"],
        f"since={bench.now}": [],
    }.items():
        assert await listed(bench, query) == expected, query


async def test_pages_hold_each_anomaly_once(bench):
    for number in range(7):
        await bench.record(f"r{number}", lie())
    seen, cursor = [], ""
    for _ in range(3):
        page = (await bench.call(f"/api/anomalies?limit=3&cursor={quote(cursor)}")).body
        seen += [anomaly["run_id"] for anomaly in page["anomalies"]]
        cursor = page["cursor"]
    assert cursor is None
    assert sorted(seen) == [f"r{number}" for number in range(7)]


async def test_a_bad_parameter_is_named(bench):
    for query, cause in {
        "kind=fib": "'fib' is not one of 'wrong_outcome'",
        "kind=stale_read&kind=stale_final": "only once",
        "limit=0": "greater than or equal to 1",
        "limit=1001": "less than or equal to 1000",
        "limit=ten": "integer",
        f"limit={'9' * 5000}": "integer",
        "known=maybe": "boolean",
        "since=nan": "RFC 3339",
        "since=yesterday": "RFC 3339",
        "cursor=%00junk": "an earlier page",
        "client_status=done": "'done' is not one of 'pending'",
        "knid=stale_read": "unknown name; choose from kind, route",
        "knid=": "unknown name",
    }.items():
        reply = await bench.call(f"/api/anomalies?{query}")
        assert (reply.status, reply.body["field"]) == (400, query.partition("=")[0]), query
        assert cause in reply.body["error"], query


async def test_what_a_newer_release_found_is_served(bench):
    found = anomaly("r", kind="new_kind", client_status="new_status")
    await judged(bench.ledger, ["r"], anomalies=[found])
    for path in "/api/anomalies", "/api/runs/r":
        [served] = (await bench.call(path)).body["anomalies"]
        assert (served["kind"], served["client_status"]) == ("new_kind", "new_status")
    assert (await bench.call("/api/facts/r")).status == 200


async def test_any_text_is_a_run_id(bench):
    for run_id in AWKWARD_IDS:
        await bench.record(run_id, lie())
    for run_id in AWKWARD_IDS:
        for path in f"/api/runs/{quote(run_id, safe='')}", run_path(run_id, prefix="/api/runs/"):
            run = (await bench.call(path)).body
            assert (run["verdict"], run["anomalies"][0]["run_id"]) == ("anomaly", run_id)
            assert [fact["fact"] for fact in run["timeline"]] == ["claim", "reading", "reading"]


async def test_an_unknown_run_is_404(bench):
    for path in "/api/runs/nobody", "/api/runs/", "/api/runs/%ff%", "/api/facts/x", "/runs/x":
        assert (await bench.call(path)).status == 404


async def test_an_inconclusive_run_says_why(bench):
    await bench.record("r", unreadable())
    run = (await bench.call("/api/runs/r")).body
    assert (run["verdict"], run["reason"]) == ("inconclusive", "store_unreadable")


async def test_scopes_merge_unless_one_is_picked(bench):
    await bench.record("r", honest(), scope="workflow=a")
    await bench.record("r", lie(), scope="workflow=b")
    merged = (await bench.call("/api/runs/r")).body
    assert (merged["verdict"], merged["scopes"]) == ("anomaly", ["workflow=a", "workflow=b"])
    assert len(merged["timeline"]) == 6
    picked = (await bench.call(run_path("r", "workflow=a", "/api/runs/"))).body
    assert (picked["verdict"], len(picked["timeline"])) == ("consistent", 3)
    assert (await bench.call("/api/runs/r?scope=other")).status == 404


async def test_replay_reproduces_a_download(bench, tmp_path):
    run_id = '../"liar"\r\n'
    await bench.record(run_id, lie())
    await bench.record("bystander", lie())
    reply = await bench.call(run_path(run_id, prefix="/api/facts/"))
    assert reply.content_disposition.filename == "run-_liar_.jsonl"
    (tmp_path / "run.jsonl").write_text(reply.body)
    command = [*AUDITOR, "replay", tmp_path / "run.jsonl", "--format", "json"]
    replay = subprocess.run(command, capture_output=True)
    live = (await bench.call(run_path(run_id, prefix="/api/runs/"))).body["anomalies"]
    assert replay.returncode == 1, replay.stderr
    assert json.loads(replay.stdout)["anomalies"] == live


async def test_a_ledger_outage_is_503_and_leaves_the_rest_up(bench, caplog):
    await bench.ledger.close()
    for path in "/api/anomalies", "/api/runs/r", "/api/facts/r", "/", "/runs/r":
        reply = await bench.call(path)
        assert reply.status == 503
        assert "the ledger is unavailable" in str(reply.body)
    assert (await bench.call("/readyz")).status == 200
    assert (await bench.post({"run_id": "r", "status": "failed", "source": "ui"})).status == 202
    assert not caplog.records


async def test_a_broken_request_reaches_no_log(bench, caplog):
    for request in [
        b"GET / HTTP/1.1\r\nAuthorization: Bearer secret\x00\r\n\r\n",
        b"POST /api/claims HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{",
    ]:
        reader, writer = await asyncio.open_connection(*parse_address(bench.url[7:]))
        writer.write(request)
        writer.write_eof()
        await reader.read()
        writer.close()
    await bench.call("/api/claims", "POST", data=b"{}" * 9, headers={"Content-Encoding": "gzip"})
    assert (await bench.call("/healthz")).status == 200
    assert not caplog.records


async def test_a_busy_port_is_one_line(bench):
    with pytest.raises(UsageError, match=r"--admin: cannot listen .* in use"):
        async with serve_admin(parse_address(bench.url.removeprefix("http://")), bench.backend):
            pass


@pytest.mark.slow
async def test_redis_serves_the_same_until_it_is_down(tmp_path):
    paths = "/", "/?search=a/b", "/runs/a%2Fb", "/api/anomalies", "/api/facts/a%2Fb"
    with redis_server(tmp_path, password="hunter2") as server:
        async with open_bench(tmp_path, ledger=server.url) as bench:
            await bench.record("a/b", lie())
            for path in paths:
                reply = await bench.call(path)
                assert reply.status == 200 and "a/b" in str(reply.body), path
            assert (await bench.call("/api/anomalies?cursor=junk")).status == 400
            server.kill()
            for path in paths:
                reply = await bench.call(path)
                assert reply.status == 503 and "hunter2" not in str(reply.body), path
