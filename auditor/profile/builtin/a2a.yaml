about: the A2A protocol, 0.3 and 1.0, over JSON-RPC

# Every call is a POST to one path. If that is not /, use `extends: a2a` with a `prefix`.
# Clients post to the URL in the agent card, so the card must name the proxy.

statuses:
  submitted: pending
  working: running
  input-required: suspended
  auth-required: suspended
  canceled: cancelled
  rejected: failed
  TASK_STATE_SUBMITTED: pending
  TASK_STATE_WORKING: running
  TASK_STATE_INPUT_REQUIRED: suspended
  TASK_STATE_AUTH_REQUIRED: suspended
  TASK_STATE_COMPLETED: completed
  TASK_STATE_FAILED: failed
  TASK_STATE_CANCELED: cancelled
  TASK_STATE_REJECTED: failed

define:
  sends: method == 'SendMessage' || method == 'message/send'
  streams: method == 'SendStreamingMessage' || method == 'message/stream'
  returns_at_once: params.configuration | returnImmediately == `true` || blocking == `false`

# The top-level `id` is the call's, never the task's. Errors come with HTTP 200. A plain message
# in reply makes no task, and has no status.
routes:
  get:
    request: POST /
    when: request.method == 'GetTask' || request.method == 'tasks/get'
    role: snapshot
    run: request.params.id
    status: body.result.status.state
    replies:
      - &unknown-task {when: "body.error.code == `-32001`", outcome: not_found}
      - {code: 404}

  # A continued task keeps its id. An answer that does not wait may still show the old state.
  continue-in-background:
    request: POST /
    when: sends(request) && request.params.message.taskId && returns_at_once(request)
    command: resume
    run: request.params.message.taskId
    replies: &errors
      - *unknown-task
      # An executor that raises gives an internal error, having run.
      - {when: "body.error.code == `-32603`", outcome: unknown}
      - {when: body.error, outcome: rejected}
  continue:
    request: POST /
    when: sends(request) && request.params.message.taskId
    command: resume
    role: result
    run: request.params.message.taskId
    status: &state body.result.task.status.state || body.result.status.state
    replies: *errors
  send-in-background:
    request: POST /
    when: sends(request) && returns_at_once(request)
    role: start
    run: &task body.result.task.id || body.result.status && body.result.id
    status: *state
    replies: [{when: "!(body.result.task) && !(body.result.status)"}]
  send:
    request: POST /
    when: sends(request)
    role: result
    run: *task
    status: *state

  continue-stream:
    request: POST /
    when: streams(request) && request.params.message.taskId
    command: resume
    run: request.params.message.taskId
    replies: *errors
    frames: &events
      - run: body.result.statusUpdate.taskId || body.result.task.id || body.result.taskId || body.result.id
        status: >-
          body.result.statusUpdate.status.state || body.result.task.status.state
          || body.result.status.state
      # An error may be about the call or about the task. Either way the client has heard.
      - {when: body.error, outcome: rejected}
  stream:
    request: POST /
    when: streams(request)
    frames: *events
  subscribe:
    request: POST /
    when: request.method == 'SubscribeToTask' || request.method == 'tasks/resubscribe'
    run: request.params.id
    frames: *events

  list:
    request: POST /
    when: request.method == 'ListTasks'
    role: snapshot
    rows: body.result.tasks
    run: row.id
    status: row.status.state
  # The protocol promises only an attempt to cancel.
  cancel:
    request: POST /
    when: request.method == 'CancelTask' || request.method == 'tasks/cancel'
    command: cancel
    advisory: true
    run: request.params.id
    status: body.result.status.state
    replies: *errors

# Tasks belong to their caller, so they are read with the caller's own credentials.
store:
  http:
    - request: POST /
      headers: {A2A-Version: "1.0"}
      body: {jsonrpc: "2.0", id: 1, method: GetTask, params: {id: "{run_id}"}}
      <<: &read
        reuse_headers: [authorization, x-api-key]
        absent: {error.code: -32001}
        unsupported: {error.code: [-32600, -32601, -32009]}
    - request: POST /
      body: {jsonrpc: "2.0", id: 1, method: tasks/get, params: {id: "{run_id}"}}
      <<: *read
  run: record.result.id
  status: record.result.status.state
