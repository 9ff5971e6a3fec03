{{/* Not empty if this release is to install the CRD. `helm template` sees no other release. */}}
{{- define "ttlgc.crdsEnabled" -}}
{{- $mode := toString (.Values.crds).enabled }}
{{- if eq $mode "true" }}true
{{- else if and (ne $mode "false") (empty .Values.namespaces) }}
  {{- $existing := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "retentionpolicies.ttlgc.dev" }}
  {{- $owner := ($existing.metadata).annotations | default dict }}
  {{- $ours := and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) }}
  {{- if or (not $existing) $ours }}true{{ end }}
{{- end }}
{{- end }}

{{/* The schedulers whose runs are watched, as JSON: {"resource": "resource of the runs"}. */}}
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

{{/*
The rights on policies and schedulers. It takes the root, and the Role that is being upgraded, if any.
Whoever upgrades a Role must hold all that it gains, so a Role gains no right on what the cluster does not serve.
*/}}
{{- define "ttlgc.settingsRules" -}}
{{- $root := .root }}
{{- $granted := list }}
{{- range $rule := (.role).rules }}
  {{- range $rule.resources }}{{ $granted = append $granted (printf "%s.%s" . (first $rule.apiGroups)) }}{{ end }}
{{- end }}
{{- range $resource := append (include "ttlgc.schedulers" $root | fromJson | keys | sortAlpha) "retentionpolicies.ttlgc.dev" }}
{{- $plural := splitList "." $resource | first }}
{{- $group := trimPrefix (print $plural ".") $resource }}
{{- $wanted := or (not $.role) (has $resource $granted) (and (eq $group "ttlgc.dev") (include "ttlgc.crdsEnabled" $root)) }}
{{- range $root.Capabilities.APIVersions }}
  {{- $wanted = or $wanted (and (hasPrefix (print $group "/") .) (hasPrefix (base . | lower | trimSuffix "y") $plural)) }}
{{- end }}
{{- if and $wanted (not (has $resource ($root.Values.omitRights | default list))) }}
- apiGroups: [{{ quote $group }}]
  resources: [{{ $plural }}]
  verbs: [get, list, watch]
{{- if eq $group "ttlgc.dev" }}
- apiGroups: [{{ quote $group }}]
  resources: [{{ $plural }}/status]
  verbs: [patch]
{{- end }}
{{- end }}
{{- end }}
{{- end }}
