"""The Redis ledger when its server is missing, restarted, full or guarded."""

import time
from collections import Counter

import msgspec
import pytest

from auditor.ledger import open_ledger, probe_ledger
from auditor.ledger.base import LedgerError, Query, Retention
from auditor.ledger.redis import client as redis_client
from auditor.ledger.redis.keys import CLUSTER_SHARDS
from auditor.model.findings import Anomaly
from auditor.util.errors import UsageError
from tests.ledger.samples import FAR, anomaly, covers, entry, identity, judged, recovered, suspect
from tests.support.redis import redis_cluster, redis_server


@pytest.fixture
def server(tmp_path):
    with redis_server(tmp_path) as server:
        yield server


@pytest.fixture
def url(server):
    return server.url


@pytest.mark.parametrize(
    "bad",
    [
        "redis://:hunter2@",
        "redis://:hunter2@127.0.0.1:port",
        "redis://:hunter2@127.0.0.1/first",
        "redis://127.0.0.1:1/hunter2@127.0.0.1",
        "redis://127.0.0.1:1#hunter2@127.0.0.1",
        "redis://127.0.0.1:1?hunter2@127.0.0.1",
        "redis://127.0.0.1?password=hunter2&decode_responses=1",
        "redis://:hunter2@[::1",
        "redis://:hunter2@127.0.0.1,127.0.0.2",
        "redis://127.0.0.1?password=p@hunter2",
        "redis://127.0.0.1?sentinel_password=hunter2",
        "redis+sentinel://:hunter2@127.0.0.1",
        "redis+sentinel://:hunter2@127.0.0.1,/primary",
        "redis+sentinel://127.0.0.1/primary/first?sentinel_password=hunter2",
        "redis-sentinel://:hunter2@127.0.0.1/primary",
        "127.0.0.1:6379,password=hunter2",
        "rediss://:hunter2@127.0.0.1?ssl_ca_certs=missing.pem",
    ],
)
async def test_a_bad_url_is_refused_without_showing_its_password(bad):
    with pytest.raises(UsageError) as caught:
        await open_ledger(bad, "orders")
    assert "hunter2" not in str(caught.value)


async def test_only_a_reader_needs_the_server_to_open(server):
    server.kill()
    with pytest.raises(UsageError, match=str(server.port)):
        await open_ledger(server.url, None, create=False)
    with pytest.raises(UsageError, match=str(server.port)):
        await probe_ledger(server.url, "orders")
    ledger = await open_ledger(server.url, "orders")
    with pytest.raises(LedgerError) as caught:
        await ledger.join(identity("a"), 60)
    assert caught.value.reason == "unreachable"
    server.start()
    await ledger.join(identity("a"), 60)
    await ledger.close()
    changes = server.client.info("persistence")["rdb_changes_since_last_save"]
    reader = await open_ledger(server.url, None, create=False)
    assert (await reader.describe())[0] == identity("a")
    await reader.close()
    assert server.client.info("persistence")["rdb_changes_since_last_save"] == changes


async def test_a_password_is_used_and_never_shown(tmp_path):
    with redis_server(tmp_path, password="hunter2") as server:
        await (await open_ledger(server.url, None, create=False)).close()
        with pytest.raises(UsageError, match="password") as caught:
            await open_ledger(server.url.replace("hunter2", "hunter3"), None, create=False)
    assert "hunter" not in str(caught.value)


async def test_a_frozen_server_times_out_and_loses_nothing(server, replica, monkeypatch):
    monkeypatch.setattr(redis_client, "TIMEOUT", 0.5)
    ledger = await replica("a")
    with server.frozen(), pytest.raises(LedgerError) as caught:
        await ledger.append([entry("r")], [], time.time())
    assert caught.value.reason == "unreachable"
    assert (await recovered(ledger, [entry("r")])).gaps == []
    assert await ledger.runs("r")


async def test_back_empty_restores_the_replica_and_leaves_a_gap(server, replica, service):
    a, b = await replica("a"), await replica("b")
    server.kill()
    server.start()
    fleet = await recovered(a, [entry("r")])
    assert covers(fleet, 0, fleet.now)
    assert fleet.caller_key == a.joined.caller_key
    assert await b.lease(FAR, FAR, 9) == []
    await recovered(b)
    assert len(await b.lease(FAR, FAR, 9)) == 1
    reader = await open_ledger(server.url, None, create=False)
    assert (await reader.describe())[0] == identity("b")
    await reader.close()


async def test_a_newcomers_key_is_shared_if_it_came_back_first(server, replica):
    old = await replica("old")
    server.client.flushall()
    new = await replica("new")
    assert (await recovered(old)).caller_key == new.joined.caller_key != old.joined.caller_key
    assert covers(await recovered(new), 0, new.joined.now)


async def test_an_older_snapshot_leaves_a_gap_from_when_it_was_taken(server, replica):
    a, b = await replica("a"), await replica("b")
    await recovered(a, [entry("kept")])
    server.client.save()
    saved = time.time()
    await recovered(a, [entry("lost")])
    server.kill()
    server.start()
    for _ in range(5):
        await recovered(b)
    fleet = await recovered(a)
    assert covers(fleet, saved, fleet.now)
    assert not covers(fleet, 0, 1)
    assert await a.runs("kept") and not await a.runs("lost")


