"""A small keep-alive HTTP/1.1 client for store reads, which are most of the auditor's work.

It follows no redirect, keeps no cookie and uses no proxy, so credentials reach one origin only.
"""

import asyncio
import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, cast

from auditor.http.codings import WholeBody
from auditor.http.limits import MAX_HEAD, Budget, Lost
from auditor.http.messages import Fields, MessageReader, parse_reply, plain_reply
from auditor.util.origin import Origin, explain

MAX_CONNECTIONS = 64
#: Some servers hold a worker for each connection. So one is closed when it has been idle for this
#: many seconds, and even a busy one is not used for longer than that many.
_IDLE_SECONDS, _LIFETIME = 0.5, 2.0
#: Past this many bytes a reply is large. Only a few large ones are received at once.
_SMALL_REPLY, _LARGE_AT_ONCE = 128 * 1024, 3
_MAX_HELD = 40 * 1024 * 1024

_SAFE_LINE = re.compile(r"[A-Z]+ [!-~]+ HTTP/1\.1\r\n")
_SAFE_FIELD = re.compile(r"[\w!#$%&'*+.^`|~-]+: [\t -~\x80-\xff]*\r\n", re.ASCII)
_FRAMING_HEADERS = frozenset(("content-length", "transfer-encoding", "connection", "upgrade"))
_UNREADABLE = {
    "too_large": "the reply is too large",
    "malformed": "the reply is not valid HTTP",
    "unknown_coding": "the reply has an unknown Content-Encoding",
    "shed": "too many large replies are arriving at once",
}


