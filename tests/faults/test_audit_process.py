"""The audit process is frozen, killed or too large. Traffic never notices."""

import json
import socket
import time

import psutil
import pytest

from tests.faults.rig import assert_recovers, finished, read, replicas, urls
from tests.faults.traffic import Run, flowing
from tests.relay.raw import Engine, carry
from tests.support.processes import auditor, eventually, fetch
from tests.tap.messages import reply, request

pytestmark = pytest.mark.faults


def restarts(proxy, cause):
    return proxy.metric("auditor_audit_restarts_total", cause=cause)


def probes(proxy):
    return [fetch(f"{proxy.admin}/{path}", timeout=5)[0] for path in ("healthz", "readyz")]


def test_frozen_and_then_killed_under_load(tmp_path, upstream, ledger):
    count = 2 if ledger.startswith("redis") else 1
    with replicas(count, tmp_path, upstream, ledger=ledger) as proxies:
        with flowing(urls(proxies), rate=60) as traffic:
            for harm in "resume", "kill":
                time.sleep(1)
                audit = proxies[0].audit
                audit.suspend()
                time.sleep(2.5)
                assert probes(proxies[0]) == [200, 200]
                getattr(audit, harm)()
                assert probes(proxies[0]) == [200, 200]
            time.sleep(2)
        assert traffic.failures == []
        assert restarts(proxies[0], "died") == 1
        assert_recovers(proxies, traffic)
        assert "may still be relaying" not in proxies[0].log.read_text()


def test_a_hung_audit_is_replaced(tmp_path, upstream):
    with replicas(1, tmp_path, upstream) as (proxy,):
        with flowing([proxy.url]) as traffic:
            hung = proxy.audit
            hung.suspend()
            eventually(lambda: not hung.is_running(), what="the audit to be ended")
            assert restarts(proxy, "hung") == 1
        assert traffic.failures == []
        assert_recovers([proxy], traffic)


def test_a_stream_that_outlives_the_audit_is_not_accused(tmp_path, upstream):
    """Its ending passes unseen, long after the restart."""
    run = Run("streamed")
    with replicas(1, tmp_path, upstream, horizon="1m") as (proxy,):
        fetch(f"{proxy.url}/runs", {"run_id": run.id, "workflow": "endless"})
        with socket.create_connection(("127.0.0.1", proxy.port)) as stream:
            stream.sendall(request(f"/runs/{run.id}/events"))
            assert stream.recv(4096)
            eventually(lambda: proxy.run(run.id))
            proxy.audit.kill()
            time.sleep(6)
            fetch(f"{proxy.url}/runs/{run.id}")
            ended = time.time()
            fetch(f"{upstream}/runs/{run.id}/cancel", {})
            eventually(lambda: b"cancelled" in stream.recv(1 << 16))
            time.sleep(3)
        audit = finished(proxy.ledger)
    assert audit.kinds(run) == [], audit.show(run)
    assert audit.has_gap(ended, ended + 1)


def test_an_audit_that_outgrows_its_memory_is_replaced(tmp_path):
    """Each stalled reply is held by the tap, and together they are more than it is allowed."""
    with Engine() as engine, auditor(tmp_path, engine.url, audit_memory="96MiB") as proxy:
        engine.accept_probe()
        first, whole = proxy.audit, reply(bytes(7 << 20))
        pairs = [engine.pair(proxy.port) for _ in range(8)]
        for client, server in pairs:
            carry(client, server, request("/runs/r"))
            carry(server, client, whole[:-1])
            time.sleep(0.1)
        eventually(lambda: not first.is_running(), what="the audit to be ended")
        for client, server in pairs:
            carry(server, client, whole[-1:])
        assert restarts(proxy, "memory") == 1


def test_a_body_that_is_too_large_to_decode_costs_only_itself(tmp_path):
    with Engine() as engine, auditor(tmp_path, engine.url, audit_memory="128MiB") as proxy:
        engine.accept_probe()
        first, (client, server) = proxy.audit, engine.pair(proxy.port)
        bomb = b'{"status": "running", "output": [%b{}]}' % (b'{"":{}},' * 1_000_000)
        for run_id, body in ("bomb", bomb), ("next", json.dumps({"status": "running"}).encode()):
            carry(client, server, request(f"/runs/{run_id}"))
            carry(server, client, reply(body))
        eventually(lambda: proxy.run("next"))
        assert proxy.audit == first
        assert proxy.metric("auditor_claims_total") == 1
    assert read(proxy.ledger).runs.keys() == {"bomb", "next"}


def test_a_frozen_audit_does_not_hold_up_a_drain(tmp_path, upstream):
    with auditor(tmp_path, upstream, drain="60s") as proxy:
        audit = proxy.audit
        audit.suspend()
        with socket.create_connection(("127.0.0.1", proxy.port), timeout=20) as client:
            client.sendall(request("/healthz"))
            assert client.recv(4096).startswith(b"HTTP/1.1 200")
            proxy.process.terminate()
            while client.recv(4096):
                pass
        assert proxy.process.wait(20) == 0
        assert not psutil.pid_exists(audit.pid)
