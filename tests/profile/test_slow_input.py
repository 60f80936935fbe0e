"""Input that is too slow or too large to read costs its own check, and gives no wrong value."""

import base64
import gzip
import json
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.http.limits import Lost
from auditor.model.source import Fetched
from auditor.profile import Interpreter, patterns, rows
from auditor.profile.expressions import Compiler
from tests.profile.support import Wire, profile_of

#: It would take years to find that this does not match.
SLOW = "a" * 100 + "b"
PROFILE = """
define:
  odd: capture(@, '^(a|aa)+$')
routes:
  poll:
    request: GET /runs/{run_id}
    role: snapshot
    status: odd(body.note) && 'failed' || 'completed'
    error_type: odd(body.error)
  execute:
    request: POST /runs
    role: result
    run: body.id
    means: completed
    replies: [{when: odd(body.note), means: failed}]
  locate: {request: GET /latest, role: snapshot, run: odd(headers.location), status: body.status}
  later:
    request: POST /runs/{run_id}/wait
    role: result
    status: body.status || odd(request.note) || 'completed'
  resume: {request: "POST /runs/{run_id}/rpc", when: odd(request.note), command: resume}
  other: {request: "POST /runs/{run_id}/rpc"}
  list:
    request: GET /runs
    role: snapshot
    rows: body
    run: row.id
    status: odd(row.note) || row.status
  join:
    request: GET /joined
    role: snapshot
    rows: body
    run: row.id
    status: body[?id == 'x'] || row.status
  names: {request: GET /names, rows: body, run: row}
  stop: {request: POST /stop, command: cancel, rows: request, run: row}
  events:
    request: GET /runs/{run_id}/events
    clean_end: completed
    frames: [{when: odd(body.note), means: failed}, {status: body.status}]
  socket:
    request: GET /socket
    subscribe: body.join || odd(body.note)
    frames:
      - run: body.id || odd(body.of)
        status: odd(body.note) || body.status
store:
  redis: "{run_id}"
  status: odd(record.note) || 'completed'
  error_type: odd(record.error)
  invariants:
    odd: {broken: odd(record.step)}
"""


@pytest.fixture
def wire():
    """With a profile of its own, whose savings no other test has spent."""
    profile_of.cache_clear()
    return Wire(PROFILE)


def test_a_slow_status_is_a_gap_and_never_the_fallback(wire):
    assert wire.call("GET /runs/a", {"note": SLOW}) == ["a asked", "a gap too_slow"]
    assert wire.call("GET /runs/b", {"note": "aa"}) == ["b snapshot failed"]
    assert wire.drops == ["too_slow"]


def test_a_slow_test_of_a_reply_leaves_a_gap_for_the_run_in_it(wire):
    facts = wire.call("POST /runs", {"id": "a", "note": SLOW})
    assert facts == ["a listens lost", "a gap too_slow"]
    assert wire.endings == [("execute", "lost")]


def test_a_slow_run_id_leaves_a_gap_for_all_runs(wire):
    facts = wire.call("GET /latest", {"status": "failed"}, reply_headers={"location": SLOW})
    assert facts == ["* gap too_slow"]


def test_a_slow_error_type_does_not_cost_the_status(wire):
    assert wire.call("GET /runs/a", {"note": "a", "error": SLOW}) == ["a snapshot failed"]
    assert (wire.facts[0].error_type, wire.drops) == ("", ["too_slow"])


def test_a_slow_part_of_the_request_counts_only_if_it_is_needed(wire):
    slow = {"note": SLOW}
    assert "a result failed" in wire.call("POST /runs/a/wait", {"status": "failed"}, body=slow)
    facts = wire.call("POST /runs/b/wait", {}, body=slow)
    assert facts == ["b listens open", "b listens lost", "b gap too_slow"]


def test_a_request_that_may_be_a_command_is_a_gap_until_its_answer(wire):
    assert wire.call("POST /runs/a/rpc", body={"note": SLOW}) == ["a gap too_slow"] * 2
    assert wire.facts[-1].end == wire.now


def test_a_slow_row_costs_only_its_own_run(wire):
    listed = [{"id": "a", "note": SLOW}, {"id": "b", "status": "failed"}]
    assert wire.call("GET /runs", listed) == ["a asked", "a gap too_slow", "b snapshot failed"]


def test_a_list_that_is_read_again_for_each_row_is_cut_off(wire):
    facts = wire.call("GET /joined", [{"id": f"r{n}", "status": "failed"} for n in range(50_000)])
    assert (facts[0], facts[-1]) == ("r0 snapshot failed", "* gap too_slow")
    assert wire.drops == ["too_slow"]


def test_a_lost_frame_may_have_been_the_ending_so_none_is_implied(wire):
    stream = wire.open("GET /runs/a/events")
    assert wire.frame(stream, {"note": SLOW}) == ["a listens open", "a gap too_slow"]
    assert wire.frame(stream, {"status": "running"}) == ["a frame running"]
    assert wire.end(stream) == ["a listens server"]


