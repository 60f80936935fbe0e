"""kill -9 under load."""

import random
import time
from collections import Counter

import pytest

from auditor.model.facts import Reading
from tests.faults.rig import QUICK, assert_recovers, read, replicas, urls, wait_for_ledger
from tests.faults.traffic import flowing
from tests.support.processes import auditor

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
    assert all(sum(each in line for line in logs.splitlines()) <= 1 for each in stored)
    lies = [r for r in traffic.between(0) if r.script == "wrong_outcome" and r.id in audit.runs]
    caught = [run for run in lies if audit.kinds(run)]
    print(f"{len(caught)} of {len(lies)} wrong outcomes in the ledger were caught")
    for run in lies:
        assert audit.runs[run.id].verdict != "consistent", audit.show(run)
        if any(reading.begin < run.ended + 0.05 for reading in audit.facts(run, Reading)):
            assert run in caught, audit.show(run)
    assert len(caught) > len(lies) * 0.8
