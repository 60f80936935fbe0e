"""The SQLite file: out of space, locked, corrupt."""

import random
import resource
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from tests.faults.rig import assert_recovers, replicas, wait_for_ledger
from tests.faults.traffic import flowing
from tests.support.processes import AUDITOR, flags, free_port

pytestmark = pytest.mark.faults


def assert_reported(proxy, reason):
    wait_for_ledger(proxy, up=False)
    assert proxy.metric("auditor_ledger_errors_total", reason=reason)
    lines = [line for line in proxy.log.read_text().splitlines() if "ledger.db" in line]
    assert 1 <= sum(reason in line.rpartition("ledger.db")[2] for line in lines) <= 5
    assert "Traceback" not in proxy.log.read_text()


def test_no_room_to_write(tmp_path, upstream):
    with replicas(1, tmp_path, upstream) as (proxy,):
        with flowing([proxy.url]) as traffic:
            time.sleep(1)
            before = resource.prlimit(proxy.audit.pid, resource.RLIMIT_FSIZE)
            # Room enough for the log, which is a file too, but not for the ledger.
            resource.prlimit(proxy.audit.pid, resource.RLIMIT_FSIZE, (100_000, before[1]))
            time.sleep(4)
            assert_reported(proxy, "full")
            resource.prlimit(proxy.audit.pid, resource.RLIMIT_FSIZE, before)
            time.sleep(1)
        assert traffic.failures == []
        assert_recovers([proxy], traffic)


def test_locked(tmp_path, upstream):
    with replicas(1, tmp_path, upstream) as (proxy,):
        with flowing([proxy.url]) as traffic:
            time.sleep(1)
            with closing(sqlite3.connect(tmp_path / "ledger.db", timeout=30)) as holder:
                holder.execute("BEGIN EXCLUSIVE")
                time.sleep(5)
                assert_reported(proxy, "locked")
            time.sleep(1)
        assert traffic.failures == []
        audit = assert_recovers([proxy], traffic)
    assert all(run.id in audit.runs for run in traffic.runs)


def test_corrupt_while_in_use_and_at_the_next_start(tmp_path, upstream):
    path = tmp_path / "ledger.db"
    with replicas(1, tmp_path, upstream) as (proxy,), flowing([proxy.url]) as traffic:
        time.sleep(1)
        spoilt = random.Random(1).randbytes(200_000)
        path.write_bytes(spoilt)
        time.sleep(2)
        assert_reported(proxy, "corrupt")
    assert traffic.failures == []
    assert path.read_bytes() == spoilt

    addresses = {name: f"127.0.0.1:{free_port()}" for name in ("listen", "admin")}
    options = flags(upstream=upstream, profile="reference", ledger=proxy.ledger, **addresses)
    again = subprocess.run(
        [*AUDITOR, "proxy", *options], capture_output=True, text=True, timeout=60
    )
    assert again.returncode == 2
    assert "corrupt" in again.stderr and len(again.stderr.splitlines()) == 1
    assert path.read_bytes() == spoilt
