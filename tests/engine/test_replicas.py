"""Two reference engines that share a store through Redis."""

import json

from tests.support.processes import engine, eventually, fetch
from tests.support.redis import redis_server

OWNER, OTHER = ({"Authorization": f"Bearer {token}"} for token in ("owner-token", "other-token"))


def test_any_replica_answers_for_a_run_even_after_its_own_has_stopped(tmp_path):
    with redis_server(tmp_path) as redis:
        options = {"redis": redis.url, "token": ["owner-token", "other-token"]}
        with engine(tmp_path, **options) as second:

            def ask(path, headers=OWNER):
                return fetch(second + path, headers=headers)

            with engine(tmp_path, **options) as first:
                fetch(f"{first}/runs/execute", {"run_id": "done"}, headers=OWNER)
                eventually(lambda: ask("/runs/done")[1]["status"] == "completed")
                fetch(f"{first}/runs", {"run_id": "late", "delay": 0.2}, headers=OWNER)
                assert ask("/runs/late")[0] == 200
            assert ask("/store/runs/late")[1]["status"] == "completed"
            assert ask("/store/runs/late", OTHER)[0] == 404
            assert ask("/runs/late/events")[0] == 503
            assert redis.client.keys("*token*") == []
            redis.kill()
            assert ask("/store/runs/late")[0] == 503


def test_a_shared_record_with_no_attempt_is_served_and_its_id_can_be_used_again(tmp_path):
    with redis_server(tmp_path) as redis, engine(tmp_path, redis=redis.url) as url:
        fetch(f"{url}/runs/execute", {"run_id": "new"})
        [key] = redis.client.keys()
        old = {"run_id": "old", "status": "failed", "steps": []}
        redis.client.set(key[:-3] + (b"old" if isinstance(key, bytes) else "old"), json.dumps(old))
        assert fetch(f"{url}/store/runs/old") == (200, old)
        fetch(f"{url}/runs/execute", {"run_id": "old"})
        assert fetch(f"{url}/store/runs/old")[1]["attempt"] == 2
