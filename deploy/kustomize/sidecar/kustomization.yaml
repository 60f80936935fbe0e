# Adds the auditor to each Deployment that is labelled auditor-sidecar=true. ../example uses it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: move-port.yaml
    target: {kind: Deployment, labelSelector: auditor-sidecar=true}
  - path: sidecar.yaml
    target: {kind: Deployment, labelSelector: auditor-sidecar=true}
