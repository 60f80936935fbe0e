"""Both ends of a relayed connection as plain blocking sockets."""

import asyncio
import socket
import ssl
import struct
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import msgspec

from auditor.model.byte_records import RecordBatch
from auditor.relay import Feed, Relay
from auditor.tap.dispatch import Taps
from auditor.tap.tap_state import TapState
from auditor.util.address import HostPort
from tests.support.processes import program
from tests.tap.recorder import Recorder

PATIENCE = 30


def receive(sock, size):
    data = bytearray()
    while len(data) < size:
        piece = sock.recv(min(size - len(data), 1 << 20))
        assert piece, f"closed after {len(data)} of {size} bytes"
        data += piece
    return bytes(data)


def until_end(sock):
    """All that arrives, and whether it ends with "eof" or "reset"."""
    data = bytearray()
    try:
        while piece := sock.recv(1 << 20):
            data += piece
    except ConnectionResetError:
        return bytes(data), "reset"
    return bytes(data), "eof"


def reset(sock):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()


def carry(source, sink, data):
    """Send `data`, and see it arrive unchanged."""
    if len(data) < 10_000:
        source.sendall(data)
        assert receive(sink, len(data)) == data
        return
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(source.sendall, data)
        unchanged = receive(sink, len(data)) == data
        sending.result()
    assert unchanged


def act_out(steps, client, engine, cut):
    """Each piece must arrive before the next is sent, so the relay reads just these pieces."""
    for side, data in steps:
        source, sink = (client, engine) if side == "client" else (engine, client)
        if data == "eof":
            source.shutdown(socket.SHUT_WR)
            assert until_end(sink) == (b"", "eof")
        elif data == "reset":
            reset(source)
            assert until_end(sink) == (b"", "reset")
        else:
            for piece in cut(data):
                carry(source, sink, piece)


class Engine(ExitStack):
    """A listening socket, which closes every socket that it gave out."""

    def __init__(self, port=0):
        super().__init__()
        self.listener = self._keep(socket.create_server(("127.0.0.1", port)))
        self.port = self.listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def _keep(self, sock):
        sock.settimeout(PATIENCE)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.enter_context(sock)

    def accept(self, tls=None):
        sock = self._keep(self.listener.accept()[0])
        return self._keep(tls.wrap_socket(sock, server_side=True)) if tls else sock

    def accept_probe(self):
        assert until_end(self.accept()) == (b"", "eof")

    def dial(self, port):
        return self._keep(socket.create_connection(("127.0.0.1", port)))

    def pair(self, port):
        """A client of the relay on `port`, and the engine's end of its connection."""
        return self.dial(port), self.accept()


class Pipe(asyncio.WriteTransport):
    """Plays a feed's batches into taps as they are written, or holds them while it is `frozen`."""

    def __init__(self):
        super().__init__()
        self.seen, self.frozen, self.dropped = Recorder(), False, Counter()
        self._taps = Taps(TapState(self.seen), lambda _, __, why: self.seen.blind_for.append(why))
        self._held = []

    def write(self, data):
        self._held.append(data)
        if not self.frozen:
            self.thaw()

    def thaw(self):
        held, self._held, self.frozen = self._held, [], False
        for data in held:
            batch = msgspec.msgpack.decode(data[4:], type=RecordBatch)
            self._taps.play(batch.records, 0.0)
            self.dropped.update(batch.dropped)

    def get_write_buffer_size(self):
        return sum(map(len, self._held))

    def is_closing(self):
        return False


class Running:
    """A relay on its own thread."""

    def __init__(self, loop, upstream, **options):
        self.loop, self.feed, self.pipe = loop, Feed(), Pipe()
        self.relay, self.status = Relay(upstream, self.feed, **options), self.feed.status
        self.port = self.spawn(self.relay.bind(HostPort("127.0.0.1", 0))).result().port
        self.call(self.feed.attach, self.pipe)
        self.spawn(self.relay.start()).result()

    @property
    def seen(self):
        self.call(self.feed.flush)
        return self.pipe.seen

    def call(self, function, *arguments):
        async def call():
            function(*arguments)

        self.spawn(call()).result()

    def spawn(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    @contextmanager
    def stalled(self):
        """Whatever happens meanwhile reaches the relay all at once."""
        held, free = threading.Event(), threading.Event()
        self.loop.call_soon_threadsafe(lambda: (held.set(), free.wait(PATIENCE)))
        held.wait(PATIENCE)
        try:
            yield
        finally:
            free.set()


def certificate(folder):
    """A server's context for the name localhost, and the file that makes a client trust it."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    words += " -addext subjectAltName=DNS:localhost"
    command = [program("openssl"), *words.split(), "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(cert, key)
    return context, cert
