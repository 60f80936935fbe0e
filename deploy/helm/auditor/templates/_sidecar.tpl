{{/*
The auditor as a sidecar. This file stands alone: copy it into your own chart's templates.

  {{- $auditor := dict "name" "my-auditor" "image" "registry.example.com/status-auditor:0.1.0"
        "ledger" (dict "name" "my-redis" "key" "url") }}
  initContainers:
    {{- include "auditor.sidecar" $auditor | nindent 8 }}
  volumes:
    {{- include "auditor.volumes" $auditor | nindent 8 }}

name       a ConfigMap with ENGINE_PORT and AUDITOR_PROFILE, and a Secret, both of variables
secret     that Secret's name, if it differs
ledger     the Secret and key that hold the Redis URL; leave it out only for a single pod
port       the name that your Service targets ("http"); rename the engine's own port
resources  in place of the defaults
*/}}
{{- define "auditor.sidecar" -}}
- name: auditor
  image: {{ .image | quote }}
  # A native sidecar: started before the engine, and stopped after it.
  restartPolicy: Always
  args: [proxy]
  envFrom:
    - configMapRef: {name: {{ .name | quote }}}
    - secretRef: {name: {{ .secret | default .name | quote }}}
  env:
    - name: POD_IP
      valueFrom: {fieldRef: {fieldPath: status.podIP}}
    # Not loopback: an engine that trusts local callers would then trust every client.
    - {name: AUDITOR_UPSTREAM, value: "http://$(POD_IP):$(ENGINE_PORT)"}
    - {name: AUDITOR_LISTEN, value: "0.0.0.0:9463"}
    - {name: AUDITOR_ADMIN, value: "0.0.0.0:9464"}
    {{- with .ledger }}
    - name: AUDITOR_LEDGER
      valueFrom: {secretKeyRef: {{ toJson . }}}
    {{- end }}
  ports:
    - {name: {{ .port | default "http" | quote }}, containerPort: 9463}
    - {name: auditor-admin, containerPort: 9464}
  # The relay answers these. None depends on the audit, the engine or the ledger.
  startupProbe:
    httpGet: {path: /readyz, port: auditor-admin}
    periodSeconds: 1
    failureThreshold: 60
  readinessProbe:
    httpGet: {path: /readyz, port: auditor-admin}
    timeoutSeconds: 5
  livenessProbe:
    httpGet: {path: /healthz, port: auditor-admin}
    timeoutSeconds: 5
    failureThreshold: 6
  {{- with .resources }}
  resources: {{ toJson . }}
  {{- else }}
  # No CPU limit: throttling the relay would slow the engine's clients.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  {{- end }}
  securityContext:
    runAsNonRoot: true
    readOnlyRootFilesystem: true
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  volumeMounts:
    - {name: auditor-state, mountPath: /var/lib/auditor}
    - {name: auditor-files, mountPath: /etc/auditor, readOnly: true}
{{- end }}

{{- define "auditor.volumes" -}}
- name: auditor-state
  emptyDir: {}
# For a profile or known issues of your own.
- name: auditor-files
  configMap: {name: {{ printf "%s-files" .name | quote }}, optional: true}
{{- end }}
