# The reference engine, lying now and then, with everything that watches it:
#   export AUDITOR_READ_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose/compose.yaml up --build
name: auditor

x-auditor: &auditor
  build: ../..
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  engine:
    <<: *auditor
    command: [engine, --listen, "0.0.0.0:8000", --fault, wrong_outcome=0.05, --fault, stale_final=0.05]

  auditor:
    <<: *auditor
    command: [proxy]
    environment:
      AUDITOR_UPSTREAM: http://engine:8000
      AUDITOR_PROFILE: reference
      AUDITOR_LISTEN: 0.0.0.0:8080
      AUDITOR_ADMIN: 0.0.0.0:9464
      AUDITOR_LEDGER: redis://redis:6379
      AUDITOR_PUBLIC_URL: http://localhost:9464
      AUDITOR_READ_TOKEN: ${AUDITOR_READ_TOKEN:?choose a password for the auditor page}
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9464:9464"]
    depends_on: [engine, redis]
    stop_grace_period: 30s

  redis:
    image: redis:7.4
    command: [redis-server, --appendonly, "yes"]
    volumes: ["ledger:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
      - --web.external-url=http://localhost:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes: ["../alertmanager/alertmanager.yaml:/etc/alertmanager/alertmanager.yml:ro"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_SECURITY_ADMIN_PASSWORD: ${AUDITOR_READ_TOKEN}
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/auditor.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/auditor.yaml:ro
      - ../../dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  ledger:
