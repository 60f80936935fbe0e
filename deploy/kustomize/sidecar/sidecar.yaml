apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: auditor
          image: status-auditor:0.1.0
          # A native sidecar: started before the engine, and stopped after it.
          restartPolicy: Always
          args: [proxy]
          envFrom:
            - configMapRef: {name: auditor}
            - secretRef: {name: auditor}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            # Not loopback: an engine that trusts local callers would then trust every client.
            - {name: AUDITOR_UPSTREAM, value: "http://$(POD_IP):$(ENGINE_PORT)"}
            - {name: AUDITOR_LISTEN, value: "0.0.0.0:9463"}
            - {name: AUDITOR_ADMIN, value: "0.0.0.0:9464"}
            # Required, since replicas with a ledger each see only part of a run, and prove less.
            - name: AUDITOR_LEDGER
              valueFrom: {secretKeyRef: {name: auditor, key: AUDITOR_LEDGER}}
          ports:
            - {name: http, containerPort: 9463}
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
          # No CPU limit: throttling the relay would slow the engine's clients.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: auditor-state, mountPath: /var/lib/auditor}
            - {name: auditor-files, mountPath: /etc/auditor, readOnly: true}
      volumes:
        - name: auditor-state
          emptyDir: {}
        # For a profile or known issues of your own.
        - name: auditor-files
          configMap: {name: auditor-files, optional: true}
