{{- define "ttlgc.selectorLabels" -}}
app.kubernetes.io/name: ttlgc
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "ttlgc.labels" -}}
{{ include "ttlgc.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Names are fixed, since the plugin and the Lease rely on them: one release per namespace. */}}
{{- define "ttlgc.metadata" -}}
name: ttlgc
namespace: {{ .Release.Namespace }}
labels:
  {{- include "ttlgc.labels" . | nindent 2 }}
{{- end }}

{{/* For what lies outside the release's namespace, where another release may have its own. */}}
{{- define "ttlgc.globalName" -}}
{{ eq .Release.Namespace "ttlgc-system" | ternary "ttlgc" (print "ttlgc-" .Release.Namespace) }}
{{- end }}

{{/* The watched resources as JSON: {"API group": ["plural", ...]}. Names resolve as in the daemon. */}}
{{- define "ttlgc.watched" -}}
{{- $known := concat (.Files.Get "files/kinds.yaml" | fromYaml).kinds (.Values.config.kinds | default list) }}
{{- $wanted := .Values.config.resources | default list }}
{{- $resources := list }}
{{- if or (empty $wanted) (has "*" $wanted) }}
  {{- range $known }}{{ $resources = append $resources .resource }}{{ end }}
{{- else }}
  {{- range $name := $wanted }}
    {{- $typed := regexReplaceAll `^([^.]+)\.v[0-9][a-z0-9]*\.` (lower (trim $name)) "${1}." | trimSuffix "." }}
    {{- $match := "" }}
    {{- range $kind := $known }}
      {{- $plural := splitList "." $kind.resource | first }}
      {{- range $alias := concat (list $plural (lower $kind.kind)) ($kind.shortNames | default list) }}
        {{- if and (not $match) (has $typed (list $alias (print $alias (trimPrefix $plural $kind.resource)))) }}
          {{- $match = $kind.resource }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- $resources = append $resources (required (printf "config.resources: %q is neither built in nor in config.kinds" $name) $match) }}
  {{- end }}
{{- end }}
{{- $groups := dict }}
{{- range uniq $resources }}
  {{- $parts := splitList "." . }}
  {{- $group := rest $parts | join "." }}
  {{- $_ := set $groups $group (append (get $groups $group | default list) (first $parts)) }}
{{- end }}
{{- toJson $groups }}
{{- end }}

{{- define "ttlgc.workloadRules" -}}
{{- $watched := include "ttlgc.watched" . | fromJson }}
{{- range $group, $plurals := $watched }}
- apiGroups: [{{ quote $group }}]
  resources: [{{ join ", " $plurals }}]
  verbs: [get, list, watch, delete]
{{- end }}
{{- range $group, $plural := dict "batch" "jobs" "jobset.x-k8s.io" "jobsets" }}
{{- if has $plural (get $watched $group | default list) }}
- apiGroups: [{{ quote $group }}]
  resources: [{{ $plural }}]
  verbs: [patch]
{{- end }}
{{- end }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- include "ttlgc.archiveRules" . }}
{{- end }}

{{- define "ttlgc.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: ttlgc
    namespace: {{ .Release.Namespace }}
{{- end }}

{{/* 80% of the memory limit in MiB: the rest is the program's code, which Go does not count. */}}
{{- define "ttlgc.goMemLimit" -}}
{{- $limit := toString .Values.resources.limits.memory }}
{{- $unit := regexFind "[MG]i?$" $limit }}
{{- $bytes := mulf (trimSuffix $unit $limit) (get (dict "" 1 "M" 1000000 "Mi" 1048576 "G" 1000000000 "Gi" 1073741824) $unit) }}
{{- divf (mulf $bytes 0.8) 1048576 | floor | int }}MiB
{{- end }}
