"""The listening port."""

import asyncio
import errno
import logging
import socket
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path

from auditor.http.limits import Budget
from auditor.relay.connection_pair import ConnectionPair
from auditor.relay.feed import Feed
from auditor.relay.host import HostRewriter
from auditor.relay.mirror import Mirror
from auditor.relay.read_buffer import ReadBuffer
from auditor.relay.sockets import raise_open_file_limit
from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.origin import Origin, explain

_log = logging.getLogger(__name__)

_BACKLOG = 4096
_CONNECT_TIMEOUT = 10.0
_PROBE_EVERY = 0.05
#: How long start-up waits to learn that the engine is down, before it assumes otherwise.
_FIRST_PROBE = 0.1
_LOG_EVERY = 10.0
#: The most bytes of unfinished heads that wait for their `Host` to be replaced.
_HELD_HEADS = 16 * 1024 * 1024
_DRAIN_POLL = 0.02
#: How long a drain lets a new connection take to send its first request.
_FIRST_REQUEST = 1.0
#: Failures that say nothing of the engine.
_LOCAL_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Relay:
    def __init__(
        self, upstream: str, feed: Feed, *, rewrite_host: bool = False, ca_file: Path | None = None
    ) -> None:
        self._origin = Origin(upstream, ca_file)
        self._rewrites = rewrite_host or self._origin.tls is not None
        self._feed, self.status = feed, feed.status
        self._buffer = ReadBuffer()
        self._held_heads = Budget(_HELD_HEADS)
        self._pairs: set[ConnectionPair] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._probe: asyncio.Task[None] | None = None
        self._draining = False
        self._next_log = 0.0

    async def bind(self, address: HostPort) -> HostPort:
        """Take the port, and return its address. It refuses connections until `start`."""
        raise_open_file_limit()
        self._address = address
        with self._listening():
            self._server = await self._bind(address)
        self._address = HostPort(address.host, self._server.sockets[0].getsockname()[1])
        return self._address

    async def start(self) -> None:
        if error := await self._unreachable(_FIRST_PROBE):
            self._report(error)
            self._probe = self._spawn(self._open_when_reachable())
        else:
            with self._listening():
                await self._server.start_serving()
        self.status.ready = True
        self._feed.flush()

    async def drain(self, timeout: float) -> None:
        """Stop accepting, close each connection once it is idle, and reset what is left."""
        loop = asyncio.get_running_loop()
        began, self._draining, self.status.ready = loop.time(), True, False
        if self._probe:
            self._probe.cancel()
        self._server.close()
        while True:
            await asyncio.sleep(_DRAIN_POLL)
            waited = loop.time() - began
            for pair in list(self._pairs):
                pair.closing = True
                turns = pair.mirror.turns
                if turns.idle and (turns.sent or waited >= min(_FIRST_REQUEST, timeout)):
                    pair.close()
            if not self._pairs or waited >= timeout:
                break
        for task in self._tasks:
            task.cancel()
        for pair in list(self._pairs):
            pair.cut()
        await asyncio.sleep(0)

    async def _bind(self, address: HostPort) -> asyncio.Server:
        """Hold the port. It refuses connections until it is told to serve."""
        server = await asyncio.get_running_loop().create_server(
            self._accept, *address, backlog=_BACKLOG, start_serving=False
        )
        for sock in server.sockets:
            # Clients inherit this. The engine can no longer notice one that has vanished.
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return server

    @contextmanager
    def _listening(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(f"cannot listen on {self._address}: {explain(error)}") from None

    def _accept(self) -> asyncio.BaseProtocol:
        host = HostRewriter(self._origin.authority, self._held_heads) if self._rewrites else None
        mirror = Mirror(self._feed)
        return ConnectionPair(mirror, self._buffer, host, self._opened, self._closed).client

    def _opened(self, pair: ConnectionPair) -> None:
        self._pairs.add(pair)
        self.status.connections += 1
        self.status.open_connections = len(self._pairs)
        self._spawn(self._connect(pair))

    def _closed(self, pair: ConnectionPair) -> None:
        self._pairs.discard(pair)
        self.status.open_connections = len(self._pairs)

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _connect(self, pair: ConnectionPair) -> None:
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                await self._origin.connect(lambda: pair.upstream)
        except OSError as error:
            self.status.upstream_errors += 1
            self._report(error)
            pair.client.reset()
            if not self._draining and (self._probe is None or self._probe.done()):
                self._probe = self._spawn(self._refuse_while_unreachable())

    async def _unreachable(self, timeout: float) -> OSError | None:
        """Why the engine's port cannot be reached, if that is certain. A slow engine is up."""
        try:
            async with asyncio.timeout(timeout):
                await self._origin.probe()
        except TimeoutError:
            return None
        except OSError as error:
            return None if error.errno in _LOCAL_ERRORS else error
        return None

    async def _refuse_while_unreachable(self) -> None:
        """An ingress retries a refused connection elsewhere, but not always one that is reset."""
        if await self._unreachable(_CONNECT_TIMEOUT):
            self._server.close()
            await self._open_when_reachable()

    async def _open_when_reachable(self) -> None:
        while True:
            try:
                if not self._server.sockets:
                    self._server = await self._bind(self._address)
                await asyncio.sleep(_PROBE_EVERY)
                if not await self._unreachable(_CONNECT_TIMEOUT):
                    await self._server.start_serving()
                    _log.info("the engine at %s is reachable", self._origin.address)
                    return
            except OSError as error:
                self._server.close()
                self._warn(f"cannot listen on {self._address}: {explain(error)}")
                await asyncio.sleep(_PROBE_EVERY)

    def _report(self, error: OSError) -> None:
        self._warn(f"the engine at {self._origin.address} is unreachable: {explain(error)}")

    def _warn(self, message: str) -> None:
        now = time.monotonic()
        if now >= self._next_log:
            self._next_log = now + _LOG_EVERY
            _log.warning("%s", message)
