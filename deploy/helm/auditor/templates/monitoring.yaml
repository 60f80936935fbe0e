{{- $labels := include "chart.labels" . | fromYaml }}
{{- if and .Values.podMonitor.enabled .Values.auditor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "chart.name" . }}
  labels: {{ merge dict .Values.podMonitor.labels $labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "chart.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: auditor-admin
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "chart.name" . }}
  labels: {{ merge dict .Values.prometheusRule.labels $labels | toJson }}
spec: {{- .Files.Get "files/rules.yaml" | replace "docs/runbook.md" .Values.prometheusRule.runbookUrl | nindent 2 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "chart.name" . }}-boards
  labels: {{ merge dict .Values.dashboards.labels $labels | toJson }}
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  auditor-{{ base $path }}: {{ $.Files.Get $path | quote }}
  {{- end }}
{{- end }}
