"""A store in Redis: a string, a hash or a JSON value at one key."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster

from auditor.model.facts import RunKey
from auditor.model.source import Fetched
from auditor.model.store_spec import RedisRead
from auditor.model.template import MissingPart, fill, values_of
from auditor.model.traffic import MAX_BODY
from auditor.store.idle_timer import IdleTimer
from auditor.store.record_size import LARGE, RecordSize, TooLarge
from auditor.util.errors import UsageError
from auditor.util.text import redacted

_CONNECTIONS = 8


def _value(data: bytes, size: RecordSize) -> Any:
    """JSON if it is an object, an array or a quoted string; else the text, such as a status."""
    size.add(len(data))
    if data.lstrip()[:1] in (b"{", b"[", b'"'):
        return size.loads(data)
    return data.decode(errors="replace")


def _field(data: bytes, size: RecordSize) -> Any:
    try:
        return _value(data, size)
    except ValueError:
        return data.decode(errors="replace")


def _unreadable(reason: str, detail: str) -> Fetched:
    return Fetched("unreadable", reason=reason, detail=detail)


class RedisSource:
    local = False
    most_at_once = _CONNECTIONS

    def __init__(self, url: str, spec: RedisRead, timeout: float, ca_file: Path | None) -> None:
        scheme, _, rest = url.partition("://")
        self._url = f"{scheme.lower()}://{rest}"
        self._options: dict[str, Any] = {"protocol": 2}
        if ca_file and scheme.lower() == "rediss":
            self._options["ssl_ca_certs"] = str(ca_file)
        try:
            pool = BlockingConnectionPool.from_url(
                self._url, max_connections=_CONNECTIONS, **self._options
            )
            pool.connection_class(**pool.connection_kwargs)  # not opened: it tries the options
        except (ValueError, TypeError, exceptions.RedisError):
            raise UsageError(f"--store: {redacted(url)!r} is not a Redis URL") from None
        self._node = Redis.from_pool(pool)
        self._client: Any = self._node
        self._template, self._timeout = spec.key, timeout
        #: The type that the last key had, which spares asking for each one's.
        self._type = b"string"
        self._can_measure = True
        self._one_large = asyncio.Lock()
        self._idle = IdleTimer(self._rest)
        self._resting: asyncio.Task[None] | None = None

    async def fetch(self, key: RunKey, borrowed: Mapping[str, str]) -> Fetched:
        size = RecordSize()
        try:
            with self._idle:
                async with asyncio.timeout(self._timeout):
                    if self._resting and not self._resting.done():
                        await asyncio.wait([self._resting])
                    fetched = await self._read(fill(self._template, values_of(key)), size)
            fetched.size = size.read
            return fetched
        except TooLarge:
            return size.refusal
        except MissingPart as missing:
            return missing.fetched
        except (exceptions.AuthenticationError, exceptions.NoPermissionError):
            return Fetched("denied", reason="denied", detail="Redis refused the credentials")
        except (TimeoutError, exceptions.TimeoutError):
            return _unreadable("timeout", "no answer in time")
        except exceptions.ResponseError:
            return _unreadable("query_failed", "Redis refused the command")
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError):
            return _unreadable("unreachable", "cannot reach Redis")
        except ValueError:
            return _unreadable("malformed", "the value is not valid JSON")

    async def _read(self, name: str, size: RecordSize) -> Fetched:
        try:
            return await self._read_if_it_fits(name, size)
        except (exceptions.MovedError, exceptions.AskError):
            if self._client is self._node:  # it is one node of a Cluster
                self._client = RedisCluster.from_url(self._url, **self._options)
            return await self._read_if_it_fits(name, size)

    async def _read_if_it_fits(self, name: str, size: RecordSize) -> Fetched:
        """The client takes a whole reply into memory, so the value is measured first."""
        stored = 0
        if self._can_measure:
            try:
                stored = await self._client.memory_usage(name, samples=0) or 0
            except exceptions.ResponseError as error:
                refused = isinstance(error, exceptions.NoPermissionError)
                if not refused and "unknown" not in str(error).lower():
                    raise
                self._can_measure = False
        if stored > 2 * MAX_BODY:  # Redis may have allocated twice what a value needs.
            raise TooLarge
        if stored <= LARGE:
            return await self._read_any_type(name, size)
        async with self._one_large:
            return await self._read_any_type(name, size)

    async def _read_any_type(self, name: str, size: RecordSize) -> Fetched:
        try:
            return await self._get(name, self._type, size)
        except exceptions.ResponseError:
            kind = await self._client.type(name)
        if kind not in (b"string", b"hash", b"ReJSON-RL", b"none"):
            return _unreadable("malformed", "the key holds no string, hash or JSON value")
        self._type = b"string" if kind == b"none" else kind
        return await self._get(name, self._type, size)

    async def _get(self, name: str, kind: bytes, size: RecordSize) -> Fetched:
        if kind == b"hash":
            fields = await self._client.hgetall(name)
            record = {
                field.decode(errors="replace"): _field(v, size) for field, v in fields.items()
            }
            return Fetched("found", record) if fields else Fetched("absent")
        data = await self._client.execute_command("GET" if kind == b"string" else "JSON.GET", name)
        if data is None:
            return Fetched("absent")
        if len(data) > MAX_BODY:
            size.add(len(data))
            raise TooLarge
        return Fetched("found", _value(data, size))

    def _rest(self) -> None:
        self._resting = asyncio.create_task(self._disconnect())

    async def _disconnect(self) -> None:
        """Either client connects again at its next command."""
        with suppress(exceptions.RedisError, OSError):
            await self._node.aclose()
            await self._client.aclose()

    async def close(self) -> None:
        self._idle.cancel()
        await self._disconnect()
