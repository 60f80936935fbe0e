"""Redis down, frozen, failed over, or back without what it had."""

import time

import pytest

from tests.faults.rig import QUICK, assert_recovers, replicas, urls, wait_for_ledger
from tests.faults.traffic import flowing
from tests.support.processes import auditor
from tests.support.redis import fail_over, redis_cluster, redis_sentinel, redis_server

pytestmark = pytest.mark.faults


def test_down_for_thirty_seconds(tmp_path, upstream, redis):
    with replicas(2, tmp_path, upstream, ledger=redis.url) as proxies:
        with flowing(urls(proxies)) as traffic:
            time.sleep(2)
            redis.client.shutdown(save=True)
            down = time.time()
            time.sleep(30)
            for proxy in proxies:
                assert proxy.metric("auditor_ledger_up") == 0
                assert proxy.metric("auditor_ledger_errors_total", reason="unreachable")
                assert 1 <= proxy.log.read_text().count(str(redis.port)) <= 5
            redis.start()
            time.sleep(2)
        assert traffic.failures == []
        audit = assert_recovers(proxies, traffic)
    assert audit.has_gap(down + 15, down + 15)
    # So little traffic fits in the buffer.
    assert all(run.id in audit.runs for run in traffic.runs)


def test_frozen(tmp_path, upstream, redis):
    with replicas(2, tmp_path, upstream, ledger=redis.url) as proxies:
        with flowing(urls(proxies)) as traffic:
            time.sleep(2)
            with redis.frozen():
                wait_for_ledger(proxies[0], up=False)
                time.sleep(4)
            time.sleep(2)
        assert traffic.failures == []
        assert_recovers(proxies, traffic)


@pytest.mark.parametrize("snapshot", [False, True], ids=["empty", "from an old snapshot"])
def test_back_at_once_without_what_it_had(tmp_path, upstream, redis, snapshot):
    with replicas(2, tmp_path, upstream, ledger=redis.url) as proxies:
        with flowing(urls(proxies), rate=60) as traffic:
            time.sleep(1)
            if snapshot:
                redis.client.save()
            time.sleep(0.5)
            lost = time.time()
            redis.kill()
            redis.start()
            time.sleep(2)
        assert traffic.failures == []
        assert assert_recovers(proxies, traffic).has_gap(lost, lost)


def test_a_cluster_loses_a_node_and_its_shards(tmp_path, upstream):
    with (
        redis_cluster(tmp_path) as cluster,
        replicas(2, tmp_path, upstream, ledger=cluster.url) as proxies,
    ):
        with flowing(urls(proxies), rate=40) as traffic:
            time.sleep(2)
            cluster.nodes[1].kill()
            cluster.nodes[1].start()
            cluster.wait_until_whole()
            time.sleep(2)
        assert traffic.failures == []
        assert_recovers(proxies, traffic)


def test_a_failover_loses_the_last_writes(tmp_path, upstream, redis):
    with redis_server(tmp_path) as new:
        new.follow(redis)
        with redis_sentinel(tmp_path, redis) as sentinel:
            url = f"redis+sentinel://127.0.0.1:{sentinel.port}/ledger"
            with replicas(2, tmp_path, upstream, ledger=url) as proxies:
                with flowing(urls(proxies), rate=60) as traffic:
                    time.sleep(1)
                    fail_over(sentinel, new)
                    lost = time.time()
                    time.sleep(0.5)
                    redis.client.replicaof("127.0.0.1", new.port)
                    time.sleep(2)
                assert traffic.failures == []
                assert assert_recovers(proxies, traffic).has_gap(lost, lost)


def test_one_replica_alone_is_cut_off_and_relays_on(tmp_path, upstream, redis):
    redis.client.execute_command("ACL", "SETUSER", "cut", "on", ">word", "~*", "+@all")
    own = redis.url.replace("//", "//cut:word@")
    with (
        replicas(1, tmp_path, upstream, ledger=redis.url, horizon="20s") as (connected,),
        replicas(1, tmp_path, upstream, ledger=own, horizon="20s") as (cut_off,),
    ):
        proxies = [connected, cut_off]
        with flowing(urls(proxies), rate=40) as traffic:
            time.sleep(1)
            redis.client.execute_command("ACL", "SETUSER", "cut", "-@all")
            wait_for_ledger(cut_off, up=False)
            time.sleep(9)
            redis.client.execute_command("ACL", "SETUSER", "cut", "+@all")
        assert traffic.failures == []
        assert connected.log.read_text().count("may still be relaying") == 1
        assert_recovers(proxies, traffic)


def test_down_from_the_start(tmp_path, upstream, redis):
    redis.kill()
    with auditor(tmp_path, upstream, ledger=redis.url, **QUICK) as proxy:
        with flowing([proxy.url]) as traffic:
            time.sleep(2)
            redis.start()
            time.sleep(1)
        assert traffic.failures == []
        assert_recovers([proxy], traffic)
