"""Open exchanges keep only what they need, and all of it is under one budget."""

import gc
import json
import tracemalloc
from contextlib import contextmanager

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.profile import extractor_state, memory
from auditor.profile.expressions import Compiler
from tests.profile.support import Wire
from tests.profile.test_expressions import DATA, FORMS, LITERALS

MB = 1_000_000
PROFILE = """
define:
  named: params.id
routes:
  wait:
    request: POST /wait
    when: request.keep
    role: result
    run: body.id || named(request)
    replies: [{when: request.input && body.error, means: failed}]
  echo:
    request: POST /runs/{run_id}/echo
    command: resume
    role: result
    status: body.echo == request.input && 'completed'
  poll: {request: "GET /runs/{run_id}", role: snapshot, status: body.status}
  socket:
    request: GET /socket
    subscribe: body.join
    frames: [{run: body.id || request_headers.run || headers.run, status: body.status}]
store: {redis: "{run_id}"}
"""


@contextmanager
def keeping_under(limit):
    tracemalloc.start()
    try:
        yield
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < limit
    finally:
        tracemalloc.stop()


@pytest.fixture
def wire(monkeypatch):
    """Large exchanges have 1 MB between them, and small ones 1 MB more."""
    monkeypatch.setattr(extractor_state, "MAX_KEPT", 2 * MB)
    monkeypatch.setattr(memory, "RESERVE", MB)
    return Wire(PROFILE)


@pytest.mark.parametrize("keep", [True, False], ids=["matched", "unmatched"])
def test_large_requests_are_audited_and_not_kept(wire, keep):
    body = {"keep": keep, "params": {"id": "a"}, "input": "x" * MB}
    with keeping_under(MB / 10):
        calls = [wire.ask("POST /wait", body, {"x-large": "x" * MB + str(n)}) for n in range(5)]
    wire.answer(calls[0], {"error": True})
    assert wire.taken() == ["a result failed", "a listens server"] * keep
    assert wire.drops == []


def test_nothing_is_kept_of_credentials_replies_or_messages(wire):
    with keeping_under(MB / 10):
        poll = wire.ask("GET /runs/a?" + "q" * MB, headers={"authorization": "x" * MB})
        wire.answer(poll, {"status": "failed", "output": "x" * MB})
        socket = wire.open("GET /socket", code=101, headers={"run": "b", "x-large": "x" * MB})
        wire.frame(socket, {"status": "running", "output": "x" * MB}, event="e" * MB)
        wire.send(socket, {"input": "x" * MB})
    assert wire.frame(socket, {"status": "failed"}) == ["b frame failed"]
    assert wire.facts[0].caller


def test_past_the_budget_a_large_call_is_shed_and_small_ones_go_on(wire):
    body = {"input": "x" * 600_000}
    first = wire.ask("POST /runs/a/echo", body)
    wire.taken()
    assert wire.call("POST /runs/b/echo", {"echo": body["input"]}, body=body) == [
        *("b resume sent", "b listens open", "b resume unknown", "b listens lost"),
        *["b gap shed"] * 2,
    ]
    assert (wire.drops, wire.facts[-1].end) == (["shed"], wire.now)
    assert wire.call("GET /runs/c", {"status": "failed"}) == ["c snapshot failed"]
    wire.end(first, "client")
    assert "d result completed" in wire.call(
        "POST /runs/d/echo", {"echo": "x" * 600_000}, body=body
    )


def test_small_calls_are_shed_too_and_a_dropped_one_gives_back_its_part(wire):
    calls = [wire.ask(f"GET /runs/r{n}") for n in range(5_000)]
    assert wire.taken()[-1] == "r4999 gap shed"
    calls.clear()
    assert wire.call("GET /runs/a", {"status": "failed"}) == ["a snapshot failed"]


def test_followed_runs_share_the_budget(wire):
    first, second = wire.open("GET /socket", code=101), wire.open("GET /socket", code=101)
    wire.send(first, {"join": [f"a{n}" for n in range(1_200)]})
    facts = wire.send(second, {"join": [f"b{n}" for n in range(1_200)]})
    assert {"* gap shed", "b0 listens lost"} <= set(facts)
    assert wire.frame(second, {"id": "b0", "status": "failed"}) == wire.end(second) == []
    assert wire.frame(first, {"id": "a0", "status": "failed"}) == ["a0 frame failed"]
    assert wire.drops == ["shed"]


def test_a_stream_makes_room_by_letting_go_of_finished_runs(wire):
    socket = wire.open("GET /socket", code=101)
    for n in range(3_000):
        assert f"r{n} frame failed" in wire.frame(socket, {"id": f"r{n}", "status": "failed"})
    assert wire.drops == []


def test_ten_thousand_streams_fit():
    wire = Wire("langgraph")
    target = f"GET /threads/{'t' * 36}/runs/{'r' * 36}/stream"
    streams = [wire.ask(target, headers={"authorization": "x" * 1000}) for _ in range(10_000)]
    framings = {s.response(200, {"content-type": "text/event-stream"}, wire.now) for s in streams}
    assert (framings, wire.drops) == ({"sse"}, [])


NAMES = ["request", "headers", "body"]
TERMS = st.sampled_from([name + rest for name in NAMES for rest in ("", ".a", ".a[0]", ".*")])
SOURCES = st.recursive(
    TERMS | LITERALS,
    lambda inner: st.builds(
        str.format, st.sampled_from([*FORMS, "{{a: {}, b: {}}}"]), inner, inner
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(SOURCES, st.fixed_dictionaries(dict.fromkeys(NAMES, DATA)))
def test_kept_values_give_what_the_whole_request_would(source, whole):
    source = f"({source})".replace("(!", "(`true` && !")
    try:
        expected = jmespath.search(source, whole)
    except (TypeError, ValueError):
        expected = None
    expression = Compiler(NAMES).compile(source)
    later = {"body": whole["body"]} | {kept.name: kept.early(whole) for kept in expression.kept}
    assert json.dumps(expression.get(later)) == json.dumps(expected)
