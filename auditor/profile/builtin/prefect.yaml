about: Prefect 3 flow runs

# These are `state.type`. A state's `name`, such as AwaitingRetry, is free text.
statuses:
  scheduled: pending
  cancelling: running
  paused: suspended
  crashed: failed

# A client or an automation can set any state over any other.
final: []
# Automations commonly reschedule a failed, crashed or cancelled run, with no call on the wire.
moves_on: [failed, cancelled]
# The vacuum service deletes old runs that have ended, and an automation can do so at once.
deletes_on: [completed, failed, cancelled]

routes:
  # A deployment's id is not a run's, and its `status` is unrelated.
  create:
    request: [POST /api/flow_runs/, "POST /api/deployments/{deployment}/create_flow_run"]
    role: start
    run: body.id
    status: body.state.type
  bulk-create:
    request: POST /api/deployments/{deployment}/create_flow_run/bulk
    role: start
    rows: body.results[?flow_run_id]
    run: row.flow_run_id
  read:
    request: GET /api/flow_runs/{run_id}
    role: snapshot
    status: body.state.type
  filter:
    request: [POST /api/flow_runs/filter, POST /api/flow_runs/paginate]
    role: snapshot
    rows: body.results || body
    run: row.id
    status: row.state.type
  # What workers ask for, and what the dashboard draws.
  scheduled:
    request:
      - POST /api/work_pools/{pool}/get_scheduled_flow_runs
      - POST /api/work_queues/{queue}/get_runs
      - POST /api/deployments/get_scheduled_flow_runs
    role: snapshot
    polls: false
    rows: body[].flow_run || body
    run: row.id
    status: row.state.type
  dashboard:
    request: POST /api/ui/flow_runs/history
    role: snapshot
    polls: false
    rows: body
    run: row.id
    status: row.state_type

  # The request is only a proposal, and the reply's `status` only answers it. The reply's state is
  # what was stored: after a REJECT, another one than proposed. Any ending can be left this way.
  set-state:
    request: POST /api/flow_runs/{run_id}/set_state
    command: set
    status: body.state.type
    replies: &declined
      - when: body.status == 'ABORT' || body.status == 'WAIT'
        outcome: rejected
        role: snapshot
        status: body.state.type
  resume:
    request: POST /api/flow_runs/{run_id}/resume
    command: resume
    status: body.state.type
    replies: *declined
  delete:
    request: DELETE /api/flow_runs/{run_id}
    command: delete
  # These pick their runs by a filter, and name them in the reply.
  bulk-set-state:
    request: POST /api/flow_runs/bulk_set_state
    command: set
    rows: body.results[?status == 'ACCEPT' || status == 'REJECT']
    run: row.flow_run_id
    status: row.state.type
  bulk-delete:
    request: POST /api/flow_runs/bulk_delete
    command: delete
    rows: body.deleted
    run: row
  # A flow takes all its runs with it, and a deployment those that have not begun.
  delete-owner:
    request:
      - DELETE /api/flows/{flow}
      - POST /api/flows/bulk_delete
      - DELETE /api/deployments/{deployment}
      - POST /api/deployments/bulk_delete
    command: delete
    affects_others: true
  # Each deletes the runs that the scheduler had made for the deployment.
  change-schedule:
    request:
      - POST /api/deployments/
      - PATCH /api/deployments/{deployment}
      - POST /api/deployments/{deployment}/pause_deployment
      - PATCH /api/deployments/{deployment}/schedules/{schedule}
      - DELETE /api/deployments/{deployment}/schedules/{schedule}
    command: delete
    affects_others: true

  # A new subscriber is first sent past events; `occurred` tells when each was true. Heartbeats
  # have no state, and task runs share the socket.
  events:
    request: GET /api/events/out
    framing: websocket
    frames:
      - when: after(body.event.resource."prefect.resource.id", 'prefect.flow-run.')
        run: after(body.event.resource."prefect.resource.id", 'prefect.flow-run.')
        status: body.event.resource."prefect.state-type" || body.event.payload.validated_state.type
        at: body.event.occurred

store:
  http: GET /api/flow_runs/{run_id}
  run: record.id
  status: record.state.type
  # The count rises only when a run enters RUNNING, so it says nothing while a retry is waiting.
  attempt: record.state.type != 'SCHEDULED' && record.state.type != 'PENDING' && record.run_count
