"""The Redis source, against real servers."""

import asyncio

import pytest
import redis

from auditor.store import idle_timer
from tests.support.processes import eventually, free_port
from tests.support.redis import redis_cluster, redis_server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis"), password="hush") as server:
        yield server


async def test_each_type_of_value(source, server):
    server.client.set("run:{json}", '{"status": "failed"}')
    server.client.set("run:{word}", "failed")
    server.client.set("run:{torn}", '{"status"')
    server.client.hset("run:{hash}", mapping={"status": "failed", "error": '{"type": "Boom"}'})
    server.client.rpush("run:{list}", "failed")
    read = source(server.url, redis="run:{{{run_id}}}")
    assert (await read("json")).record == {"status": "failed"}
    assert (await read("hash")).record == {"status": "failed", "error": {"type": "Boom"}}
    assert (await read("gone")).outcome == "absent"
    assert (await read("word")).record == "failed"
    assert [(await read(run)).reason for run in ("torn", "list")] == ["malformed"] * 2
    assert [(await read(run)).outcome for run in ("*", "a\r\nPING")] == ["absent"] * 2


async def test_refused_down_and_frozen(source, server):
    for url in (server.url.replace("hush", "wrong"), server.url.replace(":hush@", "")):
        assert (await source(url, redis="{run_id}")("r")).outcome == "denied"
    down = source(f"redis://127.0.0.1:{free_port()}", redis="{run_id}")
    assert (await down("r")).reason == "unreachable"
    with server.frozen():
        assert (await source(server.url, redis="{run_id}", timeout=0.1)("r")).reason == "timeout"


async def test_a_late_answer_is_never_taken_for_the_next_runs(source, server):
    server.client.mset({"first": "failed", "second": "completed"})
    read = source(server.url, redis="{run_id}", timeout=1)
    assert (await read("first")).record == "failed"
    with server.frozen():
        assert (await read("first")).reason == "timeout"
    assert (await read("second")).record == "completed"


async def test_a_huge_value_is_not_fetched(source, server):
    server.client.hset("huge", "output", bytes(20_000_000))
    server.client.set("large", "x" * 2_000_000)
    read = source(server.url, redis="{run_id}")
    huge, *large = await asyncio.gather(*map(read, ["huge", "large", "large"]))
    assert (huge.reason, huge.size) == ("too_large", 0)
    assert [fetched.size for fetched in large] == [2_000_000] * 2


async def test_a_user_that_may_only_get_still_reads(source, server):
    server.client.execute_command("ACL SETUSER reader on >word ~* +get +client")
    server.client.set("plain", "failed")
    read = source(server.url.replace(":hush@", "reader:word@"), redis="{run_id}")
    assert [(await read("plain")).record for _ in range(2)] == ["failed"] * 2


async def test_redis_gets_its_connections_back(source, server, monkeypatch):
    def is_connected():
        return any(client["name"] == "idle" for client in server.client.client_list())

    monkeypatch.setattr(idle_timer, "IDLE_SECONDS", 0)
    read = source(server.url + "?client_name=idle", redis="{run_id}")
    for _ in range(2):
        assert (await read("gone")).outcome == "absent"
        assert is_connected()
        await asyncio.to_thread(eventually, lambda: not is_connected())


@pytest.mark.slow
async def test_any_node_of_a_cluster_will_do(source, tmp_path, monkeypatch):
    monkeypatch.setattr(idle_timer, "IDLE_SECONDS", 0)
    with redis_cluster(tmp_path) as cluster, redis.RedisCluster.from_url(cluster.url) as client:
        for number in range(20):
            client.hset(f"run:{number}", "status", number)
        read = source(cluster.url, redis="run:{run_id}")
        records = [(await read(str(number))).record for number in range(20)]
        assert records == [{"status": str(number)} for number in range(20)]
        await asyncio.sleep(0.1)
        assert (await read("7")).record == {"status": "7"}
