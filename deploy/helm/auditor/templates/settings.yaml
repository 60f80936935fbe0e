{{- /* These stay when the sidecar is disabled, since old pods use them until they are replaced. */}}
{{- $name := include "chart.name" . }}
{{- $settings := dict
      "ENGINE_PORT" "8000"
      "AUDITOR_SERVICE" (printf "%s.%s" $name .Release.Namespace | trunc 100)
      "AUDITOR_PUBLIC_URL" .Values.auditor.publicUrl
      "AUDITOR_KNOWN_ISSUES" "/etc/auditor/known-issues.yaml" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "chart.labels" . | nindent 4 }}
data:
  {{- range $variable, $value := mergeOverwrite $settings .Values.auditor.env }}
  {{ $variable }}: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-files
  labels: {{- include "chart.labels" . | nindent 4 }}
data:
  known-issues.yaml: {{ toYaml .Values.auditor.knownIssues | quote }}
{{- if not .Values.auditor.existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "chart.labels" . | nindent 4 }}
data:
  # An upgrade keeps the token.
  AUDITOR_READ_TOKEN: {{ lookup "v1" "Secret" .Release.Namespace $name | dig "data" "AUDITOR_READ_TOKEN" (randAlphaNum 32 | b64enc) | quote }}
{{- end }}
{{- if and .Values.redis.url (not .Values.redis.existingSecret) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-redis
  labels: {{- include "chart.labels" . | nindent 4 }}
data:
  url: {{ b64enc .Values.redis.url | quote }}
{{- end }}
