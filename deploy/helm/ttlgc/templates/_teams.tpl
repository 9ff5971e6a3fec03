{{/* This is not empty if this release is to install the CRD. `helm template` sees no other release. */}}
{{- define "ttlgc.crdsEnabled" -}}
{{- $mode := toString .Values.crds.enabled }}
{{- if eq $mode "true" }}true
{{- else if and (eq $mode "auto") (empty .Values.namespaces) }}
  {{- $existing := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "retentionpolicies.ttlgc.dev" }}
  {{- $owner := ($existing.metadata).annotations | default dict }}
  {{- $ours := and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) }}
  {{- if or (not $existing) $ours }}true{{ end }}
{{- end }}
{{- end }}

{{/* This gives the schedulers whose runs are watched, as JSON: {"resource": "resource of the runs"}. */}}
{{- define "ttlgc.schedulers" -}}
{{- $watched := include "ttlgc.watched" . | fromJson }}
{{- $schedulers := dict }}
{{- range (.Files.Get "files/kinds.yaml" | fromYaml).schedulers }}
  {{- $runs := splitList "." .runs }}
  {{- if has (first $runs) (get $watched (rest $runs | join ".") | default list) }}
    {{- $_ := set $schedulers .resource .runs }}
  {{- end }}
{{- end }}
{{- toJson $schedulers }}
{{- end }}

{{/* These rules let the daemon read what teams decide: their schedulers and their RetentionPolicies. */}}
{{- define "ttlgc.teamRules" -}}
{{- range $resource := include "ttlgc.schedulers" . | fromJson | keys | sortAlpha }}
{{- if not (has $resource $.Values.omitRights) }}
{{- $plural := splitList "." $resource | first }}
- apiGroups: [{{ trimPrefix (print $plural ".") $resource | quote }}]
  resources: [{{ $plural }}]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
- apiGroups: ["ttlgc.dev"]
  resources: [retentionpolicies]
  verbs: [get, list, watch]
- apiGroups: ["ttlgc.dev"]
  resources: [retentionpolicies/status]
  verbs: [patch]
{{- end }}
