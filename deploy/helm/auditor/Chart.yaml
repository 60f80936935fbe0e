apiVersion: v2
name: auditor
description: The reference workflow engine, with the auditor as its sidecar
version: 0.1.0
appVersion: 0.1.0
# From this version on, a Service finds a named port of a native sidecar.
kubeVersion: ">=1.33.0-0"
