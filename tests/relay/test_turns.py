"""When the relay is sure that a connection is between exchanges."""

import random

import pytest

from auditor.relay.turns import Turns
from auditor.tap.connection import Tap
from auditor.tap.tap_state import TapState
from tests.tap.cases import CASES, GET, OK, UNTIL_CLOSE, client, server
from tests.tap.messages import chunked, chunks, head, reply, request, switching, upgrade
from tests.tap.recorder import Recorder, cut_by, pieces_of

CONTINUE = head("HTTP/1.1 100 Continue")
UPLOAD = request("/up", "Expect: 100-continue", "Content-Length: 4", method="POST")

OVER = {
    "nothing yet": [],
    "a length": [client(GET), server(OK)],
    "twice": [client(GET), server(OK), client(GET), server(OK)],
    "chunks": [client(GET), server(chunked(), chunks(b"0\r\n\r\nx", b""))],
    "no chunk": [client(GET), server(chunked() + chunks(b""))],
    "HEAD": [client(request("/", method="HEAD")), server(OK[:-2])],
    "204": [client(GET), server(head("HTTP/1.1 204 No Content"))],
    "100": [client(UPLOAD), server(CONTINUE), client(b"data"), server(OK)],
    "two interim replies": [client(GET), server(CONTINUE * 2 + OK)],
    "requests in a body": [client(request("/", method="POST", body=GET * 3)), server(OK)],
}
NOT_OVER = {
    "no reply": [client(GET)],
    "the next request": [client(GET), server(OK), client(GET[:1])],
    "a byte short": [client(GET), server(OK[:-1])],
    "an open stream": [client(GET), server(chunked(), chunks(b"x"))],
    "ended by close": [client(GET), server(UNTIL_CLOSE, b"{}")],
    "only 100": [client(UPLOAD), server(CONTINUE)],
    "WebSocket": [client(upgrade("/ws")), server(switching()), client(GET), server(OK)],
    "CONNECT": [client(request("a:1", method="CONNECT")), server(reply(b""))],
    "a request during a reply": [
        *(client(GET), server(OK[:-1]), client(GET), server(OK[-1:])),
        *(client(GET), server(OK)),
    ],
    "pipelining": [client(GET * 2), server(OK), client(GET), server(OK)],
    "the server first": [server(OK)],
}


def played(steps, cut=lambda data: [data]):
    turns = Turns()
    for side, data in steps:
        for piece in cut(data):
            getattr(turns, f"{side}_data")(piece)
    return turns


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("name", OVER | NOT_OVER)
def test_idle(name, size):
    assert played((OVER | NOT_OVER)[name], pieces_of(size)).idle == (name in OVER)


@pytest.mark.parametrize("seed", range(20))
def test_it_is_never_idle_while_the_tap_has_an_exchange_open(seed):
    cut = cut_by(random.Random(seed))
    for name, case in CASES.items():
        turns, seen = Turns(), Recorder()
        tap = Tap(TapState(seen))
        for side, data in case.steps:
            for piece in cut(data) if isinstance(data, bytes) else ():
                getattr(turns, f"{side}_data")(piece)
                getattr(tap, f"{side}_data")(piece, 0)
                assert not turns.idle or all(e.ending for e in seen.exchanges), name


def test_only_the_line_of_an_answered_request_is_kept():
    turns = played([client(request("/a", "Authorization: secret")), server(chunked())])
    assert turns.request_line == b"GET /a HTTP/1.1\r\n"
    assert not any(b"secret" in repr(getattr(turns, name)).encode() for name in turns.__slots__)
