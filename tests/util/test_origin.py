"""Reaching a name that has several addresses, on both event loops."""

import asyncio
import errno
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager

import pytest
import uvloop

from auditor.util.errors import UsageError
from auditor.util.origin import Origin, explain
from tests.support.certificates import Certificate
from tests.support.processes import free_port

#: A connection to this fails at once, as to an IPv6 address on a host that has no IPv6.
UNUSABLE = (socket.AF_UNSPEC, socket.SOCK_STREAM, 6, "", ("127.0.0.1", 9))


@pytest.fixture(params=[asyncio.SelectorEventLoop, uvloop.Loop], ids=["asyncio", "uvloop"])
def run(request):
    def run(main, *addresses):
        """Run `main()` on a loop where each name in .test has these addresses."""

        class Loop(request.param):
            async def getaddrinfo(self, host, *arguments, **options):
                if not host.endswith(".test"):
                    return await super().getaddrinfo(host, *arguments, **options)
                tcp = socket.AF_INET, socket.SOCK_STREAM, 6, ""
                return [each if each is UNUSABLE else (*tcp, each) for each in addresses]

        with asyncio.Runner(loop_factory=Loop) as runner:
            return runner.run(asyncio.wait_for(main(), 30))

    return run


@contextmanager
def silent():
    """An address whose queue is full, so that a connection is neither made nor refused."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as server,
        socket.create_connection(server.getsockname()),
    ):
        yield server.getsockname()


def refusing():
    return "127.0.0.1", free_port()


class Peer(asyncio.BufferedProtocol):
    def get_buffer(self, _):
        return bytearray(1024)

    def connection_made(self, transport):
        self.address = transport.get_extra_info("peername")
        self.no_delay = transport.get_extra_info("socket").getsockopt(6, socket.TCP_NODELAY)
        transport.close()


def test_the_address_that_answers_is_used(run):
    with silent() as dead, socket.create_server(("127.0.0.1", 0)) as live:
        addresses = dead, refusing(), live.getsockname()
        peer = run(lambda: Origin("http://engine.test").connect(Peer), *addresses)
        assert peer.address == live.getsockname() and peer.no_delay


def test_a_probe_speaks_no_tls_and_closes(run):
    with silent() as dead, socket.create_server(("127.0.0.1", 0)) as live:
        run(Origin("https://engine.test").probe, dead, live.getsockname())
        with live.accept()[0] as accepted:
            assert accepted.recv(1) == b""


def test_the_certificate_must_be_the_names(run, tmp_path):
    own, port = Certificate(tmp_path, "DNS:engine.test"), free_port()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(own.file, own.key)

    async def main():
        loop = asyncio.get_running_loop()
        listening = socket.create_server(("127.0.0.1", port))
        server = await loop.create_server(asyncio.Protocol, sock=listening, ssl=context)
        assert (await Origin("https://engine.test", own.ca).connect(Peer)).address[1] == port
        with pytest.raises(ssl.SSLCertVerificationError) as caught:
            await Origin("https://other.test", own.ca).connect(Peer)
        assert "other.test" in explain(caught.value)
        server.close()

    run(main, refusing(), ("127.0.0.1", port))


@pytest.mark.parametrize("mixed", [False, True])
def test_a_refusal_keeps_its_errno(run, mixed):
    with pytest.raises(ConnectionRefusedError) as caught:
        run(Origin("http://engine.test").probe, UNUSABLE if mixed else refusing(), refusing())
    assert explain(caught.value) == "Connection refused"


def test_a_lack_of_descriptors_is_not_taken_for_a_refusal(run, monkeypatch):
    addresses = refusing(), refusing()

    async def main():
        def last_socket(**options):
            monkeypatch.setattr(socket, "socket", no_socket)
            return real(**options)

        def no_socket(**_):
            raise OSError(errno.EMFILE, "Too many open files")

        real = socket.socket
        monkeypatch.setattr(socket, "socket", last_socket)
        try:
            await Origin("http://engine.test").probe()
        finally:
            monkeypatch.undo()

    with pytest.raises(OSError) as caught:
        run(main, *addresses)
    assert caught.value.errno == errno.EMFILE


@pytest.mark.parametrize("url", ["http://u:se@cret/x@host", "http://u:cret/x@host"])
def test_a_piece_of_a_password_is_not_taken_for_the_host(url):
    with pytest.raises(UsageError) as caught:
        Origin(url)
    assert "cret" not in str(caught.value)


def test_a_resolver_with_no_descriptor_left_is_not_taken_for_an_unknown_name():
    # In a new process, since glibc says "unknown" only if it has never yet resolved a name.
    script = """
import asyncio, os, resource
from contextlib import suppress
from auditor.util.origin import Origin

async def main():
    origin, loop = Origin("http://localhost:9"), asyncio.get_running_loop()
    await loop.run_in_executor(None, int)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    with suppress(OSError):
        while os.dup(1):
            pass
    try:
        await origin.probe()
    except OSError as error:
        print(error.errno)

asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert done.stdout == b"%d\n" % errno.EMFILE, done.stderr
