"""One client connection and its upstream connection."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import cast

from auditor.model import byte_records
from auditor.relay import sockets
from auditor.relay.backpressure import BackPressure
from auditor.relay.host import HostRewriter
from auditor.relay.mirror import Mirror
from auditor.relay.read_buffer import ReadBuffer

#: How long a reset waits behind earlier bytes that the peer has stopped reading, in seconds.
_RESET_PATIENCE = 10.0
_RESET_POLL = 0.02
#: A socket's peer is paused once this many bytes wait for it. Small writes stay below it.
_HIGH_WATER = 4096


class _Side(asyncio.BufferedProtocol):
    """One of the two connections. What it receives is written to its peer."""

    peer: "_Side"

    def __init__(self, pair: "ConnectionPair") -> None:
        self._pair, self._buffer, self._mirror = pair, pair.buffer, pair.mirror
        self.transport: asyncio.Transport | None = None
        self.write: Callable[[bytes], None] = self._refuse
        self.encrypted = False
        #: Whether it will send no more.
        self.finished = False
        self._congested = self._resetting = False

    def _ended(self, *, cleanly: bool) -> None:
        """Tell the mirror."""
        raise NotImplementedError

    def _pass_on(self, data: bytes) -> None:
        raise NotImplementedError

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer.view

    def buffer_updated(self, nbytes: int) -> None:
        self._pass_on(self._buffer.view[:nbytes].tobytes())

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.write = self.transport.write
        self.encrypted = not self.transport.can_write_eof()
        self.transport.set_write_buffer_limits(_HIGH_WATER)

    def pause_writing(self) -> None:
        self._buffer.stalled(not self._congested)
        self._congested = True
        if self.peer.transport and not self.peer.finished:
            self.peer.transport.pause_reading()

    def resume_writing(self) -> None:
        self._buffer.stalled(-self._congested)
        self._congested = False
        self.peer.read_on()

    def read_on(self) -> None:
        if self.transport and not self.finished and not self.peer._congested:
            self.transport.resume_reading()

    def eof_received(self) -> bool:
        assert self.transport
        if sockets.was_reset(self.transport):
            self._broke()
            return False
        self._pass_eof()
        return not self.encrypted

    def connection_lost(self, exc: Exception | None) -> None:
        assert self.transport
        if exc and not self.finished and not self.encrypted:
            for data in sockets.unread(self.transport):
                self._pass_on(data)
            # This error means that a clean end came first, and the reset only answered a write.
            if isinstance(exc, BrokenPipeError):
                self._pass_eof()
        # uvloop raises on any use of a closed transport.
        self.transport, self.write = None, self._refuse
        if exc:
            self._broke()
        elif self.encrypted and not self.finished:
            # Many servers end TLS without saying so, and uvloop then reports no EOF.
            self._pass_eof()
        self.resume_writing()
        self._pair.side_closed()

    def close(self) -> None:
        """Close once all that was written has gone."""
        self.write = self._refuse
        if self.transport and not (self._resetting or self.transport.is_closing()):
            self.transport.close()

    def send_eof(self) -> None:
        if self.transport and not self.transport.is_closing():
            try:
                self.transport.write_eof()
            except OSError:
                self.transport.abort()
                self._broke()

    def reset(self) -> None:
        """Reset once all that was written has arrived, as it had for the relay."""
        if self.transport and not self._resetting:
            self._resetting = True
            self._reset_when_sent(0, 0.0)

    def _reset_when_sent(self, before: int, stalled: float) -> None:
        if self.transport is None:
            return
        left = sockets.unsent(self.transport)
        if not left or stalled > _RESET_PATIENCE:
            sockets.reset(self.transport)
            return
        stalled = stalled + _RESET_POLL if left == before else 0.0
        asyncio.get_running_loop().call_later(_RESET_POLL, self._reset_when_sent, left, stalled)

    def _refuse(self, data: bytes) -> None:
        """Writing to a connection that is gone earns a reset, as it would without the relay."""
        self.peer.reset()

    def _pass_eof(self) -> None:
        self.finished = True
        self._ended(cleanly=True)
        if self.peer.finished:
            self._pair.close()
        else:
            self.peer.send_eof()

    def _broke(self) -> None:
        self.finished = True
        self._ended(cleanly=False)
        self.peer.reset()


class _Client(_Side):
    def __init__(self, pair: "ConnectionPair", rewriter: HostRewriter | None) -> None:
        super().__init__(pair)
        self._rewriter = rewriter
        #: What it sent before the engine was reached: one read at most. None from then on.
        self._early: bytes | None = b""
        self._pressure: BackPressure | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._pair.opened(self._pair)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._pressure:
            self._pressure.stop()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._pressure = self._pressure or BackPressure(self._held)
        self._pressure.pause()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._pressure:
            self._pressure.resume()

    def _held(self, seconds: float) -> None:
        self._mirror.held(seconds, monotonic())

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer.view if self._early is None else self._buffer.small

    def _pass_on(self, data: bytes) -> None:
        if self._early is not None:
            # Not in `connection_made`, where uvloop ignores a pause.
            assert self.transport
            self.transport.pause_reading()
            self._early += data
            return
        at = monotonic()
        self.peer.write(self._rewriter.feed(data) if self._rewriter else data)
        self._mirror.client_data(data, at)
        if self._rewriter and len(data) > _HIGH_WATER and self.transport:
            # libuv reads a busy socket 32 times running, which is too long with parsing.
            self.transport.pause_reading()
            asyncio.get_running_loop().call_soon(self.read_on)

    def catch_up(self) -> None:
        """The engine was reached, so pass on what the client has done meanwhile."""
        early, self._early = self._early, None
        if self.transport is None:
            self.peer.reset()
            return
        self.read_on()
        if early:
            self._pass_on(early)
        if self.finished:
            self.peer.send_eof()

    def _ended(self, *, cleanly: bool) -> None:
        if self._rewriter and (rest := self._rewriter.flush()):
            self.peer.write(rest)
        kind = byte_records.CLIENT_EOF if cleanly else byte_records.CLIENT_RESET
        self._mirror.ended(kind, monotonic())


class _Upstream(_Side):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self.encrypted:
            sockets.stop_reading_ahead(transport)
        self._pair.client.catch_up()

    def _pass_on(self, data: bytes) -> None:
        at = monotonic()
        self.peer.write(data)
        self._mirror.server_data(data, at)
        if self._pair.closing and self._mirror.turns.idle:
            self._pair.close()

    def send_eof(self) -> None:
        if not self.encrypted:
            super().send_eof()
        elif self._mirror.turns.awaiting_reply:
            # TLS has no half-close, so the end waits for the reply.
            self._pair.closing = True
        else:
            self._pair.close()

    def _ended(self, *, cleanly: bool) -> None:
        kind = byte_records.SERVER_EOF if cleanly else byte_records.SERVER_RESET
        self._mirror.ended(kind, monotonic())


class ConnectionPair:
    """`opened` is called when the client has connected, and `closed` when both sides are gone."""

    def __init__(
        self,
        mirror: Mirror,
        buffer: ReadBuffer,
        rewriter: HostRewriter | None,
        opened: Callable[["ConnectionPair"], None],
        closed: Callable[["ConnectionPair"], None],
    ) -> None:
        self.mirror, self.buffer, self.opened, self._closed = mirror, buffer, opened, closed
        self.client, self.upstream = _Client(self, rewriter), _Upstream(self)
        self.client.peer, self.upstream.peer = self.upstream, self.client
        #: Whether to close as soon as no exchange is under way.
        self.closing = False

    def close(self) -> None:
        self.client.close()
        self.upstream.close()

    def cut(self) -> None:
        """Reset both sides now, because the proxy is stopping."""
        self.mirror.lose("shutdown", monotonic())
        for side in (self.client, self.upstream):
            if side.transport:
                sockets.reset(side.transport)

    def side_closed(self) -> None:
        if not (self.client.transport or self.upstream.transport):
            self.mirror.closed(monotonic())
            self._closed(self)
