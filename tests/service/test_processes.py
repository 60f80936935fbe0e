"""`auditor proxy` as two processes."""

import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from auditor.profile import load_profile
from auditor.service import watchdog
from tests.relay.raw import Engine, carry
from tests.support.processes import AUDITOR, auditor, engine, eventually, fetch, flags, free_port
from tests.tap.messages import head, request

MIB = 1 << 20
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's scheduler and /proc")


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    with engine(tmp_path_factory.mktemp("engine")) as url:
        yield url


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_relay_imports_none_of_the_audit():
    code = "import sys, auditor.cli, auditor.service.relay_process; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("auditor.")}
    assert ours == {"cli", "service", "relay", "http", "model", "util"}
    assert not {"aiohttp", "pydantic", "prometheus_client"}.intersection(loaded)


@linux
def test_idle_they_are_small_and_the_audit_yields_to_all_else(tmp_path, upstream):
    with auditor(tmp_path, upstream) as proxy:
        relay, audit = psutil.Process(proxy.process.pid), proxy.audit
        assert os.sched_getscheduler(relay.pid) == os.sched_getscheduler(0)
        assert {os.sched_getscheduler(thread.id) for thread in audit.threads()} == {os.SCHED_IDLE}
        assert proxy.metric("auditor_relay_process_resident_memory_bytes") > 0
        assert relay.memory_info().rss + audit.memory_info().rss < 100 * MIB


@linux
def test_a_frozen_audit_does_not_outlive_a_killed_relay(tmp_path, upstream):
    with auditor(tmp_path, upstream) as proxy:
        audit = proxy.audit
        audit.suspend()
        proxy.process.kill()
        eventually(lambda: is_gone(audit), what="the audit to end")


def test_a_signal_to_both_stops_them_in_order(tmp_path, upstream):
    with auditor(tmp_path, upstream) as proxy:
        audit = proxy.audit
        fetch(f"{proxy.url}/runs/execute", {"run_id": "last"})
        audit.send_signal(signal.SIGINT)
        proxy.process.send_signal(signal.SIGINT)
        assert proxy.process.wait(20) == 0
        assert is_gone(audit)
    export = subprocess.check_output([*AUDITOR, "export", "--ledger", proxy.ledger], text=True)
    assert '"run_id":"last"' in export
    assert "lapsed" not in export


def test_a_new_audit_keeps_the_profile_and_the_switch(tmp_path, upstream):
    file = tmp_path / "mine.yaml"
    file.write_text("extends: reference\nfinal: []\n")
    digest = load_profile(str(file)).digest
    with auditor(tmp_path, upstream, profile=file) as proxy:
        proxy.process.send_signal(signal.SIGUSR1)
        file.write_text("half: [an edit")
        proxy.audit.kill()
        eventually(lambda: proxy.metric("auditor_audit_restarts_total", cause="died") == 1)
        assert proxy.metric("auditor_auditing") == 0
        assert proxy.metric("auditor_info", profile="mine") == 1
    assert digest in subprocess.check_output(
        [*AUDITOR, "export", "--ledger", proxy.ledger], text=True
    )


def test_probes_are_answered_while_other_callers_wait_for_the_audit(tmp_path, upstream):
    with auditor(tmp_path, upstream) as proxy:
        proxy.audit.suspend()
        address = "127.0.0.1", int(proxy.admin.rpartition(":")[2])
        with socket.create_connection(address), socket.create_connection(address, 30) as scraper:
            scraper.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            assert fetch(f"{proxy.admin}/healthz") == (200, "ok\n")
            assert fetch(f"{proxy.admin}/readyz?verbose", method="HEAD") == (200, "")
            proxy.audit.resume()
            assert scraper.recv(15) == b"HTTP/1.0 200 OK"


def test_it_stops_though_no_one_reads_its_log(tmp_path, upstream):
    admin = f"127.0.0.1:{free_port()}"
    options = flags(upstream=upstream, profile="reference", listen="127.0.0.1:0", admin=admin)
    options += flags(ledger=f"sqlite:///{tmp_path}/ledger.db")
    unread, log = os.pipe()
    os.set_blocking(log, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(log, b"\n")
    os.set_blocking(log, True)
    with (
        open(unread),
        open(log),
        subprocess.Popen([*AUDITOR, "proxy", *options], stderr=log) as run,
    ):
        try:
            eventually(lambda: fetch(f"http://{admin}/readyz")[0] == 200)
            run.terminate()
            assert run.wait(20) == 0
        finally:
            run.kill()


@linux
def test_a_stalled_download_holds_under_100_kib(tmp_path):
    count = 40
    with Engine() as server, auditor(tmp_path, server.url) as proxy:
        server.accept_probe()
        relay = psutil.Process(proxy.process.pid)
        before, senders = relay.memory_info().rss, []
        for _ in range(count):
            client, sender = server.pair(proxy.port)
            carry(client, sender, request("/download"))
            carry(sender, client, head("HTTP/1.1 200 OK", "Content-Length: 1000000000"))
            sender.setblocking(False)
            senders.append(sender)

        def all_stalled():
            stalled = 0
            for sender in senders:
                try:
                    sender.send(bytes(MIB))
                except BlockingIOError:
                    stalled += 1
            return stalled == count

        eventually(all_stalled)
        assert (relay.memory_info().rss - before) / count < 100 * 1024


@pytest.mark.parametrize(
    ("limit", "mib"), [("max\n", 320), (f"{512 * MIB}\n", 256), (f"{1 << 62}", 320), ("1000", 96)]
)
def test_the_audit_gets_at_most_half_of_the_container(tmp_path, monkeypatch, limit, mib):
    (tmp_path / "memory.max").write_text(limit)
    monkeypatch.setattr(watchdog, "_CGROUP_LIMITS", (tmp_path / "none", tmp_path / "memory.max"))
    assert watchdog.default_memory() == mib * MIB
