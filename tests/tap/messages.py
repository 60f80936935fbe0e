"""Building HTTP and WebSocket bytes."""

import gzip
import zlib

import brotli
from websockets.frames import Frame, Opcode

from auditor.http.codings import zstd

COMPRESSORS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=4),
    "zstd": zstd.compress,
}


def head(*lines):
    return "".join(f"{line}\r\n" for line in (*lines, "")).encode()


def request(target, *headers, method="GET", body=None):
    length = [] if body is None else [f"Content-Length: {len(body)}"]
    return head(f"{method} {target} HTTP/1.1", "Host: engine", *headers, *length) + (body or b"")


def reply(body, *headers, code=200):
    return head(f"HTTP/1.1 {code} Whatever", *headers, f"Content-Length: {len(body)}") + body


def chunks(*pieces):
    """An empty piece ends the body."""
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)


def chunked(*headers):
    return head("HTTP/1.1 200 OK", *headers, "Transfer-Encoding: chunked")


def upgrade(target):
    return request(target, "Connection: Upgrade", "Upgrade: websocket")


def switching(*headers, protocol="websocket"):
    return head("HTTP/1.1 101 Switching Protocols", f"Upgrade: {protocol}", *headers)


def frame(data, opcode=Opcode.TEXT, *, fin=True, mask=False, extensions=None):
    return Frame(opcode, data, fin).serialize(mask=mask, extensions=extensions)


def close_frame(*, mask=False):
    return frame(b"\x03\xe8", Opcode.CLOSE, mask=mask)
