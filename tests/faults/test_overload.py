"""Far more runs than can be audited."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.load import wrk
from benchmarks.rig import Rig
from tests.faults.rig import replicas, wait_for_ledger
from tests.support.processes import eventually, fetch

pytestmark = pytest.mark.faults

MIB = 1 << 20
SECONDS = 30


@pytest.fixture
def upstream():
    """The benchmarks' engine, which is honest and far faster than the proxy."""
    with Rig() as rig:
        yield f"http://127.0.0.1:{rig.engine.port}"


def flood(proxy):
    """As many new runs as the proxy can relay. None may fail, and memory must level off."""
    port = int(proxy.url.rpartition(":")[2])
    with ThreadPoolExecutor() as pool:
        load = pool.submit(wrk, port, SECONDS, "POST /runs/execute")
        time.sleep(SECONDS * 0.6)
        level = proxy.metric("process_resident_memory_bytes")
        runs = load.result()
    last = proxy.metric("process_resident_memory_bytes")
    print(f"{runs} runs; memory went from {level / MIB:.0f} to {last / MIB:.0f} MiB")
    assert last < min(level + 20 * MIB, 250 * MIB)
    return runs


def test_ten_times_the_load_is_relayed_and_shed(tmp_path, upstream):
    # A run takes two reads, so this audits 25 runs a second.
    with replicas(1, tmp_path, upstream, max_reads=50, ledger_size="64MiB") as (proxy,):
        runs = flood(proxy)
        assert runs > 10 * 25 * SECONDS
        assert proxy.metric("auditor_store_reads_total") < 50 * (SECONDS + 10)
        assert proxy.metric("auditor_ledger_size_bytes") < 2 * 64 * MIB

        def accounted():
            names = "checks_total", "dropped_total", "pending_runs"
            return sum(proxy.metric(f"auditor_{name}") for name in names) >= runs

        eventually(accounted, what="every claim to be checked, pending or counted as dropped")
        assert proxy.metric("auditor_dropped_total") > 0
        assert proxy.anomalies() == []


def test_with_redis_down_the_buffer_fills_and_then_drops_are_counted(tmp_path, upstream, redis):
    with replicas(1, tmp_path, upstream, ledger=redis.url, max_reads=20_000) as (proxy,):
        redis.kill()
        flood(proxy)
        assert proxy.metric("auditor_dropped_total") > 0
        redis.start()
        wait_for_ledger(proxy)
        eventually(lambda: proxy.metric("auditor_buffered_facts") == 0, what="the buffer to empty")

        def audited():
            """New runs are shed until the backlog from the buffer has been worked off."""
            run_id = fetch(f"{proxy.url}/runs/execute", {})[1]["run_id"]
            time.sleep(1)
            return proxy.run(run_id) and run_id

        assert proxy.settled(eventually(audited, 120, "auditing again"))["verdict"] == "consistent"
        assert proxy.anomalies() == []
