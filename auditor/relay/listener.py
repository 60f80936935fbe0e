"""The listening port."""

import asyncio
import errno
import logging
import socket
from collections.abc import Callable, Coroutine
from pathlib import Path

from auditor.http.limits import Budget
from auditor.model.traffic import Observer
from auditor.relay.connection_pair import ConnectionPair
from auditor.relay.host import HostRewriter
from auditor.relay.sockets import raise_open_file_limit
from auditor.tap.connection import Tap, TapState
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
_DRAIN_POLL = 0.02
#: How long a drain lets a new connection take to send its first request.
_FIRST_REQUEST = 1.0
#: Failures that say nothing of the engine.
_LOCAL_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class Relay:
    def __init__(
        self,
        upstream: str,
        observer: Observer,
        clock: Callable[[], float],
        *,
        rewrite_host: bool = False,
        ca_file: Path | None = None,
    ) -> None:
        self._origin = Origin(upstream, ca_file)
        self._rewrites = rewrite_host or self._origin.tls is not None
        self._clock = clock
        self._shared = TapState(observer)
        # Apart from the taps' budget, so that auditing can never cost a request its `Host`.
        self._held_heads = Budget()
        self._pairs: set[ConnectionPair] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._probe: asyncio.Task[None] | None = None
        self._draining = False
        self._next_log = 0.0
        self.connections = 0
        self.upstream_errors = 0

    @property
    def open_connections(self) -> int:
        return len(self._pairs)

    @property
    def requests(self) -> int:
        return self._shared.requests

    @property
    def shedding(self) -> bool:
        """While true, new exchanges are reported as lost instead of being observed."""
        return self._shared.shedding

    @shedding.setter
    def shedding(self, value: bool) -> None:
        self._shared.shedding = value

    async def start(self, address: HostPort) -> HostPort:
        """Take the port, and return the address that was bound."""
        raise_open_file_limit()
        try:
            self._server = await self._bind(address)
            self._address = HostPort(address.host, self._server.sockets[0].getsockname()[1])
            if error := await self._unreachable(_FIRST_PROBE):
                self._report(error)
                self._probe = self._spawn(self._open_when_reachable())
            else:
                await self._server.start_serving()
        except OSError as error:
            raise UsageError(f"cannot listen on {address}: {explain(error)}") from None
        return self._address

    async def drain(self, timeout: float) -> None:
        """Stop accepting, close each connection once it is idle, and reset what is left."""
        loop = asyncio.get_running_loop()
        began, self._draining = loop.time(), True
        if self._probe:
            self._probe.cancel()
        self._server.close()
        while True:
            await asyncio.sleep(_DRAIN_POLL)
            waited = loop.time() - began
            for pair in list(self._pairs):
                pair.closing = True
                if pair.tap.idle and (pair.tap.used or waited >= min(_FIRST_REQUEST, timeout)):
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

    def _accept(self) -> asyncio.Protocol:
        host = HostRewriter(self._origin.authority, self._held_heads) if self._rewrites else None
        return ConnectionPair(
            Tap(self._shared), self._clock, host, self._opened, self._pairs.discard
        ).client

    def _opened(self, pair: ConnectionPair) -> None:
        self.connections += 1
        self._pairs.add(pair)
        self._spawn(self._connect(pair))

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
            self.upstream_errors += 1
            self._report(error)
            pair.client.reset()
            if not self._draining and (self._probe is None or self._probe.done()):
                self._probe = self._spawn(self._refuse_while_unreachable())

    async def _unreachable(self, timeout: float) -> OSError | None:
        """Why the engine's port cannot be reached, if that is certain. A slow engine is up."""
        try:
            async with asyncio.timeout(timeout):
                transport, _ = await asyncio.get_running_loop().create_connection(
                    asyncio.Protocol, *self._origin.address
                )
        except TimeoutError:
            return None
        except OSError as error:
            return None if error.errno in _LOCAL_ERRORS else error
        transport.close()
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
        now = self._clock()
        if now >= self._next_log:
            self._next_log = now + _LOG_EVERY
            _log.warning("%s", message)
