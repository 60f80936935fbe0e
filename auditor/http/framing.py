"""Streams of SSE events, and of JSON records ended by a newline or 0x1E."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from typing import Literal

from auditor.http.limits import Budget, Buffer, Lost
from auditor.model.traffic import MAX_BODY

#: A frame's data, and its name if it is a named SSE event.
Frame = tuple[bytes, str]

# A burst that may matter is asked about again in blocks of this size, and only then split.
_BLOCK = 1024


def _event(lines: bytes) -> Frame | None:
    data, name = [], b""
    for line in lines.split(b"\n"):
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.removeprefix(b" ")
    # Browsers ignore an event with a name and no data, but engines' own clients act on it.
    return (b"\n".join(data), name.decode(errors="replace")) if data or name else None


def _record(line: bytes) -> Frame | None:
    line = line.strip()
    return (line, "") if line else None


class Splitter:
    """Finds frames in a stream, passing over those that `may_matter` rules out."""

    def __init__(
        self,
        framing: Literal["sse", "records"],
        may_matter: Callable[[bytes], bool],
        budget: Budget,
    ) -> None:
        self._sse = framing == "sse"
        self._separator = b"\n\n" if self._sse else b"\n"
        # As a number, which `in` finds several times faster.
        self._other_end = ord("\r" if self._sse else "\x1e")
        self._parse = _event if self._sse else _record
        self._may_matter = may_matter
        self._partial = Buffer(budget)
        self._after_cr = False
        self._at_start = True

    def feed(self, data: bytes, last: bool) -> Iterator[Frame] | None:
        """The frames that `data` completes, if any may matter.

        A clean end completes a record. It does not complete an SSE event: browsers discard that.
        """
        if self._after_cr or self._other_end in data:
            data = self._with_plain_line_ends(data)
        if (last and not self._sse) or data.endswith(self._separator):
            burst = self._partial.take(data)
        else:
            cut = self._end_of_frames(data)
            burst = self._partial.take(data[:cut]) if cut else b""
            if cut < len(data) and not last:
                self._partial.add(data[cut:])
        if not burst:
            return None
        if self._at_start:
            burst, self._at_start = burst.removeprefix(BOM_UTF8), False
        return self._frames(burst) if self._may_matter(burst) else None

    def _with_plain_line_ends(self, data: bytes) -> bytes:
        if not self._sse:
            return data.replace(b"\x1e", b"\n")
        if not data:
            return data
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _end_of_frames(self, data: bytes) -> int:
        found = data.rfind(self._separator)
        if found >= 0:
            return found + len(self._separator)
        return 1 if data.startswith(b"\n") and self._partial.data.endswith(b"\n") else 0

    def _frames(self, burst: bytes) -> Iterator[Frame]:
        separator, may_matter = self._separator, self._may_matter
        start = 0
        while start < len(burst):
            end = burst.find(separator, start + _BLOCK)
            if end < 0:
                end = len(burst)
            block, start = burst[start:end], end + len(separator)
            if not may_matter(block):
                continue
            for text in filter(may_matter, filter(None, block.split(separator))):
                if len(text) > MAX_BODY:
                    raise Lost("too_large")
                if frame := self._parse(text):
                    yield frame


def split(framing: Literal["sse", "records"], body: bytes) -> Iterator[Frame]:
    """The frames of a body that is already whole. Raises `Lost` at one above `MAX_BODY`."""
    return Splitter(framing, lambda _: True, Budget()).feed(body, last=True) or iter(())
