{{/* Always has "auditor" in it, since AuditorDown knows a job by that. */}}
{{- define "chart.name" -}}
{{- if contains "auditor" .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name | trunc 44 | trimSuffix "-" }}-auditor
{{- end -}}
{{- end }}

{{- define "chart.selector" -}}
app.kubernetes.io/name: auditor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "chart.labels" -}}
{{ include "chart.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
