"""Frames and unsubscriptions that could be about more than one run."""

import pytest

from auditor.model.facts import Claim, Gap
from tests.profile.support import NOW, Wire, encoded

PROFILE = """
routes:
  socket:
    request: GET /socket
    subscribe: body.join
    unsubscribe: body.leave
    frames: &frames
      - {when: body.gone, outcome: not_found}
      - {status: body.last}
      - {run: body.id, status: body.status}
  no-way-out: {request: GET /no-way-out, subscribe: body.join, frames: *frames}
  all: {request: GET /all, promises: true, frames: *frames}
  start: {request: POST /start, clean_end: completed, frames: *frames}
store: {http: "GET /runs/{run_id}"}
"""
SCOPED = """
routes:
  socket:
    request: GET /socket
    subscribe: body.join
    unsubscribe: body.leave
    key: {flow: body.flow, team: body.team}
    frames: [{run: body.id, status: body.status}]
store: {http: "GET /{team}/{flow}/{run_id}"}
"""
X, Y = "a?flow=x&team=t", "a?flow=y&team=t"


def joined(*runs, path="/socket"):
    wire = Wire(PROFILE)
    socket = wire.open(f"GET {path}", code=101)
    wire.send(socket, {"join": runs})
    return wire, socket


def in_two_scopes():
    wire = Wire(SCOPED)
    socket = wire.open("GET /socket", code=101)
    for flow, run in (("x", X), ("y", Y)):
        assert wire.send(socket, {"join": "a", "flow": flow, "team": "t"}) == [
            f"{run} listens open"
        ]
    return wire, socket


def guesses(wire):
    return [fact.guessed for fact in wire.facts if isinstance(fact, Claim)]


def test_one_id_in_two_scopes_is_two_runs():
    wire, socket = in_two_scopes()
    ending = {"id": "a", "status": "failed"}
    assert wire.frame(socket, ending) == [f"{X} gap unnamed_frame", f"{Y} gap unnamed_frame"]
    assert wire.frame(socket, ending | {"flow": "y", "team": "t"}) == [f"{Y} frame failed"]
    assert wire.frame(socket, ending | {"flow": "x"}) == [f"{X} frame failed"]
    assert wire.frame(socket, ending | {"flow": "z"}) == []
    assert wire.send(socket, {"leave": "a", "flow": "y", "team": "t"}) == [f"{Y} listens client"]
    assert wire.frame(socket, ending) == [f"{X} frame failed"]
    assert not any(guesses(wire))


def test_leaving_an_id_leaves_it_in_every_scope():
    wire, socket = in_two_scopes()
    assert wire.send(socket, {"leave": "a"}) == [f"{X} listens client", f"{Y} listens client"]


@pytest.mark.parametrize("named", [{}, {"id": ""}, {"id": {}}])
@pytest.mark.parametrize("status", ["failed", "suspended", "odd"])
def test_an_ending_with_no_id_is_a_gap_for_each_run_that_may_still_end(named, status):
    wire, socket = joined("a", "b", "c")
    wire.frame(socket, {"id": "b", "status": "completed"})
    wire.frame(socket, {"id": "c", "status": "suspended"})
    assert wire.frame(socket, named | {"status": "running"}) == []
    gaps = ["a gap unnamed_frame", "c gap unnamed_frame"]
    assert wire.frame(socket, named | {"status": status}) == gaps
    assert wire.frame(socket, named | {"status": status}) == gaps


def test_the_only_run_that_a_client_asked_for_is_no_guess():
    wire, socket = joined("a")
    assert wire.frame(socket, {"last": "failed"}) == ["a frame failed"]
    assert guesses(wire) == [False]
    assert wire.frame(socket, {"gone": True}) == ["a not_found", "a listens break"]


def test_the_run_named_last_is_a_guess_and_may_still_end():
    wire, socket = joined("a", "b")
    assert wire.frame(socket, {"last": "failed"}) == ["b frame failed", "a gap unnamed_frame"]
    wire.frame(socket, {"id": "a", "status": "running"})
    assert wire.frame(socket, {"last": "failed"}) == ["a frame failed", "b gap unnamed_frame"]
    assert guesses(wire) == [True, False, True]


def test_a_frame_may_outlive_its_subscription():
    wire, socket = joined("a")
    wire.send(socket, {"leave": "a", "join": "b"})
    assert wire.frame(socket, {"last": "failed"}) == ["b frame failed"]
    assert guesses(wire) == [True]


def test_a_refusal_of_an_unknown_subscription_refuses_none_and_ends_every_promise():
    wire, socket = joined("a", "b")
    assert wire.frame(socket, {"gone": True}) == [
        *("a gap unnamed_frame", "b gap unnamed_frame"),
        *("a listens break", "a overhears open", "b listens break", "b overhears open"),
    ]


@pytest.mark.parametrize(
    ("path", "message", "may_leave"),
    [
        ("/no-way-out", {"type": "stop", "id": "1"}, True),
        ("/no-way-out", b"stop 1", True),
        ("/no-way-out", {"join": "a"}, False),
        ("/socket", {"leave": "operation-1"}, True),
        ("/socket", {"type": "ping"}, False),
    ],
)
def test_a_message_that_may_end_any_subscription_is_a_gap_for_each(path, message, may_leave):
    wire, socket = joined("a", path=path)
    assert wire.send(socket, message) == ["a gap unread_message"] * may_leave
    assert wire.send(socket, message) == []
    assert wire.frame(socket, {"id": "a", "status": "failed"}) == ["a frame failed"]
    assert wire.facts[-1].call == wire.facts[0].id


@pytest.mark.parametrize("request_", ["GET /all", "POST /start"])
def test_an_ending_may_come_before_its_runs_name(request_):
    wire = Wire(PROFILE)
    stream = wire.open(request_)
    assert wire.frame(stream, {"last": "failed"}) == []
    facts = wire.frame(stream, {"id": "a", "status": "running"})
    assert facts == ["a listens open", "a gap unnamed_frame", "a frame running"]
    assert wire.end(stream) == ["a listens server"]


def test_many_runs_and_many_frames_cost_few_gaps_and_leave_no_hole():
    runs = [f"r{number}" for number in range(1000)]
    wire, socket = joined(*runs)
    times = [NOW + 10 + number / 100 for number in range(1500)]
    for number, at in enumerate(times):
        if number == 500:
            socket.sent(encoded({"join": "late"}), at)
        socket.frame(encoded({"status": "failed"}), "", at)
    gaps = [fact for fact in wire.facts if isinstance(fact, Gap)]
    assert len(gaps) == 2 * 1001
    for run, since in (("r0", 0), ("r999", 0), ("late", 500)):
        own = [gap for gap in gaps if gap.run_id == run]
        assert all(any(gap.begin <= at <= gap.end for gap in own) for at in times[since:])
