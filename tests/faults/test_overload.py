"""Far more runs than can be audited."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from auditor.live.recorder import MAX_BUFFERED
from auditor.model.facts import Claim, Gap, decode_facts
from benchmarks.load import ask, connect, wrk
from benchmarks.rig import Rig
from tests.faults.rig import read, replicas, wait_for_ledger
from tests.support.processes import eventually, fetch
from tests.tap.messages import request

pytestmark = pytest.mark.faults

MIB = 1 << 20
SECONDS = 20


@pytest.fixture
def upstream():
    """The benchmarks' engine, which is honest and far faster than the proxy."""
    with Rig() as rig:
        yield f"http://127.0.0.1:{rig.engine.port}"


def flood(proxy):
    """As many new runs as the proxy can relay. None may fail, and memory must level off."""
    port = proxy.port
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
        assert proxy.metric("auditor_dropped_total") > 0
        assert proxy.anomalies() == []


def test_every_claim_is_recorded_or_counted_as_dropped(tmp_path, upstream, redis):
    """Each poll is of a new run and gives one fact: its claim, or a gap if it is shed."""
    clients, each = 4, MAX_BUFFERED // 2

    def poll(client):
        with connect(proxy.port) as sock:
            for number in range(each):
                ask(sock, request(f"/runs/live-{client}-{number}"))

    # A long window, so that no run is judged and the ledger holds just what was recorded.
    limits = {"settle": "5m", "command_deadline": "10m", "horizon": "1h"}
    with replicas(1, tmp_path, upstream, ledger=redis.url, **limits) as (proxy,):
        redis.kill()
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(poll, range(clients)))
        redis.start()
        wait_for_ledger(proxy)
        eventually(lambda: proxy.metric("auditor_buffered_facts") == 0, what="the buffer to empty")
        shed, overflowed = (
            proxy.metric("auditor_dropped_total", reason=reason)
            for reason in ("shed", "buffer_full")
        )
        heard = proxy.metric("auditor_claims_total")
        ledger = read(redis.url)
    facts = [fact for run in ledger.runs.values() for fact in decode_facts(run.lines)]
    claims, gaps = (sum(f.count for f in facts if type(f) is kind) for kind in (Claim, Gap))
    assert min(claims, shed, overflowed) > 0
    assert heard + shed == clients * each
    assert claims <= heard
    assert gaps <= shed
    assert (heard - claims) + (shed - gaps) == overflowed
    assert ledger.fleet.gaps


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
