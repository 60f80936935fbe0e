"""The Redis source, against real servers."""

import pytest
import redis

from tests.support.processes import free_port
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


@pytest.mark.slow
async def test_any_node_of_a_cluster_will_do(source, tmp_path):
    with redis_cluster(tmp_path) as cluster, redis.RedisCluster.from_url(cluster.url) as client:
        for number in range(20):
            client.hset(f"run:{number}", "status", number)
        read = source(cluster.url, redis="run:{run_id}")
        records = [(await read(str(number))).record for number in range(20)]
        assert records == [{"status": str(number)} for number in range(20)]
