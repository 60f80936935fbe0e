from base64 import b64encode

import pytest

from tests.admin.bench import open_bench

CLAIM = {"run_id": "r", "status": "completed", "source": "sdk"}
READS = ["/", "/runs/r", "/api/anomalies", "/api/suspects", "/api/runs/r", "/api/facts/r"]
TOKENS = {"read_token": "reader", "write_token": "writer\n"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(credentials):
    return {"Authorization": f"Basic {b64encode(credentials.encode()).decode()}"}


async def refusals(bench, headers=None):
    """The code that every read is refused with, and the one for a post; None if let in."""
    [read] = {refusal(await bench.call(path, headers=headers)) for path in READS}
    before = len(bench.posted)
    write = refusal(await bench.post(CLAIM, headers=headers))
    assert len(bench.posted) == before + (write is None)
    return read, write


def refusal(reply):
    return reply.status if reply.status in (401, 403) else None


async def test_off_loopback_only_health_and_metrics_are_open(tmp_path):
    async with open_bench(tmp_path, host="0.0.0.0") as bench:
        # Though the peer is local, as it is behind a service mesh.
        assert await refusals(bench) == await refusals(bench, bearer("")) == (403, 403)
        for path in "/healthz", "/readyz", "/metrics":
            assert (await bench.call(path, headers={"Host": "engine.prod:9464"})).status == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1"])
async def test_each_token_opens_its_own_door(tmp_path, host):
    async with open_bench(tmp_path, host=host, **TOKENS) as bench:
        for wrong in None, bearer(""), bearer("reade"), bearer("é"), {"Authorization": "Basic é"}:
            assert await refusals(bench, wrong) == (401, 401)
        for right in bearer("reader"), basic("anyone:reader"), basic("reader:"):
            assert await refusals(bench, right | {"Host": "auditor.prod"}) == (None, 401)
        assert await refusals(bench, bearer("writer")) == (401, None)
        assert (await bench.call("/")).headers["WWW-Authenticate"].startswith("Basic")
        assert (await bench.call("/metrics")).status == 200


async def test_a_read_token_alone_does_not_open_writing(tmp_path):
    async with open_bench(tmp_path, host="0.0.0.0", read_token="reader") as bench:
        assert await refusals(bench, bearer("reader")) == (None, 403)


async def test_another_origin_can_neither_read_nor_post(bench):
    for headers in [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"Host": "rebound.example:9464"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
    ]:
        assert await refusals(bench, headers) == (403, 403), headers
        assert (await bench.call("/metrics", headers=headers)).status == 403


async def test_a_link_from_elsewhere_opens_but_a_form_does_not_post(bench):
    navigation = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert await refusals(bench, navigation) == (None, 403)


async def test_tunnels_and_the_public_address_work_on_loopback(tmp_path):
    async with open_bench(tmp_path, public_url="https://auditor.example/engine") as bench:
        for host in "localhost:1234", "LOCALHOST", "[::1]:80", "app.localhost", "auditor.example":
            assert await refusals(bench, {"Host": host}) == (None, None), host


async def test_replies_forbid_framing_sniffing_and_outside_content(bench):
    for path in [*READS, "/nowhere"]:
        headers = (await bench.call(path)).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "Access-Control-Allow-Origin" not in headers
