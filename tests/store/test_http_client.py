"""The client for store reads, against a server played on raw sockets."""

import asyncio
import gzip
import threading

import pytest
import uvloop

from auditor.model.traffic import MAX_BODY
from auditor.store import http_client
from auditor.store.http_client import HttpClient, HttpError
from tests.relay.raw import PATIENCE, Engine, certificate, reset, until_end
from tests.support.processes import free_port
from tests.tap.cases import OK, UNTIL_CLOSE
from tests.tap.messages import chunked, chunks, head, reply


@pytest.fixture
def loop():
    """A running event loop on another thread, in which nothing may raise."""
    errors = []
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        (loop := runner.get_loop()).set_exception_handler(lambda _, error: errors.append(error))
        (thread := threading.Thread(target=loop.run_forever)).start()
        yield loop
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
    assert errors == []


@pytest.fixture
def engine():
    with Engine() as engine:
        yield engine


@pytest.fixture
def asker(loop, engine, monkeypatch):
    # A busy machine must not run out these clocks.
    monkeypatch.setattr(http_client, "_IDLE_SECONDS", 2 * PATIENCE)
    monkeypatch.setattr(http_client, "_LIFETIME", 2 * PATIENCE)
    clients = []

    def asker(url=engine.url, timeout=PATIENCE, **options):
        client = HttpClient(url, timeout=timeout, **options)
        clients.append(client)

        def ask(method="GET", target="/a", headers=None, body=b""):
            work = client.request(method, target, headers or {}, body)
            return asyncio.run_coroutine_threadsafe(work, loop)

        return ask

    yield asker
    for client in clients:
        loop.call_soon_threadsafe(client.close)
    asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()


def answer(server, data):
    asked = server.recv(1000)
    assert asked
    server.sendall(data)
    return asked


def failure(future):
    with pytest.raises(HttpError) as caught:
        future.result(PATIENCE)
    return caught.value.reason


def test_one_connection_serves_every_kind_of_reply(asker, engine):
    ask, server = asker(), None
    for data, expected in [
        (reply(b"", "Location: /b", "Set-Cookie: a=b", code=302), (302, b"")),
        (head("HTTP/1.1 103 Early Hints") + OK, (200, b"{}")),
        (chunked() + chunks(b"a", b"b", b""), (200, b"ab")),
        (reply(gzip.compress(b"[]"), "Content-Encoding: gzip", code=404), (404, b"[]")),
        (head("HTTP/1.1 204 No Content"), (204, b"")),
    ]:
        result = ask()
        server = server or engine.accept()
        assert answer(server, data) == head("GET /a HTTP/1.1", f"Host: 127.0.0.1:{engine.port}")
        assert result.result(PATIENCE) == expected


def test_a_body_is_framed_by_the_client_alone(asker, engine):
    result = asker()("POST", "/", {"host": "h", "Content-Length": "9", "X": "1"}, b"{}")
    server = engine.accept()
    expected = head("POST / HTTP/1.1", "Host: h", "X: 1", "Content-Length: 2") + b"{}"
    assert answer(server, UNTIL_CLOSE + b"ok") == expected
    server.close()
    assert result.result(PATIENCE) == (200, b"ok")


@pytest.mark.parametrize(
    ("target", "headers"),
    [
        ("/a b", {}),
        ("/a HTTP/1.1\r\nX: ", {}),
        ("/é", {}),
        ("/", {"X": "a\r\nY: b"}),
        ("/", {"X": "a\rb"}),
        ("/", {"X": "€"}),
        ("/", {"X Y": "a"}),
        ("/", {"Host": "a\nb"}),
    ],
)
def test_nothing_can_be_injected(asker, target, headers):
    assert failure(asker()("GET", target, headers)) == "bad_request"


def test_a_stale_connection_is_retried_once(asker, engine):
    ask = asker()
    first = ask()
    answer(stale := engine.accept(), OK)
    first.result(PATIENCE)
    second = ask()
    assert stale.recv(1000)
    reset(stale)
    answer(fresh := engine.accept(), reply(b"again"))
    assert second.result(PATIENCE) == (200, b"again")

    third = ask()
    assert fresh.recv(1000)
    fresh.close()
    engine.accept().close()
    assert failure(third) == "unreachable"


@pytest.mark.parametrize("first", [reply(b"{}", "Connection: close"), OK + OK, OK + b"HTT"])
def test_a_doubtful_connection_is_not_used_again(asker, engine, first):
    result = asker()()
    answer(server := engine.accept(), first)
    assert result.result(PATIENCE) == (200, b"{}")
    assert until_end(server)[0] == b""


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"-ERR unknown command\r\n\r\n", "malformed"),
        (OK[:-1], "unreachable"),
        (reply(gzip.compress(bytes(MAX_BODY + 1)), "Content-Encoding: gzip"), "too_large"),
    ],
    ids=["garbage", "cut short", "bomb"],
)
def test_bad_replies(asker, engine, data, reason):
    result = asker()()
    answer(server := engine.accept(), data)
    server.close()
    assert failure(result) == reason


def test_nobody_listens(asker):
    assert failure(asker(f"http://127.0.0.1:{free_port()}")()) == "unreachable"


def test_connections_are_bounded_and_every_read_times_out(asker, engine, monkeypatch):
    monkeypatch.setattr(http_client, "MAX_CONNECTIONS", 1)
    ask = asker()
    first, second = ask(), ask()
    server = engine.accept()
    for result in first, second:
        answer(server, OK)
        assert result.result(PATIENCE) == (200, b"{}")
    hasty = asker(timeout=0.1)
    assert [failure(result) for result in (hasty(), hasty(), hasty())] == ["timeout"] * 3


def test_a_cancelled_read_closes_its_connection(asker, engine):
    result = asker()()
    assert (server := engine.accept()).recv(1000)
    result.cancel()
    assert until_end(server)[0] == b""


@pytest.mark.parametrize("clock", ["_IDLE_SECONDS", "_LIFETIME"])
def test_a_connection_is_let_go_when_it_is_idle_or_old(asker, engine, monkeypatch, clock):
    monkeypatch.setattr(http_client, clock, -1)
    result = asker()()
    answer(server := engine.accept(), OK)
    assert result.result(PATIENCE) == (200, b"{}")
    assert until_end(server)[0] == b""


def test_https_is_verified(asker, engine, tmp_path):
    tls = certificate(tmp_path)
    url = f"https://localhost:{engine.port}"
    result = asker(url, ca_file=tls[1])()
    answer(engine.accept(tls[0]), OK)
    assert result.result(PATIENCE) == (200, b"{}")

    result = asker(url)()
    with pytest.raises(OSError):
        engine.accept(tls[0])
    assert failure(result) == "tls"
