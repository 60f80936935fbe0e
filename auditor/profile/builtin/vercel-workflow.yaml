about: Vercel Workflow with world-local; --store is its data folder

# The engine has no status route of its own: each application writes one. Add yours with
# `extends: vercel-workflow`.
routes:
  # Deliveries carry no status, and {"ok": true} is also the reply when the run fails. They
  # cross the proxy when WORKFLOW_LOCAL_BASE_URL names it.
  delivery:
    request: [POST /.well-known/workflow/v1/flow, POST /.well-known/workflow/v1/step]
    run: request.runId || request.workflowRunId

# The store refuses every change to a run that has ended. Nothing deletes a run's file.
final: [completed, failed, cancelled]

define:
  # Four bytes name the format: devl, or zstd or gzip around a devl. Encrypted ones give null.
  payload: >-
    base64(data) | zstd(after(@, 'zstd')) || gzip(after(@, 'gzip')) || @
    | devalue(after(@, 'devl'))
  type_of: tag == 'Error' && value.name || tag
  is_ending: "@ == 'WorkflowRunFailedError' || @ == 'WorkflowRunCancelledError'"
  # The step by which a parent awaits a child. Its name embeds the package's version.
  reads_child: capture(stepName, '//Run#returnValue$')

# Outside a workflow, `returnValue` always wraps the stored error in one of these.
wrappers: [WorkflowRunFailedError, WorkflowRunCancelledError]

store:
  files:
    path: runs/{run_id}.json
    gather:
      steps: steps/{run_id}-*.json
      events: events/{run_id}-*.json
  status: record.status
  # Only steps are retried. Running a workflow again makes a new id.
  attempt: "`1`"
  first_attempt: 1
  error_type: type_of(payload(record.error))
  # A parent that catches its child's error is completed with a failed step, and an ordinary step
  # that uses up its retries is wrapped in FatalError. So both rules look at the one step only.
  invariants:
    child-read-retried-after-it-ended:
      kind: retry_after_terminal
      broken: >-
        record.events[?eventType == 'step_retrying' && reads_child(eventData)
                      && is_ending(type_of(payload(eventData.error)))]
    # With the right type as its cause, a passing failure to read the child is ruled out.
    child-error-changed-type:
      kind: error_mismatch
      broken: >-
        record.steps[?status == 'failed' && reads_child(@)
                     && (payload(error) | !is_ending(type_of(@)) && is_ending(type_of(value.cause)))]