class HttpError(Exception):
    """`reason` is fit for a metric label. `detail` holds nothing from a request or a reply."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


class _Unanswered(HttpError):
    """The connection ended before any of a reply."""


class HttpReply(NamedTuple):
    code: int
    #: Decompressed.
    body: bytes
    retry_after: str | None = None


def _fields(host: str, headers: Mapping[str, str]) -> bytes | None:
    """Header lines. None if one is unsafe."""
    lines = [f"Host: {host}\r\n"]
    for name, value in headers.items():
        if name.lower() == "host":
            lines[0] = f"Host: {value}\r\n"
        elif name.lower() not in _FRAMING_HEADERS:
            lines.append(f"{name}: {value}\r\n")
    return "".join(lines).encode("latin-1") if all(map(_SAFE_FIELD.fullmatch, lines)) else None


class _LargeReplies:
    """The first few connections in line are read. The rest wait, and hold little meanwhile."""

    def __init__(self) -> None:
        self._line: list[asyncio.Transport] = []

    def join(self, transport: asyncio.Transport) -> None:
        if transport not in self._line:
            self._line.append(transport)
            if len(self._line) > _LARGE_AT_ONCE:
                transport.pause_reading()

    def leave(self, transport: asyncio.Transport) -> None:
        if transport in self._line:
            self._line.remove(transport)
            for other in (transport, *self._line[:_LARGE_AT_ONCE]):
                if not other.is_closing():
                    other.resume_reading()


class _Connection(asyncio.Protocol):
    def __init__(self, budget: Budget, large: _LargeReplies) -> None:
        self._loop = asyncio.get_running_loop()
        self._budget, self._large = budget, large
        self.retires_at = self._loop.time() + _LIFETIME
        self._reader = MessageReader(self._head, self._piece, budget)
        self._reply: asyncio.Future[HttpReply] | None = None
        self._body: WholeBody | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._method, self._code = "", 0
        self._retry_after: str | None = None
        #: When the reply is due, or the idle connection is closed; and when the timer fires.
        self._deadline = self._wakes = 0.0
        self._heard = 0
        self.reusable = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def send(self, method: str, data: bytes, deadline: float) -> asyncio.Future[HttpReply]:
        reply = self._reply = self._loop.create_future()
        self._method, self._heard = method, 0
        if not self.reusable:
            self.connection_lost(None)
            return reply
        self._expire_at(deadline)
        self._transport.write(data)
        return reply

    def rest(self) -> None:
        self._expire_at(self._loop.time() + _IDLE_SECONDS)

    def data_received(self, data: bytes) -> None:
        self._heard += len(data)
        if self._whole(data):
            return
        try:
            self._reader.feed(data)
        except Lost as lost:
            self._fail(HttpError(lost.reason, _UNREADABLE[lost.reason]))
        if self._reply is None:
            self._large.leave(self._transport)
        elif self._heard > _SMALL_REPLY:
            self._large.join(self._transport)
        # Bytes beyond the reply would be taken for the next one.
        if self._reply is None and (self._reader.held.size or not self.reusable):
            self.close()

    def eof_received(self) -> None:
        self.reusable = False
        if self._reader.ends_by_close and self._reply:
            try:
                self._piece(b"", True)
            except Lost as lost:
                self._fail(HttpError(lost.reason, _UNREADABLE[lost.reason]))

    def connection_lost(self, exc: Exception | None) -> None:
        kind = HttpError if self._heard else _Unanswered
        self._fail(kind("unreachable", "the connection ended before the reply did"))

    def close(self) -> None:
        self.reusable, self._body = False, None
        self._reader.held.take()
        if self._timer:
            self._timer.cancel()
        self._transport.abort()
        self._large.leave(self._transport)

    def _whole(self, data: bytes) -> bool:
        """Take the usual reply, which comes in one piece and leaves the connection open."""
        reply = self._reply
        if reply is None or self._body or not self._reader.between or self._method == "HEAD":
            return False
        plain = plain_reply(data, 0, MAX_HEAD)
        if not plain or plain.end() + int(plain[2]) != len(data) or b"close" in plain[0].lower():
            return False
        if (code := int(plain[1])) in (429, 503):
            return False  # Its Retry-After is wanted.
        self._reply = None
        if not reply.done():
            reply.set_result(HttpReply(code, data[plain.end() :]))
        return True

    def _head(self, head: str) -> int:
        if self._reply is None:
            raise Lost("malformed")
        self._code, length = parse_reply(head, self._method)
        if self._code < 200:
            return 0
        fields = Fields(head)
        self._retry_after = fields.get("retry-after")
        if head.startswith("HTTP/1.0") or "close" in (fields.get("connection") or "").lower():
            self.reusable = False
        self._body = WholeBody(fields.get("content-encoding"), self._budget)
        if not length:
            self._piece(b"", True)
        return length

    def _piece(self, data: bytes, last: bool) -> None:
        if self._body is None or self._reply is None:
            return
        body = self._body.feed(data, last, self._loop.time())
        if body is not None:
            if not self._reply.done():
                self._reply.set_result(HttpReply(self._code, body, self._retry_after))
            self._reply = self._body = None

    def _fail(self, error: HttpError) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(error)
        self._reply = None
        self.close()

    def _expire_at(self, deadline: float) -> None:
        """One timer serves many reads: it is moved on only when it fires too soon."""
        self._deadline = deadline
        if self._timer is None or self._wakes > deadline:
            self._wake_at(deadline)

    def _wake_at(self, when: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._wakes = when
        self._timer = self._loop.call_later(max(when - self._loop.time(), 0.001), self._wake)

    def _wake(self) -> None:
        if self._loop.time() < self._deadline:
            self._wake_at(self._deadline)
        else:
            self._fail(HttpError("timeout", "no complete reply in time"))


class HttpClient:
    def __init__(self, origin: str, *, timeout: float, ca_file: Path | None = None) -> None:
        self._origin = Origin(origin, ca_file)
        self._timeout = timeout
        self._budget, self._large = Budget(_MAX_HELD), _LargeReplies()
        self._slots = asyncio.Semaphore(MAX_CONNECTIONS)
        self._idle: list[_Connection] = []
        self._closed = False

    async def request(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, bytes]:
        """Only the reply's code and body."""
        return (await self.reply_to(method, target, headers, body))[:2]

    async def reply_to(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> HttpReply:
        """The request must be safe to send twice."""
        data = self._encode(method, target, headers, body)
        deadline = asyncio.get_running_loop().time() + self._timeout
        # Slots are given in order, so the wait for one ends by an earlier request's deadline.
        async with self._slots:
            while self._idle:
                connection = self._idle.pop()
                if connection.reusable:
                    try:
                        return await self._ask(connection, method, data, deadline)
                    except _Unanswered:
                        break  # The server closed it as the request went out.
            return await self._ask(await self._connect(deadline), method, data, deadline)

    def close(self) -> None:
        """Close idle connections now, and the others as their requests end."""
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def _encode(self, method: str, target: str, headers: Mapping[str, str], body: bytes) -> bytes:
        line = f"{method} {target} HTTP/1.1\r\n"
        fields = _fields(self._origin.authority, headers)
        if fields is None or not _SAFE_LINE.fullmatch(line):
            raise HttpError("bad_request", "the path or a header has a character that HTTP forbids")
        if body or method not in ("GET", "HEAD"):
            fields += b"Content-Length: %d\r\n" % len(body)
        return b"%b%b\r\n%b" % (line.encode(), fields, body)

    async def _connect(self, deadline: float) -> _Connection:
        try:
            async with asyncio.timeout_at(deadline):
                return await self._origin.connect(lambda: _Connection(self._budget, self._large))
        except OSError as error:
            reason = "tls" if isinstance(error, ssl.SSLError) else "unreachable"
            raise HttpError(
                "timeout" if isinstance(error, TimeoutError) else reason,
                f"cannot connect to {self._origin.address}: {explain(error)}",
            ) from None

    async def _ask(
        self, connection: _Connection, method: str, data: bytes, deadline: float
    ) -> HttpReply:
        try:
            reply = await connection.send(method, data, deadline)
        except asyncio.CancelledError:
            connection.close()
            raise
        if self._closed or asyncio.get_running_loop().time() > connection.retires_at:
            connection.close()
        elif connection.reusable:
            connection.rest()
            self._idle.append(connection)
        return reply
