about: Conductor workflows and agents

# Waiting for a person is RUNNING, with `isWaiting`.
statuses:
  paused: suspended
  terminated: cancelled

routes:
  start-agent:
    request: [POST /api/agent/start, POST /api/agent/execution]
    role: start
    run: body.executionId
  start:
    request:
      - POST /api/workflow
      - POST /api/workflow/{name}
      - POST /api/workflow/start/{name}/{version}
    role: start
    run: text
  # These return at the end, at a blocking task, or when the wait runs out. Beside a target's
  # status, `status` may be a task's or a child's.
  execute:
    request: POST /api/workflow/execute/{name}/{version}
    run: body.targetWorkflowId || body.workflowId
    <<: &waited
      role: result
      status: &target body.targetWorkflowStatus || body.status
      replies:
        - when: (body.targetWorkflowStatus || body.status) == 'RUNNING'
          status: *target
          outcome: expired
  signal:
    request: POST /api/tasks/{run_id}/{task_status}/signal/sync
    <<: *waited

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
  # Each changes a task or a variable, and answers with the workflow as it then is.
  update:
    request:
      - POST /api/tasks/{run_id}/{task}/{task_status}/sync
      - POST /api/workflow/{run_id}/state
      - POST /api/workflow/{run_id}/variables
    role: snapshot
    polls: false
    status: body.status
  # Searches are served from an index that lags.
  search:
    request:
      - GET /api/workflow/search
      - GET /api/workflow/search-v2
      - GET /api/workflow/search-by-tasks
      - GET /api/workflow/search-by-tasks-v2
      - GET /api/agent/executions
      - GET /api/agent/executions/search
    rows: body.results
    <<: &found
      role: snapshot
      polls: false
      lag: 2m
      run: row.workflowId || row.executionId
      status: row.status
  # A list, or a list for each correlation id.
  correlated:
    request:
      - GET /api/workflow/{name}/correlated/{correlation}
      - POST /api/workflow/{name}/correlated
      - POST /api/workflow/correlated/batch
    rows: body.*[] || body
    <<: *found
  bulk-read:
    request: POST /api/workflow/bulk/search
    role: snapshot
    rows: body.bulkSuccessfulResults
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
  # `terminate-remove` terminates first, and by default the removed run stays readable in the index.
  cancel:
    request:
      - DELETE /api/agent/{run_id}/cancel
      - DELETE /api/agent/executions/{run_id}
      - DELETE /api/workflow/{run_id}
      - DELETE /api/workflow/{run_id}/terminate-remove
    command: cancel
  # It stores COMPLETED, whatever the run held.
  complete:
    request: POST /api/agent/execution/{run_id}/complete
    command: set
    means: completed
  # Only the Orkes server has these, and it does not say which statuses they leave.
  redirect:
    request: ["POST /api/workflow/{run_id}/jump/{task}", "POST /api/workflow/{run_id}/upgrade"]
    command: set
  # A retry reopens parents and children, which the request does not name.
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
      - DELETE /api/agent/executions/{run_id}/record
    command: delete
  prune:
    request: POST /api/agent/executions/prune
    command: delete
    affects_others: true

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
    request:
      - POST /api/workflow/bulk/terminate
      - DELETE /api/workflow/bulk/terminate-remove
      - POST /api/agent/executions/bulk/terminate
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
    request: [DELETE /api/workflow/bulk/remove, POST /api/workflow/bulk/delete]
    command: delete
    <<: *bulk

ignore:
  # With no version, the reply is the workflow's own output, so a `status` there is the user's.
  - POST /api/workflow/execute/{name}
  - GET /api/workflow/execute/{name}
  # These sit where a run id or a workflow's name would.
  - GET /api/workflow/running/{name}
  - GET /api/workflow/externalstoragelocation
  - GET /api/workflow/external-storage-location
  - POST /api/workflow/test

credentials: x-authorization

# A rerun reopens any ending and leaves no mark on the record.
final: []
# Terminate refuses only a completed run.
cancellable: [failed, timed_out]
# An archiving listener removes a run as it ends.
deletes_on: [completed, failed, timed_out, cancelled]

store:
  http: GET /api/workflow/{run_id}?includeTasks=false
  run: record.workflowId
  status: record.status
  # A restart renews the first. A retry or a resume renews the second.
  attempt: "[record.createTime, record.lastRetriedTime || `0`]"
