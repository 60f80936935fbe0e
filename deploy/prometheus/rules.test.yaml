# promtool test rules rules.test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: the first anomaly fires at once, as a warning, and ends after 15 minutes
    interval: 1m
    input_series:
      - &info
        series: auditor_info{namespace="shop", job="auditor", instance="a", public_url="https://audit.example"}
        values: 1x400
      - series: auditor_anomalies_total{namespace="shop", job="auditor", instance="a", kind="wrong_outcome"}
        values: 0x29 1x60
      - series: auditor_checks_total{namespace="shop", job="auditor", instance="a", verdict="anomaly"}
        values: 0x29 50x60
    alert_rule_test:
      - {eval_time: 29m, alertname: AuditorWrongOutcome}
      - eval_time: 30m
        alertname: AuditorWrongOutcome
        exp_alerts: &wrong_outcome
          - exp_labels:
              {severity: warning, category: lie, namespace: shop, job: auditor, kind: wrong_outcome, public_url: "https://audit.example"}
            exp_annotations:
              summary: Clients were told a wrong outcome.
              description: auditor had a wrong_outcome anomaly in the last 15 minutes.
              anomalies_url: https://audit.example/?kind=wrong_outcome&known=false
              runbook_url: docs/runbook.md#auditorwrongoutcome
      - {eval_time: 30m, alertname: AuditorClientsLeftHanging}
      - {eval_time: 33m, alertname: AuditorObjectiveBurning}
      - {eval_time: 46m, alertname: AuditorWrongOutcome}

  - name: an anomaly before a pod's first scrape fires, and outlives the pod
    interval: 1m
    input_series:
      - series: auditor_info{namespace="shop", job="auditor", instance="a", public_url="https://audit.example"}
        values: _x30 1 stale
      - series: auditor_anomalies_total{namespace="shop", job="auditor", instance="a", kind="wrong_outcome"}
        values: _x30 1 stale
    alert_rule_test:
      - {eval_time: 30m, alertname: AuditorWrongOutcome, exp_alerts: *wrong_outcome}
      - {eval_time: 40m, alertname: AuditorWrongOutcome, exp_alerts: *wrong_outcome}
      - {eval_time: 46m, alertname: AuditorWrongOutcome}

  - name: an anomaly before the first scrape of a restarted container fires
    interval: 1m
    input_series:
      - *info
      - series: auditor_anomalies_total{namespace="shop", job="auditor", instance="a", kind="wrong_outcome"}
        values: 1x90
      - series: process_start_time_seconds{namespace="shop", job="auditor", instance="a"}
        values: 0x39 2390x50
    alert_rule_test:
      - {eval_time: 39m, alertname: AuditorWrongOutcome}
      - {eval_time: 40m, alertname: AuditorWrongOutcome, exp_alerts: *wrong_outcome}
      - {eval_time: 56m, alertname: AuditorWrongOutcome}

  - name: an old anomaly does not fire again after a gap in scraping
    interval: 1m
    input_series:
      - *info
      - series: auditor_anomalies_total{namespace="shop", job="auditor", instance="a", kind="wrong_outcome"}
        values: 1x30 _x30 1x30
    alert_rule_test:
      - {eval_time: 65m, alertname: AuditorWrongOutcome}

  - name: a hanging client, with no namespace and no public URL
    interval: 1m
    input_series:
      - {series: 'auditor_info{job="auditor", instance="a"}', values: 1x40}
      - {series: 'auditor_anomalies_total{job="auditor", instance="a", kind="silent_stream"}', values: 0x29 1x9}
    alert_rule_test:
      - {eval_time: 30m, alertname: AuditorWrongOutcome}
      - eval_time: 30m
        alertname: AuditorClientsLeftHanging
        exp_alerts:
          - exp_labels: {severity: warning, category: lie, job: auditor, kind: silent_stream}
            exp_annotations:
              summary: Clients were left waiting.
              description: auditor had a silent_stream anomaly in the last 15 minutes.
              anomalies_url: http://localhost:9464/?kind=silent_stream&known=false
              runbook_url: docs/runbook.md#auditorclientslefthanging

  - name: a fast burn is critical, and ends soon after the lies do
    interval: 1m
    input_series:
      - *info
      - series: auditor_checks_total{namespace="shop", job="auditor", instance="a", verdict="consistent"}
        values: 0+95x120
      - series: auditor_checks_total{namespace="shop", job="auditor", instance="a", verdict="anomaly"}
        values: 0+5x60 300x60
      - series: auditor_anomalies_total{namespace="shop", job="auditor", instance="a", kind="wrong_outcome"}
        values: 0+5x60 300x60
    alert_rule_test:
      - eval_time: 10m
        alertname: AuditorObjectiveBurning
        exp_alerts:
          - exp_labels: &burning
              {severity: critical, category: lie, namespace: shop, job: auditor, public_url: "https://audit.example"}
            exp_annotations:
              summary: The consistency objective is burning.
              description: 5% of the checks of auditor disagree; the objective allows 0.1%.
              anomalies_url: https://audit.example/?known=false
              runbook_url: docs/runbook.md#auditorobjectiveburning
      - {eval_time: 91m, alertname: AuditorObjectiveBurning}

  - name: a slow burn is critical too
    interval: 5m
    input_series:
      - *info
      - series: auditor_checks_total{namespace="shop", job="auditor", instance="a", verdict="consistent"}
        values: 0+99x80
      - series: auditor_checks_total{namespace="shop", job="auditor", instance="a", verdict="anomaly"}
        values: 0+1x80
      - series: auditor_anomalies_total{namespace="shop", job="auditor", instance="a", kind="wrong_outcome"}
        values: 0+1x80
    alert_rule_test:
      - {eval_time: 30m, alertname: AuditorObjectiveBurning}
      - eval_time: 2h
        alertname: AuditorObjectiveBurning
        exp_alerts:
          - exp_labels: *burning
            exp_annotations:
              summary: The consistency objective is burning.
              description: 1% of the checks of auditor disagree; the objective allows 0.1%.
              anomalies_url: https://audit.example/?known=false
              runbook_url: docs/runbook.md#auditorobjectiveburning

  - name: known issues burn nothing, and a healthy auditor raises no other alert
    interval: 1m
    input_series:
      - {series: 'up{job="auditor", instance="a"}', values: 1x90}
      - {series: 'up{job="database", instance="b"}', values: 0x90}
      - {series: 'auditor_info{job="auditor", instance="a"}', values: 1x90}
      - {series: 'auditor_auditing{job="auditor", instance="a"}', values: 1x90}
      - {series: 'auditor_ledger_up{job="auditor", instance="a"}', values: 1x30 0 1x60}
      - {series: 'auditor_backlog_seconds{job="auditor", instance="a"}', values: 1x90}
      - {series: 'auditor_requests_total{job="auditor", instance="a"}', values: 0+1000x90}
      - {series: 'auditor_claims_total{job="auditor", instance="a"}', values: 0+1000x90}
      - {series: 'auditor_dropped_total{job="auditor", instance="a", reason="shed"}', values: 0x30 9x60}
      - {series: 'auditor_store_reads_total{job="auditor", instance="a", outcome="found"}', values: 0+99x90}
      - {series: 'auditor_store_reads_total{job="auditor", instance="a", outcome="unreadable"}', values: 0+1x90}
      - {series: 'auditor_events_total{job="auditor", instance="a", outcome="failed"}', values: 0+1x90}
      - {series: 'auditor_events_total{job="auditor", instance="a", outcome="delivered"}', values: 0+1x90}
      - {series: 'auditor_checks_total{job="auditor", instance="a", verdict="consistent"}', values: 0+500x90}
      - {series: 'auditor_checks_total{job="auditor", instance="a", verdict="anomaly"}', values: 0x90}
      - {series: 'auditor_checks_total{job="auditor", instance="a", verdict="anomaly", reason="known"}', values: 0+500x90}
      - {series: 'auditor_known_anomalies_total{job="auditor", instance="a", kind="wrong_outcome"}', values: 0+500x90}
      - {series: 'auditor_anomalies_total{job="auditor", instance="a", kind="wrong_outcome"}', values: 0x90}
    promql_expr_test:
      - {eval_time: 90m, expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])'}
      - eval_time: 90m
        expr: job:auditor_disagreement:ratio_rate1h
        exp_samples: [{labels: 'job:auditor_disagreement:ratio_rate1h{job="auditor"}', value: 0}]

  - name: suspects raise no alert, even when every check is one
    interval: 1m
    input_series:
      - {series: 'up{job="auditor", instance="a"}', values: 1x400}
      - {series: 'auditor_info{job="auditor", instance="a"}', values: 1x400}
      - {series: 'auditor_requests_total{job="auditor", instance="a"}', values: 0+500x400}
      - {series: 'auditor_claims_total{job="auditor", instance="a"}', values: 0+500x400}
      - {series: 'auditor_store_reads_total{job="auditor", instance="a", outcome="absent"}', values: 0+500x400}
      - {series: 'auditor_checks_total{job="auditor", instance="a", verdict="consistent"}', values: 0x400}
      - {series: 'auditor_checks_total{job="auditor", instance="a", verdict="anomaly"}', values: 0x400}
      - {series: 'auditor_checks_total{job="auditor", instance="a", verdict="inconclusive", reason="suspect"}', values: 0+500x400}
      - {series: 'auditor_anomalies_total{job="auditor", instance="a", kind="wrong_outcome"}', values: 0x400}
      - {series: 'auditor_suspects_total{job="auditor", instance="a", kind="wrong_outcome"}', values: 1+250x400}
      - {series: 'auditor_suspects_total{job="auditor", instance="a", kind="stale_final"}', values: 0+250x400}
    promql_expr_test:
      - {eval_time: 400m, expr: 'count_over_time(ALERTS[400m])'}

  - name: suspects do not burn the objective
    interval: 1m
    input_series:
      - {series: 'auditor_checks_total{job="auditor", verdict="consistent"}', values: 0+1023x70}
      - {series: 'auditor_checks_total{job="auditor", verdict="anomaly"}', values: 0+1x70}
      - {series: 'auditor_checks_total{job="auditor", verdict="inconclusive", reason="suspect"}', values: 0+900x70}
    promql_expr_test:
      - eval_time: 70m
        expr: round(1 / job:auditor_disagreement:ratio_rate1h)
        exp_samples: [{labels: '{job="auditor"}', value: 1024}]

  - name: down from the start, down later, or gone
    interval: 1m
    input_series:
      - {series: 'up{job="auditor", instance="a"}', values: 0x30}
      - {series: 'up{job="pods", instance="b"}', values: 1x9 0x20}
      - {series: 'auditor_info{job="pods", instance="b"}', values: 1x9 stale}
      - {series: 'auditor_info{job="pods", instance="c"}', values: 1x30}
      - {series: 'auditor_info{job="gone", instance="d"}', values: 1x9 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: AuditorDown}
      - eval_time: 16m
        alertname: AuditorDown
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor}
            exp_annotations:
              summary: The auditor is down.
              description: An auditor of auditor cannot be scraped.
              runbook_url: docs/runbook.md#auditordown
          - exp_labels: {severity: warning, category: blind, job: pods}
            exp_annotations:
              summary: The auditor is down.
              description: An auditor of pods cannot be scraped.
              runbook_url: docs/runbook.md#auditordown
          - exp_labels: {severity: warning, category: blind, job: gone}
            exp_annotations:
              summary: The auditor is down.
              description: An auditor of gone cannot be scraped.
              runbook_url: docs/runbook.md#auditordown

  - name: blind in every other way
    interval: 1m
    input_series:
      - {series: 'auditor_auditing{job="auditor"}', values: 0x70}
      - {series: 'auditor_ledger_up{job="auditor"}', values: 0x70}
      - {series: 'auditor_store_reads_total{job="auditor", outcome="found"}', values: 0+10x70}
      - {series: 'auditor_store_reads_total{job="auditor", outcome="denied"}', values: 0+10x70}
      - {series: 'auditor_dropped_total{job="auditor", reason="unmapped_status"}', values: 0x29 1x40}
      - {series: 'auditor_dropped_total{job="auditor", reason="shed"}', values: 0+1x70}
      - {series: 'auditor_dropped_total{job="auditor", reason="paused"}', values: 0+1x70}
      - {series: 'auditor_dropped_total{job="auditor", reason="read_shed"}', values: 0+6000x70}
      - {series: 'auditor_dropped_total{job="auditor", reason="store_busy"}', values: 0x59 500x10}
      - {series: 'auditor_dropped_total{job="auditor", reason="list_row"}', values: 0+60x70}
      - {series: 'auditor_dropped_total{job="auditor", reason="reread_skipped"}', values: 0+60x70}
      - {series: 'auditor_backlog_seconds{job="auditor"}', values: 90x70}
      - {series: 'auditor_requests_total{job="auditor"}', values: 0+60x70}
      - {series: 'auditor_events_total{job="auditor", outcome="failed"}', values: 0+1x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: AuditorSwitchedOff
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor}
            exp_annotations:
              summary: Auditing is switched off.
              description: An auditor of auditor has only relayed traffic for an hour.
              runbook_url: docs/runbook.md#auditorswitchedoff
      - eval_time: 65m
        alertname: AuditorLedgerDown
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor}
            exp_annotations:
              summary: The auditor cannot write to its ledger.
              description: An auditor of auditor cannot record what it sees.
              runbook_url: docs/runbook.md#auditorledgerdown
      - eval_time: 65m
        alertname: AuditorStoreUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor}
            exp_annotations:
              summary: The auditor cannot read the engine's store.
              description: 50% of the store reads of auditor fail.
              runbook_url: docs/runbook.md#auditorstoreunreadable
      - eval_time: 65m
        alertname: AuditorUnmappedStatuses
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor}
            exp_annotations:
              summary: The engine uses a status that the profile does not know.
              description: Runs of auditor with that status are not judged.
              runbook_url: docs/runbook.md#auditorunmappedstatuses
      - eval_time: 65m
        alertname: AuditorDropping
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor, reason: shed}
            exp_annotations:
              summary: Some traffic goes unaudited.
              description: "The auditor of auditor keeps dropping observations: shed."
              runbook_url: docs/runbook.md#auditordropping
      - eval_time: 65m
        alertname: AuditorRunsLeftOut
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor, reason: read_shed}
            exp_annotations:
              summary: Some runs are never checked.
              description: "The auditor of auditor leaves out 100 runs a second: read_shed."
              runbook_url: docs/runbook.md#auditorrunsleftout
      - eval_time: 65m
        alertname: AuditorBacklog
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor}
            exp_annotations:
              summary: Checks are falling behind.
              description: A run of auditor is 1m 30s overdue for its check.
              runbook_url: docs/runbook.md#auditorbacklog
      - eval_time: 65m
        alertname: AuditorNoClaims
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor}
            exp_annotations:
              summary: There is traffic, but no status in it.
              description: The profile found no claim in an hour of requests to auditor.
              runbook_url: docs/runbook.md#auditornoclaims
      - eval_time: 65m
        alertname: AuditorEventsUndelivered
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor}
            exp_annotations:
              summary: The webhook takes no events.
              description: Anomalies of auditor are waiting in the outbox.
              runbook_url: docs/runbook.md#auditoreventsundelivered

  - name: the third restart of one audit process fires, whatever the causes
    interval: 1m
    input_series:
      - {series: 'auditor_audit_restarts_total{job="auditor", instance="a", cause="died"}', values: 0x39 1x60}
      - {series: 'auditor_audit_restarts_total{job="auditor", instance="a", cause="memory"}', values: 0x44 1x4 2x50}
      - {series: 'auditor_audit_restarts_total{job="auditor", instance="b", cause="hung"}', values: 0x39 2x60}
    alert_rule_test:
      - {eval_time: 49m, alertname: AuditorRestarting}
      - eval_time: 50m
        alertname: AuditorRestarting
        exp_alerts:
          - exp_labels: {severity: warning, category: blind, job: auditor, instance: a}
            exp_annotations:
              summary: The audit process keeps restarting.
              description: An audit process of auditor restarted three times or more in 30 minutes. Traffic still flows.
              runbook_url: docs/runbook.md#auditorrestarting
      - {eval_time: 71m, alertname: AuditorRestarting}
