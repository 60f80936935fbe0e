apiVersion: 1
providers:
  - name: auditor
    type: file
    options:
      path: /etc/grafana/dashboards
