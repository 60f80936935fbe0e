"""The Redis ledger when another server becomes the primary."""

import asyncio
import time
from contextlib import ExitStack, asynccontextmanager, suppress

import pytest

from auditor.ledger import open_ledger
from auditor.ledger.base import LedgerError
from auditor.ledger.redis import client as redis_client
from auditor.ledger.redis.url import parse_url
from auditor.util.errors import UsageError
from tests.ledger.samples import FAR, covers, entry, judged, recovered
from tests.support.processes import eventually, free_port
from tests.support.redis import fail_over, redis_cluster, redis_sentinel, redis_server


@pytest.fixture
def url():
    return None


@pytest.fixture
def pair(tmp_path):
    with redis_server(tmp_path) as old, redis_server(tmp_path) as new:
        new.follow(old)
        yield old, new


@asynccontextmanager
async def endpoint(leads_to):
    """The URL of a managed Redis: each new connection goes to the server `leads_to[0]`."""

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def forward(reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            theirs, to_them = await asyncio.open_connection("127.0.0.1", leads_to[0].port)
            await asyncio.gather(pipe(reader, to_them), pipe(theirs, writer))
        writer.close()

    server = await asyncio.start_server(forward, "127.0.0.1", 0)
    try:
        yield f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()


async def test_a_demoted_primary_is_left_for_the_new_one(pair, replica):
    old, new = pair
    async with endpoint(leads_to := [old]) as url:
        ledger = await replica("a", url=url)
        await asyncio.gather(*(ledger.totals(1) for _ in range(5)))
        await recovered(ledger, [entry("kept")])
        new.wait_until_following(old)
        new.client.replicaof("NO", "ONE")
        old.follow(new)
        leads_to[0] = new
        with pytest.raises(LedgerError, match="read-only replica") as caught:
            await ledger.append([], [], time.time())
        assert caught.value.reason == "unreachable"
        assert (await ledger.append([], [], time.time())).gaps == []
        assert await ledger.runs("kept")


async def test_nothing_is_judged_until_the_lost_writes_have_left_a_gap(pair, replica):
    old, new = pair
    async with endpoint(leads_to := [old]) as url:
        a, b = await replica("a", url=url), await replica("b", url=url)
        await recovered(a, [entry("kept")])
        new.wait_until_following(old)
        new.client.replicaof("NO", "ONE")
        parted = time.time()
        await recovered(a, [entry("lost")])
        leads_to[0] = new
        old.follow(new)
        assert (await recovered(b)).watermark <= parted
        with suppress(LedgerError):
            assert await a.lease(FAR, FAR, 9) == []
        fleet = await recovered(a)
        assert covers(fleet, parted, fleet.now) and not covers(fleet, 0, 1)
        assert [lease.key[0] for lease in await b.lease(FAR, FAR, 9)] == ["kept"]


async def test_facts_lost_in_the_middle_of_a_flush_are_not_vouched_for(pair, replica, monkeypatch):
    old, new = pair
    async with endpoint(leads_to := [old]) as url:
        a, b = await replica("a", url=url), await replica("b", url=url)
        new.wait_until_following(old)
        new.client.replicaof("NO", "ONE")
        parted, store_facts = time.time(), a._append

        async def store_facts_then_fail_over(*arguments):
            await store_facts(*arguments)
            monkeypatch.undo()
            leads_to[0] = new
            old.client.client_kill_filter(_type="normal")
            await asyncio.sleep(0.1)

        monkeypatch.setattr(a, "_append", store_facts_then_fail_over)
        with pytest.raises(LedgerError):
            await a.append([entry("r")], [], time.time())
        assert (await recovered(b)).watermark <= parted
        assert covers(await recovered(a, [entry("r")]), parted, parted)


def test_the_parts_of_a_sentinel_url():
    query = "sentinel_username=s&sentinel_password=a%26b"
    url = parse_url(f"redis+sentinel://u:p%40ss@one,[::1]:7,three:8/my%20primary/2?{query}")
    assert url.hosts == [("one", 26379), ("::1", 7), ("three", 8)]
    assert (url.primary, url.db, url.tls) == ("my primary", 2, None)
    assert url.login == {"username": "u", "password": "p@ss"}
    assert url.sentinel_login == {"username": "s", "password": "a&b"}


async def test_sentinels_are_asked_in_turn_with_their_own_password(tmp_path, replica):
    with (
        redis_server(tmp_path, password="hunter2") as primary,
        redis_sentinel(tmp_path, primary, password="hunter3", primary_password="hunter2") as one,
    ):
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{one.port}"
        url = f"redis+sentinel://:hunter2@{hosts}/ledger/3?sentinel_password=hunter3"
        await judged(await replica("a", url=url), ["r"])
        assert list(primary.client.info("keyspace")) == ["db3"]
        for right, wrong, message in [
            ("hunter2", "hunter4", "invalid username-password"),
            ("hunter3", "hunter4", "invalid username-password"),
            ("/ledger", "/other", "No master found for 'other'"),
        ]:
            with pytest.raises(UsageError, match=message) as caught:
                await open_ledger(url.replace(right, wrong), None, create=False)
            assert "hunter" not in str(caught.value) and "<redis" not in str(caught.value)


@pytest.mark.faults
async def test_a_frozen_sentinel_and_a_frozen_primary_are_passed_over(tmp_path, pair, replica):
    old, new = pair
    with redis_sentinel(tmp_path, old) as frozen, redis_sentinel(tmp_path, old) as sentinel:
        hosts = f"127.0.0.1:{frozen.port},127.0.0.1:{sentinel.port}"
        with frozen.frozen():
            ledger = await replica("a", url=f"redis+sentinel://{hosts}/ledger")
            await recovered(ledger, [entry("kept")])
            new.wait_until_following(old)
            fail_over(sentinel, new)
            with old.frozen():
                await recovered(ledger, [entry("after")])
                assert await ledger.runs("kept") and await ledger.runs("after")


@pytest.mark.faults
async def test_a_cluster_fails_over_from_the_node_in_the_url(tmp_path, replica, monkeypatch):
    monkeypatch.setattr(redis_client, "TIMEOUT", 0.5)
    options = {"cluster_enabled": "yes", "cluster_port": free_port()}
    with redis_cluster(tmp_path) as cluster, redis_server(tmp_path, **options) as new:
        old = cluster.nodes[0]
        bus = old.client.config_get("cluster-port")["cluster-port"]
        new.client.execute_command("CLUSTER", "MEET", "127.0.0.1", old.port, bus)
        name = old.client.execute_command("CLUSTER", "MYID")
        eventually(lambda: name in new.client.execute_command("CLUSTER", "NODES"))
        new.client.execute_command("CLUSTER", "REPLICATE", name)
        ledger = await replica("a", url=cluster.url)
        await judged(ledger, [f"r{n}" for n in range(100)])
        new.wait_until_following(old)
        for node in cluster.nodes:
            eventually(lambda node=node: node.client.execute_command("CLUSTER", "REPLICAS", name))
        with old.frozen():
            new.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
            await recovered(ledger)
            assert (await ledger.totals(1)).runs["consistent"] == 100


@pytest.mark.faults
async def test_a_cluster_is_found_again_when_every_node_has_a_new_address(tmp_path, replica):
    with redis_cluster(tmp_path, size=1) as new, ExitStack() as first:
        old = first.enter_context(redis_cluster(tmp_path, size=2))
        async with endpoint(leads_to := [old.nodes[0]]) as url:
            ledger = await replica("a", url=url)
            first.close()
            leads_to[0] = new.nodes[0]
            fleet = await recovered(ledger)
            assert covers(fleet, 0, fleet.now)
