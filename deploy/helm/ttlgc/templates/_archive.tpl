{{- define "ttlgc.storeEnv" -}}
{{- if .Values.archive.caConfigMap }}
- {name: AWS_CA_BUNDLE, value: /etc/ttlgc/store/ca.crt}
{{- end }}
{{- end }}

{{- define "ttlgc.storeMounts" -}}
{{- $archive := .root.Values.archive }}
{{- if hasPrefix "file:" $archive.url }}
{{- $_ := required "archive.volume is needed for a file: URL, or records would go with the Pod" (empty $archive.volume | ternary "" "given") }}
- {name: archive, mountPath: {{ (urlParse $archive.url).path | quote }}, readOnly: {{ .readOnly }}}
{{- end }}
{{- if $archive.caConfigMap }}
- {name: store-ca, mountPath: /etc/ttlgc/store, readOnly: true}
{{- end }}
{{- end }}

{{- define "ttlgc.storeVolumes" -}}
{{- if hasPrefix "file:" .Values.archive.url }}
- {{ merge (dict "name" "archive") .Values.archive.volume | toJson }}
{{- end }}
{{- with .Values.archive.caConfigMap }}
- {name: store-ca, configMap: {name: {{ quote . }}}}
{{- end }}
{{- end }}

{{- define "ttlgc.archiveArgs" -}}
{{- with .Values.archive }}{{ if .url }}
- {{ print "--archive=" .url | quote }}
{{- if .logs }}
- --archive-logs
{{- with .logBytes }}
- --archive-log-bytes={{ kindIs "string" . | ternary . (int64 .) }}
{{- end }}
{{- end }}
{{- if .env }}
- --archive-env
{{- end }}
{{- with .keep }}
- {{ print "--archive-keep=" . | quote }}
{{- end }}
{{- end }}{{ end }}
{{- end }}

{{- define "ttlgc.archiveRules" -}}
{{- with .Values.archive }}{{ if .url }}
{{- if .logs }}
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}
{{- if .events }}
- apiGroups: [""]
  resources: [events]
  verbs: [list]
{{- end }}
{{- end }}{{ end }}
{{- end }}

{{/* The API's Pods have a name of their own, so that none of the daemon's selectors matches them. */}}
{{- define "ttlgc.apiSelectorLabels" -}}
app.kubernetes.io/name: ttlgc-archive
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "ttlgc.apiLabels" -}}
{{ include "ttlgc.labels" . | replace "app.kubernetes.io/name: ttlgc" "app.kubernetes.io/name: ttlgc-archive" }}
{{- end }}

{{- define "ttlgc.apiMetadata" -}}
name: ttlgc-archive
namespace: {{ .Release.Namespace }}
labels:
  {{- include "ttlgc.apiLabels" . | nindent 2 }}
{{- end }}
