"""The routes and traps of each built-in profile, recorded or not."""

import json
from copy import deepcopy

import pytest

from auditor.har.entries import read_har
from auditor.har.play import play
from auditor.model.facts import Listener
from auditor.profile import Interpreter, builtin_names, load_profile, parse_profile
from auditor.store import open_source
from auditor.store.http_reads import answer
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
UNSURE = "running|suspended|cancelled"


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
        ("langgraph", "protocol-ws-cancelled", "socket", ["running", UNSURE] * 2),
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


ALL = "* gap unnamed_run"
W, RUN = "/namespaces/n/workflows/w", "a?namespace=n&workflow=w"
FAILED = {"workflowId": "a", "status": "FAILED"}
SCHEDULED = {"id": "a", "state": {"type": "SCHEDULED"}}
CANCELED = {"id": "a", "status": {"state": "TASK_STATE_CANCELLED"}}
NAMED = {"thread_id": "t", "run_ids": ["a"]}
QUEUED = {"run_id": "a", "thread_id": "t", "status": "pending"}

# fmt: off
#: The request, its body, the reply, and the last fact that they give.
UNRECORDED = {
    "a2a": [
        ("GET /v1/tasks/a", None, CANCELED, "a snapshot cancelled"),
        ("GET /tasks", None, {"tasks": [CANCELED]}, "a snapshot cancelled"),
        ("POST /tasks/a:cancel", None, CANCELED, "a ack cancelled"),
    ],
    "conductor": [
        ("POST /api/agent/execution", None, {"executionId": "a"}, "a start pending|running"),
        ("POST /api/workflow/start/job/1", None, b"a", "a start pending|running"),
        ("POST /api/workflow/execute/job", None, FAILED, None),
        ("POST /api/workflow/execute/retry", None, FAILED, None),
        ("POST /api/tasks/a/ship/COMPLETED/sync", None, FAILED, "a snapshot failed"),
        ("POST /api/tasks/a/COMPLETED/signal/sync", None,
         {"status": "COMPLETED", "targetWorkflowStatus": "RUNNING"}, "a listens timeout"),
        ("GET /api/workflow/job/correlated/c", None, [FAILED], "a snapshot failed"),
        ("POST /api/workflow/job/correlated", None, {"c": [FAILED]}, "a snapshot failed"),
        ("POST /api/workflow/bulk/search", None, {"bulkSuccessfulResults": [FAILED]},
         "a snapshot failed"),
        ("GET /api/agent/executions", None, {"results": [{"executionId": "a", "status": "PAUSED"}]},
         "a snapshot suspended"),
        ("POST /api/agent/execution/a/complete", None, b"", "a ack completed"),
        ("POST /api/workflow/a/jump/ship", None, b"", "a set accepted"),
        ("DELETE /api/workflow/a/terminate-remove", None, b"", "a cancel accepted"),
        ("POST /api/workflow/bulk/delete", ["a"], {}, "a delete unknown"),
        ("POST /api/agent/executions/prune", None, {}, ALL),
    ],
    "langgraph": [
        ("POST /runs", {}, QUEUED, None),
        ("POST /runs", {"on_completion": "keep"}, QUEUED, "a?thread=t start pending"),
        ("POST /runs/batch", None,
         [QUEUED, QUEUED | {"run_id": "b", "kwargs": {"temporary": True}}],
         "a?thread=t start pending"),
        ("POST /runs/cancel", NAMED, b"", "a?thread=t cancel accepted"),
        ("POST /runs/cancel?action=rollback", NAMED, b"", "a?thread=t delete accepted"),
        ("POST /runs/cancel", {"status": "all"}, b"", ALL),
        ("POST /threads/prune", None, {}, ALL),
        ("DELETE /assistants/x", None, b"", ALL),
    ],
    "prefect": [
        ("POST /api/deployments/d/create_flow_run/bulk", None,
         {"results": [{"flow_run_id": "a"}, {"flow_run_id": None}]}, "a start pending|running"),
        ("POST /api/work_pools/p/get_scheduled_flow_runs", None, [{"flow_run": SCHEDULED}],
         "a snapshot pending"),
        ("POST /api/work_queues/q/get_runs", None, [SCHEDULED], "a snapshot pending"),
        ("POST /api/ui/flow_runs/history", None, [{"id": "a", "state_type": "CRASHED"}],
         "a snapshot failed"),
        ("POST /api/flow_runs/bulk_set_state", None,
         {"results": [{"flow_run_id": "a", "status": "ACCEPT", "state": {"type": "CANCELLED"}},
                      {"flow_run_id": "b", "status": "ABORT"}]}, "a ack cancelled"),
        ("POST /api/flow_runs/bulk_delete", None, {"deleted": ["a"]}, "a delete accepted"),
        ("DELETE /api/flows/f", None, b"", ALL),
        ("POST /api/deployments/bulk_delete", None, {}, ALL),
        ("PATCH /api/deployments/d/schedules/s", None, b"", ALL),
    ],
    "temporal": [
        (f"POST {W}", {"workflowIdConflictPolicy": "WORKFLOW_ID_CONFLICT_POLICY_FAIL"},
         {"runId": "a"}, f"{RUN} start pending|running"),
        (f"POST {W}",
         {"workflowIdConflictPolicy": "WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING"},
         {"runId": "a"}, ALL),
        (f"POST {W}/pause", {"runId": "a"}, {}, f"{RUN} suspend accepted"),
        (f"POST {W}/unpause", {"run_id": "a"}, {}, f"{RUN} resume accepted"),
        (f"POST {W}/unpause", {}, {}, ALL),
        (f"POST {W}/terminate", {}, {}, ALL),
        (f"POST {W}/reset", {}, {"runId": "a"}, ALL),
        ("POST /api/v1/namespaces/n/batch-operations/j", {}, {}, ALL),
        (f"POST {W}/query/state", {"execution": {"runId": "a"}},
         {"queryRejected": {"status": "WORKFLOW_EXECUTION_STATUS_FAILED"}},
         f"{RUN} snapshot failed"),
        (f"GET {W}/history-reverse?execution.runId=a", None,
         {"history": {"events": [{"eventType": "EVENT_TYPE_WORKFLOW_EXECUTION_FAILED"}, {}]}},
         f"{RUN} snapshot failed"),
    ],
}
# fmt: on


