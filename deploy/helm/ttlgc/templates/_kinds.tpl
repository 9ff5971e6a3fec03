{{/* This takes a list of kinds and a name, and gives the first resource that the name means, if any. */}}
{{- define "ttlgc.resolve" -}}
{{- $typed := regexReplaceAll `^([^.]+)\.v[0-9][a-z0-9]*\.` (last . | trim | lower) "${1}." | trimSuffix "." }}
{{- $match := "" }}
{{- range $kind := first . }}
  {{- $plural := splitList "." $kind.resource | first }}
  {{- range $alias := concat (list $plural (lower $kind.kind)) ($kind.shortNames | default list) }}
    {{- if and (not $match) (has $typed (list $alias (print $alias (trimPrefix $plural $kind.resource)))) }}
      {{- $match = $kind.resource }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $match }}
{{- end }}

{{/* This gives the watched resources as JSON: {"API group": ["plural", ...]}. They are chosen as in the daemon. */}}
{{- define "ttlgc.watched" -}}
{{- $file := .Files.Get "files/kinds.yaml" | fromYaml }}
{{- $byDefault := concat $file.kinds (.Values.config.kinds | default list) }}
{{- $known := concat $byDefault $file.optional }}
{{- $resources := list }}
{{- range $name := .Values.config.resources | default (list "*") }}
  {{- if eq $name "*" }}
    {{- range $byDefault }}{{ $resources = append $resources .resource }}{{ end }}
    {{- range $rule := $.Values.config.rules }}
      {{- range $rule.resources }}{{ $resources = append $resources (include "ttlgc.resolve" (list $known .)) }}{{ end }}
    {{- end }}
  {{- else }}
    {{- $match := include "ttlgc.resolve" (list $known $name) }}
    {{- $resources = append $resources (required (printf "config.resources: %q is neither built in nor in config.kinds" $name) $match) }}
  {{- end }}
{{- end }}
{{- $groups := dict }}
{{- range compact $resources | uniq }}
  {{- $parts := splitList "." . }}
  {{- $group := rest $parts | join "." }}
  {{- $_ := set $groups $group (append (get $groups $group | default list) (first $parts)) }}
{{- end }}
{{- toJson $groups }}
{{- end }}
