import httptools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.http.framing import split
from auditor.http.messages import Fields
from tests.tap.cases import CASES, GET, OK, UNTIL_CLOSE, client, server
from tests.tap.messages import chunked, chunks, frame, reply, request, switching, upgrade
from tests.tap.recorder import Recorder, Seen, cut_by, pieces_of, play

quick = settings(derandomize=True, deadline=None, database=None)
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def check(case, cut):
    seen = play(case.steps, cut)
    assert seen.calls == case.calls
    assert seen.unobserved_for == ([case.unobserved] if case.unobserved else [])
    assert bool(seen.blind_for) == case.blind


cuts = st.randoms(use_true_random=True).map(cut_by)


@every_case
def test_whole(case):
    check(case, lambda data: [data])


@every_case
def test_byte_by_byte(case):
    check(case, pieces_of(1))


@settings(quick, max_examples=40)
@given(cuts)
def test_split_anywhere(cut):
    for case in CASES.values():
        check(case, cut)


pieces = st.lists(st.sampled_from([b"\r\n", b"0", b"\n", b"x" * 20, OK]), min_size=1).map(b"".join)
replies = pieces.map(reply) | st.lists(pieces).map(lambda parts: chunked() + chunks(*parts, b""))


@quick
@given(st.lists(replies, min_size=1, max_size=4), cuts)
def test_bodies_are_those_that_llhttp_finds(answers, cut):
    bodies = []

    class Oracle:
        def on_message_begin(self):
            bodies.append(b"")

        def on_body(self, data):
            bodies[-1] += data

    httptools.HttpResponseParser(Oracle()).feed_data(b"".join(answers))
    seen = play([client(GET * len(answers)), server(*answers)], cut)
    assert [calls[2][1] for calls in seen.calls] == bodies


@pytest.mark.parametrize("framing", ["sse", "records", "websocket"])
@settings(quick, max_examples=30)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 700)), min_size=1, max_size=40), cuts)
def test_exactly_the_frames_that_may_matter_are_delivered(framing, shapes, cut):
    sent = [b"x" * size + b"status" * matters for matters, size in shapes]
    if framing == "websocket":
        steps = [client(upgrade("/websocket")), server(switching(), *map(frame, sent))]
    else:
        template = b"data: %b\r\n\r\n" if framing == "sse" else b"%b\x1e"
        body = chunks(*(template % data for data in sent))
        steps = [client(request("/" + framing)), server(chunked(), body)]
    (calls,) = play(steps, cut, needle=b"status").calls
    assert [call[1] for call in calls[2:-1]] == [data for data in sent if b"status" in data]


@pytest.mark.parametrize(
    ("framing", "answer"),
    [
        ("sse", chunked() + chunks(b"data: status\n\ndata: next\n\n")),
        ("websocket", switching() + frame(b"status") + frame(b"next")),
    ],
)
def test_a_frame_may_change_what_matters_in_its_own_burst(framing, answer, monkeypatch):
    def frame_then_want_all(self, data, event, at):
        self.needle = b""
        self.calls.append(("frame", data))

    monkeypatch.setattr(Seen, "frame", frame_then_want_all)
    (calls,) = play([client(upgrade("/" + framing)), server(answer)], needle=b"status").calls
    assert calls[2:-1] == [("frame", b"status"), ("frame", b"next")]


def test_an_exchange_begins_with_its_first_byte_and_frames_are_stamped_on_arrival():
    asked = request("/sse")
    steps = [
        client(asked[:5]),
        client(asked[5:], GET[:5]),
        server(chunked()),
        server(chunks(b"data: a\n\ndata: b")),
        server(chunks(b"\n\n", b"")),
        client(GET[5:]),
    ]
    first, second = play(steps).exchanges
    assert (first.began, first.times, second.began) == (0, [2, 3, 4, 4], 1)


@pytest.mark.parametrize("method", ["request", "response", "body"])
def test_a_bug_in_the_observer_ends_only_the_observation(method, monkeypatch, caplog):
    original = getattr(Seen, method)

    def faulty(*arguments):
        original(*arguments)
        raise KeyError("secret from a body")

    monkeypatch.setattr(Seen, method, faulty)
    seen = play([client(GET), server(OK), client(GET), server(OK)])
    assert [exchange.ending for exchange in seen.exchanges] == [("lost", "error")]
    assert seen.unobserved_for == ["error"]
    assert seen.blind_for
    (record,) = caplog.records
    assert record.fields["error"] == "KeyError"
    assert "secret" not in repr(vars(record))


def test_an_observer_that_always_raises_never_reaches_the_relay(caplog):
    class Faulty(Recorder):
        begin = unobserved = blind = None

    assert play([client(GET), server(OK), client(GET)], recorder=Faulty()).calls == []
    assert caplog.records


@pytest.mark.parametrize(
    ("begun", "rest"), [(OK[:-1], server(OK[-1:], OK)), (UNTIL_CLOSE, ("server", "eof"))]
)
def test_the_rest_of_a_reply_to_a_client_that_has_reset_is_ignored(begun, rest):
    seen = play([client(GET), server(begun), ("client", "reset"), rest])
    assert (seen.exchanges[0].ending, seen.unobserved_for) == (("client",), [])


def test_blindness_is_reported_again_but_not_for_every_read():
    seen = play([client(b"\x16\x03\x01" * 50), server(bytes(50)), client(b"x")], pieces_of(1))
    assert seen.blind_for == ["tls"] * 3


def test_headers_are_found_in_any_case_and_repeats_are_joined():
    fields = Fields("GET /a:b HTTP/1.1\r\nX-A:  One \r\nY-X-A: no\r\nx-a:Two\r\nEmpty:\r\n\r\n")
    assert [fields.get(name) for name in ("x-a", "empty", "a")] == ["One, Two", "", None]


def test_a_whole_body_is_split_like_a_stream():
    assert list(split("sse", b"event: a\r\ndata: 1\r\n\r\ndata: 2")) == [(b"1", "a")]
    assert list(split("records", b"1\x1e2\n")) == [(b"1", ""), (b"2", "")]
    assert list(split("sse", b"")) == []
