groups:
  - name: ttlgc
    rules:
      - alert: TtlgcNoLeader
        expr: max by (namespace) (ttlgc_leader) == 0 or absent(ttlgc_leader)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No ttlgc replica is leading, so nothing is deleted.
          runbook: docs/operations.md#ttlgcnoleader
      - alert: TtlgcBacklogAging
        expr: >-
          max by (namespace, resource) (ttlgc_oldest_due_seconds) > 3600
          unless on (namespace) max by (namespace) (ttlgc_paused + ttlgc_dry_run) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One of {{ $labels.resource }} has been due for {{ $value | humanizeDuration }}.
          runbook: docs/operations.md#ttlgcbacklogaging
      - alert: TtlgcStuckTerminating
        expr: max by (namespace, resource) (ttlgc_oldest_terminating_seconds) > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One of {{ $labels.resource }} has been terminating for {{ $value | humanizeDuration }}.
          runbook: docs/operations.md#ttlgcstuckterminating
      - alert: TtlgcResourceNotReady
        expr: min by (namespace, resource) (ttlgc_resource_ready) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: ttlgc cannot watch {{ $labels.resource }}.
          runbook: docs/operations.md#ttlgcresourcenotready
      - alert: TtlgcConfigInvalid
        expr: min by (namespace) (ttlgc_config_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: ttlgc refused its latest config. It goes on with the last good one, or is paused if it has none.
          runbook: docs/operations.md#ttlgcconfiginvalid
      - alert: TtlgcPausedForLong
        expr: max by (namespace) (ttlgc_paused) == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: ttlgc has been paused for six hours.
          runbook: docs/operations.md#ttlgcpausedforlong
      - alert: TtlgcDeleteErrors
        expr: sum by (namespace, resource, code) (rate(ttlgc_deletion_errors_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Deletes of {{ $labels.resource }} keep failing with {{ $labels.code }}.
          runbook: docs/operations.md#ttlgcdeleteerrors
      - alert: TtlgcObjectsInGrace
        expr: >-
          max by (namespace, object_namespace) (ttlgc_namespace_objects_in_grace) > 0
          unless on (namespace) max by (namespace) (ttlgc_dry_run) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            A change has made {{ $value }} objects in {{ or $labels.object_namespace "no namespace" }} overdue.
            They go when their grace ends, unless it is taken back.
          runbook: docs/operations.md#ttlgcobjectsingrace
      - alert: TtlgcDeletionSpike
        # Over 200 in a quarter of an hour, and ten times what was usual in the six hours before.
        expr: >-
          sum by (namespace) (increase(ttlgc_deletions_total[15m])) > 200
          unless sum by (namespace) (increase(ttlgc_deletions_total[15m]))
          < 10 * sum by (namespace) (increase(ttlgc_deletions_total[6h] offset 15m)) / 24
        labels: {severity: warning}
        annotations:
          summary: ttlgc deleted {{ $value | humanize }} objects in 15 minutes, far more than usual.
          runbook: docs/operations.md#ttlgcdeletionspike
      - alert: TtlgcUnboundedGrowth
        # Children go with their owners, and keepLast is bounded.
        expr: >-
          sum by (namespace, resource) (ttlgc_objects{state="kept", reason!~"child|keep-last"}) > 5000 and
          sum by (namespace, resource) (ttlgc_objects{state="kept", reason!~"child|keep-last"})
          > sum by (namespace, resource) (ttlgc_objects{state="kept", reason!~"child|keep-last"} offset 1d)
        for: 2d
        labels: {severity: info}
        annotations:
          summary: Nothing will ever delete {{ $value }} finished {{ $labels.resource }}, and their number keeps growing.
          runbook: docs/operations.md#ttlgcunboundedgrowth
      - alert: TtlgcDryRunForLong
        expr: max by (namespace) (ttlgc_dry_run) == 1
        for: 3d
        labels: {severity: info}
        annotations:
          summary: ttlgc has been in a dry run for three days, and deletes nothing.
          runbook: docs/operations.md#ttlgcdryrunforlong
      - alert: TtlgcArchiveStalled
        # A first backlog is old for a while too, but it shrinks.
        expr: >-
          max by (namespace, resource) (ttlgc_archive_oldest_unsaved_seconds) > 600
          unless sum by (namespace, resource) (ttlgc_archive_unsaved_objects)
          < sum by (namespace, resource) (ttlgc_archive_unsaved_objects offset 5m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One of {{ $labels.resource }} has waited {{ $value | humanizeDuration }} for its record, and its logs may go meanwhile.
          runbook: docs/operations.md#ttlgcarchivestalled
      - alert: TtlgcArchiveLosses
        expr: sum by (namespace, resource) (increase(ttlgc_archive_lost_total[1h])) > 10
        labels: {severity: info}
        annotations:
          summary: In an hour, {{ $value | humanize }} finished {{ $labels.resource }} went and left no record.
          runbook: docs/operations.md#ttlgcarchivelosses
      - alert: TtlgcArchiveLostPods
        expr: sum by (namespace, resource) (increase(ttlgc_archive_lost_pods_total[1h])) > 10
        labels: {severity: info}
        annotations:
          summary: The last hour's records of {{ $labels.resource }} lack the manifest or a log of {{ $value | humanize }} Pods.
          runbook: docs/operations.md#ttlgcarchivelostpods
      - alert: TtlgcArchiveAPIUnavailable
        # This metric is the API server's own.
        expr: max by (name) (aggregator_unavailable_apiservice{name="v1.archive.ttlgc.dev"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The archive's API is unavailable, so no Namespace in the cluster can finish its deletion.
          runbook: docs/operations.md#ttlgcarchiveapiunavailable
