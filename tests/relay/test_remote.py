"""An https upstream, and rewriting Host."""

import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from auditor.http.limits import Budget
from auditor.relay.host import HostRewriter
from auditor.util.errors import UsageError
from auditor.util.origin import Origin
from tests.relay.raw import carry, receive, reset, until_end
from tests.support.processes import eventually
from tests.tap.cases import CASES, GET, OK, POST_IN_CHUNKS, UNTIL_CLOSE, told, whole
from tests.tap.messages import chunked, chunks, reply, request
from tests.tap.recorder import pieces_of


def rewritten(data, size):
    rewriter = HostRewriter("far:1", Budget())
    return b"".join(map(rewriter.feed, pieces_of(size)(data))), rewriter.flush()


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_host_is_the_one_thing_changed_in_every_request(size):
    def requests(host):
        return (
            request("/a", "X-Forwarded-Host: engine", method="POST", body=GET).replace(
                b"Host: engine", b"Host: " + host, 1
            )
            + b"\r\nGET /b HTTP/1.1\nhOST:%b\nX: \xff\n\n" % host
            + POST_IN_CHUNKS.replace(b"engine", host)
            + chunks(GET, b"")
            + b"GET /no-host HTTP/1.0\r\n\r\n"
            + GET.replace(b"engine", host)
        )

    assert rewritten(requests(b"engine"), size) == (requests(b"far:1"), b"")


@pytest.mark.parametrize("name", ["websocket", "websocket deflate", "TLS", "HTTP/2", "garbage"])
@pytest.mark.parametrize("size", [1, 1000])
def test_other_protocols_are_not_held_back(name, size):
    sent = b"".join(data for side, data in CASES[name].steps if side == "client")
    assert rewritten(sent, size) == (sent.replace(b"Host: engine", b"Host: far:1"), b"")


@pytest.mark.parametrize(
    ("url", "authority"),
    [
        ("https://Engine.test/", "engine.test"),
        ("http://user:secret@engine.test:443", "engine.test:443"),
        ("http://[::1]:80", "[::1]"),
        ("http://bücher.test:8080", "xn--bcher-kva.test:8080"),
    ],
)
def test_the_host_sent(url, authority):
    assert Origin(url).authority == authority


def test_rewriting_over_plain_http(start, engine):
    proxy = start(rewrite_host=True)
    client, server = engine.pair(proxy.port)
    client.sendall(GET + GET[:9])
    client.shutdown(socket.SHUT_WR)
    changed = GET.replace(b"engine", b"127.0.0.1:%d" % engine.port)
    assert until_end(server) == (changed + GET[:9], "eof")


@pytest.fixture
def secure(start, engine, tls):
    """A relay to an https engine, a client that has sent a request, and the engine's end."""

    def ask(asked):
        proxy = start(f"https://localhost:{engine.port}", ca_file=tls[1])
        client = engine.dial(proxy.port)
        client.sendall(asked)
        server = engine.accept(tls[0])
        changed = asked.replace(b"engine", b"localhost:%d" % engine.port)
        assert receive(server, len(changed)) == changed
        return proxy, client, server

    return ask


def test_https_is_relayed_and_observed(secure):
    proxy, client, server = secure(GET * 2)
    body = bytes(3 << 20)
    carry(server, client, OK + UNTIL_CLOSE + body)
    server.unwrap()
    assert until_end(client) == (b"", "eof")
    assert proxy.seen.calls == [whole(b"{}"), whole(body)]


def test_a_slow_client_gets_all_that_an_https_engine_sent_before_closing(secure):
    proxy, client, server = secure(request("/other"))
    # With small buffers, the relay is still holding back when the engine's end arrives.
    (pair,) = proxy.relay._pairs
    pair.client.transport.get_extra_info("socket").setsockopt(
        socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16
    )
    answer = reply(bytes(1 << 20))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (server.sendall(answer), server.shutdown(socket.SHUT_WR)))
        received = b""
        while piece := client.recv(1 << 15):
            received += piece
            time.sleep(0.002)
    assert len(received) == len(answer)


def test_an_https_reset_stays_a_reset(secure):
    proxy, client, server = secure(GET)
    carry(server, client, OK[:-1])
    reset(server)
    assert until_end(client) == (b"", "reset")
    assert proxy.seen.calls == [told(end=("break",))]


def test_an_https_reset_close_behind_data_stays_a_reset(secure):
    proxy, client, server = secure(GET)
    with proxy.stalled():
        server.sendall(UNTIL_CLOSE)
        reset(server)
    assert until_end(client) == (UNTIL_CLOSE, "reset")


def test_a_half_closed_client_still_gets_its_https_reply(secure):
    proxy, client, server = secure(GET)
    client.shutdown(socket.SHUT_WR)
    eventually(lambda: all(pair.closing for pair in proxy.relay._pairs))
    server.sendall(OK)
    assert until_end(client) == (OK, "eof")
    assert until_end(server) == (b"", "eof")


def test_leaving_an_https_stream_closes_it(secure):
    _, client, server = secure(request("/sse"))
    carry(server, client, chunked())
    client.close()
    assert until_end(server) == (b"", "eof")


@pytest.mark.parametrize(("host", "trusting"), [("localhost", False), ("127.0.0.1", True)])
def test_a_bad_certificate_resets_the_client(start, engine, tls, caplog, host, trusting):
    proxy = start(f"https://{host}:{engine.port}", ca_file=tls[1] if trusting else None)
    client = engine.dial(proxy.port)
    client.sendall(GET)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        engine.accept(tls[0])
    assert until_end(client) == (b"", "reset")
    assert "certificate not trusted" in caplog.text
    assert proxy.seen.calls == []


@pytest.mark.parametrize("content", [None, "not a certificate"])
def test_a_bad_ca_file_is_a_usage_error(tmp_path, content):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(UsageError, match=r"cannot use the CA file .*ca\.pem: \w"):
        Origin("https://localhost", tmp_path / "ca.pem")
