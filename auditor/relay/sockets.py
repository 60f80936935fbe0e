"""What asyncio's transports leave out."""

import asyncio
import errno
import fcntl
import os
import resource
import socket
import struct
import termios
from collections.abc import Iterator
from contextlib import suppress

_NO_LINGER = struct.pack("ii", 1, 0)
_MAX_OPEN_FILES = 1 << 20


def raise_open_file_limit() -> None:
    """Each client takes two descriptors, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def was_reset(transport: asyncio.Transport) -> bool:
    """uvloop can report a reset that comes close behind some data as an EOF."""
    sock = transport.get_extra_info("socket")
    return bool(sock and sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) == errno.ECONNRESET)


def unread(transport: asyncio.Transport) -> Iterator[bytes]:
    """What a broken connection had received, which a failed write makes its transport abandon."""
    with suppress(OSError):
        while data := os.read(transport.get_extra_info("socket").fileno(), 64 * 1024):
            yield data


def stop_reading_ahead(tls: asyncio.BaseTransport) -> None:
    """A paused TLS transport reads on, and uvloop discards that data if it meets the end."""
    tls.set_read_buffer_limits(high=1, low=0)  # type: ignore[attr-defined]


def unsent(transport: asyncio.Transport) -> int:
    """How many of the bytes written have not reached the peer."""
    queued = 0
    if sock := transport.get_extra_info("socket"):
        with suppress(OSError, ValueError):
            (queued,) = struct.unpack("i", fcntl.ioctl(sock.fileno(), termios.TIOCOUTQ, bytes(4)))
    return transport.get_write_buffer_size() + queued


def reset(transport: asyncio.Transport) -> None:
    """`abort` alone would look like a clean end."""
    if sock := transport.get_extra_info("socket"):
        with suppress(OSError):
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
    transport.abort()
