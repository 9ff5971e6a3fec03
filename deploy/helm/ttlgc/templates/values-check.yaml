{{- /*
`helm upgrade --reuse-values` puts the installed chart's defaults in the place of this one's, which could grant what this chart does not.
Raise the number here and in values.yaml whenever a default is added or changed.
Helm renders the templates in the reverse order of their names, so this message comes before any error about a missing value.
*/}}
{{- if ne (int .Values.defaultsVersion) 2 }}
{{- fail "These values have another version's defaults. Upgrade with --reset-then-reuse-values in place of --reuse-values, or with your values file, which must not set defaultsVersion." }}
{{- end }}
{{- /* Helm takes a blank key for an order to remove its default, on which the other templates would fail obscurely. */}}
{{- range $section := list "archive" "archive.api" "archive.api.tls" "crds" "serviceAccount" }}
{{- $value := $.Values }}
{{- range splitList "." $section }}{{ $value = get $value . }}{{ end }}
{{- if not (kindIs "map" $value) }}{{ fail (print $section " is blank in your values. Remove that key to get its default.") }}{{ end }}
{{- end }}
{{- if .Values.archive.url }}{{ include "ttlgc.checkArchive" . }}{{ end }}
