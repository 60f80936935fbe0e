about: Prefect 3 flow runs

# These are `state.type`. A state's `name`, such as AwaitingRetry, is free text.
statuses:
  scheduled: pending
  cancelling: running
  paused: suspended
  crashed: failed

routes:
  # A deployment's id is not a run's, and its `status` is unrelated.
  create:
    request: [POST /api/flow_runs/, "POST /api/deployments/{deployment}/create_flow_run"]
    role: start
    run: body.id
    status: body.state.type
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
  # These pick their runs by a filter.
  bulk-set-state:
    request: POST /api/flow_runs/bulk_set_state
    command: set
    affects_others: true
  bulk-delete:
    request: POST /api/flow_runs/bulk_delete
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
