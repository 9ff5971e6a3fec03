{{- define "ttlgc.storeEnv" -}}
{{- if .Values.archive.caConfigMap }}
- {name: AWS_CA_BUNDLE, value: /etc/ttlgc/store/ca.crt}
{{- end }}
{{- end }}

{{/* The API, which passes readOnly, writes only to forget a record. */}}
{{- define "ttlgc.storeMounts" -}}
{{- $archive := .root.Values.archive }}
{{- if hasPrefix "file:" $archive.url }}
{{- $_ := required "archive.volume is needed for a file: URL, or records would go with the Pod" (empty $archive.volume | ternary "" "given") }}
- {name: archive, mountPath: {{ (urlParse $archive.url).path | quote }}, readOnly: {{ and .readOnly ($archive.api.readOnlyVolume | default false) }}}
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
{{- /* The kubelet expands $(NAME) in an argument, and makes one $ of two. */}}
{{- range .mask }}
- {{ print "--archive-mask=" . | replace "$" "$$" | toJson }}
{{- end }}
{{- with .keep }}
- {{ print "--archive-keep=" . | quote }}
{{- end }}
{{- end }}{{ end }}
{{- end }}

{{- define "ttlgc.checkArchive" -}}
{{- $archives := false }}
{{- range .Values.config.rules }}{{ if .archive }}{{ $archives = true }}{{ end }}{{ end }}
{{- $faults := list }}
{{- if not $archives }}
{{- $faults = append $faults `archive.url is set, but no rule has archive: true, so jobs would be deleted with no record. Add that to a rule in config.rules, as in {resources: ["*"], archive: true}, or remove archive.url.` }}
{{- end }}
{{- if not (kindIs "bool" .Values.archive.logs) }}
{{- $faults = append $faults "With archive.url, write archive.logs: true or archive.logs: false. The choice is yours, since each has a cost: true lets ttlgc read every Pod's log and copy it to the store, and with false a job's logs are gone for good with its Pods." }}
{{- end }}
{{- range .Values.archive.mask }}
{{- if mustRegexMatch . "" }}{{ $faults = append $faults (printf "archive.mask: %q matches the empty text." .) }}{{ end }}
{{- end }}
{{- with $faults }}{{ fail (join "\n" .) }}{{ end }}
{{- end }}

{{/*
This is not empty if the daemon keeps its scratch files on its container's own layer. kubectl drain refuses any Pod with an emptyDir,
whatever its medium and annotations, and every other volume that the restricted Pod Security level lets a Pod write needs provisioning.
*/}}
{{- define "ttlgc.scratchOnLayer" -}}
{{ if and .Values.archive.url (not .Values.archive.scratchVolume) }}true{{ end }}
{{- end }}

{{/* The request is the most that the scratch files take: 128Mi for each of eight workers, and 256Mi for captures. */}}
{{- define "ttlgc.resources" -}}
{{- $resources := deepCopy (.Values.resources | default dict) }}
{{- $stated := merge (dict) ($resources.requests | default dict) ($resources.limits | default dict) }}
{{- if and (include "ttlgc.scratchOnLayer" .) (not (hasKey $stated "ephemeral-storage")) }}
{{- $_ := set $resources "requests" (set ($resources.requests | default dict) "ephemeral-storage" "1280Mi") }}
{{- end }}
{{- toYaml $resources }}
{{- end }}

{{/* The cluster autoscaler, unlike kubectl drain, can be told that an emptyDir holds nothing of value. */}}
{{- define "ttlgc.podAnnotations" -}}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- if and .Values.archive.url .Values.archive.scratchVolume }}
{{- $_ := merge $annotations (dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "scratch") }}
{{- end }}
{{- with $annotations }}{{ toYaml . }}{{ end }}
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
