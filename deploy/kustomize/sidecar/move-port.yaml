# The engine gives up the name that the Service targets, and the sidecar takes it. The build
# fails unless that is the first port of the first container.
- op: test
  path: /spec/template/spec/containers/0/ports/0/name
  value: http
- op: replace
  path: /spec/template/spec/containers/0/ports/0/name
  value: engine
