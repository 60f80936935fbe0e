import gzip
import random
import tracemalloc
import zlib

import pytest

from auditor.http.limits import MAX_BURST, MAX_HEAD, MAX_PIPELINE, Budget
from auditor.model.traffic import MAX_BODY
from auditor.tap.connection import Tap
from auditor.tap.tap_state import TapState
from tests.tap.cases import GET, OK, TEXT, client, deflating, server, told, whole
from tests.tap.messages import (
    COMPRESSORS,
    chunked,
    chunks,
    frame,
    reply,
    request,
    switching,
    upgrade,
)
from tests.tap.recorder import Recorder, pieces_of, play

TOO_LARGE = ("lost", "too_large")
reads = pieces_of(256 * 1024)


def encoded(body, coding):
    if coding == "identity":
        return chunked() + chunks(body, b"")
    return reply(COMPRESSORS[coding](body), f"Content-Encoding: {coding}")


@pytest.mark.parametrize("coding", ["identity", *COMPRESSORS])
def test_a_body_at_the_limit_is_read_and_one_past_it_loses_only_its_exchange(coding):
    body = random.Random(0).randbytes(1024) * (MAX_BODY // 1024)
    answers = encoded(body, coding), encoded(body + b"x", coding), OK
    seen = play([client(GET * 3), server(*answers)], reads)
    assert seen.calls == [whole(body), told(end=TOO_LARGE), whole(b"{}")]
    assert seen.unobserved_for == seen.blind_for == []


def test_an_oversized_request_loses_only_its_exchange():
    asked = request("/whole", method="POST", body=bytes(MAX_BODY + 1))
    seen = play([client(asked, GET), server(OK, OK)], reads)
    assert seen.calls == [[("end", *TOO_LARGE)], whole(b"{}")]


@pytest.mark.parametrize("target", ["/whole", "/sse"])
@pytest.mark.parametrize("coding", COMPRESSORS)
def test_a_bomb_is_refused_without_being_inflated(coding, target):
    steps = [client(request(target), GET), server(encoded(bytes(5 * MAX_BODY), coding), OK)]
    tracemalloc.start()
    try:
        seen = play(steps)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert seen.calls == [told(end=TOO_LARGE), whole(b"{}")]
    assert peak < 3 * MAX_BODY


def test_a_bomb_of_small_frames_is_refused_but_a_slow_repetitive_stream_is_not():
    burst = chunks(gzip.compress(b": %b\n\n" % bytes(1000) * 3000))
    opening = [client(request("/sse")), server(chunked("Content-Encoding: gzip"))]
    at_once = play([*opening, server(burst * 20, chunks(b""))], pieces_of(len(burst)), b"status")
    in_turn = play([*opening, *[server(burst)] * 20, server(chunks(b""))], needle=b"status")
    assert at_once.exchanges[0].ending == TOO_LARGE
    assert in_turn.exchanges[0].ending == ("server",)


@pytest.mark.parametrize("codings", [["zstd"], ["gzip", "gzip"]])
def test_many_small_bombs_share_one_allowance_and_spare_ordinary_bodies(codings):
    bomb = bytes(MAX_BODY)
    for coding in codings:
        bomb = COMPRESSORS[coding](bomb)
    answers = reply(bomb, f"Content-Encoding: {', '.join(codings)}") * 200
    seen = play([client(GET * 201), server(answers, encoded(TEXT, "gzip"))])
    assert sum(exchange.ending != TOO_LARGE for exchange in seen.exchanges[:-1]) <= 4
    assert seen.calls[-1] == whole(TEXT)


@pytest.mark.parametrize("target", ["/sse", "/records"])
def test_an_endless_line_loses_only_its_exchange(target):
    answer = chunked() + chunks(b"data: " + b"x" * MAX_BODY, b"")
    seen = play([client(request(target), GET), server(answer, OK)], reads)
    assert seen.calls == [told(end=TOO_LARGE), whole(b"{}")]


def test_one_read_hands_over_a_bounded_number_of_frames():
    (calls,) = play([client(request("/records")), server(reply(b"1\n" * 2 * MAX_BURST))]).calls
    assert (len(calls), calls[-1]) == (MAX_BURST + 3, ("end", *TOO_LARGE))


@pytest.mark.parametrize(
    "steps",
    [
        [client(b"GET /" + b"a" * MAX_HEAD)],
        [client(request("/whole", *["X-Padding: 0123456789"] * (MAX_HEAD // 20)))],
        [client(GET), server(b"HTTP/1.1 200 OK\r\nX: " + b"a" * MAX_HEAD)],
        [client(GET), server(chunked(), b"1;" + b"a" * MAX_HEAD)],
        [client(GET), server(chunked(), b"0\r\nTrailer: " + b"a" * MAX_HEAD)],
        [client(request("/other") * (MAX_PIPELINE + 1))],
    ],
    ids=["target", "headers", "reply header", "chunk line", "trailer", "pipeline"],
)
@pytest.mark.parametrize("size", [1000, 1 << 20])
def test_endless_framing_loses_the_connection(steps, size):
    seen = play(steps, pieces_of(size))
    assert seen.unobserved_for == seen.blind_for == ["too_large"]


@pytest.mark.parametrize(
    "data",
    [
        b"\x81\x7f" + (MAX_BODY + 1).to_bytes(8),
        frame(bytes(MAX_BODY), fin=False) + b"\x80\x01x",
        frame(bytes(MAX_BODY + 1), extensions=deflating()),
    ],
    ids=["frame", "fragments", "bomb"],
)
def test_an_oversized_websocket_message_loses_the_connection(data):
    accepted = switching("Sec-WebSocket-Extensions: permessage-deflate")
    seen = play([client(upgrade("/websocket")), server(accepted, data)], reads)
    assert seen.calls == [told(code=101, end=TOO_LARGE)]
    assert seen.unobserved_for == seen.blind_for == ["too_large"]


def test_a_large_websocket_message_is_read():
    message = bytes(MAX_BODY)
    seen = play([client(upgrade("/websocket")), server(switching(), frame(message))], reads)
    assert seen.calls[0][2] == ("frame", message)


@pytest.mark.parametrize("coding", ["identity", "deflate"])
def test_connections_share_one_budget_and_give_it_back(coding):
    seen = Recorder()
    shared = TapState(seen, Budget(100_000))
    body = bytes(30_000 if coding == "deflate" else 60_000)
    answer = reply(zlib.compress(body), "Content-Encoding: deflate")
    answer = answer if coding == "deflate" else reply(body)
    first, second = Tap(shared), Tap(shared)
    for tap in first, second:
        tap.client_data(GET, 0)
        tap.server_data(answer[:-1], 0)
    for tap in first, second:
        tap.server_data(answer[-1:], 0)
    assert seen.calls == [whole(body), told(end=("lost", "shed"))]
    assert shared.budget.left == 100_000


def test_shedding_loses_new_exchanges_for_as_long_as_they_last():
    seen = Recorder()
    shared = TapState(seen)
    tap = Tap(shared)
    tap.client_data(GET, 0)
    shared.shedding = True
    tap.client_data(request("/other") + request("/sse"), 1)
    tap.server_data(OK + OK, 2)
    assert seen.blind_for == []
    shared.shedding = False
    tap.server_data(chunked() + chunks(b"data: a\n\n"), 3)
    tap.server_data(chunks(b"data: b\n\n", b""), 4)
    tap.client_data(GET, 5)
    tap.server_data(OK, 6)
    assert seen.calls == [whole(b"{}"), [("end", "lost", "shed")], whole(b"{}")]
    assert seen.blind_for == ["shed", "shed"]


def test_shedding_lets_go_of_a_flood_but_not_of_a_quiet_stream():
    seen = Recorder()
    shared = TapState(seen)
    tap = Tap(shared)
    tap.client_data(request("/sse"), 0)
    shared.shedding = True
    tap.server_data(chunked() + chunks(b"data: a\n\n"), 1)
    tap.server_data(chunks(b"data: b\n\n" * 10_000), 2)
    assert seen.calls == [told(("frame", b"a"), end=("lost", "shed"))]


def test_large_heads_that_wait_for_their_bodies_share_the_budget():
    seen = Recorder()
    shared = TapState(seen, Budget(100_000))
    asking = request("/whole", "Cookie: " + "x" * 20_000, "Content-Length: 2", method="POST")
    first, second = Tap(shared), Tap(shared)
    for tap in first, second:
        tap.client_data(asking, 0)
    first.client_data(b"{}", 1)
    assert seen.calls == [[("request", b"{}")], [("end", "lost", "shed")]]
    assert shared.budget.left == 100_000
