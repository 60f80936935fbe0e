"""The clients. Each raises if a request fails, since such a run shows nothing."""

import asyncio
import json
import socket
import subprocess
import time
import uuid
from contextlib import closing
from dataclasses import asdict, dataclass
from urllib.parse import urlencode

import uvloop

from benchmarks.rig import DOWNLOAD_BYTES, SERVERS
from tests.support.processes import program
from tests.tap.messages import frame, request

_PAUSE_MS = 10
_HANDSHAKE = (
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
)
_SHORTEST_FRAME = 60


def wrk(port, seconds, line, *, runs=1, rate=None, header="Accept: */*"):
    """How many replies came: flat out on 32 connections, or at about `rate` a second."""
    connections, pause = (round(rate * _PAUSE_MS / 1000), _PAUSE_MS) if rate else (32, 0)
    options = f"-t1 -c{connections} -d{seconds}s --timeout 30s -s".split()
    url, arguments = f"http://127.0.0.1:{port}", [*line.split(), str(runs), str(pause)]
    command = [program("wrk"), "-H", header, *options, SERVERS / "load.lua", url, *arguments]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    answered, failed = map(int, output.splitlines()[-1].split())
    assert answered and not failed, output
    return answered


def connect(port):
    sock = socket.create_connection(("127.0.0.1", port))
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def ask(sock, data):
    """One small JSON exchange."""
    sock.sendall(data)
    reply = b""
    while not reply.endswith(b"}"):
        piece = sock.recv(4096)
        assert piece, "the connection closed"
        reply += piece
    assert reply.startswith(b"HTTP/1.1 20"), reply


def latencies(port, data, rate, count):
    """Seconds for each request. One held up by the last is timed from when it was due."""
    found = []
    with connect(port) as sock:
        ask(sock, data)
        start = time.perf_counter()
        for number in range(1, count + 1):
            began = start + number / rate
            if (early := began - time.perf_counter()) > 0:
                time.sleep(early)
                began = time.perf_counter()
            ask(sock, data)
            found.append(time.perf_counter() - began)
    return found


def download_rate(port, seconds):
    """Bytes a second, for one large body after another."""
    space, total, start = bytearray(1 << 20), 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        with connect(port) as sock:
            sock.sendall(request("/download", "Connection: close"))
            size = sum(iter(lambda: sock.recv_into(space), 0))
        assert size > DOWNLOAD_BYTES
        total += size
    return total / (time.perf_counter() - start)


@dataclass(frozen=True)
class Shape:
    """A stream of `bursts` times `size` frames, `pause` seconds apart, one in `every` a status."""

    bursts: int
    size: int
    pause: float
    every: int = 100

    @property
    def frames(self):
        return self.bursts * self.size


def events_request(shape):
    return request(f"/runs/{_live_id()}/events?{urlencode(asdict(shape))}")


def _live_id():
    return f"live-{uuid.uuid4().hex[:16]}"


async def _listen(port, protocol, shape, delay):
    await asyncio.sleep(delay)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    with closing(writer):
        if protocol == "SSE":
            writer.write(events_request(shape))
        else:
            run = _live_id()
            writer.write(request(f"/stream?id={run}&{urlencode(asdict(shape))}", *_HANDSHAKE))
            await reader.readuntil(b"\r\n\r\n")
            writer.write(frame(json.dumps({"subscribe": run}).encode(), mask=True))
        size = 0
        while data := await reader.read(1 << 20):
            size += len(data)
    assert size > shape.frames * _SHORTEST_FRAME, "the stream was cut short"


def listen(port, protocol, shape, streams):
    """Hear streams to their end, out of step with each other, and return how many frames came."""

    async def all_of_them():
        delays = (shape.pause * number / streams for number in range(streams))
        await asyncio.gather(*(_listen(port, protocol, shape, delay) for delay in delays))

    uvloop.run(all_of_them())
    return streams * shape.frames
