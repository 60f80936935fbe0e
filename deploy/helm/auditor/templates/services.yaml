apiVersion: v1
kind: Service
metadata:
  name: {{ include "chart.name" . }}
  labels: {{- include "chart.labels" . | nindent 4 }}
spec:
  selector: {{- include "chart.selector" . | nindent 4 }}
  # The reference engine runs each workflow in the pod that started it.
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 80, targetPort: http}
{{- if .Values.auditor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "chart.name" . }}-admin
  labels: {{- include "chart.labels" . | nindent 4 }}
spec:
  selector: {{- include "chart.selector" . | nindent 4 }}
  ports:
    - {name: http-admin, port: 9464, targetPort: auditor-admin}
{{- end }}
