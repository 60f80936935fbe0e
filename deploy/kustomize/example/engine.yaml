# Stands for your own engine, before the sidecar is added.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine
  labels: {auditor-sidecar: "true"}
spec:
  selector:
    matchLabels: {app: engine}
  template:
    metadata:
      labels: {app: engine}
    spec:
      containers:
        - name: engine
          image: status-auditor:0.1.0
          args: [engine, --listen, "0.0.0.0:8000"]
          ports:
            - {name: http, containerPort: 8000}
          # By number: a probe finds a name only in its own container, and this one moves.
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: engine
spec:
  selector: {app: engine}
  ports:
    - {name: http, port: 80, targetPort: http}
