# Each engine is one (namespace, job) pair. Outside Kubernetes the namespace is simply absent.
# No rule counts suspects, or their checks: a suspect is not proven, and must wake nobody.
groups:
  - name: auditor
    rules:
      # One series for each engine, to carry --public-url into links. It outlives the pods.
      - record: job:auditor_info:recent
        expr: |
          topk by (namespace, job) (1,
            group by (namespace, job, public_url) (last_over_time(auditor_info[1h])))

      # Kinds with a new anomaly. increase() alone misses one that came before the first scrape
      # of a new pod (second term) or of a restarted audit process (third term).
      - record: job_kind:auditor_anomalies:new15m
        expr: |
          group by (namespace, job, kind) (
            increase(auditor_anomalies_total[15m]) > 0
            or (max_over_time(auditor_anomalies_total[15m]) > 0
              unless last_over_time(auditor_anomalies_total[1h] offset 15m))
            or (auditor_anomalies_total > 0
              and ignoring (kind) time() - process_start_time_seconds < 15 * 60)
          ) * on (namespace, job) group_left (public_url) job:auditor_info:recent

      # The share of decided checks that found an anomaly. Known issues are left out.
      - record: job:auditor_disagreement:ratio_rate5m
        expr: |
          sum by (namespace, job) (rate(auditor_checks_total{verdict="anomaly", reason!="known"}[5m]))
          / sum by (namespace, job) (rate(auditor_checks_total{verdict=~"anomaly|consistent", reason!="known"}[5m]))
      - record: job:auditor_disagreement:ratio_rate30m
        expr: |
          sum by (namespace, job) (rate(auditor_checks_total{verdict="anomaly", reason!="known"}[30m]))
          / sum by (namespace, job) (rate(auditor_checks_total{verdict=~"anomaly|consistent", reason!="known"}[30m]))
      - record: job:auditor_disagreement:ratio_rate1h
        expr: |
          sum by (namespace, job) (rate(auditor_checks_total{verdict="anomaly", reason!="known"}[1h]))
          / sum by (namespace, job) (rate(auditor_checks_total{verdict=~"anomaly|consistent", reason!="known"}[1h]))
      - record: job:auditor_disagreement:ratio_rate6h
        expr: |
          sum by (namespace, job) (rate(auditor_checks_total{verdict="anomaly", reason!="known"}[6h]))
          / sum by (namespace, job) (rate(auditor_checks_total{verdict=~"anomaly|consistent", reason!="known"}[6h]))

      - alert: AuditorWrongOutcome
        expr: job_kind:auditor_anomalies:new15m{kind!~"stale_final|stale_read|silent_stream|ignored_command"}
        labels: {severity: warning, category: lie}
        annotations:
          summary: Clients were told a wrong outcome.
          description: "{{ $labels.job }} had a {{ $labels.kind }} anomaly in the last 15 minutes."
          anomalies_url: '{{ or $labels.public_url "http://localhost:9464" }}/?kind={{ $labels.kind }}&known=false'
          runbook_url: docs/runbook.md#auditorwrongoutcome

      - alert: AuditorClientsLeftHanging
        expr: job_kind:auditor_anomalies:new15m{kind=~"stale_final|stale_read|silent_stream|ignored_command"}
        labels: {severity: warning, category: lie}
        annotations:
          summary: Clients were left waiting.
          description: "{{ $labels.job }} had a {{ $labels.kind }} anomaly in the last 15 minutes."
          anomalies_url: '{{ or $labels.public_url "http://localhost:9464" }}/?kind={{ $labels.kind }}&known=false'
          runbook_url: docs/runbook.md#auditorclientslefthanging

      # The objective is 99.9% over 30 days, so the budget is 0.001. Burning it 14.4 times too
      # fast spends 2% of it in an hour; 6 times, 5% in six hours. The floor of ten anomalies
      # keeps one lie on a quiet engine from waking anyone.
      - alert: AuditorObjectiveBurning
        expr: |
          (
            job:auditor_disagreement:ratio_rate1h > 14.4 * 0.001
              and job:auditor_disagreement:ratio_rate5m > 14.4 * 0.001
              and sum by (namespace, job) (increase(auditor_anomalies_total[1h])) >= 10
            or job:auditor_disagreement:ratio_rate6h > 6 * 0.001
              and job:auditor_disagreement:ratio_rate30m > 6 * 0.001
              and sum by (namespace, job) (increase(auditor_anomalies_total[6h])) >= 10
          ) * on (namespace, job) group_left (public_url) job:auditor_info:recent
        for: 2m
        labels: {severity: critical, category: lie}
        annotations:
          summary: The consistency objective is burning.
          description: "{{ $value | humanizePercentage }} of the checks of {{ $labels.job }} disagree; the objective allows 0.1%."
          anomalies_url: '{{ or $labels.public_url "http://localhost:9464" }}/?known=false'
          runbook_url: docs/runbook.md#auditorobjectiveburning

      # A target that never answered is known by its job's name, any other by what it once
      # reported. The last term is for a job whose targets have all gone.
      - alert: AuditorDown
        expr: |
          group by (namespace, job) (
            up{job=~".*auditor.*"} == 0
            or (up == 0 and on (namespace, job, instance) last_over_time(auditor_info[1d]))
            or (job:auditor_info:recent unless on (namespace, job) auditor_info)
          )
        for: 5m
        labels: {severity: warning, category: blind}
        annotations:
          summary: The auditor is down.
          description: "An auditor of {{ $labels.job }} cannot be scraped."
          runbook_url: docs/runbook.md#auditordown

      - alert: AuditorSwitchedOff
        expr: min by (namespace, job) (auditor_auditing) == 0
        for: 1h
        labels: {severity: warning, category: blind}
        annotations:
          summary: Auditing is switched off.
          description: "An auditor of {{ $labels.job }} has only relayed traffic for an hour."
          runbook_url: docs/runbook.md#auditorswitchedoff

      - alert: AuditorLedgerDown
        expr: min by (namespace, job) (auditor_ledger_up) == 0
        for: 5m
        labels: {severity: warning, category: blind}
        annotations:
          summary: The auditor cannot write to its ledger.
          description: "An auditor of {{ $labels.job }} cannot record what it sees."
          runbook_url: docs/runbook.md#auditorledgerdown

      - alert: AuditorStoreUnreadable
        expr: |
          sum by (namespace, job) (rate(auditor_store_reads_total{outcome=~"unreadable|denied"}[5m]))
          / sum by (namespace, job) (rate(auditor_store_reads_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning, category: blind}
        annotations:
          summary: The auditor cannot read the engine's store.
          description: "{{ $value | humanizePercentage }} of the store reads of {{ $labels.job }} fail."
          runbook_url: docs/runbook.md#auditorstoreunreadable

      - alert: AuditorUnmappedStatuses
        expr: |
          group by (namespace, job) (
            increase(auditor_dropped_total{reason="unmapped_status"}[1h]) > 0
            or increase(auditor_checks_total{reason="unmapped_status"}[1h]) > 0
          )
        for: 5m
        labels: {severity: warning, category: blind}
        annotations:
          summary: The engine uses a status that the profile does not know.
          description: "Runs of {{ $labels.job }} with that status are not judged."
          runbook_url: docs/runbook.md#auditorunmappedstatuses

      - alert: AuditorRunsLeftOut
        expr: |
          sum by (namespace, job, reason) (
            rate(auditor_dropped_total{reason=~"read_shed|store_busy|client_quota|unsafe_id"}[5m])
          ) > 0
        for: 15m
        labels: {severity: warning, category: blind}
        annotations:
          summary: Some runs are never checked.
          description: "The auditor of {{ $labels.job }} leaves out {{ $value | humanize }} runs a second: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#auditorrunsleftout

      # The relay keeps this counter, so it survives the restarts that it counts.
      - alert: AuditorRestarting
        expr: |
          sum by (namespace, job, instance) (increase(auditor_audit_restarts_total[30m])) > 2.5
        labels: {severity: warning, category: blind}
        annotations:
          summary: The audit process keeps restarting.
          description: "An audit process of {{ $labels.job }} restarted three times or more in 30 minutes. Traffic still flows."
          runbook_url: docs/runbook.md#auditorrestarting

      # The first list has alerts of its own. The second is by design.
      - alert: AuditorDropping
        expr: |
          sum by (namespace, job, reason) (
            rate(auditor_dropped_total{
              reason!~"unmapped_status|paused|read_shed|store_busy|client_quota|unsafe_id",
              reason!~"read_deferred|reread_skipped|list_row"
            }[5m])
          ) > 0
        for: 15m
        labels: {severity: warning, category: blind}
        annotations:
          summary: Some traffic goes unaudited.
          description: "The auditor of {{ $labels.job }} keeps dropping observations: {{ $labels.reason }}."
          runbook_url: docs/runbook.md#auditordropping

      - alert: AuditorBacklog
        expr: max by (namespace, job) (auditor_backlog_seconds) > 60
        for: 10m
        labels: {severity: warning, category: blind}
        annotations:
          summary: Checks are falling behind.
          description: "A run of {{ $labels.job }} is {{ $value | humanizeDuration }} overdue for its check."
          runbook_url: docs/runbook.md#auditorbacklog

      # A claim's series is born at 1, which increase() does not see; hence the last term.
      - alert: AuditorNoClaims
        expr: |
          sum by (namespace, job) (increase(auditor_requests_total[1h])) > 100
          unless on (namespace, job) (
            increase(auditor_claims_total[1h]) > 0
            or (auditor_claims_total > 0 unless auditor_claims_total offset 1h)
          )
        for: 15m
        labels: {severity: warning, category: blind}
        annotations:
          summary: There is traffic, but no status in it.
          description: "The profile found no claim in an hour of requests to {{ $labels.job }}."
          runbook_url: docs/runbook.md#auditornoclaims

      - alert: AuditorEventsUndelivered
        expr: |
          group by (namespace, job) (increase(auditor_events_total{outcome="failed"}[10m]) > 0)
          unless on (namespace, job) increase(auditor_events_total{outcome="delivered"}[10m]) > 0
        for: 15m
        labels: {severity: warning, category: blind}
        annotations:
          summary: The webhook takes no events.
          description: "Anomalies of {{ $labels.job }} are waiting in the outbox."
          runbook_url: docs/runbook.md#auditoreventsundelivered
