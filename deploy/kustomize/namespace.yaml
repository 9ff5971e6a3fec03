apiVersion: v1
kind: Namespace
metadata:
  name: ttlgc-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
