# Give each receiver your own slack_configs, pagerduty_configs or webhook_configs. As they stand,
# alerts are grouped and shown in Alertmanager, and sent nowhere.
receivers:
  - name: pager
  - name: engine-owners
  - name: auditor-owners

route:
  receiver: auditor-owners
  group_by: [namespace, job, category]
  group_wait: 1m
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      group_wait: 10s
      repeat_interval: 1h
    - matchers: [category="lie"]
      receiver: engine-owners
      group_wait: 10s
      group_interval: 1m
      repeat_interval: 4h

# A cause mutes its own symptoms. No rule targets category="lie": an anomaly was proven before the
# auditor went blind, and stays true.
inhibit_rules:
  - source_matchers: [alertname="AuditorLedgerDown"]
    target_matchers: [alertname=~"AuditorDropping|AuditorBacklog"]
    equal: [namespace, job]
  - source_matchers: [alertname="AuditorSwitchedOff"]
    target_matchers: [alertname="AuditorNoClaims"]
    equal: [namespace, job]
