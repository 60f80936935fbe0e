"""The routes and traps of each built-in profile, recorded or not."""

import json

import pytest

from auditor.profile import Interpreter, builtin_names, load_profile, parse_profile
from auditor.replay.har import read_har
from auditor.replay.play import play
from auditor.store import open_source
from tests.profile.support import CAPTURES, NOW, Wire, reading


def told(engine, name, route):
    """What one route told the client in a capture."""
    wire = Wire(engine)
    for entry in read_har(CAPTURES / engine / "captures" / f"{name}.har"):
        play(entry, wire.extractor)
    claims = (f for f in wire.facts if f.route == route and hasattr(f, "role"))
    return ["|".join(claim.statuses) for claim in claims]


async def stored(engine, location, run_id):
    profile = load_profile(engine)
    source = open_source(str(CAPTURES / engine / "captures" / location), profile.store)
    try:
        return Interpreter(profile).reading(
            (run_id, ""), await source.fetch((run_id, ""), {}), 0, 1
        )
    finally:
        await source.close()


@pytest.mark.parametrize("name", builtin_names())
def test_a_built_in_profile_can_be_copied_or_extended(name):
    profile = load_profile(name)
    assert (profile.name, profile.builtin, bool(profile.about)) == (name, True, True)
    assert parse_profile(profile.text, "copy").digest == profile.digest
    extended = parse_profile(f"extends: {name}", "mine")
    assert parse_profile(extended.text, "again").digest == profile.digest


BAD = "failed|timed_out|cancelled"


@pytest.mark.parametrize(
    ("engine", "name", "route", "expected"),
    [
        ("voltagent", "fixed-websocket-suspends", "observability", ["running", "suspended"]),
        ("voltagent", "fixed-stream-completes", "stream", ["running", "completed", "completed"]),
        ("voltagent", "fixed-stream-suspends", "stream", ["running", "suspended"]),
        ("voltagent", "fixed-poll-and-list-while-running", "list", ["running"]),
        ("conductor", "approval-then-completes", "stream", ["running", "completed"]),
        ("conductor", "run-fails", "stream", [BAD]),
        ("conductor", "workflow-fails-retried-completes", "start", ["pending|running"]),
        ("langgraph", "protocol-ws-success", "socket", ["running", "completed"] * 2),
        ("langgraph", "protocol-ws-error", "socket", ["running", "failed|timed_out"] * 2),
        ("langgraph", "protocol-ws-cancelled", "socket", ["running", "suspended|cancelled"] * 2),
        ("langgraph", "protocol-ws-success", "start-by-command", ["pending|running"]),
        ("langgraph", "wait-interrupt-resume", "wait", ["suspended", "completed"]),
        ("langgraph", "stream-error", "stream", [BAD]),
        ("a2a", "v1-stream-completed", "stream", ["pending", "running", "completed"]),
        ("a2a", "v03-stream-failed", "stream", ["pending", "running", "failed"]),
        ("a2a", "v1-poll-completed", "send-in-background", ["pending"]),
        ("a2a", "v1-send-input-required-continued", "continue", ["completed"]),
        ("a2a", "v03-stream-input-required-continued", "continue-stream", ["running", "completed"]),
        ("temporal", "cancelled", "result", ["cancelled"]),
        ("temporal", "failed-then-retried", "history", ["failed"]),
        ("temporal", "reused-workflow-id", "result", []),
        ("prefect", "resume-not-paused", "resume", []),
        (
            "prefect",
            "events-websocket-backfill",
            "events",
            ["pending", "running", "failed", "running", "completed"],
        ),
    ],
)
def test_what_a_recorded_route_tells(engine, name, route, expected):
    assert told(engine, name, route) == expected


@pytest.mark.parametrize("route", ["execute", "stream"])
def test_voltagent_run_with_a_chosen_id_may_overwrite_another(route):
    wire = Wire("voltagent")
    wire.ask(f"POST /workflows/w/{route}", {"options": {"executionId": "a"}})
    assert wire.taken() == ["a?workflow=w set sent", "a?workflow=w listens open"]


def test_voltagent_replay_answers_for_a_new_run():
    reply = {"data": {"executionId": "new", "status": "error"}}
    facts = Wire("voltagent").call("POST /workflows/w/executions/old/replay", reply)
    assert facts == ["new?workflow=w result failed", "new?workflow=w listens server"]


