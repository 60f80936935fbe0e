"""What a front end tells the audit of each connection: its bytes, and how each side left.

Records travel in batches over a stream socket. Times are `time.monotonic()`, which all the
processes of a machine share.
"""

from typing import Any

import msgspec

#: The value is the bytes that one side sent.
CLIENT_DATA, SERVER_DATA = 0, 1
#: The value is a number of bytes, all from inside a body that is too large to audit.
CLIENT_SKIPPED, SERVER_SKIPPED = 2, 3
#: That side will send no more.
CLIENT_EOF, SERVER_EOF = 4, 5
#: That side reset the connection.
CLIENT_RESET, SERVER_RESET = 6, 7
#: The client reads slowly. For `value` seconds the engine's bytes may be seen late.
HELD = 8
#: A connection's last record: both sides are gone, or it is lost for the reason in `value`.
CLOSED, LOST = 9, 10
#: Bytes passed with no record. The value is the request line if it is known, the reason, and
#: until when they may pass. It is about no connection.
MISSED = 11

#: The kind, the connection's number, the time and the value.
ByteRecord = tuple[int, int, float, Any]


class RelayStatus(msgspec.Struct, array_like=True):
    """What the relay keeps, so that it outlives a restart of the audit."""

    connections: int = 0
    open_connections: int = 0
    upstream_errors: int = 0
    #: Whether it has started, and is not stopping.
    ready: bool = False
    paused: bool = False
    #: Restarts of the audit, by cause.
    restarts: dict[str, int] = {}


class RecordBatch(msgspec.Struct, array_like=True):
    #: No later batch has a record from before this time.
    until: float
    records: list[ByteRecord]
    #: Requests since the last batch that have no record, by reason.
    dropped: dict[str, int]
    status: RelayStatus
    #: Whether the front end has stopped in good order.
    last: bool = False
