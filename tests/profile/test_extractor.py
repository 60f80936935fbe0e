"""Which facts an exchange gives."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.model.facts import MAX_ID, decode_facts, encode_facts
from auditor.profile import builtin_names, load_profile
from tests.profile.support import Wire, encoded

DONE = {"run_id": "a", "status": "completed"}
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def test_only_a_matching_request_is_followed():
    wire = Wire()
    for request in ("GET /other", "HEAD /runs/a", "GET /runs/a/b/c", "GET /runsx", "OPTIONS *"):
        assert wire.ask(request) is None
    assert wire.call("GET /runs/a", DONE) == ["a snapshot completed"]
    assert wire.extractor.matched == 1


@pytest.mark.parametrize(
    ("target", "run_id"),
    [
        ("/runs/a/", "a"),
        ("/runs/a?x=/runs/b", "a"),
        ("http://engine:80/runs/a?x", "a"),
        ("/runs/a%2Fb%20%C3%A9+", "a/b é+"),
        ("/runs/100%", "100%"),
        ("/runs/execute", "execute"),
    ],
)
def test_the_run_id_in_a_target(target, run_id):
    assert Wire().call(f"GET {target}", DONE) == [f"{run_id} snapshot completed"]


@pytest.mark.parametrize(
    "run_id", ["", "x" * (MAX_ID + 1), "\ud800", None, True, 1.5, [], {"a": 1}]
)
def test_what_cannot_be_an_id_is_counted_and_gives_no_fact(run_id):
    wire = Wire()
    assert wire.call("POST /runs/execute", DONE | {"run_id": run_id}) == []
    assert wire.drops == ["no_run_id"]


def test_a_path_that_is_not_text_names_no_run():
    assert Wire().call("GET /runs/%ff", DONE) == []
    assert Wire().call("GET /runs/caf\xc3\xa9", DONE) == []


def test_a_new_key_replaces_every_callers_hash():
    wire, other, headers = Wire(), Wire(caller_key=b"late"), {"cookie": "c"}
    wire.call("GET /runs/a", DONE, headers=headers)
    wire.extractor.rekey(b"late")
    for each in (wire, other):
        each.call("GET /runs/a", DONE, headers=headers)
    assert wire.facts[0].caller != wire.facts[1].caller == other.facts[0].caller


@pytest.mark.parametrize(
    "body",
    [
        b'\xef\xbb\xbf{"run_id": 7, "status": "Completed"}',
        b'{"run_id": 7, "status": "completed", "score": NaN, "note": "\\ud800 \xff"}',
    ],
)
def test_json_that_clients_accept_is_audited(body):
    assert Wire().call("POST /runs/execute", body)[0] == "7 result completed"


@pytest.mark.parametrize(
    ("status", "native"),
    [("hibernating", "hibernating"), ("card 4242 declined", ""), ("x" * 200, ""), ({"a": 1}, "")],
)
def test_an_unmapped_status_keeps_its_spelling_only_if_that_is_a_name(status, native):
    wire = Wire()
    assert wire.call("GET /runs/a", {"status": status}) == ["a snapshot ?"]
    assert (wire.facts[0].native, wire.drops) == (native, ["unmapped_status"])


@pytest.mark.parametrize(("kind", "kept"), [("app.Fatal", "app.Fatal"), ("bob@x.org is over", "")])
def test_an_error_type_is_never_free_text(kind, kept):
    wire = Wire()
    wire.call("POST /runs/execute", DONE | {"error": {"type": kind}})
    assert wire.facts[0].error_type == kept


def test_a_list_gives_a_claim_for_each_good_row():
    wire = Wire()
    rows = [DONE, None, "x", {"status": "failed"}, {"run_id": "b", "status": "running"}]
    assert wire.call("GET /runs", {"runs": rows}) == ["a snapshot completed", "b snapshot running"]
    assert all(fact.row for fact in wire.facts)


@pytest.mark.parametrize(
    ("code", "reply", "fact"),
    [
        (404, b"", "a not_found"),
        (503, b"<html>", "a asked"),
        (304, b"", "a asked"),
        (200, {}, "a asked"),
    ],
)
def test_a_poll_that_tells_nothing(code, reply, fact):
    assert Wire().call("GET /runs/a", reply, code) == [fact]


def test_the_auditors_own_read_is_no_poll_but_hides_no_command():
    wire, marked = Wire(), {"x-auditor-read": "1"}
    assert wire.call("GET /runs/a", DONE, headers=marked) == []
    assert wire.call("POST /runs/a/retry", headers=marked)[-1] == "a retry accepted"


@pytest.mark.parametrize(
    ("code", "after"),
    [
        (202, ["a resume accepted"]),
        (400, ["a resume rejected"]),
        (409, ["a resume rejected", "a not_suspended"]),
        (404, ["a resume rejected", "a not_found"]),
        (500, ["a resume unknown"]),
        (408, ["a resume unknown"]),
        (303, ["a resume unknown"]),
    ],
)
def test_a_command_is_recorded_when_sent_and_again_when_answered(code, after):
    wire = Wire()
    exchange = wire.ask("POST /runs/a/resume")
    assert wire.taken() == ["a resume sent"]
    wire.answer(exchange, b"", code)
    assert wire.taken() == after
    assert wire.facts[0].id == wire.facts[1].id
    assert wire.facts[1].strict


@pytest.mark.parametrize("how", ["client", "break"])
def test_a_command_with_no_reply_is_unknown(how):
    wire = Wire()
    assert wire.end(wire.ask("POST /runs/a/cancel"), how) == ["a cancel sent", "a cancel unknown"]


def test_a_blocking_resume_has_one_id_for_command_listener_and_claim():
    wire = Wire("voltagent")
    wire.call("POST /workflows/w/executions/a/resume", {"data": {"status": "completed"}})
    assert len(wire.facts) == 5
    assert len({getattr(fact, "id", None) or fact.call for fact in wire.facts}) == 1


@pytest.mark.parametrize(
    ("code", "reply", "how"),
    [(200, DONE, "server"), (200, {}, "break"), (504, b"", "break"), (200, b"{", "lost")],
)
def test_a_blocking_call_is_ended_by_the_server_only_with_a_good_answer(code, reply, how):
    wire = Wire()
    facts = wire.call("GET /runs/a/result", reply, code)
    assert [fact for fact in facts if "listens" in fact] == ["a listens open", f"a listens {how}"]
    assert wire.endings == [("result", how)]


@pytest.mark.parametrize(
    ("request_line", "gaps"),
    [
        ("GET /runs/a", ["a"]),
        ("POST /runs/a/retry", ["a"]),
        ("GET /runs", ["*"]),
        ("GET /stream", ["*"]),
        ("POST /runs/execute", []),
    ],
)
@pytest.mark.parametrize("asked", [True, False])
def test_a_lost_exchange_is_a_gap_for_the_runs_that_it_could_be_about(request_line, gaps, asked):
    wire = Wire()
    exchange = wire.ask(request_line) if asked else wire.extractor.begin(*request_line.split(), 0)
    facts = wire.end(exchange, "lost", "shed")
    assert [fact for fact in facts if "gap" in fact] == [f"{run} gap shed" for run in gaps]
    assert wire.drops == ["shed"]


def test_a_request_that_cannot_be_read_may_have_been_any_command():
    assert Wire("a2a").call("POST /", {}, body=b"{broken") == ["* gap undecodable"]


def test_deep_nesting_is_a_gap():
    assert Wire().call("GET /runs/a", b"[" * 500_000)[-1] == "a gap undecodable"


def test_blindness_is_a_gap_for_all_runs():
    wire = Wire()
    wire.extractor.unobserved("tls")
    wire.extractor.blind("http2", 5)
    assert (wire.taken(), wire.drops) == (["* gap http2"], ["tls"])


def test_callers_are_keyed_hashes_of_any_credential():
    def caller(headers, key=b"key"):
        wire = Wire(caller_key=key)
        wire.call("GET /runs/a", DONE, headers=headers)
        assert b"secret" not in encode_facts(wire.facts)
        return wire.facts[0].caller

    seen = {caller({name: "secret"}) for name in ("authorization", "cookie", "x-api-key")}
    assert len(seen | {caller({"cookie": "secret"}, b"other"), ""}) == 5
    assert caller({"cookie": "secret", "accept": "x"}) in seen
    assert caller({}) == ""


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (f"00-{TRACE}-00f067aa0ba902b7-01", (TRACE, "00f067aa0ba902b7", True)),
        (f"01-{TRACE}-00f067aa0ba902b7-02-more", (TRACE, "00f067aa0ba902b7", False)),
        (f"00-{'0' * 32}-00f067aa0ba902b7-01", ("", "", False)),
        ("junk", ("", "", False)),
    ],
)
def test_traceparent(header, expected):
    wire = Wire()
    wire.call("GET /runs/a", DONE, headers={"traceparent": header})
    assert (wire.facts[0].trace_id, wire.facts[0].span_id, wire.facts[0].sampled) == expected


def test_only_a_caller_who_was_told_of_the_run_lends_its_headers():
    wire, request = Wire("langgraph"), "GET /threads/t/runs/a"
    wire.call(request, code=404, headers={"x-api-key": "stranger"})
    wire.call(request, code=403, headers={"x-api-key": "stranger"})
    wire.call(request, {"status": "success"}, headers={"x-api-key": "owner", "cookie": "c"})
    assert wire.lent == [(("a", "thread=t"), {"x-api-key": "owner"})]


def test_a_run_named_by_a_replys_head_or_an_accepted_command_lends_too():
    wire, owner = Wire("langgraph"), {"x-api-key": "owner"}
    wire.open("GET /threads/t/runs/unproven/stream")
    wire.call("POST /threads/t/runs/refused/cancel", code=404, headers=owner)
    wire.call("POST /threads/t/runs/a/cancel", code=202, headers=owner)
    wire.open("POST /threads/t/runs/stream", headers={"content-location": "/threads/t/runs/b"})
    assert wire.lent == [(("a", "thread=t"), owner), (("b", "thread=t"), {})]


def test_the_same_traffic_gives_the_same_distinct_ids():
    def ids():
        wire = Wire()
        for _ in range(50):
            wire.now = 0
            wire.ask("POST /runs/a/retry")
        return [fact.id for fact in wire.facts]

    assert ids() == ids()
    assert len(set(ids())) == 50


KEYS = "run_id status data id result task state type error runs body executionId method params"
JSON = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "a", "completed", "finished", "\ud800", "GetTask"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=8,
)
REQUESTS = [
    (name, request.replace("{", "").replace("}", ""))
    for name in builtin_names()
    for route in load_profile(name).routes
    for request in route.spec.request
]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from(REQUESTS),
    st.lists(JSON, min_size=3, max_size=3),
    st.sampled_from([101, 200, 200, 200, 404, 500]),
    st.sampled_from(["server", "break", "client", "lost"]),
)
def test_any_json_on_any_route_gives_storable_facts_and_leaves_nothing_open(case, data, code, how):
    wire = Wire(case[0])
    exchange = wire.ask(case[1], data[0])
    framing = exchange.response(code, {}, wire.tick())
    if framing == "whole":
        exchange.body(encoded(data[1]), wire.tick())
    elif framing != "skip":
        wire.send(exchange, data[1])
        wire.frame(exchange, data[2])
    wire.end(exchange, how, "malformed")
    assert decode_facts(encode_facts(wire.facts)) == wire.facts
    last = {(type(f), f.key, f.id): f for f in wire.facts if hasattr(f, "id")}
    assert all(
        getattr(f, "ended_by", True) and getattr(f, "state", "") != "sent" for f in last.values()
    )
