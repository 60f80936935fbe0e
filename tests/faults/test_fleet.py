"""Several replicas: a rolling change of profile, workers, tenants, and what is kept secret."""

import subprocess
import time
from contextlib import ExitStack
from itertools import product

import pytest

from auditor.model.facts import Reading, Refusal
from benchmarks.load import ask, connect
from tests.faults.rig import QUICK, assert_recovers, finished, replicas, urls, wait_for_ledger
from tests.faults.traffic import ON_REQUEST, flowing
from tests.support.processes import AUDITOR, auditor, engine, eventually, fetch
from tests.support.redis import redis_server
from tests.tap.messages import request

pytestmark = pytest.mark.faults

TENANTS = "extends: reference\nstore:\n  http:\n    request: GET /store/runs/{run_id}\n"
TENANTS += "    reuse_headers: [Authorization]\n"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_rolling_change_of_profile_accuses_no_one(tmp_path, upstream, ledger):
    # Each profile is right by itself, but what one records contradicts what the other does.
    changed = tmp_path / "changed.yaml"
    changed.write_text("extends: reference\nstatuses: {failed: timed_out}\n")
    options = {"ledger": ledger, "service": "orders"}
    with ExitStack() as stack:
        proxies = stack.enter_context(replicas(2, tmp_path, upstream, **options))
        with flowing(urls(proxies), rate=40) as traffic:
            for old in list(proxies):
                time.sleep(1)
                proxies += stack.enter_context(
                    replicas(1, tmp_path, upstream, profile=changed, **options)
                )
                traffic.urls = urls(proxies)
                time.sleep(2)
                proxies.remove(old)
                traffic.urls = urls(proxies)
                time.sleep(1)
                old.process.terminate()
                assert old.process.wait(30) == 0
            time.sleep(1)
        assert traffic.failures == []
        audit = assert_recovers(proxies, traffic)
    assert "profile_changed" in {gap.reason for gap in audit.fleet.gaps}


def test_a_worker_finishes_the_checks_of_a_proxy_that_has_stopped(tmp_path, upstream, redis):
    with auditor(tmp_path, ledger=redis.url, store=upstream, **QUICK) as worker:
        wait_for_ledger(worker)
        with (
            replicas(1, tmp_path, upstream, ledger=redis.url) as (proxy,),
            flowing([proxy.url], scripts=["executed", "wrong_outcome"]) as traffic,
        ):
            time.sleep(1)
        audit = finished(redis.url)
    audit.assert_all_right(traffic.runs)
    assert audit.fleet.gaps == []


def test_checks_that_fell_due_while_no_one_ran_are_not_an_overload(tmp_path, upstream, ledger):
    with (
        replicas(1, tmp_path, upstream, ledger=ledger) as (first,),
        flowing([first.url], rate=200, scripts=["executed"]),
    ):
        time.sleep(1)
    time.sleep(6)
    with replicas(1, tmp_path, upstream, ledger=ledger) as (second,):
        with flowing([second.url]) as traffic:
            time.sleep(2)
        assert second.metric("auditor_dropped_total", reason="shed") == 0
        finished(ledger).assert_all_right(traffic.runs)


def earn_reads(proxy, token):
    """A client's credentials make no more reads than it makes calls, and these runs need more."""
    started = fetch(f"{proxy.url}/runs/execute", {}, headers=bearer(token))[1]
    poll = request(f"/runs/{started['run_id']}", f"Authorization: Bearer {token}")
    with connect(proxy.port) as sock:
        for _ in range(300):
            ask(sock, poll)


def test_two_tenants_on_three_replicas(tmp_path, redis):
    profile = tmp_path / "tenants.yaml"
    profile.write_text(TENANTS)
    with (
        engine(tmp_path, fault=ON_REQUEST, token=["alice", "bob"]) as upstream,
        replicas(3, tmp_path, upstream, ledger=redis.url, profile=profile) as proxies,
    ):
        for proxy, token in product(proxies, ("alice", "bob")):
            earn_reads(proxy, token)
        with (
            flowing(urls(proxies), headers=bearer("alice")) as alice,
            flowing(urls(proxies), headers=bearer("bob")) as bob,
        ):
            time.sleep(2)
            pried = []
            for traffic, other in (alice, "bob"), (bob, "alice"):
                for turn, run in enumerate(traffic.between(0)):
                    url = f"{proxies[turn % 3].url}/runs/{run.id}"
                    assert fetch(url, headers=bearer(other))[0] == 404
                    assert fetch(f"{url}/cancel", {}, headers=bearer(other))[0] == 404
                    pried.append(run)
            time.sleep(1)
        audit = finished(redis.url)
    assert alice.failures == bob.failures == []
    assert pried and all(audit.facts(run, Refusal) for run in pried)
    assert all(r.outcome == "found" for run in pried for r in audit.facts(run, Reading))
    audit.assert_none_false(pried)
    # Another tenant's poll may honestly be taken for a client that is still asking.
    clear = [run for run in alice.runs + bob.runs if run not in pried or run.lie != "stale_final"]
    audit.assert_all_right(clear)


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_planted_secrets_are_kept_nowhere(tmp_path, kind):
    profile = tmp_path / "tenants.yaml"
    profile.write_text(TENANTS)
    headers = bearer("s3cret-token") | {"Cookie": "a=s3cret-cookie", "X-Api-Key": "s3cret-key"}
    with ExitStack() as stack:
        redis = stack.enter_context(
            redis_server(tmp_path, password="s3cret-redis", rdbcompression="no")
        )
        upstream = stack.enter_context(engine(tmp_path, fault=ON_REQUEST, token="s3cret-token"))
        options = {
            "ledger": redis.url if kind == "redis" else None,
            "profile": profile,
            "store": upstream.replace("//", "//user:s3cret-store@"),
            "env": {"AUDITOR_STORE_HEADERS": "X-Store: s3cret-header", "XDG_STATE_HOME": tmp_path},
        }
        (proxy,) = stack.enter_context(replicas(1, tmp_path, upstream, **options))
        body = {"run_id": "run-7", "workflow": "failing", "faults": ["wrong_outcome"]}
        for path, data in [
            ("/runs/execute", body),
            ("/runs/execute", {"workflow": "s3cret-body"}),
            ("/runs/run-7/cancel", {"why": "s3cret-body"}),
            ("/runs/run-7/events", None),
            ("/runs", None),
            ("/s3cret-path", None),
        ]:
            fetch(f"{proxy.url}{path}?key=s3cret-query", data, headers=headers)
        message = fetch(f"{upstream}/store/runs/run-7", headers=headers)[1]["error"]["message"]
        eventually(proxy.anomalies, what="the lie to be caught")

        where = ["--ledger", proxy.ledger or f"sqlite:///{tmp_path}/auditor/ledger.db"]
        kept = {"export": subprocess.check_output([*AUDITOR, "export", *where])}
        for page in "/metrics", "/api/anomalies", "/api/runs/run-7", "/":
            kept[page] = str(fetch(proxy.admin + page)[1]).encode()
        redis.client.save()
        files = [redis.folder / "dump.rdb", *tmp_path.glob("auditor/ledger.db*")]
        kept["ledger"] = b"".join(file.read_bytes() for file in files)
        if kind == "redis":
            redis.kill()
            wait_for_ledger(proxy, up=False)
    kept["log"] = proxy.log.read_bytes()
    for name in "export", "ledger", "log", "/api/anomalies":
        assert b"run-7" in kept[name], name
    for name, content in kept.items():
        assert b"s3cret" not in content, name
        assert message.encode() not in content, name
