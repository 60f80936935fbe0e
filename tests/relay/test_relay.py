"""The relay on real sockets, under uvloop and under plain asyncio."""

import asyncio
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from auditor.relay import Feed, Relay
from auditor.relay.backpressure import FIRST_PERIOD, BackPressure
from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from tests.relay.raw import Engine, act_out, carry, receive, reset, until_end
from tests.support.processes import eventually, free_port
from tests.tap.cases import CASES, GET, OK, UNTIL_CLOSE, told, whole
from tests.tap.messages import chunked, chunks, reply, request
from tests.tap.recorder import pieces_of


def ended(proxy):
    eventually(lambda: proxy.seen.exchanges and all(e.ending for e in proxy.seen.exchanges))
    return proxy.seen.calls


def refuses(port):
    try:
        socket.create_connection(("127.0.0.1", port)).close()
    except ConnectionRefusedError:
        return True
    return False


def fill(sock):
    """Send until the socket stays blocked, and return how much it took."""
    sock.settimeout(0.15)
    sent = 0
    with pytest.raises(TimeoutError):
        while sent < 1 << 28:
            sent += sock.send(bytes(1 << 16))
    sock.settimeout(30)
    return sent


def test_every_conversation_passes_unchanged_and_is_observed(proxy, engine):
    expected = []
    for case in CASES.values():
        act_out(case.steps, *engine.pair(proxy.port), pieces_of(37))
        expected += case.calls
    proxy.spawn(proxy.relay.drain(0)).result()
    assert proxy.seen.calls == expected
    assert proxy.status.connections == len(CASES)


def test_a_request_and_half_close_sent_before_the_engine_is_reached(proxy, engine):
    with proxy.stalled():
        client = engine.dial(proxy.port)
        client.sendall(GET)
        client.shutdown(socket.SHUT_WR)
    server = engine.accept()
    assert until_end(server) == (GET, "eof")
    server.sendall(OK)
    server.close()
    assert until_end(client) == (OK, "eof")
    assert ended(proxy) == [whole(b"{}", end=("client",))]


def test_a_client_that_resets_before_the_engine_is_reached(proxy, engine):
    with proxy.stalled():
        reset(engine.dial(proxy.port))
    assert until_end(engine.accept()) == (b"", "reset")


def test_a_reset_close_behind_data_is_not_taken_for_a_clean_end(proxy, engine):
    client, server = engine.pair(proxy.port)
    carry(client, server, GET)
    with proxy.stalled():
        server.sendall(UNTIL_CLOSE + b"{}")
        reset(server)
    assert until_end(client) == (UNTIL_CLOSE + b"{}", "reset")
    assert ended(proxy) == [told(end=("break",))]


def test_a_reset_waits_for_a_slow_reader(proxy, engine):
    client, server = engine.pair(proxy.port)
    carry(client, server, GET)
    answer = reply(bytes(300_000))
    server.sendall(answer)
    assert ended(proxy) == [whole(bytes(300_000))]
    reset(server)
    time.sleep(0.1)
    assert until_end(client) == (answer, "reset")


def test_a_refusal_reaches_a_client_that_is_still_uploading(proxy, engine):
    client, server = engine.pair(proxy.port)
    carry(client, server, request("/whole", "Content-Length: 1000000", method="POST"))
    refusal = reply(b"too large", code=413)
    with proxy.stalled():
        client.sendall(bytes(1000))
        server.sendall(refusal)
        reset(server)
    assert until_end(client) == (refusal, "reset")
    assert ended(proxy) == [whole(b"too large", code=413)]


def test_writing_to_a_client_that_has_left_fails_for_the_engine(proxy, engine):
    client, server = engine.pair(proxy.port)
    carry(client, server, request("/sse"))
    carry(server, client, chunked())
    client.close()

    def write_fails():
        try:
            server.sendall(chunks(b": ping\n\n"))
        except ConnectionError:
            return True
        return False

    eventually(write_fails)
    assert ended(proxy) == [told(end=("client",))]


@pytest.mark.parametrize("upwards", [True, False])
def test_a_reader_that_stops_holds_back_the_writer(proxy, engine, upwards):
    source, sink = engine.pair(proxy.port)[:: 1 if upwards else -1]
    sent = fill(source)
    carry(sink, source, b"the other way is still open")
    source.shutdown(socket.SHUT_WR)
    data, how = until_end(sink)
    assert (len(data), how) == (sent, "eof")


def test_a_slow_reader_is_reported_until_it_catches_up(proxy, engine):
    client, server = engine.pair(proxy.port)
    carry(client, server, request("/skip"))
    carry(server, client, UNTIL_CLOSE)
    sent = fill(server)
    [exchange] = proxy.seen.exchanges
    eventually(lambda: len(exchange.holds) >= 2)
    assert exchange.holds == sorted(exchange.holds)
    assert exchange.holds[-1] > time.monotonic()
    receive(client, sent)
    eventually(lambda: exchange.holds[-1] < time.monotonic(), what="the reports to end")