@pytest.mark.parametrize(
    ("engine", "request_line", "body", "reply", "last"),
    [
        pytest.param(engine, *call, id=f"{engine} {call[0]}")
        for engine, calls in UNRECORDED.items()
        for call in calls
    ],
)
def test_what_a_route_from_the_engines_source_gives(engine, request_line, body, reply, last):
    wire = Wire(engine)
    facts = wire.call(request_line, reply, body=b"" if body is None else body)
    assert (facts[-1] if facts else None, wire.drops) == (last, [])


def prefect_run(state, run_count):
    return {"state": {"type": state}, "run_count": run_count}


@pytest.mark.parametrize(
    ("engine", "running", "ended", "again"),
    [
        (
            "conductor",
            {"status": "RUNNING", "createTime": 1},
            {"status": "FAILED", "createTime": 1, "lastRetriedTime": 0},
            {"status": "RUNNING", "createTime": 1, "lastRetriedTime": 2},
        ),
        (
            "conductor",
            {"status": "RUNNING", "createTime": 1},
            {"status": "COMPLETED", "createTime": 1},
            {"status": "RUNNING", "createTime": 2},
        ),
        ("prefect", prefect_run("RUNNING", 1), prefect_run("FAILED", 1), prefect_run("RUNNING", 2)),
        (
            "prefect",
            prefect_run("RUNNING", 1),
            prefect_run("CRASHED", 1),
            prefect_run("SCHEDULED", 1),
        ),
        (
            "voltagent",
            {"data": {"status": "running", "createdAt": "2027-01-01T00:00:00.000Z"}},
            {"data": {"status": "error", "createdAt": "2027-01-01T00:00:00.000Z"}},
            {"data": {"status": "running", "createdAt": "2027-01-01T00:00:01.000Z"}},
        ),
    ],
)
def test_the_attempt_lasts_to_the_ending_and_no_further(engine, running, ended, again):
    first, last, following = (reading(engine, r).attempt for r in (running, ended, again))
    assert first
    assert first == last != following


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


def test_langgraph_thread_stream_gives_an_error_only_to_a_run_that_is_not_done():
    wire, error = Wire("langgraph"), {"error": "ValueError"}
    stream = wire.open("GET /threads/t/stream")
    wire.frame(stream, {"run_id": "a", "attempt": 1}, "metadata")
    assert wire.frame(stream, error, "error") == [f"a?thread=t frame {BAD}"]
    wire.frame(stream, {"status": "run_done", "run_id": "a"}, "metadata")
    assert wire.frame(stream, error, "error") == []


