# Lets every authenticated user read ttlgc's config and status, which `kubectl ttl` needs.
# On GKE that is every Google account, so bind your own groups to the Role ttlgc-config-reader there instead.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - config-readers.yaml
