{{- $name := include "chart.name" . }}
{{- $redis := dict }}
{{- if or .Values.redis.url .Values.redis.existingSecret }}
{{- $redis = dict "name" (.Values.redis.existingSecret | default (printf "%s-redis" $name)) "key" "url" }}
{{- else if gt (int .Values.replicas) 1 }}
{{- fail "several replicas need Redis, or each would judge from half of the traffic: set redis.url or redis.existingSecret" }}
{{- end }}
{{- $auditor := dict "name" $name "image" .Values.image "ledger" $redis "secret" .Values.auditor.existingSecret "resources" .Values.auditor.resources }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "chart.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    # Without Redis, the old pod and the new must not serve side by side.
    rollingUpdate: {{ toJson (ternary (dict "maxSurge" 0 "maxUnavailable" 1) (dict "maxSurge" 1 "maxUnavailable" 0) (empty $redis)) }}
  selector:
    matchLabels: {{- include "chart.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "chart.labels" . | nindent 8 }}
      annotations:
        checksum/settings: {{ list .Values.auditor.env .Values.auditor.publicUrl .Values.redis | toJson | sha256sum }}
    spec:
      automountServiceAccountToken: false
      # The engine's preStop and exit, then the sidecar's --drain.
      terminationGracePeriodSeconds: 45
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- if .Values.auditor.enabled }}
      initContainers: {{- include "auditor.sidecar" $auditor | nindent 8 }}
      volumes: {{- include "auditor.volumes" $auditor | nindent 8 }}
      {{- end }}
      containers:
        - name: engine
          image: {{ .Values.image | quote }}
          args: [engine, --listen, "0.0.0.0:8000"]
          env:
            - {name: AUDITOR_FAULT, value: {{ join "," .Values.engine.faults | quote }}}
            {{- with $redis }}
            - name: AUDITOR_REDIS
              valueFrom: {secretKeyRef: {{ toJson . }}}
            {{- end }}
          ports:
            # The Service targets "http", in whichever container of a pod has that name.
            - {name: {{ ternary "engine" "http" .Values.auditor.enabled }}, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
            periodSeconds: 2
          lifecycle:
            # Time for the pod to leave the Service's endpoints.
            preStop: {sleep: {seconds: 5}}
          resources: {{ toJson .Values.engine.resources }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
