{{/*
This gives the parts of a TTL's grammar as JSON, each a regular expression, for admission and for the CRD. It takes the pattern for
optional space. A `term` is a number with its unit, and `outcome` is the optional "failed=" before a duration. Match them with (?i):
the unit M alone would be months, so it means minutes only after hours. The tests hold these against the daemon's parser.
*/}}
{{- define "ttlgc.ttlGrammar" -}}
{{- $number := `[0-9]*\.?[0-9]+` }}
{{- $unit := `(ms|s|secs?|seconds?|(?-i:m)|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?)` }}
{{- $term := print $number . "((h|hrs?|hours?)" . $number . "m|" $unit ")" . }}
{{- $outcome := print . "((succeeded|failed|cancell?ed)" . "=" . ")?" }}
{{- dict "number" $number "term" $term "outcome" $outcome | toJson }}
{{- end }}
