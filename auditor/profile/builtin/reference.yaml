about: the protocol that `auditor engine` serves

routes:
  start:
    request: POST /runs
    role: start
    run: body.run_id
    status: body.status
  execute:
    request: POST /runs/execute
    role: result
    run: body.run_id
    status: body.status
    error_type: body.error.type
  result:
    request: GET /runs/{run_id}/result
    role: result
    status: body.status
    error_type: body.error.type
    replies: [&unknown-run {code: 404, outcome: not_found}]
  poll:
    request: GET /runs/{run_id}
    role: snapshot
    status: body.status
  list:
    request: GET /runs
    role: snapshot
    rows: body.runs
    run: row.run_id
    status: row.status

  resume:
    request: POST /runs/{run_id}/resume
    command: resume
    strict: true
    status: body.status
    replies: [*unknown-run, {code: 409, outcome: not_suspended}]
  retry:
    request: POST /runs/{run_id}/retry
    command: retry
    status: body.status
    replies: [*unknown-run]
  cancel:
    request: POST /runs/{run_id}/cancel
    command: cancel
    status: body.status
    replies: [*unknown-run]
  suspend:
    request: POST /runs/{run_id}/suspend
    command: suspend
    status: body.status
    replies: [*unknown-run]

  events:
    request: GET /runs/{run_id}/events
    replies: [*unknown-run]
    frames: &frames
      - {when: body.type == 'progress', run: body.run_id, means: running}
      - {when: body.type == 'awaiting_input', run: body.run_id, means: suspended}
      - when: body.type == 'finished'
        run: body.run_id
        status: body.status
        error_type: body.error.type
  stream:
    request: GET /stream
    framing: websocket
    subscribe: body.subscribe
    unsubscribe: body.unsubscribe
    frames: *frames

final: [completed, completed_early, failed, cancelled, timed_out]

store:
  http: GET /store/runs/{run_id}
  run: record.run_id
  status: record.status
  attempt: record.attempt
  first_attempt: 1
  error_type: record.error.type
  invariants:
    success-with-unfinished-step:
      statuses: [completed, completed_early]
      broken: record.steps[?lower(status) == 'failed' || lower(status) == 'running']
    success-with-failed-verification:
      statuses: [completed, completed_early]
      broken: record.steps[?verified == `false`]
    early-exit-with-nothing-skipped:
      statuses: completed_early
      # A record with no list of steps proves nothing.
      broken: record.steps[?lower(status) == 'skipped'] == `[]`
    step-retried-after-a-finished-run:
      kind: retry_after_terminal
      # The run that it read is finished; the run that holds the step need not be.
      statuses:
        [pending, running, suspended, completed, completed_early, failed, cancelled, timed_out]
      broken: >-
        record.steps[?(error.type == 'RunFailedError' || error.type == 'RunCancelledError')
                      && attempts > `1`]
