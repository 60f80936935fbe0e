about: the A2A protocol, 0.3 and 1.0, over JSON-RPC and REST

# Every JSON-RPC call is a POST to one path, and the REST paths are under it. If that path is not /,
# or if it holds a tenant, use `extends: a2a` with a `prefix`.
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
  TASK_STATE_CANCELLED: cancelled  # 0.3 over REST
  TASK_STATE_REJECTED: failed

# The protocol lets no call restart or cancel a task that has ended.
final: [completed, failed, cancelled]
# It lets an agent purge such a task at any time.
deletes_on: [completed, failed, cancelled]

define:
  # A REST body is what JSON-RPC wraps in `params` or `result`.
  params_of: params || @
  result_of: result || @
  is_rest: "!method && message != `null`"
  sends: method == 'SendMessage' || method == 'message/send' || is_rest(@)
  streams: method == 'SendStreamingMessage' || method == 'message/stream' || is_rest(@)
  continued_task: params_of(@).message.taskId
  returns_at_once: params_of(@).configuration | returnImmediately == `true` || blocking == `false`
  # 1.0 waits by default. 0.3 leaves the default to the agent; over REST its messages have `content`.
  must_wait: >-
    method == 'SendMessage' || is_rest(@) && !(message.content)
    || params_of(@).configuration.blocking == `true`
  # A client that gave a webhook can hear the ending there.
  has_webhook: >-
    params_of(@).configuration
    | taskPushNotificationConfig || pushNotificationConfig || pushNotification
  task_of: result_of(@) | task || status && @

# In JSON-RPC the top-level `id` is the call's, never the task's, and errors come with HTTP 200.
# A plain message in reply makes no task, and has no status.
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
  # An agent that does not serve REST answers 404 too, but not in these words.
  rest-get:
    request: ["GET /tasks/{run_id}", "GET /v1/tasks/{run_id}"]
    role: snapshot
    status: body.status.state
    replies:
      - &unknown-rest-task
        code: 404
        when: body.error.details[?reason == 'TASK_NOT_FOUND'] || body.message == 'Task not found'
        outcome: not_found
      - {code: 404}

  # A continued task keeps its id. An answer that does not wait may still show the old state.
  continue-in-background:
    request: &send [POST /, "POST /message:send", "POST /v1/message:send"]
    when: sends(request) && continued_task(request) && returns_at_once(request)
    <<: &continues
      command: resume
      run: continued_task(request)
      replies: &errors
        - *unknown-task
        - *unknown-rest-task
        # An executor that raises gives an internal error, having run.
        - {when: "body.error.code == `-32603`", outcome: unknown}
        - {when: body.error, outcome: rejected}
  continue:
    request: *send
    when: sends(request) && continued_task(request) && must_wait(request) && !has_webhook(request)
    role: result
    status: &state task_of(body).status.state
    <<: *continues
  # The agent may not have waited, so a waiting state here may be the old one.
  continue-unpromised:
    request: *send
    when: sends(request) && continued_task(request)
    role: result
    promises: false
    status: capture(task_of(body).status.state, '(?i)^(?!.*required$).+')
    <<: *continues
  send-in-background:
    request: *send
    when: sends(request) && returns_at_once(request)
    role: start
    run: &task task_of(body).id
    status: *state
    replies: [{when: "!task_of(body)"}]
  send:
    request: *send
    when: sends(request) && must_wait(request) && !has_webhook(request)
    role: result
    run: *task
    status: *state
  send-unpromised:
    request: *send
    when: sends(request)
    role: result
    promises: false
    run: *task
    status: *state

  continue-stream:
    request: &stream [POST /, "POST /message:stream", "POST /v1/message:stream"]
    when: streams(request) && continued_task(request) && !has_webhook(request)
    <<: *continues
    frames: &events
      - run: result_of(body) | statusUpdate.taskId || task.id || taskId || id
        status: >-
          body.result.statusUpdate.status.state || body.result.task.status.state
          || body.result.status.state || body.statusUpdate.status.state || body.task.status.state
      # An error may be about the call or about the task. Either way the client has heard.
      - {when: body.error, outcome: rejected}
  continue-stream-unpromised:
    request: *stream
    when: streams(request) && continued_task(request)
    promises: false
    <<: *continues
    frames: *events
  stream:
    request: *stream
    when: streams(request) && !has_webhook(request)
    frames: *events
  stream-unpromised:
    request: *stream
    when: streams(request)
    promises: false
    frames: *events
  subscribe:
    request: POST /
    when: request.method == 'SubscribeToTask' || request.method == 'tasks/resubscribe'
    run: request.params.id
    frames: *events
  rest-subscribe:
    request:
      - GET /tasks/{run_id}:subscribe
      - POST /tasks/{run_id}:subscribe
      - GET /v1/tasks/{run_id}:subscribe
      - POST /v1/tasks/{run_id}:subscribe
    frames: *events

  list:
    request: POST /
    when: request.method == 'ListTasks'
    <<: &tasks
      role: snapshot
      rows: result_of(body).tasks
      run: row.id
      status: row.status.state
  rest-list:
    request: [GET /tasks, GET /v1/tasks]
    <<: *tasks
  # The protocol promises only an attempt to cancel.
  cancel:
    request: POST /
    when: request.method == 'CancelTask' || request.method == 'tasks/cancel'
    run: request.params.id
    <<: &cancels
      command: cancel
      advisory: true
      status: *state
      replies: *errors
  rest-cancel:
    request: ["POST /tasks/{run_id}:cancel", "POST /v1/tasks/{run_id}:cancel"]
    <<: *cancels

# Tasks belong to their caller, so they are read with the caller's own credentials. An agent may
# serve any one of these four. A reply that is not in a binding's own form means that it does not.
store:
  http:
    - request: POST /
      headers: {A2A-Version: "1.0"}
      body: {jsonrpc: "2.0", id: 1, method: GetTask, params: {id: "{run_id}"}}
      <<: &read
        reuse_headers: &caller [authorization, x-api-key]
        absent: {error.code: -32001}
        unsupported: {result: null, error.code: [-32600, -32601, -32009, 404, 405, null]}
    - request: POST /
      body: {jsonrpc: "2.0", id: 1, method: tasks/get, params: {id: "{run_id}"}}
      <<: *read
    - request: GET /tasks/{run_id}
      headers: {A2A-Version: "1.0"}
      reuse_headers: *caller
      unsupported: {id: null, error.status: null}
    - request: GET /v1/tasks/{run_id}
      reuse_headers: *caller
      unsupported: {id: null}
  run: result_of(record).id
  status: result_of(record).status.state
  # The agent makes each id. More work on an ended task is a new task.
  attempt: "`1`"
  first_attempt: 1
