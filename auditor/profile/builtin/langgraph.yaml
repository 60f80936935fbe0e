about: LangGraph server (langgraph-api)

statuses:
  success: completed
  error: failed
  timeout: timed_out
  interrupted: cancelled  # of a run; a pause for input is stored as `success`

# Resuming makes a new run on the same thread, so the paused one is finished by design.
allowed:
  - {told: suspended, stored: completed}
# No route or background job reopens a run, and a cancel leaves an ended one alone.
final: [completed, failed, timed_out, cancelled]
# A stateless run is deleted as it ends, a rollback deletes the run that it cancels, and a thread
# that expires takes its runs with it.
deletes_on: [completed, failed, timed_out, cancelled]

define:
  # Only an id that the server made up names the run.
  of_root: "!(params.namespace) && after(event_id, 'synth:')"

routes:
  start:
    request: POST /threads/{thread}/runs
    role: start
    run: body.run_id
    status: body.status
  start-stateless:
    request: POST /runs
    when: &kept request.on_completion == 'keep'
    role: start
    run: body.run_id
    key: {thread: body.thread_id}
    status: body.status
  start-batch:
    request: POST /runs/batch
    role: start
    rows: body[?!(kwargs.temporary)]
    run: row.run_id
    key: {thread: row.thread_id}
    status: row.status
  # `"type": "success"` acknowledges the command; it is not the run's status.
  start-by-command:
    request: POST /threads/{thread}/commands
    role: start
    run: body.result.run_id
    replies: [{when: "!(body.result.run_id)"}]
  poll:
    request: GET /threads/{thread}/runs/{run_id}
    role: snapshot
    status: body.status
  list:
    request: GET /threads/{thread}/runs
    role: snapshot
    rows: body
    run: row.run_id
    status: row.status

  # Every outcome is a 200 whose body is the graph's own state, so a `status` there is the user's.
  # Having neither key is all that success looks like.
  wait:
    request: POST /threads/{thread}/runs/wait
    run: &located capture(headers."content-location", '/runs/([^/?]+)')
    <<: &waited
      role: result
      means: completed
      replies:
        - {when: body.__error__, means: [failed, timed_out, cancelled]}
        - {when: body.__interrupt__, means: suspended}
  join:
    request: GET /threads/{thread}/runs/{run_id}/join
    <<: *waited
  # A stateless run is deleted as it ends, unless it asks to be kept.
  wait-stateless:
    request: POST /runs/wait
    when: *kept
    run: *located
    key: &temporary
      thread: capture(headers."content-location", '/threads/([^/?]+)')
    <<: *waited

  # There is no closing event: a clean end with no `error` is how success looks. An `__interrupt__`
  # event ends nothing, since other branches go on and may still fail.
  stream:
    request: POST /threads/{thread}/runs/stream
    run: *located
    clean_end: completed
    frames: &events
      - &error {when: event == 'error', means: [failed, timed_out, cancelled]}
  stream-stateless:
    request: POST /runs/stream
    when: *kept
    run: *located
    key: *temporary
    clean_end: completed
    frames: *events
  # A finished run's stream is a 200 with no events, even if the run failed.
  join-stream:
    request: GET /threads/{thread}/runs/{run_id}/stream
    promises: false
    frames: *events
  # Many runs in turn. `error` names none, and `run_done` says nothing of the outcome. A run whose
  # graph cannot be built fails before it is named, so an error after `run_done` is another run's.
  thread-stream:
    request: GET /threads/{thread}/stream
    frames:
      - when: body.status == 'run_done' && event == 'metadata'
        run: body.run_id
        outcome: rejected
      - {when: event == 'metadata', run: body.run_id}
      - *error
  # Only the root graph speaks for the run. `interrupted` is a cancellation, or a pause of one branch
  # while others may go on.
  socket:
    request: GET /threads/{thread}/stream/events
    framing: websocket
    run: &announced capture(body.event_id, '^synth:([^:]+):')
    frames: &lifecycle
      - when: of_root(body) && body.params.data.event == 'interrupted' && body.method == 'lifecycle'
        means: [running, suspended, cancelled]
        at: body.params.timestamp
      - when: of_root(body) && body.params.data.event == 'failed' && body.method == 'lifecycle'
        means: [failed, timed_out]
        at: body.params.timestamp
      - when: of_root(body) && body.method == 'lifecycle'
        status: body.params.data.event
        at: body.params.timestamp
  # The same events as SSE. The POST only subscribes, to whichever runs the thread has.
  events:
    request: POST /threads/{thread}/stream/events
    promises: false
    run: *announced
    frames: *lifecycle

  rollback:
    request: POST /threads/{thread}/runs/{run_id}/cancel
    when: query.action == 'rollback'
    command: delete
  cancel:
    request: POST /threads/{thread}/runs/{run_id}/cancel
    command: cancel
  # These name their runs, or pick them by status.
  bulk-rollback:
    request: POST /runs/cancel
    when: query.action == 'rollback'
    command: delete
    <<: &bulk {rows: request.run_ids, run: row, key: {thread: request.thread_id}}
  bulk-cancel:
    request: POST /runs/cancel
    command: cancel
    <<: *bulk
  delete:
    request: DELETE /threads/{thread}/runs/{run_id}
    command: delete
  delete-thread:
    request: ["DELETE /threads/{thread}", POST /threads/prune]
    command: delete
    affects_others: true
  # It cancels the assistant's open runs, and may delete its threads.
  delete-assistant:
    request: DELETE /assistants/{assistant}
    command: delete
    affects_others: true

store:
  http:
    request: GET /threads/{thread}/runs/{run_id}
    reuse_headers: [x-api-key, authorization]
  run: record.run_id
  status: record.status
  # The server makes each id, and retries a run only before it has ended.
  attempt: "`1`"
  first_attempt: 1
