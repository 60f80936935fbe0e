"""Replaces the `Host` header of each request on a connection."""

import re

from auditor.http.limits import Budget, Lost
from auditor.http.messages import MessageReader, parse_request

_HOST = re.compile(r"(\nhost:[ \t]*)[^\r\n]*", re.IGNORECASE | re.ASCII)


class HostRewriter:
    """Holds back an unfinished head. Once the bytes stop being HTTP/1, all pass as they are."""

    def __init__(self, host: str, budget: Budget) -> None:
        self._host = host
        self._reader: MessageReader | None = MessageReader(self._head, lambda *_: None, budget)
        self._reader.copying = False
        self._unsent = bytearray()

    def feed(self, data: bytes) -> bytes:
        """What to send on now."""
        reader = self._reader
        if reader is None:
            return data
        self._unsent += data
        try:
            reader.feed(data)
        except Lost:
            return self.flush()
        ready = len(self._unsent) - (0 if reader.in_body else reader.held.size)
        data = bytes(self._unsent[:ready])
        del self._unsent[:ready]
        return data

    def flush(self) -> bytes:
        """Stop rewriting, and give up what was held back."""
        if self._reader:
            self._reader.held.take()
        data, self._unsent, self._reader = bytes(self._unsent), bytearray(), None
        return data

    def _head(self, head: str) -> int:
        assert self._reader
        _, _, length = parse_request(head)
        end = len(self._unsent) - self._reader.unread
        changed = _HOST.sub(lambda field: field[1] + self._host, head)
        self._unsent[end - len(head) : end] = changed.encode("latin-1")
        return length
