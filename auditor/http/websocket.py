"""The messages in one direction of a WebSocket (RFC 6455), with permessage-deflate (RFC 7692)."""

from collections.abc import Callable, Iterator

from websockets.utils import apply_mask

from auditor.http.codings import MessageInflater
from auditor.http.limits import Budget, Buffer, Lost
from auditor.model.traffic import MAX_BODY

_FIN, _COMPRESSED, _RESERVED, _CONTROL, _OPCODE = 0x80, 0x40, 0x30, 0x08, 0x0F
_CONTINUATION, _BINARY, _CLOSE = 0x0, 0x2, 0x8
_WHOLE_TEXT = 0x81
_MASKED = 0x80
_LONGEST_HEADER = 14


class Messages:
    """`extensions` is the 101 reply's `Sec-WebSocket-Extensions`; `sender` is client or server."""

    def __init__(
        self, sender: str, extensions: str, may_matter: Callable[[bytes], bool], budget: Budget
    ) -> None:
        deflating = "permessage-deflate" in extensions
        forgets = f"{sender}_no_context_takeover" in extensions
        self._inflater = MessageInflater(forgets, budget) if deflating else None
        self._may_matter = may_matter
        self._partial = Buffer(budget, MAX_BODY + _LONGEST_HEADER)
        self._needed = 0
        self._fragments = Buffer(budget)
        #: The first byte of the message whose fragments are arriving, else 0.
        self._opening = 0
        #: Whether a close frame was sent. Nothing after one counts.
        self.closed = False

    def feed(self, data: bytes, at: float) -> Iterator[bytes]:
        """The messages that `data` completes, but for those that `may_matter` rules out."""
        if self._partial.size + len(data) < self._needed:
            self._partial.add(data)
            return
        data = self._partial.take(data)
        self._needed = start = 0
        size, may_matter = len(data), self._may_matter
        worth_reading = may_matter(data)
        while start < size and not self.closed:
            end = start + 2
            if end <= size and data[start] == _WHOLE_TEXT and data[start + 1] < 126:
                # Nearly every frame is short, plain and whole.
                begin, end, plain = end, end + data[start + 1], not self._opening
            else:
                (begin, end), plain = _payload_span(data, start), False
            if end > size:
                self._needed = end - start
                self._partial.add(data[start:])
                return
            if plain and not worth_reading:
                start = end
                continue
            message = data[begin:end] if plain else self._frame(data, start, begin, end, at)
            start = end
            if message is not None and may_matter(message):
                yield message
                worth_reading = True

    def _frame(self, data: bytes, start: int, begin: int, end: int, at: float) -> bytes | None:
        """The message that this frame ends, if it ends one."""
        first, payload = data[start], data[begin:end]
        opcode = first & _OPCODE
        if first & _CONTROL:
            self.closed = opcode == _CLOSE
            return None
        if first & _RESERVED or opcode > _BINARY:
            raise Lost("malformed")
        if (opcode == _CONTINUATION) != bool(self._opening):
            raise Lost("malformed")
        if data[start + 1] & _MASKED:
            payload = apply_mask(payload, data[begin - 4 : begin])
        opening = self._opening or first
        if not first & _FIN:
            self._opening = opening
            self._fragments.add(payload)
            return None
        if self._opening:
            self._opening = 0
            self._fragments.add(payload)
            payload = self._fragments.take()
        return self._inflated(payload, at) if opening & _COMPRESSED else payload

    def _inflated(self, payload: bytes, at: float) -> bytes:
        if self._inflater is None:
            raise Lost("malformed")
        return self._inflater.message(payload, at)


def _payload_span(data: bytes, start: int) -> tuple[int, int]:
    """Where a frame's payload lies. If its header is cut short, the span is past the data."""
    begin = start + 2
    if begin > len(data):
        return begin, begin
    second = data[start + 1]
    length = second & ~_MASKED
    if length >= 126:
        begin += 2 if length == 126 else 8
        if begin > len(data):
            return begin, begin
        length = int.from_bytes(data[start + 2 : begin])
        if length > MAX_BODY:
            raise Lost("too_large")
    if second & _MASKED:
        begin += 4
    return begin, begin + length
