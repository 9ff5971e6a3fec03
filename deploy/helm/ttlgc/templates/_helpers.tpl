{{- define "ttlgc.selectorLabels" -}}
app.kubernetes.io/name: ttlgc
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "ttlgc.labels" -}}
{{ include "ttlgc.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- with .Values.commonLabels }}
{{- with omit . "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/version" }}
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}

{{/* This takes a list of labels as YAML, and a map of more labels, which win. A key must not be written twice. */}}
{{- define "ttlgc.withLabels" -}}
{{- merge (dict) (last . | default dict) (first . | fromYaml) | toYaml }}
{{- end }}

{{/* Names are fixed, since the plugin and the Lease rely on them: one release per namespace. */}}
{{- define "ttlgc.metadata" -}}
name: ttlgc
namespace: {{ .Release.Namespace }}
labels:
  {{- include "ttlgc.labels" . | nindent 2 }}
{{- end }}

{{/* This names what lies outside the release's namespace, where another release may have its own. */}}
{{- define "ttlgc.globalName" -}}
{{ eq .Release.Namespace "ttlgc-system" | ternary "ttlgc" (print "ttlgc-" .Release.Namespace) }}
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
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch]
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
