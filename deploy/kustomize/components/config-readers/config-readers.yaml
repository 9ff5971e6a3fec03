# Rendered from deploy/helm/ttlgc by `make generate`. Do not edit.
---
# Source: ttlgc/templates/config-readers.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ttlgc-config-reader
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ttlgc-config-reader}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
