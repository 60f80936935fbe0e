"""Reaching Redis: each call is a script, with one MessagePack argument and one such reply."""

import asyncio
import hashlib
import re
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec
from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from auditor.ledger.base import LedgerError
from auditor.util.errors import UsageError
from auditor.util.text import redacted

#: How long Redis may take to accept a connection or to answer, in seconds.
TIMEOUT = 2.0

_OPTIONS = ("db", "username", "password", "ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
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


def check_url(url: str) -> None:
    """Raise a `UsageError` for a URL that could never work. It may read certificate files."""
    try:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query))
        # An unescaped "/", "?" or "#" in a password would make its first half the host.
        valid = bool(parts.hostname and parts.port != 0 and re.fullmatch(r"/?\d*", parts.path))
        valid = valid and "@" not in parts.query and not parts.fragment
    except ValueError:
        valid = False
    if not valid or not options.get("db", "0").isdecimal():
        raise UsageError(
            f"ledger {redacted(url)!r} is not redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DB]; "
            "a password must be percent-encoded"
        )
    allowed = [name for name in _OPTIONS if parts.scheme == "rediss" or "ssl" not in name]
    if options.keys() - allowed:
        raise UsageError(f"ledger {redacted(url)!r} takes only the options {', '.join(allowed)}")
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if "ssl_ca_certs" in options:
            context.load_verify_locations(options["ssl_ca_certs"])
        if "ssl_certfile" in options:
            context.load_cert_chain(options["ssl_certfile"], options.get("ssl_keyfile"))
    except OSError as error:
        raise UsageError(f"ledger {redacted(url)!r}: a certificate: {error.strerror}") from None


class Connection:
    """It connects on first use, and again after any failure."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.shown = redacted(url)
        self._client: Redis | RedisCluster | None = None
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
        if self._client:
            await self._client.aclose()

    @asynccontextmanager
    async def _reaching(self) -> AsyncIterator[Redis | RedisCluster]:
        try:
            # A Cluster's client asks one node after another, each with its own timeout.
            async with asyncio.timeout(4 * TIMEOUT):
                async with self._connecting:
                    self._client = self._client or await self._connect()
                yield self._client
        except (*_UNREACHABLE, exceptions.RedisError, msgspec.DecodeError) as error:
            raise self._translated(error) from None

    async def _connect(self) -> Redis | RedisCluster:
        options: dict[str, Any] = {
            "protocol": 2,
            "socket_timeout": TIMEOUT,
            "socket_connect_timeout": TIMEOUT,
        }
        server: Redis = Redis.from_url(self._url, retry=Retry(NoBackoff(), 0), **options)
        try:
            # Unlike INFO, no access rule can deny HELLO.
            hello = await server.execute_command("HELLO")  # type: ignore[no-untyped-call]
        finally:
            await server.aclose()
        if hello[hello.index(b"mode") + 1] != b"cluster":
            return server
        # Its one retry is what makes it look again at who owns the slots.
        return RedisCluster.from_url(self._url, retry=Retry(NoBackoff(), 1), **options)

    def _translated(self, error: Exception) -> LedgerError:
        text = str(error) or "no answer in time"
        # By text, since Redis 6 gives all errors from inside a script the same code.
        if "'maxmemory'" in text or "MISCONF" in text:
            reason = "full"
        elif isinstance(error, msgspec.DecodeError) or "WRONGTYPE" in text:
            reason = "corrupt"
        else:
            reason = "unreachable" if isinstance(error, _UNREACHABLE) else "other"
        # A server that does not know a command repeats its arguments.
        parts = urlsplit(self._url)
        for password in unquote(parts.password or ""), dict(parse_qsl(parts.query)).get("password"):
            if password:
                text = text.replace(password, "...")
        return LedgerError(reason, f"ledger {self.shown}: {text}")


async def _pipelined(client: Redis | RedisCluster, commands: list[tuple[Any, ...]]) -> list[Any]:
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    # Errors are returned: a raised one would quote its command, and with it the facts.
    return await pipeline.execute(raise_on_error=False)
