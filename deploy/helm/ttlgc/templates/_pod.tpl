{{/* The Pods of both Deployments share these. The first takes the root, and the Deployment's selector as YAML. */}}
{{- define "ttlgc.placement" -}}
{{- $values := .root.Values }}
securityContext: {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- $byNode := dict "topologyKey" "kubernetes.io/hostname" "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway" }}
topologySpreadConstraints:
{{- range $values.topologySpreadConstraints | default (list $byNode) }}
  {{- $selector := .labelSelector | default (dict "matchLabels" (fromYaml $.selector)) }}
  {{- set (deepCopy .) "labelSelector" $selector | list | toYaml | nindent 2 }}
{{- end }}
{{- end }}

{{/* It takes the root, and whether the container's own layer is writable. In the image, only /tmp lets its user write. */}}
{{- define "ttlgc.container" -}}
{{- with .root.Values.image }}
image: {{ print .repository (empty .digest | ternary ":" "@") (.digest | default .tag | default $.root.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: {{ not .writable }}
  capabilities:
    drop: [ALL]
{{- end }}

{{/* Each of the following is a list as YAML, or empty. */}}
{{- define "ttlgc.env" -}}
{{ include "ttlgc.storeEnv" . }}
{{- range .Values.extraEnv }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* It takes the root, and whether the store is mounted readOnly. */}}
{{- define "ttlgc.mounts" -}}
{{- if .root.Values.archive.url }}
{{- if and .root.Values.archive.scratchVolume (not .readOnly) }}
- {name: scratch, mountPath: /tmp}
{{- end }}
{{- include "ttlgc.storeMounts" . }}
{{- end }}
{{- range .root.Values.extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "ttlgc.volumes" -}}
{{- if .root.Values.archive.url }}
{{- if and .root.Values.archive.scratchVolume (not .readOnly) }}
- {{ merge (dict "name" "scratch") .root.Values.archive.scratchVolume | toJson }}
{{- end }}
{{- include "ttlgc.storeVolumes" .root }}
{{- end }}
{{- range .root.Values.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
