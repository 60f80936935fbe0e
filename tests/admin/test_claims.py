import gzip
import io
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.admin.posted_claims import MAX_BYTES, MAX_CLAIMS, ClaimReader
from auditor.admin.problem import Problem
from auditor.model.facts import decode_facts, encode_facts
from auditor.profile import load_profile
from tests.admin.bench import open_bench, stored
from tests.support.processes import auditor, engine, eventually, fetch

CLAIM = {"run_id": "r", "status": "completed", "source": "sdk"}
SCOPED = """
statuses: {SUCCESS: completed}
store:
  http: GET /flows/{schema}/{run_id}
  status: record.state
routes:
  poll:
    request: GET /flows/{schema}/{run_id}
    role: snapshot
    status: body.state
"""


async def test_a_claim_becomes_a_snapshot_with_its_source(bench):
    reply = await bench.post(CLAIM | {"status": "FAILED", "error_type": "pay.Declined", "at": None})
    assert (reply.status, reply.body) == (202, {"accepted": 1})
    [claim] = bench.posted
    assert (claim.role, claim.route, claim.source) == ("snapshot", "claims", "sdk")
    assert (claim.statuses, claim.error_type, claim.end) == (("failed",), "pay.Declined", bench.now)


async def test_a_final_word_that_is_still_active_is_a_stale_final(bench):
    await bench.post(CLAIM | {"status": "running", "final": True, "at": bench.start + 1})
    for fact in bench.posted:
        fact.begin = fact.end = 1
    await bench.record("r", [*bench.posted, stored(2, "failed"), stored(9, "failed")])
    [anomaly] = (await bench.call("/api/runs/r")).body["anomalies"]
    assert (anomaly["kind"], anomaly["source"]) == ("stale_final", "sdk")


async def test_a_batch_is_a_list_or_an_object_that_holds_one(bench):
    for document, count in ([CLAIM] * MAX_CLAIMS, MAX_CLAIMS), ({"claims": [CLAIM]}, 1), ([], 0):
        assert (await bench.post(document)).body == {"accepted": count}
    assert len(bench.posted) == MAX_CLAIMS + 1


async def test_the_body_is_json_whatever_it_is_called(bench):
    saved = "\ufeff" + json.dumps(CLAIM, indent=2).replace("\n", "\r\n")
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = await bench.call("/api/claims", "POST", data=saved.encode(), headers=headers)
    assert reply.status == 202


async def test_times(bench):
    text = datetime.fromtimestamp(1_700_000_000.25, UTC).isoformat().replace("+00:00", "Z")
    for at in text, text.lower(), "2023-11-14T23:13:20.25+01:00", 1_700_000_000.25:
        await bench.post(CLAIM | {"at": at})
        assert bench.posted.pop().end == 1_700_000_000.25
    await bench.post(CLAIM | {"at": bench.now + 2})
    assert bench.posted.pop().end == bench.now, "a clock that runs a little ahead is forgiven"


async def test_a_bad_claim_is_named_and_refuses_its_whole_batch(bench):
    bad = {
        "run_id": [None, "", 5, "x" * 1025],
        "status": [None, "finished-ish", ["completed"]],
        "source": [None, "", "x" * 129],
        "final": ["yes", 1],
        "error_type": [5, "card 4242 was declined"],
        "at": ["noon", "2026-01-01T00:00:00", -1, True, bench.now * 1000, bench.now + 3600, {}],
        "finall": [True],
    }
    for field, values in bad.items():
        for value in values:
            reply = await bench.post([CLAIM, CLAIM | {field: value}])
            named = reply.status, reply.body["field"], reply.body["index"]
            assert named == (400, field, 1), value
            assert reply.body["error"].startswith(f"claims[1].{field}: ")
    for field in CLAIM:
        reply = await bench.post({name: value for name, value in CLAIM.items() if name != field})
        assert (reply.status, reply.body["field"]) == (400, field)
    assert not bench.posted


async def test_bodies_that_hold_no_claims(bench):
    for body in b"", b"{", b"\xff", b"5", b"[5]", b'{"claims": {}}', b"[" * 100_000, b'"\\ud800"':
        assert (await bench.call("/api/claims", "POST", data=body)).status == 400, body[:20]
    headers = {"Content-Encoding": "gzip"}
    assert (await bench.call("/api/claims", "POST", data=b"{}" * 9, headers=headers)).status == 400
    assert not bench.posted


async def test_limits(bench):
    padded = json.dumps(CLAIM).encode().ljust(MAX_BYTES + 1)
    for reply in (
        await bench.post([CLAIM] * (MAX_CLAIMS + 1)),
        await bench.call("/api/claims", "POST", data=io.BytesIO(padded)),
        await bench.call(
            "/api/claims", "POST", data=gzip.compress(padded), headers={"Content-Encoding": "gzip"}
        ),
    ):
        assert reply.status == 413
        assert "at most" in reply.body["error"]
    assert not bench.posted


async def test_the_profile_gives_the_vocabulary_and_the_parts_of_the_key(tmp_path):
    (tmp_path / "scoped.yaml").write_text(SCOPED)
    async with open_bench(tmp_path, profile=str(tmp_path / "scoped.yaml")) as bench:
        assert (await bench.post(CLAIM)).body["field"] == "schema"
        await bench.post(CLAIM | {"schema": "a&b", "status": "Success"})
        [claim] = bench.posted
        assert (claim.scope, claim.statuses) == ("schema=a%26b", ("completed",))
        error = (await bench.post(CLAIM | {"schema": "a", "status": "meh"})).body["error"]
        assert "success" in error.lower() and "timed_out" in error


READER = ClaimReader(load_profile("reference"))
VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(st.sampled_from([*CLAIM, "final", "at", "error_type", "claims"]), VALUES))
def test_any_claim_is_refused_or_gives_facts_that_can_be_stored(fields):
    try:
        [facts] = READER.read(json.dumps(CLAIM | fields).encode(), 1e9)
    except Problem as problem:
        assert problem.status == 400
    else:
        assert decode_facts(encode_facts(facts)) == facts


@pytest.mark.slow
def test_the_layer_that_diverged_is_named_end_to_end(tmp_path):
    with engine(tmp_path) as upstream, auditor(tmp_path, upstream) as proxy:
        run_id = fetch(f"{proxy.url}/runs/execute", {"workflow": "failing"})[1]["run_id"]
        layers = {"sdk": "failed", "ui": "completed"}
        claims = [{"run_id": run_id, "source": s, "status": word} for s, word in layers.items()]
        assert fetch(f"{proxy.admin}/api/claims", claims)[0] == 202
        [anomaly] = eventually(proxy.anomalies)
        assert (anomaly["kind"], anomaly["source"]) == ("wrong_outcome", "ui")
        timeline = proxy.run(run_id)["timeline"]
        assert {fact.get("source") for fact in timeline} == {None, "sdk", "ui"}
        assert '"ui"' not in fetch(f"{proxy.admin}/metrics")[1]
