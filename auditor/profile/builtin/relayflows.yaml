about: Relayflows, in process; --store is its workflow-runs.jsonl

# The library serves nothing: post its events and return values to /api/claims. An event has no
# status, so post its type.
statuses:
  needs_human: suspended
  run:started: running
  run:completed: completed
  run:completed-early: completed_early
  run:failed: failed
  run:cancelled: cancelled
  run:needs-human: suspended

# The hosted API. Its polled route is also its only read of a status: give --store its URL.
routes:
  start:
    request: POST /api/v1/workflows/run
    role: start
    run: body.runId
    status: body.status
  poll:
    request: GET /api/v1/workflows/runs/{run_id}
    role: snapshot
    status: body.status
  cancel:
    request: POST /api/v1/workflows/runs/{run_id}/cancel
    command: cancel

# A resume takes a failed run back to running, in process and with no event of its own.
moves_on: failed
# A resume refuses every other ending. The file is only appended to.
final: [completed, completed_early, cancelled]

store:
  log:
    path: .agent-relay/workflow-runs.jsonl
    where: {kind: run}
    run_id: row.id
    record: row
    gather:
      steps: {where: {kind: step}, run_id: row.runId, id: row.id, record: row}
  http: GET /api/v1/workflows/runs/{run_id}
  status: record.status
  # A run that is rebuilt from its cached steps gets a new time. A resume leaves no mark, so a run
  # that is open or failed has no attempt.
  attempt: record.status != 'running' && record.status != 'failed' && record.startedAt
  # A resumed run keeps its old error and its skipped steps, and a cancelled run stores its
  # interrupted step as failed. Neither is a contradiction.
  invariants:
    early-exit-with-nothing-skipped:
      statuses: completed_early
      broken: record.steps && !(record.steps[?status == 'skipped'])
