"""What tells one life of a run from the next: who made it, its attempt, and whose 404 it was."""

import pytest

from auditor.model.facts import Claim, Listener, Refusal
from auditor.profile import parse_profile
from tests.profile.support import Wire

PROFILE = """
routes:
  start: {request: POST /runs, role: start, run: body.id}
  execute:
    request: [POST /execute, GET /execute]
    role: result
    run: body.id
    status: body.status
    replies: [{code: 409, outcome: rejected}]
  wait: {request: "POST /runs/{run_id}/wait", role: result, status: body.status}
  again: {request: POST /again, command: retry, role: result, run: body.id, status: body.status}
  located: {request: POST /located, run: headers.location, frames: [{status: body.status}]}
  stream: {request: [POST /stream, GET /stream], frames: [{run: body.id, status: body.status}]}
  poll:
    request: GET /runs/{run_id}
    role: snapshot
    status: body.status
    attempt: body.try
    replies:
      - {code: 202, means: running}
      - {code: 203, means: running, attempt: body.other}
      - {code: 410, when: "text == 'no such run'", outcome: not_found}
  events:
    request: GET /runs/{run_id}/events
    frames:
      - {when: body.type == 'tick', means: running, attempt: body.try}
      - {status: body.status, attempt: body.try}
store: {http: "GET /runs/{run_id}"}
"""
DONE = {"id": "a", "status": "completed"}


def starts(wire):
    return {(f.run_id, f.starts) for f in wire.facts if isinstance(f, Claim | Listener)}


@pytest.mark.parametrize(
    ("request_", "code", "made"),
    [
        ("POST /runs", 200, True),
        ("POST /execute", 200, True),
        ("POST /execute", 409, False),
        ("GET /execute", 200, False),
        ("POST /runs/a/wait", 200, False),
        ("POST /again", 200, False),
        ("GET /runs/a", 200, False),
    ],
)
def test_which_calls_make_their_run(request_, code, made):
    wire = Wire(PROFILE)
    wire.call(request_, DONE, code)
    assert starts(wire) == {("a", made)}


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("POST /stream", {("a", True), ("b", False)}),
        ("GET /stream", {("a", False), ("b", False)}),
        ("POST /located", {("a", True)}),
    ],
)
def test_a_stream_makes_only_its_own_run(request_, expected):
    wire = Wire(PROFILE)
    stream = wire.open(request_, headers={"location": "a"})
    wire.frame(stream, DONE)
    wire.frame(stream, DONE | {"id": "b"})
    wire.end(stream)
    assert starts(wire) == expected


@pytest.mark.parametrize(("code", "attempt"), [(200, "2"), (202, "2"), (203, "7")])
def test_a_reply_gives_its_own_attempt_or_its_routes(code, attempt):
    wire = Wire(PROFILE)
    wire.call("GET /runs/a", DONE | {"try": 2, "other": 7}, code)
    assert [fact.attempt for fact in wire.facts] == [attempt]


@pytest.mark.parametrize("running", [{"type": "tick"}, {"status": "running"}])
def test_an_active_status_is_news_again_with_a_new_attempt(running):
    wire = Wire(PROFILE)
    stream = wire.open("GET /runs/a/events")
    for attempt in (1, 1, None, 1, 2, 2):
        wire.frame(stream, running | {"try": attempt})
    assert [fact.attempt for fact in wire.facts[1:]] == ["1", "2"]


@pytest.mark.parametrize(
    ("code", "media", "generic"),
    [
        (404, "text/plain; charset=utf-8", True),
        (404, "text/html", True),
        (404, "application/problem+JSON", False),
        (404, None, True),
        (410, "text/plain", False),
    ],
)
def test_a_not_found_that_a_router_could_have_sent_is_marked(code, media, generic):
    wire = Wire(PROFILE)
    wire.call("GET /runs/a", b"no such run", code, reply_headers={"content-type": media})
    assert [(type(fact), fact.generic) for fact in wire.facts] == [(Refusal, generic)]


@pytest.mark.parametrize(
    ("store", "first"),
    [("{run: record.id}", "1"), ("{attempt: record.retries}", ""), ("{attempt: null}", "")],
)
def test_a_first_attempt_is_inherited_only_with_its_counter(store, first):
    profile = parse_profile(f"extends: reference\nstore: {store}", "mine")
    assert profile.traits.first_attempt == first
