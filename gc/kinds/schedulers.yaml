# The owners that make runs and prune them. The type Scheduler describes the form.

- resource: cronjobs.batch
  kind: CronJob
  versions: [v1]
  shortNames: [cj]
  runs: jobs.batch
  active: status.active
  schedules: [spec.schedule]
  suspend: spec.suspend
  # The API server fills in both limits. The defaults here serve a manifest in a file.
  limits:
    succeeded: {field: spec.successfulJobsHistoryLimit, default: 3}
    failed: {field: spec.failedJobsHistoryLimit, default: 1}

- resource: cronworkflows.argoproj.io
  kind: CronWorkflow
  versions: [v1alpha1]
  shortNames: [cwf, cronwf]
  runs: workflows.argoproj.io
  # The controller counts finished runs in a poll. One that is gone by then never reaches its stopStrategy.
  active: status.active
  schedules: [spec.schedule, spec.schedules]
  suspend: spec.suspend
  limits:
    succeeded: {field: spec.successfulJobsHistoryLimit, default: 3}
    failed: {field: spec.failedJobsHistoryLimit, default: 1}
    cancelled: {field: spec.failedJobsHistoryLimit, default: 1}

- resource: cronjobs.batch.volcano.sh
  kind: CronJob
  versions: [v1alpha1]
  shortNames: [cronvcjob, cronvj]
  runs: jobs.batch.volcano.sh
  active: status.active
  schedules: [spec.schedule]
  suspend: spec.suspend
  # It prunes nothing without a limit, and never a Terminated job.
  limits:
    succeeded: {field: spec.successfulJobsHistoryLimit}
    failed: {field: spec.failedJobsHistoryLimit}

- resource: scheduledsparkapplications.sparkoperator.k8s.io
  kind: ScheduledSparkApplication
  versions: [v1beta2]
  shortNames: [scheduledsparkapp]
  runs: sparkapplications.sparkoperator.k8s.io
  label: sparkoperator.k8s.io/scheduled-app-name
  schedules: [spec.schedule]
  suspend: spec.suspend
  limits:
    succeeded: {field: spec.successfulRunHistoryLimit, default: 1}
    failed: {field: spec.failedRunHistoryLimit, default: 1}

# It keeps no list of its runs, and prunes none.
- resource: raycronjobs.ray.io
  kind: RayCronJob
  versions: [v1]
  runs: rayjobs.ray.io

- resource: scaledjobs.keda.sh
  kind: ScaledJob
  versions: [v1alpha1]
  shortNames: [sj]
  runs: jobs.batch
  label: scaledjob.keda.sh/name
  copiesAnnotations: true
  pausedBy: autoscaling.keda.sh/paused
  interval: {field: spec.pollingInterval, default: 30}
  batch: {field: spec.maxReplicaCount, default: 100}
  # Any edit of the spec is a rollout. The deprecated field comes before the other.
  editCaution: >-
    in the same edit set spec.rollout.strategy to gradual and remove any spec.rolloutStrategy,
    or KEDA deletes all its Jobs, running ones too
  limits:
    succeeded: {field: spec.successfulJobsHistoryLimit, default: 100}
    failed: {field: spec.failedJobsHistoryLimit, default: 100}