async def test_evicted_runs_leave_a_gap_and_true_counts(server, ledger, service):
    await judged(ledger, ["evicted"], suspects=[suspect("evicted")])
    assert server.client.delete(f"auditor:{{{service}}}:runs")
    fleet = await recovered(ledger, [entry("new")])
    assert covers(fleet, 0, fleet.now)
    assert (await ledger.totals(1)).runs["pending"] == 1
    assert (await ledger.suspects(Query())).findings == []


async def test_a_full_server_is_reported_and_can_be_pruned(server, ledger):
    await judged(ledger, [f"r{n}" for n in range(100)])
    server.client.config_set("maxmemory", 1)
    with pytest.raises(LedgerError) as caught:
        await ledger.append([entry("more")], [], 2)
    assert caught.value.reason == "full"
    await ledger.prune(FAR, Retention())
    assert (await ledger.totals(1)).size == 0


async def test_anomalies_go_to_a_capped_stream(server, ledger, service):
    stream, found = f"auditor:{{{service}}}:stream", [anomaly(f"r{n}") for n in range(40)]
    for each in found:
        await judged(ledger, [each.run_id], anomalies=[each, each])
    bodies = [fields[b"anomaly"] for _, fields in server.client.xrange(stream)]
    assert [msgspec.json.decode(body, type=Anomaly) for body in bodies] == found
    await ledger.prune(2, Retention(size=1 << 20))
    assert server.client.xlen(stream) == 16


async def test_suspects_stay_out_of_the_stream_and_leave_nothing_behind(server, ledger):
    await judged(ledger, ["r"], suspects=[suspect("r")], outbox=True)
    assert server.client.keys("*:stream") == server.client.keys("*:outbox") == []
    assert len(server.client.keys("*:suspect*")) == 3
    await ledger.prune(FAR, Retention())
    assert (server.client.keys("*:suspect*"), (await ledger.totals(1)).size) == ([], 0)


async def test_suspects_go_when_an_older_release_has_pruned_their_run(server, ledger, service):
    await judged(ledger, ["gone", "kept"], suspects=[suspect("gone"), suspect("kept")])
    assert server.client.hdel(f"auditor:{{{service}}}:runs", '"gone"')
    await ledger.prune(2, Retention())
    assert (await ledger.suspects(Query())).findings == [suspect("kept")]


async def test_a_search_goes_on_through_a_long_list(ledger):
    found = [anomaly(f"r{n}", float(n)) for n in range(4500)]
    await judged(ledger, [a.run_id for a in found], anomalies=found)
    page = await ledger.anomalies(Query(search="r0"))
    assert page.findings == found[:1]


async def test_the_size_is_close_to_what_redis_uses(server, ledger):
    before = server.client.info("memory")["used_memory"]
    for step in range(10):
        await judged(ledger, [f"{step}-{n:034}" for n in range(500)])
    used = server.client.info("memory")["used_memory"] - before
    assert 0.75 < (await ledger.totals(1)).size / used < 1.5


@pytest.mark.faults
@pytest.mark.parametrize("lost", [0, 2])
async def test_a_cluster_is_loaded_evenly_and_a_lost_node_leaves_a_gap(tmp_path, lost):
    with redis_cluster(tmp_path, password="hunter2") as cluster:
        ledger = await open_ledger(cluster.url, "orders")
        await ledger.join(identity("a"), 60)
        await judged(ledger, [f"r{n}" for n in range(300)])
        shards = Counter(len(node.client.keys("auditor:*:runs")) for node in cluster.nodes)
        assert shards == {CLUSTER_SHARDS // 3: 3}
        cluster.nodes[lost].kill()
        with pytest.raises(LedgerError) as caught:
            await ledger.append([], [], time.time())
        assert caught.value.reason == "unreachable"
        assert "hunter2" not in str(caught.value)
        cluster.nodes[lost].start()
        fleet = await recovered(ledger)
        assert covers(fleet, 0, fleet.now)
        assert 100 < (await ledger.totals(1)).runs["consistent"] < 300
        await ledger.close()


@pytest.mark.faults
async def test_a_shard_may_move_to_another_node(tmp_path):
    with redis_cluster(tmp_path) as cluster:
        ledger = await open_ledger(cluster.url, "orders")
        await ledger.join(identity("a"), 60)
        await judged(ledger, [f"r{n}" for n in range(300)])
        source, target = (node.client.execute_command for node in cluster.nodes[:2])
        slot = source("CLUSTER", "KEYSLOT", source("KEYS", "auditor:*:fleet")[0])
        target("CLUSTER", "SETSLOT", slot, "IMPORTING", source("CLUSTER", "MYID"))
        source("CLUSTER", "SETSLOT", slot, "MIGRATING", target("CLUSTER", "MYID"))
        keys = source("CLUSTER", "GETKEYSINSLOT", slot, 99)
        source("MIGRATE", "127.0.0.1", cluster.nodes[1].port, "", 0, 5000, "KEYS", *keys)
        for node in target, source:
            node("CLUSTER", "SETSLOT", slot, "NODE", target("CLUSTER", "MYID"))
        assert (await recovered(ledger)).gaps == []
        assert (await ledger.totals(1)).runs["consistent"] == 300
        await ledger.close()
