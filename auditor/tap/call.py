"""One observed exchange: its bodies reach the observer in the form that it asked for."""

from collections.abc import Iterator
from typing import TypeVar

from auditor.http.codings import Inflater, WholeBody, inflater_for
from auditor.http.framing import Splitter
from auditor.http.limits import MAX_BURST, Budget, Lost, Share
from auditor.http.messages import Fields
from auditor.http.websocket import Messages
from auditor.model.facts import Ending
from auditor.model.traffic import MAX_BODY, Exchange, Framing

T = TypeVar("T")

#: A head up to this size counts as part of its connection, and not against the budget.
_USUAL_HEAD = 2048


def _bounded(frames: Iterator[T]) -> Iterator[T]:
    """Frames are handled on the event loop, so one read must not bring too many."""
    for count, frame in enumerate(frames):
        if count == MAX_BURST:
            raise Lost("too_large")
        yield frame


class Call:
    """Keeps the order that `Exchange` promises. A bad body ends this call and nothing else."""

    def __init__(self, exchange: Exchange, budget: Budget) -> None:
        self._exchange = exchange
        self._budget = budget
        self._request: Fields | None = None
        self._head_share: Share | None = None
        self._whole: WholeBody | None = None
        self._splitter: Splitter | None = None
        self._inflater: Inflater | None = None
        self._socket: tuple[Messages, Messages] | None = None
        #: Why it is no longer observed, if it was lost.
        self.lost = ""
        self.ended = False

    @property
    def streaming(self) -> bool:
        return self._splitter is not None or self._socket is not None

    def request_head(self, head: str, length: int, at: float) -> bool:
        """Returns whether the body is wanted."""
        if not length:
            self._exchange.request(Fields(head), b"")
            return False
        self._request = Fields(head)
        try:
            if len(head) > _USUAL_HEAD:
                # It waits for the body: as it came, in lower case, and as the target.
                self._head_share = Share(self._budget)
                self._head_share.grow(3 * len(head))
            if self._exchange.wants_request_body:
                self._gather(self._request, length)
        except Lost as lost:
            self.end("lost", at, lost.reason)
        return self._whole is not None

    def request_body(self, data: bytes, last: bool, at: float) -> None:
        if self._request is None:
            return
        try:
            body = self._whole.feed(data, last, at) if self._whole else b""
        except Lost as lost:
            self.end("lost", at, lost.reason)
            return
        if last:
            self._requested(self._request, body or b"")

    def whole_reply(self, code: int, head: bytes, body: bytes, how: Ending, at: float) -> None:
        """A reply that came in one piece, with no content coding."""
        if self.ended:
            return
        if self._request is not None:
            self._requested(self._request, b"")
        fields = Fields(head.decode("latin-1"))
        framing = self._exchange.response(code, fields, at)
        if framing == "whole" and len(body) <= MAX_BODY:
            self._exchange.body(body, at)
        elif self._expect(code, framing, fields, len(body), at):
            self.reply_body(body, True, at)
        self.end(how, at)

    def reply_head(self, code: int, head: str, length: int, at: float) -> bool:
        """Returns whether the body is wanted."""
        if self.ended:
            return False
        if self._request is not None:
            self._requested(self._request, b"")
        fields = Fields(head)
        return self._expect(code, self._exchange.response(code, fields, at), fields, length, at)

    def _expect(self, code: int, framing: Framing, fields: Fields, length: int, at: float) -> bool:
        try:
            if code == 101:
                if framing == "websocket":
                    self._open_socket(fields.get("sec-websocket-extensions") or "")
            elif framing == "whole":
                self._gather(fields, length)
            elif framing == "sse" or framing == "records":
                self._inflater = inflater_for(fields.get("content-encoding"), self._budget)
                self._splitter = Splitter(framing, self._exchange.may_matter, self._budget)
        except Lost as lost:
            self.end("lost", at, lost.reason)
        return self._whole is not None or self.streaming

    def reply_body(self, data: bytes, last: bool, at: float) -> None:
        try:
            if self._whole:
                body = self._whole.feed(data, last, at)
                if body is not None:
                    self._exchange.body(body, at)
            elif self._splitter:
                if self._inflater:
                    data = self._inflater.feed(data, at)
                if frames := self._splitter.feed(data, last):
                    for frame, event in _bounded(frames):
                        self._exchange.frame(frame, event, at)
            elif self._socket:
                server = self._socket[1]
                for message in _bounded(server.feed(data, at)):
                    self._exchange.frame(message, "", at)
                if server.closed:
                    self.end("server", at)
        except Lost as lost:
            self.end("lost", at, lost.reason)

    def client_frames(self, data: bytes, at: float) -> None:
        if self._socket is None:
            return
        client = self._socket[0]
        try:
            for message in _bounded(client.feed(data, at)):
                self._exchange.sent(message, at)
        except Lost as lost:
            self.end("lost", at, lost.reason)
        if client.closed:
            self.end("client", at)

    def held(self, until: float) -> None:
        if not self.ended:
            self._exchange.held(until)

    def end(self, how: Ending, at: float, reason: str = "") -> None:
        if not self.ended:
            self.ended, self.lost = True, reason
            self._request = self._whole = self._splitter = self._inflater = self._socket = None
            self._head_share = None
            self._exchange.end(how, at, reason)

    def _requested(self, fields: Fields, body: bytes) -> None:
        self._request = self._whole = self._head_share = None
        self._exchange.request(fields, body)

    def _gather(self, fields: Fields, length: int) -> None:
        if length > MAX_BODY:
            raise Lost("too_large")
        self._whole = WholeBody(fields.get("content-encoding"), self._budget)

    def _open_socket(self, extensions: str) -> None:
        self._socket = (
            Messages("client", extensions.lower(), lambda _: True, self._budget),
            Messages("server", extensions.lower(), self._exchange.may_matter, self._budget),
        )
