# Leave this out of your own values. By it the chart refuses `helm upgrade --reuse-values` from a version with other defaults.
defaultsVersion: 2

image:
  # There is no published image. Build and push one with `make image IMAGE=...`, and name it here.
  repository: ttlgc
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# ttlgc's config file, without apiVersion and kind. With no rules, only objects that ask for it
# are deleted. The RBAC and the admission policy follow `resources` and `kinds`.
config:
  # OLD OBJECTS WAIT A DAY when you add or change rules, on a first start too, so that you can take a mistake back.
  # `kubectl ttl status` says how many objects wait, and `kubectl ttl approve -A` lets them go now.
  # grace: 24h
  # A rule such as {resources: [jobs], ttl: "7d,failed=30d", podTTL: 1h}. `when` narrows it by an expression, and `groupBy` takes one label
  # or a list. podTTL removes a finished run's Pods, so `resources`, if set, must have pods; in a team's policy, so must `policyResources`.
  rules: []

# The hash of a config that needs no grace, as `kubectl ttl plan` prints it.
approved: ""

# Work in these namespaces only, with Roles instead of a ClusterRole.
namespaces: []

# Who may read the config and the daemon's status, which `kubectl ttl` needs, such as [{kind: Group, name: developers}], or [] for nobody.
# With null it is the group system:authenticated where Helm sees a live cluster that is not GKE, and otherwise nobody.
configReaders: null

crds:
  # The RetentionPolicy CRD, and the roles that let teams write one. true, false, or auto: on unless
  # `namespaces` is set, or something else has installed the CRD.
  enabled: auto

# Schedulers on which the daemon gets no rights, such as scaledjobs.keda.sh, for an installer who cannot grant them.
# The daemon disregards those, with their TTLs and holds.
omitRights: []

# Where rules with `archive: true` save a record of each finished job. A URL needs such a rule.
archive:
  # s3://bucket/prefix?endpoint=...&region=..., or file:///path together with `volume`. Empty is off.
  url: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For web identity, use serviceAccount.annotations instead.
  credentialsSecret: ""
  # A ConfigMap whose key ca.crt holds the CA of the store's certificate.
  caConfigMap: ""
  # A volume source that all replicas can write, such as {persistentVolumeClaim: {claimName: records}}. It is mounted at the URL's path.
  volume: {}
  # With a URL, write true or false. true lets ttlgc read every Pod's log, and with false a job's logs go with its Pods.
  logs: null
  logBytes: 1Mi
  # This adds the right to list Events.
  events: true
  # Keep literal env values, instead of masking them. Those whose names say that they are secret are masked all the same.
  env: false
  # Regular expressions, such as 'acme_[0-9a-f]{32}'. What they match is masked in manifests, messages and logs.
  mask: []
  # Such as 90d, from the later of a record's write and its job's deletion. Without it, give the bucket a lifecycle rule.
  keep: ""
  # Records are put together in /tmp, on the container's own layer, since an emptyDir would block `kubectl drain`.
  # Where the root filesystem must be read-only, give a volume source for /tmp, such as {emptyDir: {}}.
  scratchVolume: {}
  # The aggregated API through which tenants read their records. While it is down, no Namespace in the cluster finishes its deletion.
  api:
    enabled: false
    replicas: 2
    # Each defaults to the daemon's. With keys that can only read, `kubectl ttl forget` needs direct access to the store.
    credentialsSecret: ""
    serviceAccountAnnotations: {}
    # The same holds if the API mounts archive.volume read-only:
    # readOnlyVolume: true
    # By default the chart makes a certificate for ten years, and keeps it across upgrades.
    tls:
      # An existing Secret with tls.crt and tls.key for ttlgc-archive.NAMESPACE.svc, and with ca.crt unless caBundle has that in PEM form.
      secretName: ""
      caBundle: ""
      # Or an issuer of cert-manager, such as {kind: ClusterIssuer, name: internal-ca}.
      issuerRef: {}
    resources:
      requests:
        cpu: 10m
        memory: 64Mi
      limits:
        memory: 256Mi

serviceAccount:
  annotations: {}

replicas: 2
logLevel: info
metricsByNamespace: false
# Flags for the daemon.
extraArgs: []
# These three go to the daemon and to the archive's API.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# Labels for every object and Pod. They cannot replace the chart's own.
commonLabels: {}

# Enough for about 175,000 finished objects, Pods included. The daemon follows the memory limit of its container.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 256Mi

# The image names a numeric user, and OpenShift assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
# By default, replicas prefer different Nodes. A constraint without a labelSelector gets its Deployment's.
topologySpreadConstraints: []
priorityClassName: ""

podDisruptionBudget:
  enabled: true

admission:
  # true, false, or auto: on where the cluster serves ValidatingAdmissionPolicy, unless `namespaces` is set.
  # Besides checking annotations, it keeps a held Job from its CronJob's history limit and from its ttlSecondsAfterFinished.
  enabled: auto

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  # Where your copy of docs/operations.md is served. Each alert then has a runbook_url.
  runbookURL: ""
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  # Such as {grafana_folder: Platform}.
  annotations: {}

# Admits traffic to the metrics port alone.
networkPolicy:
  enabled: false
  # NetworkPolicy peers that may scrape; empty admits any.
  from: []
