apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ttlgc.yaml
# There is no published image: set newName to the one that you pushed with `make image`.
images:
  - name: ttlgc
    newName: ttlgc
