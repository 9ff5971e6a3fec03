{{/* This is not empty if the admission policies are to be installed. */}}
{{- define "ttlgc.admissionEnabled" -}}
{{- $served := or (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") }}
{{- $mode := toString .Values.admission.enabled }}
{{- if or (eq $mode "true") (and (eq $mode "auto") $served (empty .Values.namespaces)) }}true{{ end }}
{{- end }}

{{/* This starts a policy on the watched kinds, their schedulers, RetentionPolicies and Namespaces. With status, it covers that subresource too. */}}
{{- define "ttlgc.policyHead" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels:
    {{- include "ttlgc.labels" .root | nindent 4 }}
spec:
  matchConstraints:
    resourceRules:
      {{- range $group, $plurals := include "ttlgc.watched" .root | fromJson }}
      - apiGroups: [{{ quote $group }}]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ join ", " $plurals }}{{ if $.status }}, {{ join "/status, " $plurals }}/status{{ end }}]
      {{- end }}
      {{- range $resource := append (include "ttlgc.schedulers" .root | fromJson | keys | sortAlpha) "retentionpolicies.ttlgc.dev" }}
      {{- $plural := splitList "." $resource | first }}
      - apiGroups: [{{ trimPrefix (print $plural ".") $resource | quote }}]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ $plural }}{{ if $.status }}, {{ $plural }}/status{{ end }}]
      {{- end }}
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [namespaces]
{{- end }}

{{- define "ttlgc.policyBinding" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels:
    {{- include "ttlgc.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [{{ .action }}]
  {{- with .root.Values.namespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}

{{/*
This is the daemon's test of whether `key` resembles an annotation that is not there, in CEL.
It takes the names of the annotations, and the expression for the metadata that has the key.
*/}}
{{- define "ttlgc.misspells" -}}
string(key).matches(r'(?i)^ttlgc([-.][^/]*)?/') &&
[string(key).split('/')[1].lowerAscii().replace('-', '').replace('_', '').replace('.', '')].exists(name,
  {{- range .names }}
  !('ttlgc.dev/{{ . }}' in {{ $.metadata }}.?annotations.orValue({})) &&
    name.matches(r'{{ include "ttlgc.oneEditAway" (replace "-" "" .) }}') ||
  {{- end }}
  false)
{{- end }}

{{/* This pattern matches a word with at most one letter added, dropped or replaced, or two neighbours swapped. */}}
{{- define "ttlgc.oneEditAway" -}}
{{- $word := . }}
{{- $length := len $word }}
{{- $forms := list (print $word ".") }}
{{- range $i := until $length }}
  {{- $next := add1 $i | int }}
  {{- $head := substr 0 $i $word }}
  {{- $forms = append $forms (print $head ".?" (substr $next $length $word)) }}
  {{- $forms = append $forms (print $head "." (substr $i $length $word)) }}
  {{- if lt $next $length }}
    {{- $after := add $i 2 | int }}
    {{- $forms = append $forms (print $head (substr $next $after $word) (substr $i $next $word) (substr $after $length $word)) }}
  {{- end }}
{{- end -}}
^({{ join "|" $forms }})$
{{- end }}
