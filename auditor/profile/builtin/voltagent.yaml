about: VoltAgent workflows (server-core 2.1)

statuses:
  success: completed  # what streams say where the store says `completed`
  error: failed

# Only a suspended run can be resumed, and only a running one restarted. Nothing deletes a run.
final: [completed, failed, cancelled]

routes:
  # A client may choose the run's id, and so overwrite a stored run in any state.
  execute-with-id:
    request: POST /workflows/{workflow}/execute
    when: &chosen request.options.executionId
    run: *chosen
    command: set
    role: result
    status: body.data.status
  # `success: true` describes the call, not the run. A run that fails is HTTP 200.
  execute:
    request: POST /workflows/{workflow}/execute
    role: result
    run: body.data.executionId
    status: body.data.status
  # Replay answers for a new run, not for the one in its path.
  replay:
    request: POST /workflows/{workflow}/executions/{source}/replay
    role: result
    run: body.data.executionId
    status: body.data.status
  state:
    request: GET /workflows/{workflow}/executions/{run_id}/state
    role: snapshot
    status: body.data.status
    attempt: body.data.createdAt
  list:
    request: GET /workflows/executions
    role: snapshot
    rows: body.data
    run: row.id
    key: {workflow: row.workflowId}
    status: row.status
    attempt: row.createdAt

  # Refusals are HTTP 500, and only their text tells them from a crash.
  resume:
    request: POST /workflows/{workflow}/executions/{run_id}/resume
    command: resume
    strict: true
    role: result
    status: body.data.status
    replies:
      - code: [400, 409, 500]
        when: capture(body.error, 'not in suspended state')
        outcome: not_suspended
      - &refused
        code: 500
        when: capture(body.error, '(?i)not found|no active execution')
        outcome: rejected
  suspend:
    request: POST /workflows/{workflow}/executions/{run_id}/suspend
    command: suspend
    status: body.data.status
    replies: [*refused]
  cancel:
    request: POST /workflows/{workflow}/executions/{run_id}/cancel
    command: cancel
    status: body.data.status
    replies: [*refused]

  # Step events have a `status` too, which is the step's. A suspended run's stream stays open.
  stream-with-id:
    request: POST /workflows/{workflow}/stream
    when: *chosen
    run: *chosen
    command: set
    frames: &events
      - when: >-
          body.type == 'workflow-start' || body.type == 'workflow-suspended'
          || body.type == 'workflow-complete' || body.type == 'workflow-error'
          || body.type == 'workflow-cancelled' || body.type == 'workflow-result'
        status: body.status
        at: body.timestamp
      # The stream itself broke, and says so.
      - when: body.type == 'error' && !(body.executionId)
        outcome: rejected
  stream:
    request: POST /workflows/{workflow}/stream
    run: body.executionId
    frames: *events
  attach:
    request: GET /workflows/{workflow}/executions/{run_id}/stream
    frames: *events

  # One socket for all runs. Only a root span speaks for a run; its keys hold literal dots.
  observability:
    request: GET /ws/observability
    framing: websocket
    frames:
      - when: >-
          body.type == 'OBSERVABILITY_EVENT' && !(body.data.span.parentSpanId)
          && body.data.span.attributes."workflow.state"
        run: body.data.span.attributes."workflow.execution.id"
        key:
          workflow: body.data.span.attributes."entity.id"
        status: body.data.span.attributes."workflow.state"
        at: body.data.timestamp

credentials: x-console-access-key

# With `authNext` this is a console route: give its key in AUDITOR_STORE_HEADERS.
store:
  http: GET /workflows/{workflow}/executions/{run_id}/state
  run: record.data.id
  status: record.data.status
  # A run that uses an id again replaces the whole record. A resume keeps this time.
  attempt: record.data.createdAt