def test_langgraph_interrupt_ends_nothing_and_the_streams_end_does():
    wire, located = Wire("langgraph"), {"content-location": "/threads/t/runs/a"}
    stream = wire.open("POST /threads/t/runs/stream", headers=located)
    wire.taken()
    assert wire.frame(stream, {"__interrupt__": [{"value": "ok?"}]}, "values") == []
    assert wire.end(stream)[0] == "a?thread=t frame completed"


def test_langgraph_events_speak_only_for_a_run_that_they_name():
    def lifecycle(event_id, event):
        params = {"namespace": [], "data": {"event": event}}
        return {"method": "lifecycle", "event_id": event_id, "params": params}

    wire = Wire("langgraph")
    stream = wire.open("POST /threads/t/stream/events")
    facts = wire.frame(stream, lifecycle("synth:a:lc||running", "running"))
    assert facts == ["a?thread=t overhears open", "a?thread=t frame running"]
    assert wire.frame(stream, lifecycle("1800000000000-0", "failed")) == []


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


HOOK = {"url": "http://client.test/hook"}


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


@pytest.mark.parametrize(
    ("request_line", "body", "promised"),
    [
        ("POST /", rpc("SendMessage"), True),
        ("POST /", rpc("message/send", configuration={"blocking": True}), True),
        ("POST /", rpc("message/send"), False),
        ("POST /", rpc("SendMessage", configuration={"taskPushNotificationConfig": HOOK}), False),
        ("POST /", rpc("message/stream"), True),
        ("POST /", rpc("message/stream", configuration={"pushNotificationConfig": HOOK}), False),
        ("POST /message:send", {"message": {"parts": [{}]}}, True),
        ("POST /v1/message:send", {"message": {"content": [{}]}}, False),
        ("POST /message:stream", {"message": {}}, True),
        (
            "POST /v1/message:stream",
            {"message": {}, "configuration": {"pushNotification": HOOK}},
            False,
        ),
    ],
)
@pytest.mark.parametrize("continued", [{}, {"taskId": "a"}], ids=["new", "continued"])
def test_a2a_owes_an_ending_only_to_a_caller_with_no_other_way_to_hear(
    request_line, body, promised, continued
):
    wire, body = Wire("a2a"), deepcopy(body)
    body.get("params", body).setdefault("message", {}).update(continued)
    task = {"task": {"id": "a", "status": {"state": "TASK_STATE_WORKING"}}}
    reply = {"result": task} if "method" in body else task
    if "stream" in body.get("method", request_line):
        facts = wire.frame(wire.open(request_line, body), reply)
    else:
        facts = wire.call(request_line, reply, body=body)
    assert {fact.promises for fact in wire.facts if isinstance(fact, Listener)} == {promised}
    assert ("a resume accepted" in facts) == bool(continued)
    assert [fact for fact in facts if fact.endswith(" running")]


@pytest.mark.parametrize(
    ("reply", "fact"),
    [
        ({"error": {"details": [{"reason": "TASK_NOT_FOUND"}]}}, "a not_found"),
        ({"message": "Task not found"}, "a not_found"),
        ({"detail": "Not Found"}, "a asked"),
    ],
)
def test_a2a_rest_404_is_a_refusal_only_in_the_agents_words(reply, fact):
    assert Wire("a2a").call("GET /tasks/a", reply, 404) == [fact]


@pytest.mark.parametrize("code", [404, 405, 502])
def test_a2a_binding_that_is_not_served_does_not_say_that_a_task_is_absent(code):
    reads = load_profile("a2a").store.http
    for page in (b"Not Found", b'{"detail": "Not Found"}'):
        assert [answer(read, code, page).reason for read in reads] == ["unsupported"] * 4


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


def test_temporal_claims_nothing_of_a_run_that_cannot_be_read():
    wire, status = Wire("temporal"), "WORKFLOW_EXECUTION_STATUS_FAILED"
    rows = [
        {"execution": {"workflowId": workflow, "runId": "a"}, "status": status}
        for workflow in ("w", "orders/42")
    ]
    facts = wire.call("GET /namespaces/n/workflows", {"executions": rows})
    assert facts == [f"{RUN} snapshot failed"]
    history = {"events": [{"eventType": "EVENT_TYPE_WORKFLOW_EXECUTION_FAILED"}]}
    facts = wire.call(f"GET {W}/history?execution.runId=a", {"history": history, "archived": True})
    assert facts == [f"{RUN} mentioned"]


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
