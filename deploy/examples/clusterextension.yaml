# A kind of your own: OLM's ClusterExtension, limited to first installs that can never succeed.
#
# WARNING: a ClusterExtension is an installed operator, not a job. Deleting one that is installed
# removes its CRDs, and with them all their objects. Do not loosen this test.
apiVersion: ttlgc.dev/v1
kind: Config
kinds:
  - resource: clusterextensions.olm.operatorframework.io
    kind: ClusterExtension
    versions: [v1]
    failed: >-
      self.status.conditions.exists(c, c.type == "Progressing" && c.status == "False" &&
        c.reason == "Blocked" && c.observedGeneration == self.metadata.generation) &&
      !condition("Installed") && !has(self.status.install) && !coalesce(self.spec.paused, false)
    finishedAt: self.status.conditions.filter(c, c.type == "Progressing")[0].lastTransitionTime
rules:
  - name: dead-first-installs
    resources: [clusterextensions.olm.operatorframework.io]
    ttl: failed=7d
