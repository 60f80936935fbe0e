global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yaml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: auditor
    static_configs:
      - targets: ["auditor:9464"]
