"""A store that several engines share: each keeps its own runs, and copies them to Redis."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from hashlib import sha256

import msgspec
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

from auditor.tools.engine.run_store import Record, RunStore, Unavailable
from auditor.util.errors import UsageError
from auditor.util.text import redacted

#: In seconds: how long a copy is kept, and how long Redis may take to answer.
LIFETIME, TIMEOUT = 3600, 2


def _key(tenant: str, run_id: str) -> str:
    """A tenant is named by its token, so only a hash of it goes to Redis."""
    return f"auditor-engine:{sha256(tenant.encode()).hexdigest()[:16]}:{run_id}"


class SharedStore(RunStore):
    def __init__(self, redis: Redis) -> None:
        super().__init__()
        self._redis = redis
        self._unsent: dict[str, Record] = {}
        self._changed = asyncio.Event()
        self._sending = asyncio.Lock()

    def save(self, tenant: str, record: Record) -> None:
        super().save(tenant, record)
        self._unsent[_key(tenant, record.run_id)] = record
        self._changed.set()

    def delete(self, tenant: str, run_id: str) -> None:
        super().delete(tenant, run_id)
        self._unsent.pop(_key(tenant, run_id), None)

    async def flush(self) -> None:
        async with self._sending:
            batch, pipeline = dict(self._unsent), self._redis.pipeline(transaction=False)
            for key, record in batch.items():
                pipeline.set(key, msgspec.json.encode(record), ex=LIFETIME)
            try:
                await pipeline.execute()
            except RedisError:
                raise Unavailable("the shared store cannot be written") from None
            for key, record in batch.items():
                if self._unsent.get(key) is record:
                    del self._unsent[key]

    async def load_foreign(self, tenant: str, run_id: str) -> Record | None:
        try:
            stored = await self._redis.get(_key(tenant, run_id))
        except RedisError:
            raise Unavailable("the shared store cannot be read") from None
        return msgspec.json.decode(stored, type=Record) if stored else None

    async def keep_flushed(self) -> None:
        while await self._changed.wait():
            self._changed.clear()
            try:
                await self.flush()
            except Unavailable:
                await asyncio.sleep(0.2)
                self._changed.set()


@asynccontextmanager
async def shared_store(url: str) -> AsyncIterator[RunStore]:
    try:
        pool = BlockingConnectionPool.from_url(url, timeout=TIMEOUT, socket_timeout=TIMEOUT)
    except ValueError:
        raise UsageError(f"--redis: {redacted(url)!r} is not a redis:// URL") from None
    async with Redis.from_pool(pool) as redis:
        store = SharedStore(redis)
        flusher = asyncio.create_task(store.keep_flushed())
        try:
            yield store
        finally:
            with suppress(Unavailable):
                await store.flush()
            flusher.cancel()
