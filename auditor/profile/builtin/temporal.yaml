about: Temporal's HTTP API (its SDKs speak gRPC, which is not audited)

statuses:
  WORKFLOW_EXECUTION_STATUS_RUNNING: running
  WORKFLOW_EXECUTION_STATUS_PAUSED: suspended
  WORKFLOW_EXECUTION_STATUS_COMPLETED: completed
  WORKFLOW_EXECUTION_STATUS_FAILED: failed
  WORKFLOW_EXECUTION_STATUS_CANCELED: cancelled
  WORKFLOW_EXECUTION_STATUS_TERMINATED: cancelled
  WORKFLOW_EXECUTION_STATUS_TIMED_OUT: timed_out
  # The work goes on under a new run id; this run never becomes COMPLETED.
  WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW: completed_early
  EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED: completed
  EVENT_TYPE_WORKFLOW_EXECUTION_FAILED: failed
  EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED: cancelled
  EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED: cancelled
  EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT: timed_out
  # Older clients are deliberately told this of any run that has a successor, such as a retry.
  EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW: [completed_early, completed, failed, timed_out]

# The history service refuses any change to the status of a closed run.
final: [completed, completed_early, failed, cancelled, timed_out]

define:
  # A plain `runId=` is ignored by the server, which then answers for the newest run.
  pinned_run: '"execution.runId" || "execution.run_id"'
  closing: >-
    capture(eventType, '^EVENT_TYPE_WORKFLOW_EXECUTION_(?:COMPLETED|FAILED|CANCELED|TERMINATED|TIMED_OUT|CONTINUED_AS_NEW)$')

routes:
  # This start first terminates the open run with the same workflow id, which it does not name.
  replace:
    request: &start
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}
      - POST /namespaces/{namespace}/workflows/{workflow}
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/signal-with-start/{signal}
      - POST /namespaces/{namespace}/workflows/{workflow}/signal-with-start/{signal}
    when: >-
      request
      | [workflowIdConflictPolicy, workflow_id_conflict_policy, workflowIdReusePolicy, workflow_id_reuse_policy]
      | [?capture(@, 'TERMINATE')]
    command: set
    affects_others: true
    <<: &started {role: start, run: body.runId, status: body.status}
  # A repeated start answers with the old run and its present status, even FAILED.
  start:
    request: *start
    <<: *started
  # A workflow id can be reused, so the run is the one that the reply names.
  describe:
    request:
      - GET /api/v1/namespaces/{namespace}/workflows/{workflow}
      - GET /namespaces/{namespace}/workflows/{workflow}
    role: snapshot
    run: body.workflowExecutionInfo.execution.runId
    status: body.workflowExecutionInfo.status
  # Lists come from the visibility store, which trails. The server takes a slash in a workflow id
  # for part of the path, even as %2F, so such a run cannot be read and is left out.
  list:
    request:
      - GET /api/v1/namespaces/{namespace}/workflows
      - GET /namespaces/{namespace}/workflows
    role: snapshot
    lag: 1m
    rows: body.executions[?!capture(execution.workflowId, '/')]
    run: row.execution.runId
    key: {workflow: row.execution.workflowId}
    status: row.status

  # A history names no run, so only a request that pins one can be audited.
  result:
    request: &history
      - GET /api/v1/namespaces/{namespace}/workflows/{workflow}/history
      - GET /namespaces/{namespace}/workflows/{workflow}/history
    when: >-
      pinned_run(query) && (query.waitNewEvent || query.wait_new_event) == 'true'
      && capture(query.historyEventFilterType || query.history_event_filter_type, 'CLOSE_EVENT$|^2$')
    role: result
    run: pinned_run(query)
    status: closing(body.history.events[-1])
    replies:
      # An archived history outlives the record.
      - &archived {when: body.archived}
      # A long poll gives up after 20 s, with an empty history.
      - {when: "!closing(body.history.events[-1])", outcome: expired}
  history:
    request: *history
    when: pinned_run(query)
    role: snapshot
    polls: false
    run: pinned_run(query)
    status: closing(body.history.events[-1])
    replies: [*archived]
  history-reverse:
    request:
      - GET /api/v1/namespaces/{namespace}/workflows/{workflow}/history-reverse
      - GET /namespaces/{namespace}/workflows/{workflow}/history-reverse
    when: pinned_run(query)
    role: snapshot
    polls: false
    run: pinned_run(query)
    status: closing(body.history.events[0])
  # A query that is refused gives the run's status as the reason.
  query:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/query/{type}
      - POST /namespaces/{namespace}/workflows/{workflow}/query/{type}
    when: &queried request.execution.runId || request.execution.run_id
    role: snapshot
    polls: false
    run: *queried
    status: body.queryRejected.status

  # Without a run id these act on the newest run, which may be any. Cancel is a request: the workflow
  # may catch it, and a closed run accepts it too.
  cancel:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/cancel
      - POST /namespaces/{namespace}/workflows/{workflow}/cancel
    command: cancel
    advisory: true
    run: &named request.workflowExecution.runId || request.workflow_execution.run_id
  terminate:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/terminate
      - POST /namespaces/{namespace}/workflows/{workflow}/terminate
    command: cancel
    run: *named
  pause:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/pause
      - POST /namespaces/{namespace}/workflows/{workflow}/pause
    command: suspend
    run: &paused request.runId || request.run_id
  unpause:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/unpause
      - POST /namespaces/{namespace}/workflows/{workflow}/unpause
    command: resume
    run: *paused
  # It terminates the open run, if there is one, and answers with a new run.
  reset:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/reset
      - POST /namespaces/{namespace}/workflows/{workflow}/reset
    command: set
    affects_others: true
    role: start
    run: body.runId
  # A batch cancels, terminates, resets or deletes the runs that match a query.
  batch:
    request:
      - POST /api/v1/namespaces/{namespace}/batch-operations/{job}
      - POST /namespaces/{namespace}/batch-operations/{job}
    command: set
    affects_others: true

store:
  http: GET /api/v1/namespaces/{namespace}/workflows/{workflow}?execution.runId={run_id}
  run: record.workflowExecutionInfo.execution.runId
  status: record.workflowExecutionInfo.status
  # A retry, a reset and a reused workflow id each get a new run id.
  attempt: "`1`"
  first_attempt: 1
