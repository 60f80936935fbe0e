"""kill -9 under load."""

import random
import socket
import time
from collections import Counter

import pytest

from auditor.model.facts import Listener, Reading
from tests.faults.rig import QUICK, assert_recovers, finished, read, replicas, urls, wait_for_ledger
from tests.faults.traffic import Run, flowing
from tests.support.processes import auditor, eventually, fetch

pytestmark = pytest.mark.faults

KILLS = 20


def test_twenty_kills_lose_only_the_last_moment(tmp_path, upstream, ledger):
    # Redis has a replica that lives through it all; SQLite has the one process, as is usual.
    survivors = 1 if ledger.startswith("redis") else 0
    pause, kills, reported = random.Random(5), [], set()
    with replicas(survivors, tmp_path, upstream, ledger=ledger) as others:
        with flowing([], rate=80) as traffic:
            for _ in range(KILLS):
                with auditor(tmp_path, upstream, ledger=ledger, **QUICK) as victim:
                    wait_for_ledger(victim)
                    traffic.urls = urls([*others, victim])
                    time.sleep(pause.uniform(0.3, 1.5))
                    reported |= {anomaly["id"] for anomaly in victim.anomalies()}
                    kills.append(time.time())
                    victim.process.kill()
                    traffic.urls = urls(others)
        with replicas(1, tmp_path, upstream, ledger=ledger) as last:
            assert_recovers([*others, *last], traffic)
    audit = read(ledger)

    lost = dict.fromkeys(kills, 0.0)
    for run in traffic.between(0):
        if run.id not in audit.runs:
            assert audit.has_gap(run.began, run.ended), audit.show(run)
            kill = min(kills, key=lambda at: abs(at - run.ended))
            lost[kill] = max(lost[kill], kill - run.ended)
    print(f"{len(traffic.runs)} runs; the oldest fact lost was {max(lost.values()):.3f} s old")
    # On a busy machine a process may stall just before it is killed.
    assert sum(age > 0.1 for age in lost.values()) <= 2, lost

    stored = Counter(anomaly.id for run in audit.runs.values() for anomaly in run.anomalies)
    assert reported and reported <= stored.keys()
    assert set(stored.values()) == {1}
    logs = "".join(log.read_text() for log in tmp_path.glob("auditor-*.log"))
    # An anomaly has the id that it had as a suspect.
    lines = [line for line in logs.splitlines() if '"suspect":' not in line]
    assert all(sum(each in line for line in lines) <= 1 for each in stored)
    lies = [r for r in traffic.between(0) if r.script == "wrong_outcome" and r.id in audit.runs]
    caught = [run for run in lies if audit.kinds(run)]
    print(f"{len(caught)} of {len(lies)} wrong outcomes in the ledger were caught")
    for run in lies:
        assert audit.runs[run.id].verdict != "consistent", audit.show(run)
        if any(reading.begin < run.ended + 0.05 for reading in audit.facts(run, Reading)):
            assert run in caught, audit.show(run)
    assert len(caught) > len(lies) * 0.8


def test_a_stream_that_died_with_its_proxy_is_not_taken_for_a_silent_one(
    tmp_path, upstream, ledger
):
    run = Run("streamed")
    with replicas(2, tmp_path, upstream, ledger=ledger) as (survivor, victim):
        # It ends well after the gap that the kill leaves.
        fetch(f"{victim.url}/runs", {"run_id": run.id, "delay": 3})
        host, _, port = victim.url.removeprefix("http://").partition(":")
        with socket.create_connection((host, int(port))) as stream:
            stream.sendall(f"GET /runs/{run.id}/events HTTP/1.1\r\nHost: engine\r\n\r\n".encode())
            eventually(lambda: survivor.run(run.id) and read(ledger).facts(run, Listener))
            victim.process.kill()
            victim.process.wait()
        eventually(lambda: fetch(f"{upstream}/runs/{run.id}")[1]["status"] == "completed")
        time.sleep(2)
        audit = finished(ledger)
        reads = survivor.metric("auditor_store_reads_total")
        time.sleep(3)
        assert survivor.metric("auditor_store_reads_total") == reads
    assert audit.kinds(run) == [], audit.show(run)
