{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: ttlgc
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "ttlgc.withLabels" (list (include "ttlgc.labels" .) .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "ttlgc.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: ttlgc
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "ttlgc.withLabels" (list (include "ttlgc.labels" .) .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- $alerts := .Files.Get "files/alerts.yaml" }}
  {{- with .Values.prometheusRule.runbookURL }}
  {{- $url := replace "$" "$$" . }}
  {{- $alerts = regexReplaceAll `(?m)^( +)runbook: docs/operations.md(#\w+)$` $alerts (printf "${0}\n${1}runbook_url: \"%s${2}\"" $url) }}
  {{- end }}
  {{- $alerts | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ttlgc-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "ttlgc.withLabels" (list (include "ttlgc.labels" .) .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  ttlgc.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