@pytest.mark.parametrize(
    ("error", "state"), [("No active execution found", "rejected"), ("out of memory", "unknown")]
)
def test_voltagent_500_is_a_refusal_only_if_it_says_so(error, state):
    facts = Wire("voltagent").call("POST /workflows/w/executions/a/cancel", {"error": error}, 500)
    assert facts[-1] == f"a?workflow=w cancel {state}"


def test_voltagent_stream_that_reports_its_own_failure_owes_nothing():
    wire = Wire("voltagent")
    stream = wire.open("GET /workflows/w/executions/a/stream")
    assert wire.frame(stream, {"type": "error", "error": "x"})[-1] == "a?workflow=w listens break"
    assert wire.end(stream) == []


def test_conductor_errors_of_a_task_or_a_child_are_not_the_runs():
    wire = Wire("conductor")
    stream = wire.open("GET /api/agent/stream/a")
    wire.taken()
    assert wire.frame(stream, {"type": "error", "executionId": "a", "toolName": "search"}) == []
    child = {"type": "error", "executionId": "b", "toolName": "workflow"}
    assert wire.frame(stream, child) == ["b overhears open", f"b frame {BAD}"]


def test_conductor_takes_no_status_from_an_error_and_no_id_from_a_search():
    wire = Wire("conductor")
    assert wire.call("GET /api/workflow/a", {"status": 404}, 404) == ["a asked"]
    assert wire.call("GET /api/agent/executions/search", {"status": "FAILED"}) == []
    rows = {"results": [{"workflowId": "a", "status": "RUNNING"}]}
    assert wire.call("GET /api/workflow/search?query=x", rows) == ["a snapshot running"]
    assert wire.facts[-1].lag == 120


def test_conductor_retry_may_reopen_parents_and_a_bulk_call_names_many():
    wire = Wire("conductor")
    assert wire.call("POST /api/workflow/a/retry", code=204)[1:] == [
        "a retry accepted",
        "* gap unnamed_run",
    ]
    facts = wire.call("PUT /api/workflow/bulk/resume", {}, body=["a", "b"])
    assert facts == ["a resume sent", "b resume sent", "a resume unknown", "b resume unknown"]


def test_langgraph_thread_stream_gives_an_error_to_the_run_named_last():
    wire = Wire("langgraph")
    stream = wire.open("GET /threads/t/stream")
    for run in "ab":
        wire.frame(stream, {"run_id": run, "attempt": 1}, "metadata")
    assert wire.frame(stream, {"error": "ValueError"}, "error") == [f"b?thread=t frame {BAD}"]
    assert wire.frame(stream, {"status": "run_done", "run_id": "b"}, "metadata") == []
    assert wire.end(stream) == ["a?thread=t overhears server", "b?thread=t overhears server"]


def test_langgraph_state_is_the_users_and_a_cut_wait_is_no_success():
    wire, located = Wire("langgraph"), {"content-location": "/threads/t/runs/a"}
    facts = wire.call("POST /threads/t/runs/wait", b'\n{"status": "error"}', reply_headers=located)
    assert facts[1] == "a?thread=t result completed"
    facts = wire.call("POST /threads/t/runs/wait", b"\n\n", reply_headers=located)
    assert facts == ["a?thread=t listens open", "a?thread=t listens break"]


def test_langgraph_stateless_runs_and_rollbacks_are_deleted():
    wire, located = Wire("langgraph"), {"content-location": "/threads/t/runs/a"}
    assert wire.call("POST /runs/wait", {}, body={}, reply_headers=located) == []
    kept = wire.call("POST /runs/wait", {}, body={"on_completion": "keep"}, reply_headers=located)
    assert "a?thread=t result completed" in kept
    facts = wire.call("POST /threads/t/runs/a/cancel?action=rollback", code=202)
    assert facts[-1] == "a?thread=t delete accepted"


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": "call", "method": method, "params": params}


def test_a2a_errors_and_plain_messages_claim_nothing():
    wire = Wire("a2a")
    unknown = {"error": {"code": -32001}}
    assert wire.call("POST /", unknown, body=rpc("GetTask", id="a")) == ["a not_found"]
    assert wire.call("POST /", {"error": {"code": -32009}}, body=rpc("GetTask", id="a")) == [
        "a asked"
    ]
    refused = wire.call("POST /", {"error": {"code": -32002}}, body=rpc("tasks/cancel", id="a"))
    assert refused[-1] == "a cancel rejected"
    message = {"id": "call", "result": {"kind": "message", "id": "m"}}
    assert wire.call("POST /", message, body=rpc("message/send")) == []
    eager = rpc("message/send", configuration={"blocking": False})
    assert wire.call("POST /", message, body=eager) == []
    assert wire.drops == []


