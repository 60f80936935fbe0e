"""An exchange of which only the request line is known."""

import pytest

from tests.profile.support import Wire

PROFILE = """
routes:
  poll: {request: "GET /{team}/runs/{run_id}", role: snapshot, status: body.status}
  by_query: {request: "GET /{team}/run", run: query.id, role: snapshot, status: body.status}
  by_parent: {request: "GET /{team}/run", when: query.parent, run: query.parent}
  start: {request: "POST /{team}/runs", role: start, run: body.id}
  children: {request: "GET /{team}/runs/{run_id}/children", rows: body.runs}
  stop_tree: {request: "POST /{team}/runs/{run_id}/stop", command: cancel, affects_others: true}
  events: {request: "GET /{team}/runs/{run_id}/events", frames: [{status: body.status}]}
  family:
    request: GET /{team}/runs/{run_id}/family
    frames: [{run: body.id, status: body.status}]
  socket:
    request: GET /{team}/runs/{run_id}/socket
    subscribe: body.join
    frames: [{status: body.status}]
  signal: {request: "POST /{team}/runs/{run_id}/rpc", when: request.wake, command: resume}
  other: {request: "POST /{team}/runs/{run_id}/rpc", run: request.id, command: cancel}
ignore: GET /{team}/runs/search
store: {http: "GET /{team}/runs/{run_id}"}
"""


@pytest.mark.parametrize(
    ("request_line", "runs"),
    [
        ("GET /health", []),
        ("PUT /t/runs/a", []),
        ("GET /t/runs/search", []),
        ("GET /t/runs/a%20b?x=1", ["a b?team=t"]),
        ("GET http://engine.test/t/runs/a", ["a?team=t"]),
        ("GET /t/runs/a/events", ["a?team=t"]),
        ("GET /t/run?id=a&parent=b", ["a?team=t", "b?team=t"]),
        ("GET /t/run", ["*"]),
        ("POST /t/runs", ["*"]),
        ("GET /t/runs/a/children", ["*"]),
        ("POST /t/runs/a/stop", ["*"]),
        ("GET /t/runs/a/family", ["*"]),
        ("GET /t/runs/a/socket", ["*"]),
        ("POST /t/runs/a/rpc", ["*"]),
    ],
)
def test_missed_bytes_leave_a_gap_for_the_runs_that_they_could_be_about(request_line, runs):
    wire = Wire(PROFILE)
    wire.extractor.missed(*request_line.split(" "), "overflow", 5.0, 7.0)
    assert wire.taken() == [f"{run} gap overflow" for run in runs]
    assert all((gap.begin, gap.end) == (5.0, 7.0) for gap in wire.facts)
    assert (wire.drops, wire.extractor.matched) == ([], 0)
