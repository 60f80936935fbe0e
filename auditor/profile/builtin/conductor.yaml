about: Conductor workflows and agents

# Waiting for a person is RUNNING, with `isWaiting`.
statuses:
  paused: suspended
  terminated: cancelled

routes:
  start-agent:
    request: POST /api/agent/start
    role: start
    run: body.executionId
  start:
    request: [POST /api/workflow, "POST /api/workflow/{name}"]
    role: start
    run: text
  # It returns at the end, at a blocking task, or when its wait runs out.
  execute:
    request:
      - POST /api/workflow/execute/{name}
      - POST /api/workflow/execute/{name}/{version}
    role: result
    run: body.targetWorkflowId || body.workflowId
    status: &executed body.targetWorkflowStatus || body.status
    replies:
      - when: (body.targetWorkflowStatus || body.status) == 'RUNNING'
        status: *executed
        outcome: expired

  # An archiving listener removes ended runs, so a 404 is not taken as a refusal.
  status:
    request:
      - GET /api/agent/{run_id}/status
      - GET /api/workflow/{run_id}
      - GET /api/workflow/{run_id}/status
    role: snapshot
    status: body.status
    replies: [{code: 404}]
  # The SDK fetches these for output and tokens after its one look at the status.
  details:
    request:
      - GET /api/agent/execution/{run_id}
      - GET /api/agent/executions/{run_id}
      - GET /api/agent/executions/{run_id}/full
    role: snapshot
    polls: false
    status: body.status
  # Searches are served from an index that lags.
  search:
    request: [GET /api/workflow/search, GET /api/workflow/search-v2]
    role: snapshot
    polls: false
    lag: 2m
    rows: body.results
    run: row.workflowId
    status: row.status

  # No event has a status. A child's events are forwarded under the child's own id.
  stream:
    request: GET /api/agent/stream/{run_id}
    frames:
      - when: body.type == 'done'
        run: body.executionId
        means: completed
        at: body.timestamp
      # `error` is also sent for a task that may be retried. The three bad endings look alike.
      - when: body.type == 'error' && body.toolName == 'workflow'
        run: body.executionId
        means: [failed, timed_out, cancelled]
        at: body.timestamp
      - when: body.pendingTool && body.type == 'waiting'
        run: body.executionId
        means: running
      # With no tool named, it is usually a pause.
      - when: body.type == 'waiting'
        run: body.executionId
        means: [running, suspended]
        at: body.timestamp

  pause:
    request: ["PUT /api/agent/{run_id}/pause", "PUT /api/workflow/{run_id}/pause"]
    command: suspend
  resume:
    request: ["PUT /api/agent/{run_id}/resume", "PUT /api/workflow/{run_id}/resume"]
    command: resume
  cancel:
    request:
      - DELETE /api/agent/{run_id}/cancel
      - DELETE /api/agent/executions/{run_id}
      - DELETE /api/workflow/{run_id}
    command: cancel
  # Retrying a child reopens its parents, which the request does not name.
  retry:
    request:
      - POST /api/workflow/{run_id}/retry
      - POST /api/workflow/{run_id}/restart
      - POST /api/workflow/{run_id}/rerun
      - POST /api/agent/executions/{run_id}/retry
      - POST /api/agent/executions/{run_id}/restart
      - POST /api/agent/executions/{run_id}/rerun
    command: retry
    affects_others: true
  remove:
    request:
      - DELETE /api/workflow/{run_id}/remove
      - DELETE /api/workflow/{run_id}/terminate-remove
      - DELETE /api/agent/executions/{run_id}/record
    command: delete

  # Bulk calls take a list of ids, and answer 200 even where some failed.
  bulk-pause:
    request: [PUT /api/workflow/bulk/pause, PUT /api/agent/executions/bulk/pause]
    command: suspend
    <<: &bulk {rows: request, run: row, replies: [{outcome: unknown}]}
  bulk-resume:
    request: [PUT /api/workflow/bulk/resume, PUT /api/agent/executions/bulk/resume]
    command: resume
    <<: *bulk
  bulk-terminate:
    request: [POST /api/workflow/bulk/terminate, POST /api/agent/executions/bulk/terminate]
    command: cancel
    <<: *bulk
  bulk-retry:
    request:
      - POST /api/workflow/bulk/retry
      - POST /api/workflow/bulk/restart
      - POST /api/agent/executions/bulk/retry
      - POST /api/agent/executions/bulk/restart
    command: retry
    affects_others: true
    <<: *bulk
  bulk-remove:
    request: [DELETE /api/workflow/bulk/remove, DELETE /api/workflow/bulk/terminate-remove]
    command: delete
    <<: *bulk

# These sit where a run id or a workflow's name would.
ignore:
  - GET /api/agent/executions/search
  - GET /api/workflow/search-by-tasks
  - GET /api/workflow/search-by-tasks-v2
  - GET /api/workflow/externalstoragelocation
  - GET /api/workflow/external-storage-location
  - POST /api/workflow/test

credentials: x-authorization
cancellable: [failed, timed_out]
deletes_on: [completed, failed, timed_out, cancelled]

store:
  http: GET /api/workflow/{run_id}?includeTasks=false
  run: record.workflowId
  status: record.status
