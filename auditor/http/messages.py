"""Where HTTP/1.1 messages begin and end (RFC 9112), and what their heads say.

A bystander needs what parsers made for servers do not give: the offset of each head, a way past
a body without copying it, the request's method when a reply is sized, and a body after an
`Upgrade` that was declined. It must also accept whatever the two ends accept of each other.
"""

import re
from collections.abc import Callable

from auditor.http.limits import MAX_HEAD, Budget, Buffer, Lost

#: Body lengths that are not a number of bytes.
CHUNKED, UNTIL_CLOSE = -1, -2

_REQUEST_LINE = re.compile(r"([\w!#$%&'*+.^`|~-]+) +([^ \r\n]+) +HTTP/1\.\d\r?\n", re.ASCII)
_STATUS_LINE = re.compile(r"HTTP/1\.\d +(\d{3})\s", re.ASCII)
_LENGTH_FIELDS = re.compile(r"\n(?:content-length|(transfer-encoding)):([^\n]*)", re.I | re.ASCII)
_START_SO_FAR = re.compile(rb"[\w-]*(?:[ /]|\Z)")
_LINE_ENDS = re.compile(rb"[\r\n]+")
_LINE_END = re.compile(rb"\n")
_HEAD_END = re.compile(rb"\n\r?\n")
# With the line end of the chunk before it.
_CHUNK_SIZE = re.compile(rb"\r?\n?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]*)?\r?\n")

# Most messages come whole in one read, uncoded, with a plain length or no body. One match
# settles those.
_OTHER_FIELDS = rb"(?:(?!(?i:content-(?:length|encoding)|transfer-encoding):)[^\r\n].*+\n)*"
_PLAIN_LENGTH = rb"(?i:content-length): (\d{1,9})\r\n" + _OTHER_FIELDS
#: Matches a head in the usual form. The groups are method, target and body length, if any.
plain_request = re.compile(
    rb"([A-Z]+) ([!-~]+) HTTP/1\.1\r\n%b(?:%b)?\r\n" % (_OTHER_FIELDS, _PLAIN_LENGTH)
).match
#: The same for a final reply. The groups are code and body length, which a HEAD overrules.
plain_reply = re.compile(
    rb"HTTP/1\.1 (?![23]04)([2-5]\d\d) .*+\n%b%b\r\n" % (_OTHER_FIELDS, _PLAIN_LENGTH)
).match


class Fields:
    """The headers in a head, each found only when it is asked for."""

    __slots__ = ("_head", "_lower")

    def __init__(self, head: str) -> None:
        self._head = head
        self._lower = ""

    def get(self, name: str, /) -> str | None:
        if not self._lower:
            self._lower = self._head.lower()
        label = f"\n{name}:"
        start = self._lower.find(label)
        if start < 0:
            return None
        values = []
        while start >= 0:
            start += len(label)
            end = self._head.index("\n", start)
            values.append(self._head[start:end].strip(" \t\r"))
            start = self._lower.find(label, end)
        return ", ".join(values)


def _declared_length(head: str, otherwise: int) -> int:
    fields = _LENGTH_FIELDS.findall(head)
    if not fields:
        return otherwise
    if len(fields) == 1 and not fields[0][0]:
        return _number(fields[0][1])
    if codings := [value for is_coding, value in fields if is_coding]:
        return CHUNKED if codings[-1].rstrip().lower().endswith("chunked") else UNTIL_CLOSE
    length, *others = {_number(value) for _, value in fields}
    if others:
        raise Lost("malformed")
    return length


def _number(text: str) -> int:
    text = text.strip()
    if not text.isdecimal() or len(text) > 20:
        raise Lost("malformed")
    return int(text)


def parse_request(head: str) -> tuple[str, str, int]:
    """A request's method, target and body length."""
    line = _REQUEST_LINE.match(head)
    length = _declared_length(head, 0)
    if not line or length == UNTIL_CLOSE:
        raise Lost("malformed")
    return line[1], line[2], length


def parse_reply(head: str, method: str) -> tuple[int, int]:
    """The status code and body length of a reply to this method."""
    line = _STATUS_LINE.match(head)
    if not line:
        raise Lost("malformed")
    code = int(line[1])
    if code < 200 or code in (204, 304) or method == "HEAD":
        return code, 0
    return code, _declared_length(head, UNTIL_CLOSE)


