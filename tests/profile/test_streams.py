"""Streams: who listens, what each frame says, and which frames need no decoding."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.profile import stream as streams
from tests.profile.support import NOW, Wire

OWN = """
routes:
  events:
    request: GET /runs/{run_id}/events
    frames:
      - {when: body.gone, outcome: not_found}
      - {when: "event == 'timeout'", outcome: expired}
      - {when: "lower(body.kind) == 'fin'", means: completed}
      - {when: "body.kind == 'a/b'", means: failed}
      - {status: body.state, at: body.at}
store: {http: "GET /runs/{run_id}"}
"""
PLAIN = """
routes:
  events:
    request: GET /runs/{run_id}/events
    frames: [{status: body.state || body.inner.state}, {when: "body.kind == 'a/b'", means: failed}]
store: {http: "GET /runs/{run_id}"}
"""


def frame(kind, run="a", **fields):
    return {"run_id": run, "type": kind, **fields}


def opened(profile="reference", request="GET /runs/a/events", **options):
    wire = Wire(profile)
    stream = wire.open(request, **options)
    wire.taken()
    return wire, stream


@pytest.mark.parametrize("how", ["server", "break", "client"])
def test_a_stream_opens_at_its_request_and_ends_once(how):
    wire = Wire()
    stream = wire.open("GET /runs/a/events")
    assert wire.frame(stream, frame("heartbeat")) == ["a listens open"]
    assert wire.frame(stream, frame("progress", status="failed")) == ["a frame running"]
    assert wire.frame(stream, frame("finished", status="FAILED")) == ["a frame failed"]
    assert wire.end(stream, how) == [f"a listens {how}"]
    opening, first, second, ending = wire.facts
    assert opening.id == first.call == second.call == ending.id
    assert first.seq < second.seq
    assert wire.endings == [("events", how)]


@pytest.mark.parametrize(("code", "reply"), [(503, b""), (204, b""), (200, {"error": "busy"})])
def test_a_reply_that_is_no_stream_was_not_ended_by_the_server(code, reply):
    assert Wire().call("GET /runs/a/events", reply, code) == ["a listens open", "a listens break"]


@pytest.mark.parametrize(
    ("media", "framing"),
    [("Text/Event-Stream; x=y", "sse"), ("application/x-ndjson", "records"), ("text/plain", "sse")],
)
def test_framing_follows_the_content_type(media, framing):
    exchange = Wire().ask("GET /runs/a/events")
    assert exchange.response(200, {"content-type": media}, NOW) == framing


def test_a_repeated_active_word_is_not_decoded_until_something_else_is_said():
    wire, stream = opened()
    progress = json.dumps(frame("progress")).encode()
    assert wire.frame(stream, progress) == ["a frame running"]
    assert not stream.may_matter(progress * 50)
    assert wire.frame(stream, frame("awaiting_input")) == ["a frame suspended"]
    assert wire.frame(stream, progress) == ["a frame running"]


def test_a_repeated_status_field_is_not_decoded_either():
    wire, stream = opened(PLAIN)
    assert wire.frame(stream, {"state": "running"}) == ["a frame running"]
    assert not stream.may_matter(b'{"state":"running"}\n{"state": "running", "text": "x"}')
    assert stream.may_matter(b'{"state":"running"}\n{"state": "failed"}')


def test_a_socket_owes_an_ending_only_for_its_subscriptions():
    wire, socket = opened(request="GET /stream", code=101)
    assert wire.send(socket, {"subscribe": ["a", "b"]}) == ["a listens open", "b listens open"]
    assert wire.send(socket, {"subscribe": "a"}) == []
    assert wire.send(socket, b"ping") == wire.send(socket, b"{") == []
    facts = wire.frame(socket, frame("finished", "c", status="failed"))
    assert facts == ["c overhears open", "c frame failed"]
    assert wire.send(socket, {"unsubscribe": "a"}) == ["a listens client"]
    assert wire.end(socket) == ["b listens server", "c overhears server"]


def test_a_new_subscription_hears_its_first_progress():
    wire, socket = opened(request="GET /stream", code=101)
    for run in "ab":
        wire.send(socket, {"subscribe": run})
        assert wire.frame(socket, frame("progress", run)) == [f"{run} frame running"]


def test_a_stream_that_starts_a_run_listens_from_its_request():
    wire, stream = opened("voltagent", "POST /workflows/w/stream")
    facts = wire.frame(stream, {"type": "workflow-start", "executionId": "a", "status": "running"})
    assert facts == ["a?workflow=w listens open", "a?workflow=w frame running"]
    assert wire.facts[0].begin == NOW + 1


@pytest.mark.parametrize(("how", "claims"), [("server", 1), ("break", 0), ("client", 0)])
def test_only_a_clean_end_implies_a_status(how, claims):
    located = {"content-location": "/threads/t/runs/a"}
    wire, stream = opened("langgraph", "POST /threads/t/runs/stream", headers=located)
    assert wire.end(stream, how).count("a?thread=t frame completed") == claims


def test_a_frame_can_refuse_or_expire_a_listener():
    wire, stream = opened(OWN)
    assert wire.frame(stream, {"gone": True}) == ["a not_found", "a listens break"]
    wire, stream = opened(OWN)
    assert wire.frame(stream, b"", "timeout") == ["a listens timeout"]
    assert wire.end(stream) == []


@pytest.mark.parametrize(
    ("at", "dated"),
    [
        (NOW + 3, False),
        (NOW + 2, True),
        (int(NOW * 1000), True),
        (str(int(NOW * 1e9)), True),
        ("2020-01-01T00:00:00.123456789Z", True),
        ("soon", False),
        (3, False),
    ],
)
def test_a_frame_that_the_engine_dates_in_the_past_is_marked(at, dated):
    wire, stream = opened(OWN)
    wire.frame(stream, {"state": "failed", "at": at})
    assert wire.facts[-1].dated is dated


def test_plain_text_is_no_loss_but_a_broken_frame_is():
    wire, stream = opened(OWN)
    assert wire.frame(stream, b"[DONE]") == []
    assert wire.frame(stream, b'{"state": "fai') == ["a gap undecodable"]
    assert wire.end(stream, "lost", "shed") == ["a gap shed", "a listens lost"]


def test_a_socket_follows_a_bounded_number_of_runs(monkeypatch):
    monkeypatch.setattr(streams, "MAX_RUNS", 2)
    wire, socket = opened(request="GET /stream", code=101)
    wire.send(socket, {"subscribe": ["a", "b"]})
    wire.frame(socket, frame("finished", "a", status="failed"))
    assert wire.send(socket, {"subscribe": "c"}) == ["a listens client", "c listens open"]
    assert wire.drops == []
    assert wire.send(socket, {"subscribe": "d"}) == ["b listens lost", "d listens open"]
    assert wire.drops == ["too_many_runs"]


@st.composite
def spellings(draw, value):
    """JSON for a value, with any spacing and any letters escaped."""
    if isinstance(value, dict):
        colon = draw(st.sampled_from([":", ": ", " : "]))
        items = (draw(spellings(k)) + colon + draw(spellings(v)) for k, v in value.items())
        return "{" + ",".join(items) + "}"
    escaped = draw(st.sampled_from([None, None, *range(len(value))]))
    style = draw(st.sampled_from(["\\u%04x", "\\u%04X"]))
    text = "".join(style % ord(c) if i == escaped else c for i, c in enumerate(value))
    return '"' + text.replace("/", draw(st.sampled_from(["/", "\\/"]))) + '"'


STATES = st.sampled_from(["running", "RUNNING", "Failed", "pending", "odd"])
FRAMES = st.fixed_dictionaries(
    {},
    optional={
        "type": st.sampled_from(["progress", "finished", "awaiting_input", "token"]),
        "kind": st.sampled_from(["FIN", "a/b", "x"]),
        "status": STATES,
        "state": STATES,
        "inner": st.fixed_dictionaries({"state": STATES}),
    },
).flatmap(spellings)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(["reference", OWN, PLAIN]), st.lists(FRAMES, max_size=5))
def test_skipping_what_cannot_matter_never_changes_the_facts(profile, frames):
    (sieved, stream), (thorough, every) = opened(profile), opened(profile)
    for text in frames:
        every.frame(text.encode(), "", NOW)
        assert sieved.frame(stream, text.encode()) == thorough.taken()