def test_a_slow_message_on_a_socket_is_a_gap_for_the_runs_that_it_may_be_about(wire):
    socket = wire.open("GET /socket", code=101)
    wire.send(socket, {"join": ["a", "b"]})
    assert wire.frame(socket, {"id": "a", "note": SLOW}) == ["a gap too_slow"]
    assert wire.frame(socket, {"note": SLOW}) == ["a gap too_slow", "b gap too_slow"]
    assert wire.frame(socket, {"of": SLOW, "status": "failed"}) == ["* gap too_slow"]
    assert wire.send(socket, {"note": SLOW}) == ["* gap too_slow"]
    assert wire.frame(socket, {"id": "b", "status": "failed"}) == ["b frame failed"]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("note", ("unreadable", "too_slow", None)),
        ("step", ("unreadable", "too_slow", None)),
        ("error", ("found", "", "completed")),
    ],
)
def test_a_slow_record(wire, field, expected):
    fetched = Fetched("found", {field: SLOW})
    reading = Interpreter(profile_of(PROFILE)).reading(("a", ""), fetched, 0, 1)
    assert (reading.outcome, reading.reason, reading.status) == expected


def test_slow_input_spends_the_savings_and_short_input_still_passes():
    get = Compiler(["body"]).compile("capture(body, '^(!|(a|aa)+$)')").get
    long = "!" * 10_000
    assert get({"body": long}) == "!"
    for _ in range(200):
        with pytest.raises(Lost, match="too_slow"):
            get({"body": SLOW})
    assert get({"body": "a"}) == "a"
    with pytest.raises(Lost, match="too_slow"):
        get({"body": long})


DOUBLING = json.dumps([[index + 1, index + 1] for index in range(60)])
BOMB = base64.b64encode(gzip.compress(bytes(8_000_000))).decode()


@pytest.mark.parametrize(
    ("source", "body"),
    [
        ("capture(body, 'b')", "a" * (patterns.MAX_TEXT + 1)),
        ("body[?capture(@, '^(a|aa)+$')]", ["a" * 20 + "b"] * 100_000),
        ("body[?devalue(@)]", [DOUBLING] * 100_000),
        ("body[?!gzip(base64(@))]", [BOMB] * 100_000),
    ],
    ids=["long text", "many searches", "many devalues", "many bombs"],
)
def test_many_small_costs_are_added_up(source, body):
    with pytest.raises(Lost, match="too_slow"):
        Compiler(["body"]).compile(source).get({"body": body})


PIECES = [*"aeis1,:<=|?*+()[]{}^$-\\", "[:alpha:]", "{e}", "{1,2}", "{e<=1}", "\\w", "(?i)", "&&"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join), st.data())
def test_a_pattern_means_what_it_does_to_re(pattern, data):
    try:
        expected = re.compile(pattern)
    except re.error:
        expected = re.compile(pattern := re.escape(pattern))
    text = data.draw(st.just(pattern) | st.text("aes1{}[]:", max_size=5))
    ours, theirs = patterns.compile_pattern(pattern).search(text), expected.search(text)
    assert (ours and ours.span()) == (theirs and theirs.span())


def test_the_pattern_library_is_loaded_only_for_a_pattern():
    script = """
import sys
from auditor.profile import load_profile
for name in "reference", "langgraph":
    load_profile(name)
    print("regex" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"True"]


def test_rows_past_the_limit_are_a_gap_if_they_could_say_anything(wire):
    ids = [f"r{n}" for n in range(rows.MAX_ROWS + 1)]
    listed = [{"id": run, "status": "completed"} for run in ids]
    assert len(wire.call("GET /runs", listed[1:])) == rows.MAX_ROWS
    assert wire.drops == []
    assert wire.call("GET /runs", listed)[rows.MAX_ROWS :] == ["* gap too_many_rows"]
    assert wire.call("GET /names", ids)[rows.MAX_ROWS - 1 :] == [f"{ids[-2]} mentioned"]
    assert wire.drops == ["too_many_rows"] * 2


def test_commands_past_the_limit_are_a_gap_until_the_answer(wire, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 1)
    gap = "* gap too_many_rows"
    facts = wire.call("POST /stop", body=["a", "b"])
    assert facts == ["a cancel sent", gap, "a cancel accepted", gap]
    assert (wire.facts[-1].end, wire.drops) == (wire.now, ["too_many_rows"])


OUT_OF_MEMORY = """
import json, resource
from tests.profile.support import Wire
wire = Wire('''
routes:
  poll: {request: "GET /runs/{run_id}", role: snapshot, status: "json(body.a).b || 'completed'"}
  events: {request: "GET /runs/{run_id}/events", frames: [{means: completed}]}
store: {redis: "{run_id}"}
''')
wide = b"[" + b"[]," * 2_500_000 + b"[]]"
inner = b'{"a": "%b"}' % wide
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 60 * 2**20,) * 2)
facts = wire.call("GET /runs/a", wide) + wire.call("GET /runs/b", inner)
facts += wire.frame(wire.open("GET /runs/c/events"), wide) + wire.call("GET /runs/d", {})
print(json.dumps([fact for fact in facts if "gap" in fact or "completed" in fact]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not limit address space")
def test_json_that_does_not_fit_in_memory_costs_only_its_own_body(request):
    command = [sys.executable, "-c", OUT_OF_MEMORY]
    facts = json.loads(subprocess.check_output(command, cwd=request.config.rootpath))
    assert facts == [*(f"{run} gap too_large" for run in "abc"), "d snapshot completed"]
