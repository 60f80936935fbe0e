# No image is published: build the Dockerfile, push it, and name it here.
image: status-auditor:0.1.0
imagePullSecrets: []

# More than one needs Redis.
replicas: 1

# The ledger, and the reference engine's shared store, which cannot be a Cluster. Give a URL, or
# the name of a Secret that holds it under the key `url`. With neither, the ledger is a SQLite
# file that ends with the pod.
redis:
  url: ""
  existingSecret: ""

engine:
  # NAME or NAME=RATE, such as wrong_outcome=0.01.
  faults: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}

auditor:
  enabled: true
  # Where people reach the admin port. Alerts and events link to it.
  publicUrl: ""
  # Any AUDITOR_* or OTEL_* variable that is no secret.
  env:
    AUDITOR_PROFILE: reference
  # A Secret of such variables: tokens, the webhook. Without one, the chart makes a read token.
  existingSecret: ""
  # Rules of kind, route, told, stored, reason and expiry. A change needs no restart.
  knownIssues: []
  # In place of the defaults in templates/_sidecar.tpl.
  resources: {}

# The next two need the Prometheus Operator. Their labels are what its selectors look for.
podMonitor:
  enabled: false
  labels: {}
# The rules cover every auditor that Prometheus scrapes, so enable them in one release only.
prometheusRule:
  enabled: false
  labels: {}
  # Where you publish docs/runbook.md.
  runbookUrl: docs/runbook.md

dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
