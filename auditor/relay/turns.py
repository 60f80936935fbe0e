"""Whether a connection is between exchanges, known without parsing what passes.

In HTTP/1 the two sides take turns. So it is enough to keep the head of each side's latest turn
and count its bytes, and to parse those heads on the rare occasions when someone asks.
"""

from auditor.http.limits import Lost
from auditor.http.messages import CHUNKED, parse_reply, parse_request

#: The most that is kept of a head. A turn with a longer one is never known to be over.
_MAX_HEAD = 16 * 1024
_HEAD_END = b"\r\n\r\n"
_REQUEST_LINE_END = b" HTTP/1.1\r\n"
_MOST_INTERIM = 4
_LAST_CHUNK = b"\n0\r\n\r\n"


def _head_in(data: bytes) -> bytes:
    end = data.find(_HEAD_END, 0, _MAX_HEAD)
    return data[: end + 4 if end >= 0 else _MAX_HEAD]


class Turns:
    __slots__ = (
        *("_asked", "_foreign", "_pipelined", "_received"),
        *("_reply", "_request", "_sent_tail", "_tail", "sent"),
    )

    def __init__(self) -> None:
        #: The two heads so far. Of the request only the first line stays once it is answered.
        self._request = self._reply = b""
        #: The bytes in each side's turn, and the request lines among the client's.
        self.sent = self._received = self._asked = 0
        #: Enough of each side's last bytes to find a marker that two reads share.
        self._sent_tail = self._tail = b""
        #: The sides no longer take turns, or no longer speak HTTP/1.
        self._pipelined = self._foreign = False

    def client_data(self, data: bytes) -> None:
        if self._foreign:
            return
        lines = data.count(_REQUEST_LINE_END)
        if self._received or not self.sent:
            self._request, self._reply, self._sent_tail = _head_in(data), b"", data[-10:]
            self.sent, self._received, self._asked = len(data), 0, lines
        else:
            if not self._request.endswith(_HEAD_END):
                self._request = _head_in(self._request + data[:_MAX_HEAD])
            lines += _REQUEST_LINE_END in self._sent_tail + data[:10]
            self._sent_tail = (self._sent_tail + data[-10:])[-10:]
            self.sent, self._asked = self.sent + len(data), self._asked + lines
        if lines and self._asked > 1 and self.sent > len(self._request) + self._request_length():
            self._pipelined = True

    def server_data(self, data: bytes) -> None:
        if self._foreign:
            return
        if not self._reply.endswith(_HEAD_END) and len(self._reply) < _MAX_HEAD:
            data = self._read_head(data)
        self._received += len(data)
        self._tail = data[-6:] if len(data) >= 6 else (self._tail + data)[-6:]

    @property
    def idle(self) -> bool:
        """Whether it is certain that no exchange is under way."""
        if self._pipelined or self._foreign:
            return False
        if not self.sent:
            return not self._received
        length = self._reply_length()
        if length == CHUNKED:
            return self._tail == _LAST_CHUNK
        return length is not None and self._received == len(self._reply) + length

    @property
    def awaiting_reply(self) -> bool:
        """Whether a request is out, and its reply has not begun."""
        return self._request.endswith(_HEAD_END)

    @property
    def request_line(self) -> bytes:
        """That of the exchange which the latest bytes belong to; empty if that is not known."""
        return b"" if self._pipelined else self._first_line()

    def request_body(self, last: int) -> int:
        """The length of the request's body, if the client's last bytes were all inside it."""
        return self._inside(self._request_length(), self.sent - len(self._request), last)

    def reply_body(self, last: int) -> int:
        """The same for the reply."""
        return self._inside(self._reply_length() or 0, self._received - len(self._reply), last)

    def _inside(self, length: int, passed: int, last: int) -> int:
        return length if last <= passed <= length and not (self._pipelined or self._foreign) else 0

    def _read_head(self, data: bytes) -> bytes:
        """Returns what is left of `data` after any interim replies, which are no turn."""
        head = _head_in(self._reply + data)
        for _ in range(_MOST_INTERIM):
            if head[9:10] != b"1" or head[9:12] == b"101" or not head.endswith(_HEAD_END):
                break
            data, self._reply, self._received = (self._reply + data)[len(head) :], b"", 0
            head = _head_in(data)
        self._reply = head
        if head[:7] != b"HTTP/1."[: len(head)]:
            self._foreign, self._request = True, b""
        elif head[9:10] not in (b"", b"1") or head[9:12] == b"101":
            self._foreign, self._request = head[9:12] == b"101", self._first_line()
            self._sent_tail = b""
        return data

    def _first_line(self) -> bytes:
        return self._request[: self._request.find(b"\n") + 1]

    def _request_length(self) -> int:
        try:
            whole = self._request.endswith(_HEAD_END)
            return parse_request(self._request.decode("latin-1"))[2] if whole else 0
        except Lost:
            return 0

    def _reply_length(self) -> int | None:
        if not self._reply.endswith(_HEAD_END):
            return None
        try:
            method = parse_request(self._request.decode("latin-1"))[0]
            code, length = parse_reply(self._reply.decode("latin-1"), method)
        except Lost:
            return None
        return None if code < 200 or method == "CONNECT" else length
