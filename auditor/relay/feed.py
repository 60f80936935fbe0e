"""The queue of byte records from the relay to the audit. It is bounded, and never blocks."""

import asyncio
import time
from collections import Counter
from itertools import count

from auditor.model.byte_records import (
    LOST,
    MISSED,
    SERVER_DATA,
    ByteRecord,
    RecordBatch,
    RelayStatus,
)
from auditor.util import channel

#: The most bytes that wait for the audit.
MAX_QUEUED = 32 * 1024 * 1024
#: Reads above this size may fill only half of that, so a flood is let go before other traffic.
LARGE = 16 * 1024
#: What a record takes beside its value.
_OVERHEAD = 64
#: A batch goes at this size, or after this many seconds. An empty one moves the watermark.
_BATCH, _BUSY, _IDLE = 256 * 1024, 0.008, 0.05


class Feed:
    def __init__(self) -> None:
        self.status = RelayStatus()
        #: Changes whenever the audit does. A new one knows no connection.
        self.epoch = 0
        self.numbers = count(1)
        self.dropped: Counter[str] = Counter()
        self._transport: asyncio.WriteTransport | None = None
        self._records: list[ByteRecord] = []
        self._size = self._room = 0
        self._timer: asyncio.TimerHandle | None = None
        #: Whether a batch is about to go, and whether the last one was empty.
        self._busy, self._quiet = False, True
        #: When bytes first and last passed with no room even to say so, and why.
        self._blind: tuple[float, float, str] | None = None

    @property
    def attached(self) -> bool:
        return self._transport is not None

    @property
    def has_room(self) -> bool:
        """Whether a copy may begin, which then has a right to its last record."""
        return self._size + LARGE + _OVERHEAD <= self._room

    def attach(self, transport: asyncio.WriteTransport) -> None:
        self._transport = transport
        self.epoch += 1
        self.flush()

    def detach(self) -> None:
        """The audit is gone, with all that it knew. The ledger makes a gap of that."""
        self._transport, self._records, self._size, self._room = None, [], 0, 0
        self.epoch += 1
        if self._timer:
            self._timer.cancel()

    def close(self) -> None:
        """Tell the audit that nothing follows."""
        self.flush(last=True)
        self.detach()

    def add(self, record: ByteRecord, size: int = 0) -> bool:
        """Queue a record whose value has this size, if there is room."""
        total = self._size + size + _OVERHEAD
        if total > (self._room if size <= LARGE else self._room - MAX_QUEUED // 2):
            return False
        self._records.append(record)
        self._size = total
        if total > _BATCH:
            self.flush()
        elif self._quiet and record[0] == SERVER_DATA:
            # The store is read for what a reply says, and the client's next call can change it.
            self._quiet = False
            self._wait(0.0)
        elif not self._busy:
            self._wait(_BUSY)
        return True

    def lost(self, connection: int, at: float, reason: str) -> None:
        """There is always room for this, since it comes once for each connection with records."""
        self._records.append((LOST, connection, at, reason))
        self._size += _OVERHEAD

    def missed(self, request_line: bytes, begin: float, end: float, reason: str) -> None:
        if not self.add((MISSED, 0, begin, (request_line, reason, end)), len(request_line)):
            self._blind = (self._blind[0] if self._blind else begin), end, reason

    def flush(self, last: bool = False) -> None:
        transport, records = self._transport, self._records
        if transport is None:
            return
        if transport.is_closing():
            self.detach()
            return
        if records or last or not transport.get_write_buffer_size():
            if self._blind:
                begin, end, reason = self._blind
                records.append((MISSED, 0, begin, (b"", reason, end)))
            dropped = dict(self.dropped)
            channel.send(
                transport, RecordBatch(time.monotonic(), records, dropped, self.status, last)
            )
            self._records, self._size, self._blind = [], 0, None
            self.dropped.clear()
        self._room = MAX_QUEUED - transport.get_write_buffer_size()
        self._quiet = not records
        self._wait(_BUSY if records else _IDLE)

    def _wait(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._busy = seconds <= _BUSY
        self._timer = asyncio.get_running_loop().call_later(seconds, self.flush)
