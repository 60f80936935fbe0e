"""Walks the outer levels of a JSON document, and decodes the values inside one at a time.

The standard decoder does the parsing, since it says where damage is, and so on which line.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from auditor.har.inputs import Input
from auditor.util.errors import UsageError

#: The largest single value, such as a HAR entry, in characters.
MAX_VALUE = 64 * 1024 * 1024
#: The most JSON values in it. An object counts twice, since it takes far more memory.
MAX_PARTS = 2_000_000
_CHUNK = 1024 * 1024
#: A token that fails or ends this near the end of the buffer may only have been cut short.
_MARGIN = 16

_SPACE = re.compile(r"[ \t\r\n]*")
_decode = json.JSONDecoder().raw_decode


class _PartCounter:
    """Counts the parts of JSON text that comes in pieces, without decoding it."""

    def __init__(self) -> None:
        self.parts = 0
        self._in_string = 0
        self._escape = ""

    def feed(self, text: str) -> None:
        plain = (self._escape + text).replace("\\\\", "").replace('\\"', "")
        self._escape = "\\" if plain.endswith("\\") else ""
        pieces = plain.split('"')
        self.parts += sum(map("".join(pieces[self._in_string :: 2]).count, ",[{{"))
        self._in_string = (self._in_string + len(pieces) - 1) % 2


class JsonStream:
    def __init__(self, source: Input) -> None:
        self._source = source
        self._text = source.head
        self._at = 0
        self._lines_before = 0
        self._start = 0

    def damaged(self, problem: object) -> UsageError:
        """An error that names the line on which the latest value began."""
        line = self._lines_before + self._text.count("\n", 0, self._start) + 1
        return self._source.damaged(line, problem)

    def _read_more(self) -> bool:
        """Reads as much again as is waiting, so that a large value is decoded few times."""
        waiting = len(self._text) - self._at
        if waiting > MAX_VALUE:
            raise self.damaged(f"one entry is larger than {MAX_VALUE >> 20} MiB")
        size = min(max(_CHUNK, waiting), MAX_VALUE + 1 - waiting)
        more = self._source.rest.read(size) if waiting < _CHUNK else self._read_counting(size)
        if more:
            self._lines_before += self._text.count("\n", 0, self._at)
            self._text = self._text[self._at :]
            self._text += more
            self._at = self._start = 0
        return bool(more)

    def _read_counting(self, size: int) -> str:
        """Read more of a large value, but not much more than `MAX_PARTS` allows to be decoded."""
        counter = _PartCounter()
        for start in range(self._at, len(self._text), _CHUNK):
            counter.feed(self._text[start : start + _CHUNK])
        if counter.parts > MAX_PARTS:
            raise self.damaged(
                f"one entry holds more than {MAX_PARTS:,} JSON values; an object counts as two"
            )
        pieces = []
        while counter.parts <= MAX_PARTS and (piece := self._source.rest.read(min(size, _CHUNK))):
            counter.feed(piece)
            pieces.append(piece)
            size -= len(piece)
        return "".join(pieces)

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space
            self._at = self._start = space.end()
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, marks: str) -> str:
        mark = self.peek()
        if not mark:
            raise self.damaged("the file is cut short")
        if mark not in marks:
            raise self.damaged(f"expected {' or '.join(marks)}")
        self._at += 1
        return mark

    def value(self) -> Any:
        self.peek()
        while not (decoded := self._decode_value(more_to_come=True)):
            if not self._read_more():
                decoded = self._decode_value(more_to_come=False)
                break
        return decoded[0]

    def _decode_value(self, *, more_to_come: bool) -> list[Any]:
        """The next value alone in a list; an empty list if the buffer may end inside it."""
        try:
            value, end = _decode(self._text, self._at)
        except json.JSONDecodeError as error:
            cut = error.pos + _MARGIN > len(self._text) or "Unterminated" in error.msg
            if cut and more_to_come:
                return []
            self._start = error.pos
            problem = "the file is cut short" if cut else error.msg.removesuffix(" at")
            raise self.damaged(f"not valid JSON: {problem}") from None
        except MemoryError:
            raise self.damaged("one entry is too large for the memory that is left") from None
        except (RecursionError, ValueError):
            raise self.damaged("a value is nested too deeply, or a number too long") from None
        if more_to_come and end + _MARGIN > len(self._text):
            return []
        self._at = end
        return [value]

    def _elements(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def members(self) -> Iterator[Any]:
        """The keys of the object that comes next. The caller consumes each one's value."""
        for _ in self._elements("{", "}"):
            key = self.value()
            self._take(":")
            yield key

    def items(self) -> Iterator[Any]:
        """The values of the array that comes next."""
        for _ in self._elements("[", "]"):
            yield self.value()