class MessageReader:
    """Cuts one direction of a connection into heads and bodies. `feed` may raise `Lost`.

    `on_head` returns the length of the body. Unless that is 0, `on_body` then gets the body's
    pieces, each with whether it is the last.
    """

    def __init__(
        self,
        on_head: Callable[[str], int],
        on_body: Callable[[bytes, bool], None],
        budget: Budget,
    ) -> None:
        self._on_head, self._on_body = on_head, on_body
        self._step: Callable[[MessageReader, bytes, int], int] = MessageReader._head
        self._left = 0
        self._awaited = _HEAD_END
        #: Whether all that was fed is whole messages.
        self.between = True
        #: An unfinished head or line.
        self.held = Buffer(budget, MAX_HEAD)
        #: While false, the pieces of a body are passed over, and reported empty.
        self.copying = True
        #: During `on_head`, how many of the bytes fed so far follow the head.
        self.unread = 0

    @property
    def in_body(self) -> bool:
        return self._step is not MessageReader._head

    @property
    def ends_by_close(self) -> bool:
        return self._step is MessageReader._rest

    def feed(self, data: bytes) -> None:
        if self.held.size:
            if not self._awaited.search(self.held.data[-2:] + data):
                self._hold(data, self._awaited)
                return
            data = self.held.take(data)
        position, size = 0, len(data)
        while position < size:
            position = self._step(self, data, position)
        self.between = self._step is MessageReader._head and not self.held.size

    def skip(self, size: int) -> None:
        """Pass over bytes that were not kept, all of them inside a body of known length."""
        if self._step is not MessageReader._counted or size > self._left or self.copying:
            raise Lost("too_large")
        self._left -= size
        if not self._left:
            self._step, self.between = MessageReader._head, True
        self._on_body(b"", not self._left)

    def tunnel(self) -> None:
        """All that follows is one body."""
        self._step, self.between, self.copying = MessageReader._rest, False, True

    def _hold(self, data: bytes, awaited: re.Pattern[bytes]) -> None:
        self._awaited = awaited
        self.held.add(data)
        # Another protocol may never send a blank line, so it is known by how it begins.
        if awaited is _HEAD_END and not _START_SO_FAR.match(self.held.data, 0, 32):
            raise Lost("malformed")

    def _head(self, data: bytes, start: int) -> int:
        if data[start] < 32 and (blank := _LINE_ENDS.match(data, start)):
            return blank.end()
        found = _HEAD_END.search(data, start, start + MAX_HEAD)
        if not found:
            self._hold(data[start:], _HEAD_END)
            return len(data)
        end = found.end()
        self.unread = len(data) - end
        length = self._on_head(data[start:end].decode("latin-1"))
        if length > 0:
            self._step, self._left = MessageReader._counted, length
        elif length:
            self._step = MessageReader._chunks if length == CHUNKED else MessageReader._rest
        return end

    def _counted(self, data: bytes, start: int) -> int:
        end = start + self._left
        if end <= len(data):
            self._step, self._left = MessageReader._head, 0
        else:
            self._left = end - len(data)
        self._on_body(data[start:end] if self.copying else b"", not self._left)
        return end

    def _rest(self, data: bytes, start: int) -> int:
        self._on_body(data[start:] if self.copying else b"", False)
        return len(data)

    def _chunks(self, data: bytes, start: int) -> int:
        """Pass on all the chunks in `data` as one piece."""
        copying, next_size = self.copying, _CHUNK_SIZE.match
        end = start + self._left
        pieces = [data[start:end]] if copying and self._left else []
        size = len(data)
        while end < size and (line := next_size(data, end)):
            begin = line.end()
            end = begin + int(line[1], 16)
            if end == begin:
                self._step = MessageReader._trailers
                break
            if copying:
                pieces.append(data[begin:end])
            if end + 2 == size and data[end:] == b"\r\n":
                end = size
        if end == start:
            if data.find(b"\n", start + 2) >= 0:
                raise Lost("malformed")
            self._hold(data[start:], _LINE_END)
            return size
        self._left = max(end - size, 0)
        self._on_body(b"".join(pieces), False)
        return end

    def _trailers(self, data: bytes, start: int) -> int:
        end = data.find(b"\n", start) + 1
        if not end:
            self._hold(data[start:], _LINE_END)
            return len(data)
        if end - start <= 2:
            self._step = MessageReader._head
            self._on_body(b"", True)
        return end
