"""Reaching Redis: each call is a script, with one MessagePack argument and one such reply."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from importlib.resources import files
from typing import Any, Generic, TypeVar

import msgspec
from redis import exceptions
from redis.asyncio import RedisCluster

from auditor.ledger.base import LedgerError
from auditor.ledger.newer import UNKNOWN_FORM
from auditor.ledger.redis.servers import Client, Servers
from auditor.ledger.redis.url import RedisUrl

#: How long Redis may take to accept a connection or to answer, in seconds.
TIMEOUT = 2.0

#: What may hold a password in an error: the settings of a sentinel's client, and the arguments
#: that a server repeats when it does not know a command.
_QUOTED = re.compile(r"<redis\..*?> - |, with args beginning with.*", re.DOTALL)
_UNREACHABLE = (
    OSError,
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
)

T = TypeVar("T")
#: The keys that a script is given, and its argument.
Call = tuple[Sequence[bytes], object]


class Script(Generic[T]):
    """Files of Lua, joined, and the type of what they return."""

    def __init__(self, *names: str, returns: type[T]) -> None:
        folder = files(__package__) / "scripts"
        self.text = "".join((folder / f"{name}.lua").read_text() for name in names)
        self.sha = hashlib.sha1(self.text.encode(), usedforsecurity=False).hexdigest()
        self.decode = msgspec.msgpack.Decoder(returns).decode


class Connection:
    """It connects on first use, and again after any failure."""

    def __init__(self, url: RedisUrl) -> None:
        self._url = url
        self.shown = url.shown
        self._servers = Servers(url, TIMEOUT)
        self._connecting = asyncio.Lock()

    async def is_cluster(self) -> bool:
        async with self._reaching() as client:
            return isinstance(client, RedisCluster)

    async def run(self, script: Script[T], calls: Sequence[Call]) -> list[T]:
        """Make the calls in one round trip to each node."""
        requests = [(len(keys), *keys, msgspec.msgpack.encode(data)) for keys, data in calls]
        async with self._reaching() as client:
            replies = await _pipelined(client, [("EVALSHA", script.sha, *r) for r in requests])
            # A server that is new or has restarted learns the script from EVAL.
            unknown = [i for i, r in enumerate(replies) if isinstance(r, exceptions.NoScriptError)]
            if unknown:
                commands = [("EVAL", script.text, *requests[i]) for i in unknown]
                for i, reply in zip(unknown, await _pipelined(client, commands), strict=True):
                    replies[i] = reply
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            return [script.decode(reply) for reply in replies]

    async def close(self) -> None:
        await self._servers.close()

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Around the decoding of the records in a reply."""
        try:
            yield
        except msgspec.ValidationError:
            raise LedgerError("other", f"ledger {self.shown}: {UNKNOWN_FORM}") from None
        except msgspec.DecodeError as error:
            raise self._translated(error) from None

    @asynccontextmanager
    async def _reaching(self) -> AsyncIterator[Client]:
        try:
            # A Cluster's client asks one node after another, each with its own timeout.
            async with asyncio.timeout(4 * TIMEOUT):
                async with self._connecting:
                    client = await self._servers.client()
                yield client
        except (*_UNREACHABLE, exceptions.RedisError, msgspec.DecodeError) as error:
            failure = self._translated(error)
            if failure.reason not in ("full", "corrupt"):
                await self._servers.look_again()
            raise failure from None

    def _translated(self, error: Exception) -> LedgerError:
        text = str(error) or "no answer in time"
        # By text, since Redis 6 gives all errors from inside a script the same code.
        if "'maxmemory'" in text or "MISCONF" in text:
            reason = "full"
        elif isinstance(error, msgspec.DecodeError) or "WRONGTYPE" in text:
            reason = "corrupt"
        elif "read only replica" in text:
            reason, text = "unreachable", "the server is a read-only replica, not the primary"
        else:
            reason = "unreachable" if isinstance(error, _UNREACHABLE) else "other"
        for login in self._url.login, self._url.sentinel_login:
            if "password" in login:
                text = text.replace(login["password"], "...")
        return LedgerError(reason, f"ledger {self.shown}: {_QUOTED.sub('', text)}")


async def _pipelined(client: Client, commands: list[tuple[Any, ...]]) -> list[Any]:
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    # Errors are returned: a raised one would quote its command, and with it the facts.
    return await pipeline.execute(raise_on_error=False)
