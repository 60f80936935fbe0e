"""One connection: pairs requests with replies, and decides who ended each exchange."""

import re

from auditor.http.limits import MAX_HEAD, MAX_PIPELINE, Buffer, Lost
from auditor.http.messages import (
    UNTIL_CLOSE,
    Fields,
    MessageReader,
    parse_reply,
    parse_request,
    plain_reply,
    plain_request,
)
from auditor.model.facts import Ending
from auditor.tap.call import Call
from auditor.tap.tap_state import TapState

#: While shedding, a stream that brings more than this in one read is let go.
_FLOOD = 64 * 1024
#: Their replies are not sized as their heads say.
_ODD_METHODS = ("HEAD", "CONNECT")
_OPENING = 32
_HTTP_OPENING = re.compile(rb"[\r\n]*[A-Z-]+ +(?:[/*]|https?:)")
#: Connections lost for these reasons carry nothing that a profile could have matched.
_HARMLESS = ("not_http", "upgrade")


class Tap:
    """Is told what each side sent and how it left. No method raises."""

    def __init__(self, shared: TapState) -> None:
        self._shared = shared
        self._requests = MessageReader(self._request_head, self._request_body, shared.budget)
        self._replies = MessageReader(self._reply_head, self._reply_body, shared.budget)
        #: The method and call of each request whose reply is not complete, oldest first.
        self._pending: list[tuple[str, Call | None]] = []
        self._sending: Call | None = None
        self._receiving: Call | None = None
        self._at = self._began = self._held_until = 0.0
        self._opening = b""
        #: The head of the latest request, until it is answered: a 429 is about its credentials.
        self._asking = Buffer(shared.budget, MAX_HEAD)
        self._upgraded = self._spoke_unasked = self._client_done = self._over = False
        #: Why the connection is no longer followed.
        self._lost = ""
        #: Whether a request was ever seen.
        self._used = False

    def client_data(self, data: bytes, at: float) -> None:
        try:
            if self._lost:
                self._moved(at)
                return
            self._at = at
            if self._requests.between and not self._over and self._whole_request(data, at):
                return
            if not self._requests.held.size:
                self._began = at
            if not self._used:
                self._opening = (self._opening + data[:_OPENING])[:_OPENING]
            self._requests.feed(data)
        except Exception as error:
            self._abandon(error, at)

    def server_data(self, data: bytes, at: float) -> None:
        try:
            if self._lost:
                self._moved(at)
                return
            self._at = at
            if self._replies.between and (plain := plain_reply(data, 0, MAX_HEAD)):
                end, length, pending = plain.end(), int(plain[2]), self._pending
                if end + length == len(data) and pending and pending[0][0] not in _ODD_METHODS:
                    code = int(plain[1])
                    if self._asking.size:
                        self._answered(code, data[:end].decode("latin-1"))
                    if call := pending[0][1]:
                        how: Ending = "client" if self._client_done else "server"
                        call.whole_reply(code, data[:end], data[end:], how, at)
                        if call.lost == "shed":
                            self._shared.blind("shed", at)
                    del pending[0]
                    return
            if not self._over:
                self._replies.feed(data)
        except Exception as error:
            self._abandon(error, at)

    def client_skipped(self, size: int, at: float) -> None:
        """So many bytes of a body that is too large to audit have passed."""
        self._skip(self._requests, self._sending, size, at)

    def server_skipped(self, size: int, at: float) -> None:
        if not self._over:
            self._skip(self._replies, self._receiving, size, at)

    def held(self, until: float, at: float) -> None:
        """The client reads slowly, so until this time the engine's bytes may be seen late."""
        self._held_until = until
        try:
            for _, call in self._pending:
                if call:
                    call.held(until)
        except Exception as error:
            self._abandon(error, at)

    def client_eof(self, at: float) -> None:
        """The client will send no more: it has left, or it half-closed and still listens.

        The two look the same. A client that half-closes does so with its request, so a reply
        still to come is observed, while a stream that has begun was left. Either way the server
        may now end the exchange just because of this, so it is not held to have ended it.
        """
        self._client_done = True
        if self._receiving and self._receiving.streaming:
            self._finish(self._receiving, "client", at)

    def server_eof(self, at: float) -> None:
        if self._replies.ends_by_close and not (self._upgraded or self._lost or self._over):
            self._at = at
            try:
                self._reply_body(b"", True)
            except Exception as error:
                self._abandon(error, at)
        self.close("break", at)

    def close(self, how: Ending, at: float, reason: str = "") -> None:
        """No more replies will come, so every open exchange ends this way."""
        if self._requests.held.size and not (self._used or _HTTP_OPENING.match(self._opening)):
            self._abandon(Lost("not_http"), at)
        self._over = True
        self._end_all("client" if self._client_done else how, at, reason)

    def _skip(self, reader: MessageReader, call: Call | None, size: int, at: float) -> None:
        try:
            if self._lost:
                self._moved(at)
                return
            self._at = at
            if call and reader.copying:
                call.end("lost", at, "too_large")
            reader.copying = False
            reader.skip(size)
        except Exception as error:
            self._abandon(error, at)

    def _whole_request(self, data: bytes, at: float) -> bool:
        """Take one request in the usual form, if that is exactly what `data` is."""
        plain = plain_request(data, 0, MAX_HEAD)
        if not plain:
            return False
        verb, target, digits = plain.groups()
        method, end, length = verb.decode(), plain.end(), int(digits) if digits else 0
        if end + length != len(data):
            return False
        if self._shared.minds_quotas:
            self._keep_head(data[:end])
        if call := self._begin(method, target.decode(), at):
            call.request_head(data[:end].decode("latin-1"), length, at)
            if length:
                call.request_body(data[end:], True, at)
        return True

    def _begin(self, method: str, target: str, began: float) -> Call | None:
        """The request's call, if it is to be observed."""
        if len(self._pending) == MAX_PIPELINE:
            raise Lost("too_large")
        if self._spoke_unasked and not self._over:
            # That may have been the reply to this request, so no later pairing is certain.
            raise Lost("malformed")
        self._used = True
        shared = self._shared
        shared.requests += 1
        exchange = shared.observer.begin(method, target, began)
        call = None if exchange is None else Call(exchange, shared.budget)
        self._pending.append((method, call))
        if call and shared.shedding:
            call.end("lost", self._at, "shed")
            return None
        if call and self._at < self._held_until:
            call.held(self._held_until)
        return call

    def _keep_head(self, head: bytes) -> None:
        self._asking.take()
        if len(head) <= self._shared.budget.left:
            self._asking.add(head)

    def _answered(self, code: int, head: str) -> None:
        if (asked := self._asking.take()) and code == 429:
            self._shared.observer.throttled(Fields(asked.decode("latin-1")), Fields(head))

    def _request_head(self, head: str) -> int:
        method, target, length = parse_request(head)
        if self._shared.minds_quotas:
            self._keep_head(head.encode("latin-1"))
        call = self._sending = self._begin(method, target, self._began)
        self._began = self._at
        self._requests.copying = call is not None and call.request_head(head, length, self._at)
        if self._over:
            self._end_all("break", self._at)
        return length

    def _request_body(self, data: bytes, last: bool) -> None:
        call, self._began = self._sending, self._at
        if call and self._upgraded:
            call.client_frames(data, self._at)
            self._check_socket(call)
        elif call:
            call.request_body(data, last, self._at)

    def _reply_head(self, head: str) -> int:
        # A server may speak unasked, as with a 408 before it closes.
        if not self._pending:
            self._spoke_unasked = True
            self._pending.append(("", None))
        method, call = self._pending[0]
        code, length = parse_reply(head, method)
        if code == 101:
            self._asking.take()
            return self._upgrade(call, head)
        if code < 200:
            return 0
        if method == "CONNECT" and code < 300:
            raise Lost("upgrade")
        self._answered(code, head)
        self._receiving = call
        self._replies.copying = call is not None and call.reply_head(code, head, length, self._at)
        if not length:
            self._reply_body(b"", True)
        return length

    def _reply_body(self, data: bytes, last: bool) -> None:
        if call := self._receiving:
            at = self._at
            if self._shared.shedding and len(data) > _FLOOD and call.streaming:
                call.end("lost", at, "shed")
            call.reply_body(data, last, at)
            if self._upgraded:
                self._check_socket(call)
            elif last:
                call.end("client" if self._client_done else "server", at)
            if call.lost == "shed":
                # Nothing is known of this reply, not even which runs it tells of.
                self._shared.blind("shed", at)
        if last:
            self._receiving = None
            del self._pending[0]

    def _upgrade(self, call: Call | None, head: str) -> int:
        protocol = (Fields(head).get("upgrade") or "").lower()
        if protocol.startswith("h2"):
            raise Lost("http2")
        if not call or protocol != "websocket" or not call.reply_head(101, head, 0, self._at):
            raise Lost((call and call.lost) or "upgrade")
        self._upgraded = self._replies.copying = True
        self._sending = self._receiving = call
        self._requests.tunnel()
        return UNTIL_CLOSE

    def _check_socket(self, call: Call) -> None:
        # A WebSocket may go on to carry any run, so losing it is losing the connection.
        if call.lost:
            raise Lost(call.lost)

    def _moved(self, at: float) -> None:
        if self._lost not in _HARMLESS:
            self._shared.blind(self._lost, at)

    def _abandon(self, error: Exception, at: float) -> None:
        if not isinstance(error, Lost):
            self._shared.fault(error)
        if self._lost:
            return
        self._lost = self._reason(error)
        self._end_all("lost", at, self._lost)
        try:
            self._shared.observer.unobserved(self._lost)
            self._moved(at)
        except Exception as another:
            self._shared.fault(another)

    def _reason(self, error: Exception) -> str:
        if not isinstance(error, Lost):
            return "error"
        if self._used:
            return error.reason
        if self._opening.startswith(b"\x16"):
            return "tls"
        if self._opening.startswith(b"PRI * HTTP/2"):
            return "http2"
        return error.reason if _HTTP_OPENING.match(self._opening) else "not_http"

    def _end_all(self, how: Ending, at: float, reason: str = "") -> None:
        pending, self._pending = self._pending, []
        self._sending = self._receiving = None
        self._asking.take()
        self._requests.held.take()
        self._replies.held.take()
        for _, call in pending:
            if call:
                self._finish(call, how, at, reason if how == "lost" else "")

    def _finish(self, call: Call, how: Ending, at: float, reason: str = "") -> None:
        try:
            call.end(how, at, reason)
        except Exception as error:
            self._abandon(error, at)
