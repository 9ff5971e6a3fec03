{{/* This is not empty on GKE, where the group system:authenticated is every Google account. */}}
{{- define "ttlgc.onGKE" -}}
{{- if regexMatch `-gke|\.gke\.io/` (print .Capabilities.KubeVersion.Version .Capabilities.APIVersions) }}true{{ end }}
{{- end }}

{{/*
This lists in YAML who may read the config, or is empty. Without a live cluster Helm cannot rule out GKE, and a lookup then gives nothing.
Against a live one, even an empty list has a kind.
*/}}
{{- define "ttlgc.configReaders" -}}
{{- if kindIs "slice" .Values.configReaders }}
  {{- with .Values.configReaders }}{{ toYaml . }}{{ end }}
{{- else if and (not (include "ttlgc.onGKE" .)) (lookup "v1" "ServiceAccount" .Release.Namespace "") -}}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
{{- end }}
