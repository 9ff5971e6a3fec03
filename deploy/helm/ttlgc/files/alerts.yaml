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
          summary: ttlgc refused its latest config, and will not start again with it.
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
