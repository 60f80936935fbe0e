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

define:
  # A plain `runId=` is ignored by the server, which then answers for the newest run.
  pinned_run: '"execution.runId" || "execution.run_id"'
  closing: >-
    history.events[-1].eventType
    | capture(@, '^EVENT_TYPE_WORKFLOW_EXECUTION_(?:COMPLETED|FAILED|CANCELED|TERMINATED|TIMED_OUT|CONTINUED_AS_NEW)$')

routes:
  # A repeated start answers with the old run and its present status, even FAILED.
  start:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}
      - POST /namespaces/{namespace}/workflows/{workflow}
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/signal-with-start/{signal}
      - POST /namespaces/{namespace}/workflows/{workflow}/signal-with-start/{signal}
    role: start
    run: body.runId
    status: body.status
  # A workflow id can be reused, so the run is the one that the reply names.
  describe:
    request:
      - GET /api/v1/namespaces/{namespace}/workflows/{workflow}
      - GET /namespaces/{namespace}/workflows/{workflow}
    role: snapshot
    run: body.workflowExecutionInfo.execution.runId
    status: body.workflowExecutionInfo.status
  # Lists come from the visibility store, which trails.
  list:
    request:
      - GET /api/v1/namespaces/{namespace}/workflows
      - GET /namespaces/{namespace}/workflows
    role: snapshot
    lag: 1m
    rows: body.executions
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
    status: closing(body)
    # A long poll gives up after 20 s, with an empty history.
    replies: [{when: "!closing(body)", outcome: expired}]
  history:
    request: *history
    when: pinned_run(query)
    role: snapshot
    polls: false
    run: pinned_run(query)
    status: closing(body)

  # Without a run id these act on the newest run. That one is open, so no ending is changed.
  # Cancel is a request: the workflow may catch it, and a closed run accepts it too.
  cancel:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/cancel
      - POST /namespaces/{namespace}/workflows/{workflow}/cancel
    when: &named request.workflowExecution.runId || request.workflow_execution.run_id
    command: cancel
    advisory: true
    run: *named
  terminate:
    request:
      - POST /api/v1/namespaces/{namespace}/workflows/{workflow}/terminate
      - POST /namespaces/{namespace}/workflows/{workflow}/terminate
    when: *named
    command: cancel
    run: *named

store:
  http: GET /api/v1/namespaces/{namespace}/workflows/{workflow}?execution.runId={run_id}
  run: record.workflowExecutionInfo.execution.runId
  status: record.workflowExecutionInfo.status
