"""What one record may take in memory. JSON can take twenty times its length once it is parsed."""

from collections.abc import Callable
from typing import Any

from auditor.model.source import Fetched
from auditor.util import jsontext

MAX_PARSED = 64 * 1024 * 1024
#: Sources hold one record at a time that takes more than this.
LARGE = 1024 * 1024
#: Roughly what Python takes for the value, key or container that each mark stands for.
_COSTS = ((b",", 64), (b":", 32), (b"{", 192), (b"[", 88))


class TooLarge(Exception):
    """The record is over a limit."""


class RecordSize:
    def __init__(self, on_large: Callable[[], None] | None = None) -> None:
        """`on_large` is called once, before the record grows large."""
        self._on_large = on_large
        #: The bytes that were read, and about how many they take in memory.
        self.read = self._parsed = 0

    @property
    def refusal(self) -> Fetched:
        detail = "the record is too large; docs/stores.md gives the limits"
        return Fetched("unreadable", reason="too_large", detail=detail, size=self.read)

    def add(self, length: int) -> None:
        """Count bytes, if possible before they are read."""
        self.read += length
        self._grow(length)

    def loads(self, data: bytes) -> Any:
        """Parse JSON whose bytes have been counted, if it fits. Raises ValueError if malformed."""
        # One wide character makes a whole string four times as large.
        wide = 0 if data.isascii() and b"\\u" not in data else 3 * len(data)
        self._grow(wide + sum(cost * data.count(mark) for mark, cost in _COSTS))
        try:
            return jsontext.loads(data)
        except jsontext.OutOfMemory:
            raise TooLarge from None

    def _grow(self, more: int) -> None:
        self._parsed += more
        if self._parsed > MAX_PARSED:
            raise TooLarge
        if self._on_large and self._parsed > LARGE:
            on_large, self._on_large = self._on_large, None
            on_large()
