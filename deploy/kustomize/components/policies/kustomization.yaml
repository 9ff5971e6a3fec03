# The RetentionPolicy CRD, and the roles that let teams write one. Removing the CRD removes every team's policies.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policies.yaml
