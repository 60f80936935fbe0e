"""A slow reader holds up every exchange on its connection, and no other."""

from auditor.model.facts import Claim, Listener
from auditor.tap.connection import Tap
from auditor.tap.tap_state import TapState
from tests.profile.support import Wire
from tests.tap.messages import reply, request

DONE = b'{"run_id": "a", "type": "finished", "status": "completed"}'
SSE = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


def tapped():
    wire = Wire()
    return wire, TapState(wire.extractor)


def only(kind, wire):
    return [fact for fact in wire.facts if isinstance(fact, kind)]


def test_a_stream_says_how_long_it_is_held_and_its_claims_are_dated_meanwhile():
    wire, shared = tapped()
    tap = Tap(shared)
    tap.client_data(request("/runs/a/events"), 1)
    tap.server_data(SSE, 2)
    tap.held(5, 3)
    tap.held(9, 4)
    tap.server_data(b"data: %b\n\n" % DONE, 8)
    tap.server_data(b"data: %b\n\n" % DONE, 10)
    tap.server_eof(11)
    listeners = only(Listener, wire)
    assert len({listener.id for listener in listeners}) == 1
    assert [(f.begin, f.end, f.ended_by, f.held_until) for f in listeners] == [
        (1, 1, None, 0),
        (1, 1, None, 5),
        (1, 1, None, 9),
        (1, 11, "server", 9),
    ]
    assert [claim.dated for claim in only(Claim, wire)] == [True, False]


def test_a_blocking_call_is_held_whether_or_not_its_run_is_known_yet():
    for asked, expected in (
        (request("/runs/a/result"), [0, 5, 5]),
        (b"POST /runs/execute HTTP/1.1\r\nContent-Length: 0\r\n\r\n", [5]),
    ):
        wire, shared = tapped()
        tap = Tap(shared)
        tap.client_data(asked, 1)
        tap.held(5, 2)
        tap.server_data(reply(DONE), 3)
        assert [listener.held_until for listener in only(Listener, wire)] == expected
        assert [claim.dated for claim in only(Claim, wire)] == [True]


def test_a_repeated_poll_is_dated_only_on_the_held_connection_and_only_meanwhile():
    wire, shared = tapped()
    slow, other = Tap(shared), Tap(shared)

    def poll(tap, at, held=None):
        tap.client_data(request("/runs/a"), at)
        if held:
            tap.held(held, at)
        tap.server_data(reply(DONE), at)
        return wire.facts[-1].dated

    assert [poll(slow, 1), poll(slow, 2), poll(slow, 3, held=9)] == [False, False, True]
    assert [poll(other, 4), poll(slow, 5), poll(other, 6)] == [False, True, False]
    assert not poll(slow, 10)