def test_a2a_under_its_own_path():
    wire = Wire("extends: a2a\nprefix: /agents/sales/")
    rows = {"result": {"tasks": [{"id": "a", "status": {"state": "TASK_STATE_WORKING"}}]}}
    assert wire.call("POST /agents/sales", rows, body=rpc("ListTasks")) == ["a snapshot running"]
    assert wire.call("POST /", rows, body=rpc("ListTasks")) == []


def test_temporal_long_poll_that_expires_claims_nothing():
    query = "waitNewEvent=true&historyEventFilterType=HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT"
    wire, path = Wire("temporal"), "GET /namespaces/n/workflows/w/history"
    facts = wire.call(f"{path}?{query}&execution.run_id=a", {"history": {}})
    assert facts[-1] == "a?namespace=n&workflow=w listens timeout"
    assert wire.call(f"{path}?{query}&runId=a", {"history": {}}) == []


def test_prefect_stores_the_answer_and_not_the_proposal():
    wire, request = Wire("prefect"), "POST /api/flow_runs/a/set_state"
    facts = wire.call(request, {"status": "REJECT", "state": {"type": "SCHEDULED"}}, 201)
    assert facts == ["a set sent", "a set accepted", "a ack pending"]
    assert wire.facts[1].statuses == ("pending",)
    facts = wire.call(request, {"status": "ABORT", "state": {"type": "RUNNING"}})
    assert facts[1:] == ["a set rejected", "a snapshot running"]


def test_prefect_events_of_tasks_heartbeats_and_the_past():
    def event(resource, occurred=NOW + 60, **more):
        return {
            "event": {"occurred": occurred, "resource": {"prefect.resource.id": resource} | more}
        }

    wire, failed = Wire("prefect"), {"prefect.state-type": "FAILED"}
    socket = wire.open("GET /api/events/out", code=101)
    assert wire.frame(socket, event("prefect.task-run.a", **failed)) == []
    assert wire.frame(socket, event("prefect.flow-run.a")) == []
    wire.frame(socket, event("prefect.flow-run.a", "2020-01-01T00:00:00Z", **failed))
    assert (wire.facts[-1].statuses, wire.facts[-1].dated) == (("failed",), True)


async def test_vercel_rules_fire_on_the_buggy_parents_only():
    found = {}
    for store in sorted((CAPTURES / "vercel-workflow" / "captures").glob("*.store")):
        for run in (store / "runs").iterdir():
            read = await stored("vercel-workflow", store.name, run.stem)
            assert read.status
            assert bool(read.error_type) == (read.status == "failed")
            if read.broken:
                found[store.stem] = [broken.kind for broken in read.broken]
    both = ["retry_after_terminal", "error_mismatch"]
    assert found == {
        "buggy-parent-catches-failed-child": both,
        "buggy-parent-fails-with-child": both,
    }


def test_vercel_errors_that_cannot_be_decoded_accuse_no_one():
    step = {"status": "failed", "stepName": "x//Run#returnValue", "error": {"data": "ZW5jcnh4"}}
    assert reading("vercel-workflow", {"status": "failed", "steps": [step]}).broken == ()


@pytest.mark.parametrize(
    "events",
    sorted((CAPTURES / "relayflows" / "captures").glob("*.events.jsonl")),
    ids=lambda path: path.name,
)
async def test_relayflows_last_event_and_return_value_match_its_log(events):
    lines = [json.loads(line) for line in events.read_text().splitlines()]
    kinds = [line["event"]["type"] for line in lines if "event" in line]
    returned = [line["returned"] for line in lines if "returned" in line][-1]
    read = await stored("relayflows", events.name.replace("events", "store"), returned["id"])
    claimed = load_profile("relayflows").claimed
    assert claimed(returned["status"]) == (read.status,)
    assert claimed([kind for kind in kinds if kind.startswith("run:")][-1]) == (read.status,)
    assert read.broken == ()


@pytest.mark.parametrize(("step", "broken"), [("completed", 1), ("skipped", 0)])
def test_relayflows_early_exit_must_skip_something(step, broken):
    record = {"status": "completed_early", "steps": [{"status": step}]}
    assert len(reading("relayflows", record).broken) == broken
