apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [engine.yaml]
components: [../sidecar]
images:
  - name: status-auditor
    newName: registry.example.com/status-auditor
configMapGenerator:
  - name: auditor
    literals:
      - ENGINE_PORT=8000
      - AUDITOR_PROFILE=reference
secretGenerator:
  - name: auditor
    literals:
      # With more than one pod, redis://... Add AUDITOR_READ_TOKEN here to open the page.
      - AUDITOR_LEDGER=sqlite:////var/lib/auditor/ledger.db