async def test_a_momentary_pause_is_not_reported_but_one_that_comes_again_is():
    reports = []
    pressure = BackPressure(reports.append)
    for pauses, expected in ((1, []), (2, [4 * FIRST_PERIOD])):
        for _ in range(pauses):
            pressure.pause()
            pressure.resume()
        await asyncio.sleep(1.5 * FIRST_PERIOD)
        assert reports == expected
    pressure.stop()


def test_a_reset_reaches_a_writer_that_is_held_back(proxy, engine):
    client, server = engine.pair(proxy.port)
    fill(server)
    reset(client)
    assert until_end(server) == (b"", "reset")


def test_both_ways_at_once(proxy, engine):
    client, server = engine.pair(proxy.port)
    data = random.Random(0).randbytes(8 << 20)
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(carry, client, server, data)
        carry(server, client, data[::-1])
        upload.result()


def test_a_stream_that_is_slow_to_parse_shares_the_relay_and_loses_nothing(proxy, engine):
    (listener, streamer), (client, server) = engine.pair(proxy.port), engine.pair(proxy.port)
    carry(listener, streamer, request("/sse"))
    carry(streamer, listener, UNTIL_CLOSE)
    flood = b"data: %b\n\n" % bytes(40) * 150_000
    with ThreadPoolExecutor() as pool:
        flooding = pool.submit(carry, streamer, listener, flood)
        for _ in range(10):
            carry(client, server, GET)
            carry(server, client, OK)
        flooding.result()
    streamer.close()
    stream, *others = ended(proxy)
    assert (len(stream), others) == (150_000 + 3, [whole(b"{}")] * 10)


def test_a_faulty_observer_does_not_touch_traffic(proxy, engine):
    proxy.seen.begin = None
    client, server = engine.pair(proxy.port)
    for _ in range(2):
        carry(client, server, GET)
        carry(server, client, OK)
    assert proxy.seen.unobserved_for == ["error"]


def test_the_port_refuses_until_the_engine_is_up_and_again_once_it_is_gone(start, engine, caplog):
    port = free_port()
    proxy = start(f"http://127.0.0.1:{port}")
    assert refuses(proxy.port)
    for round_ in range(2):
        with Engine(port) as late:
            late.accept_probe()
            client = eventually(lambda: late.dial(proxy.port))
            carry(client, late.accept(), GET)
        with pytest.raises(ConnectionResetError):
            engine.dial(proxy.port).recv(1)
        eventually(lambda: not proxy.relay._server.is_serving())
        assert refuses(proxy.port)
        assert proxy.status.upstream_errors == round_ + 1
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert warnings == [f"the engine at 127.0.0.1:{port} is unreachable: Connection refused"]


def test_a_drain_closes_idle_connections_and_lets_exchanges_finish(proxy, engine):
    idle, idle_server = engine.pair(proxy.port)
    carry(idle, idle_server, GET)
    carry(idle_server, idle, OK)
    busy, busy_server = engine.pair(proxy.port)
    carry(busy, busy_server, GET)

    drain = proxy.spawn(proxy.relay.drain(60))
    assert until_end(idle) == until_end(idle_server) == (b"", "eof")
    assert refuses(proxy.port)
    assert not drain.done()
    busy_server.sendall(OK)
    assert until_end(busy) == (OK, "eof")
    drain.result(20)
    assert proxy.seen.calls == [whole(b"{}")] * 2


def test_a_drain_serves_the_first_request_of_a_connection_it_had_accepted(proxy, engine):
    client, server = engine.pair(proxy.port)
    drain = proxy.spawn(proxy.relay.drain(60))
    eventually(lambda: not proxy.relay._server.is_serving())
    carry(client, server, GET)
    server.sendall(OK)
    assert until_end(client) == (OK, "eof")
    drain.result(20)


def test_a_drain_resets_what_outlasts_it(proxy, engine):
    client, server = engine.pair(proxy.port)
    carry(client, server, request("/sse"))
    server.sendall(UNTIL_CLOSE)
    assert receive(client, len(UNTIL_CLOSE))
    proxy.spawn(proxy.relay.drain(0.05)).result(20)
    assert until_end(client) == (b"", "reset")
    assert proxy.seen.calls == [told(end=("lost", "shutdown"))]


async def test_a_busy_port_is_a_usage_error(engine):
    relay = Relay(engine.url, Feed())
    with pytest.raises(UsageError, match=f"cannot listen on 127.0.0.1:{engine.port}: Address"):
        await relay.bind(HostPort("127.0.0.1", engine.port))
