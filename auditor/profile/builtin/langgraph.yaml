about: LangGraph server (langgraph-api)

statuses:
  success: completed
  error: failed
  timeout: timed_out
  interrupted: cancelled  # of a run; a pause for input is stored as `success`

# Resuming makes a new run on the same thread, so the paused one is finished by design.
allowed:
  - {told: suspended, stored: completed}
# A rollback, which another run can cause, deletes the run that it cancels.
deletes_on: cancelled

define:
  of_root: "!(params.namespace)"

routes:
  start:
    request: POST /threads/{thread}/runs
    role: start
    run: body.run_id
    status: body.status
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
    when: &kept request.on_completion == 'keep'
    run: *located
    key: &temporary
      thread: capture(headers."content-location", '/threads/([^/?]+)')
    <<: *waited

  # There is no closing event: a clean end with no `error` is how success looks.
  stream:
    request: POST /threads/{thread}/runs/stream
    run: *located
    clean_end: completed
    frames: &events
      - &error {when: event == 'error', means: [failed, timed_out, cancelled]}
      # A subgraph's events are named `values|...`.
      - when: (event == 'values' || event == 'updates') && body.__interrupt__
        means: suspended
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
  # Many runs in turn. `error` names none, and `run_done` says nothing of the outcome.
  thread-stream:
    request: GET /threads/{thread}/stream
    frames:
      - {when: event == 'metadata', run: body.run_id}
      - *error
  # Only the root graph speaks for the run. `interrupted` is a pause or a cancellation.
  socket:
    request: GET /threads/{thread}/stream/events
    framing: websocket
    run: capture(body.event_id, '^synth:([^:]+):')
    frames:
      - when: of_root(body) && body.params.data.event == 'interrupted' && body.method == 'lifecycle'
        means: [suspended, cancelled]
        at: body.params.timestamp
      - when: of_root(body) && body.params.data.event == 'failed' && body.method == 'lifecycle'
        means: [failed, timed_out]
        at: body.params.timestamp
      - when: of_root(body) && body.method == 'lifecycle'
        status: body.params.data.event
        at: body.params.timestamp

  rollback:
    request: POST /threads/{thread}/runs/{run_id}/cancel
    when: query.action == 'rollback'
    command: delete
  cancel:
    request: POST /threads/{thread}/runs/{run_id}/cancel
    command: cancel
  delete:
    request: DELETE /threads/{thread}/runs/{run_id}
    command: delete
  delete-thread:
    request: DELETE /threads/{thread}
    command: delete
    affects_others: true

store:
  http:
    request: GET /threads/{thread}/runs/{run_id}
    reuse_headers: [x-api-key, authorization]
  run: record.run_id
  status: record.status
