"""Drafts for engines of many shapes. Each is honest unless given another stored ending."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.har.entries import read_har
from auditor.profile import parse_profile
from auditor.tools.learn.draft import learn
from tests.profile.support import Har, command, replayed, tightened

A, B = "7f3c9a1e-52b4-4d0e-9c11-0a8e6b2d4f70", "c41d07b2-88aa-4e53-b6f0-93d2e1a75c08"


def nested_names(end):
    def job(phase):
        return {"job": {"uuid": A, "progress": {"phase": phase}}, "requestId": B}

    har = Har().add("POST /v2/jobs:run", job("Succeeded"), body={"name": "nightly"})
    return har.add(f"GET /v2/jobs/{A}", job(end or "Succeeded"))


def numeric_ids(end):
    har = Har().add("GET /api/users/7", {"id": 7, "status": "suspended"})
    har.add("POST /api/builds", {"id": 7, "state": "queued", "owner_id": 7}, 201)
    har.add("GET /api/builds/7/wait", {"id": 7, "state": "succeeded"})
    return har.add("GET /api/builds/7/", {"id": 7, "state": end or "succeeded", "steps": []})


def id_in_the_query(end):
    har = Har().add("POST /submit", {"ticket": "T-90412", "outcome": "COMPLETE"})
    return har.add("GET /lookup?ticket=T-90412&key=hunter2", {"outcome": end or "COMPLETE"})


def envelope(end):
    def wrapped(**data):
        return {"status": "success", "code": 200, "data": data}

    har = Har().add("POST /tasks", wrapped(task_id=A))
    har.add(f"POST /tasks/{A}/cancel", {"status": "success"})
    har.add(f"GET /tasks/{A}/summary", wrapped(task_id=A, task_status="canceled"))
    return har.add(f"GET /tasks/{A}", wrapped(task_id=A, task_status=end or "canceled", log="x"))


def success_is_a_status(end):
    har = Har().add("POST /api/start-async", {"runId": A, "status": "success", "result": {}})
    return har.add(f"GET /api/runs/{A}", {"runId": A, "snapshot": {"status": end or "success"}})


def created_then_started(end):
    def record(status):
        return {"status": status, "steps": {"charge": {"status": "success"}}, "result": {"n": 1}}

    har = Har().add("POST /api/workflows/pay/create-run", {"runId": A})
    har.add(f"POST /api/workflows/pay/start-async?runId={A}", record("success"))
    return har.add(f"GET /api/workflows/pay/runs/{A}", {"runId": A} | record(end or "success"))


def separated_records(end):
    frames = [
        {"type": "workflow-step-result", "runId": A, "payload": {"id": "a", "status": "canceled"}},
        {"type": "workflow-finish", "runId": A, "payload": {"workflowStatus": "succeeded"}},
    ]
    records = "".join(json.dumps(frame) + "\x1e" for frame in frames)
    har = Har().add(f"POST /workflows/pay/stream?runId={A}", records, media="text/event-stream")
    return har.add(f"GET /workflows/pay/runs/{A}", {"runId": A, "status": end or "succeeded"})


def graphql(end):
    launch = {"query": "mutation { launchRun { run { runId status } } }"}
    read = {"query": "query ($id: ID!) { run(id: $id) { status } }", "variables": {"id": A}}
    reply = {"data": {"launchRun": {"run": {"runId": A, "status": "SUCCEEDED"}}}}
    har = Har().add("POST /graphql", reply, body=launch)
    return har.add("POST /graphql", {"data": {"run": {"status": end or "SUCCEEDED"}}}, body=read)


def graphql_unions(end):
    def reply(field, status):
        return {"data": {field: {"runId": A, "status": status}}}

    launch = {"query": "mutation { launchOrError { runId status } }"}
    read = {"query": "query ($id: ID!) { runOrError(id: $id) { status } }", "variables": {"id": A}}
    har = Har().add("POST /graphql", reply("launchOrError", "SUCCEEDED"), body=launch)
    return har.add("POST /graphql", reply("runOrError", end or "SUCCEEDED"), body=read)


def named_events(end):
    har = Har().add("POST /pipelines/etl/runs", code=202, headers={"Location": f"/runs/{A}"})
    har.sse(
        f"GET /pipelines/etl/runs/{A}/events",
        ("status", {"state": "in_progress"}),
        ("step", {"name": "load", "state": "cancelled"}),
        ("token", "hello"),
        ("status", {"state": "succeeded"}),
    )
    record = {"runId": A, "pipeline": "etl", "state": end or "succeeded"}
    return har.add(f"GET /pipelines/etl/runs/{A}", record)


def socket_with_steps(end):
    frames = [
        {"execution": A, "status": "running"},
        {"execution": A, "node": "fetch", "status": "failed"},
        {"execution": A, "status": "completed"},
    ]
    har = (
        Har().add("POST /executions", A, media="text/plain").add("GET /ws", code=101, socket=frames)
    )
    return har.add(f"GET /executions/{A}", {"id": A, "status": end or "completed"})


def json_lines(end):
    lines = "".join(f'{{"jobId": "{A}", "stage": "{s}"}}\n' for s in ("processing", "succeeded"))
    har = Har().add("POST /generate", lines)
    return har.add(f"GET /history/{A}.json", {"jobId": A, "stage": end or "succeeded"})


def remote_procedures(end):
    def call(method, state, **params):
        body = {"jsonrpc": "2.0", "id": 5, "method": method, "params": params}
        reply = {"jsonrpc": "2.0", "id": 5, "result": {"handle": A, "state": f"JOB_STATE_{state}"}}
        har.add("POST /rpc", reply, body=body)

    har = Har()
    call("job.execute", "SUCCEEDED", secret="hunter2")
    call("job.describe", (end or "succeeded").upper(), handle=A, secret="hunter2")
    return har


def client_chosen_names(end):
    def workflow(phase):
        return {
            "kind": "Workflow",
            "metadata": {"name": "hello", "uid": B},
            "status": {"phase": phase},
        }

    har = Har().add("POST /apis/v1/namespaces/team/workflows", workflow("Succeeded"))
    return har.add("GET /apis/v1/namespaces/team/workflows/hello", workflow(end or "Succeeded"))


def list_and_steps(end):
    har = Har().add("POST /flows", {"flow_id": A, "status": "queued"})
    har.add(f"GET /flows/{A}/steps/3", {"id": 3, "flow_id": A, "status": "cancelled"})
    har.add(f"GET /flows/{A}/history", [{"flow_id": A, "status": s} for s in ("paused", "error")])
    har.add("GET /flows?limit=5", {"items": [{"flow_id": A, "status": "done"}]})
    har.add(f"GET /flows/{A}/result", {"flow_id": A, "status": "succeeded"})
    return har.add(f"GET /flows/{A}", {"flow_id": A, "status": end or "succeeded"})


SHAPES = [
    nested_names,
    numeric_ids,
    id_in_the_query,
    envelope,
    success_is_a_status,
    created_then_started,
    separated_records,
    graphql,
    graphql_unions,
    named_events,
    socket_with_steps,
    json_lines,
    remote_procedures,
    client_chosen_names,
    list_and_steps,
]


def drafted(har, folder):
    code, text = command("profile", "learn", har.saved(folder / "learnt.har"))
    (folder / "draft.yaml").write_text(text)
    return code, text


@pytest.mark.parametrize("shape", SHAPES)
def test_a_draft_passes_the_honest_recording_and_catches_a_lie(shape, tmp_path):
    code, text = drafted(shape(None), tmp_path)
    assert code == 0, text
    assert "hunter2" not in text
    assert A not in text
    honest = replayed(tmp_path / "learnt.har", tmp_path / "draft.yaml")
    assert honest["anomalies"] == honest["suspects"] == [], text
    assert honest["runs"]["consistent"] or shape is list_and_steps, text
    lie = shape("failed").saved(tmp_path / "lie.har")
    # The store is read a second late, and a draft cannot know that no one retried the run.
    lying = replayed(lie, tmp_path / "draft.yaml")
    assert lying["anomalies"] == [], text
    assert [suspect["persisted_status"] for suspect in lying["suspects"]] == ["failed"], text
    proven = replayed(lie, tightened(tmp_path / "draft.yaml"))
    assert [anomaly["persisted_status"] for anomaly in proven["anomalies"]] == ["failed"], text


@pytest.mark.parametrize("shape", [s for s in SHAPES if s is not success_is_a_status])
def test_a_draft_catches_the_lie_that_it_was_learnt_from(shape, tmp_path):
    _, text = drafted(shape("failed"), tmp_path)
    report = replayed(tmp_path / "learnt.har", tightened(tmp_path / "draft.yaml"))
    assert report["runs"]["anomaly"] == 1, text


@pytest.mark.parametrize("word", ["hibernating", "waiting", "TERMINATED", "Almost Done", 3])
def test_a_status_that_is_not_known_is_listed_and_not_mapped(word, tmp_path):
    har = Har().add("POST /jobs", {"id": A, "status": word})
    _, text = drafted(har.add(f"GET /jobs/{A}", {"id": A, "status": word}), tmp_path)
    assert parse_profile(text, "draft").claimed(str(word)) == ()
    assert any(str(word) in line and "not known" in line for line in text.splitlines())


def test_success_from_a_call_that_only_starts_a_run_is_not_its_status(tmp_path):
    har = Har()
    for run, end in ((A, "success"), (B, "failed")):
        har.add("POST /jobs", {"id": run, "status": "success"})
        har.add(f"GET /jobs/{run}", {"id": run, "status": "running"})
        har.add(f"GET /jobs/{run}", {"id": run, "status": end})
    drafted(har, tmp_path)
    runs = replayed(tmp_path / "learnt.har", tmp_path / "draft.yaml")["runs"]
    assert (runs["consistent"], runs["anomaly"]) == (2, 0)


def test_a_workflow_named_in_a_path_stands_for_any(tmp_path):
    har = Har().add("POST /workflows/billing/start", {"id": A, "status": "queued"})
    har.add(f"GET /runs/{A}", {"id": A, "workflow": "billing", "status": "running"})
    routes = yaml.safe_load(drafted(har, tmp_path)[1])["routes"]
    assert routes["start"]["request"] == "POST /workflows/{id1}/start"


def test_a_start_with_a_chosen_id_also_stands_for_one_without(tmp_path):
    har = Har().add("POST /jobs", {"id": A, "status": "queued"}, body={"id": A})
    har.add(f"GET /jobs/{A}", {"id": A, "status": "running"})
    start = yaml.safe_load(drafted(har, tmp_path)[1])["routes"]["start"]
    assert (start["run"], "when" in start) == ("body.id", False)


def test_a_write_that_the_recording_lacks_still_explains_a_change(tmp_path):
    def job(status):
        return {"id": A, "status": status}

    har = Har().add("POST /jobs", job("failed")).add(f"GET /jobs/{A}", job("failed"))
    drafted(har, tmp_path)
    har.add(f"POST /jobs/{A}/again").add(f"GET /jobs/{A}", job("completed"))
    report = replayed(har.saved(tmp_path / "later.har"), tightened(tmp_path / "draft.yaml"))
    assert report["anomalies"] == []


def test_with_no_read_of_a_run_the_store_is_left_to_the_user(tmp_path):
    code, text = drafted(Har().add("POST /run", {"runId": A, "status": "completed"}), tmp_path)
    draft = yaml.safe_load(text)
    assert (code, draft["routes"]["run"]["run"]) == (0, "body.runId")
    assert "TODO" in draft["store"]["http"]


def test_traffic_with_no_runs_gives_a_skeleton_and_exit_code_3(tmp_path, capsys):
    code, text = drafted(Har().add("GET /health", {"status": "ok"}), tmp_path)
    assert (code, [route.name for route in parse_profile(text, "draft").routes]) == (3, ["poll"])
    assert "no run id" in capsys.readouterr().err


IDS = st.sampled_from([A, B, "7", 7, "a b", "x'y", "{id}", "é\n", "etl"])
KEYS = st.sampled_from(
    ["id", "run_id", "status", "state", "type", "a.b", "'", "", "step", "method"]
)
WORDS = st.sampled_from(["completed", "running", "run.failed", "a: b", "no", "<<", "#", "get"])
VALUES = st.recursive(
    IDS | WORDS | st.none(),
    lambda inner: st.dictionaries(KEYS, inner, max_size=4) | st.lists(inner, max_size=2),
    max_leaves=6,
)
RECORDS = st.builds(
    lambda more, run, status: {"id": run, "status": status} | more,
    st.dictionaries(KEYS | st.just("jsonrpc"), VALUES, max_size=3),
    IDS,
    WORDS,
)
SEGMENTS = st.sampled_from(
    [A, B, "7", "jobs", "runs", "etl", "cancel", "", "{x}", "a%20b", f"{A}:cancel", "é", "7.json"]
)
EXCHANGES = st.tuples(
    st.sampled_from(["GET", "GET", "POST", "DELETE"]),
    st.lists(SEGMENTS, max_size=5),
    st.sampled_from(["", f"?id={A}", "?a%7B=7&v=v1"]),
    st.none() | RECORDS,
    RECORDS | st.lists(RECORDS, max_size=2) | VALUES,
    st.booleans(),
)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(st.lists(EXCHANGES, min_size=1, max_size=5))
def test_a_draft_always_loads(tmp_path_factory, exchanges):
    har = Har()
    for method, segments, query, body, reply, streams in exchanges:
        request = f"{method} /{'/'.join(segments)}{query}"
        if streams and isinstance(reply, list):
            har.sse(request, *reply)
        else:
            har.add(request, reply, body=body)
    text = learn(read_har(har.saved(tmp_path_factory.getbasetemp() / "any.har"))).text
    assert parse_profile(text, "draft").routes
