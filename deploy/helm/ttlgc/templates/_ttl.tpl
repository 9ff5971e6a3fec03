{{/*
This gives the parts of a TTL's grammar as JSON, each a regular expression, for admission and for the CRD. `space` is any optional space.
A `term` is a number with its unit, and `outcome` is the optional "failed=" before a duration. Match them with (?i):
the unit M alone would be months, so it means minutes only after hours. The tests hold these against the daemon's parser.
*/}}
{{- define "ttlgc.ttlGrammar" -}}
{{- $_ := `[\s\v\x85\pZ]*` }}
{{- $number := `[0-9]*\.?[0-9]+` }}
{{- $unit := `(ms|s|secs?|seconds?|(?-i:m)|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?)` }}
{{- $term := print $number $_ "((h|hrs?|hours?)" $_ $number $_ "m|" $unit ")" $_ }}
{{- $outcome := print $_ "((succeed(ed)?|success(ful)?|fail(ed|ure)?|cancel(l?ed)?)" $_ "=" $_ ")?" }}
{{- dict "space" $_ "never" "(never|forever)" "number" $number "term" $term "outcome" $outcome | toJson }}
{{- end }}

{{/* This pattern matches the times that the daemon reads in a hold-until, once that is trimmed and in upper case. */}}
{{- define "ttlgc.timePattern" -}}
{{- $leapYear := `([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)` }}
{{- $day := `((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)` }}
{{- $clock := `([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?` }}
{{- $zone := `(Z|UTC|GMT|[-+]([01][0-9]|2[0-4])(:?([0-5][0-9]|60))?)` -}}
^([0-9]{4}-{{ $day }}|{{ $leapYear }}-02-29)([T ]{{ $clock }}( ?{{ $zone }})?)?$
{{- end }}

{{/* This is the timestamp of a `text` that matches that pattern and is more than a date, in CEL, which reads only RFC 3339. */}}
{{- define "ttlgc.timestamp" -}}
[text.substring(11).find('^[0-9:.,]+').replace(',', '.')].map(clock,
  [text.substring(11).find('[-+][0-9:]+$').replace(':', '')].map(offset,
    timestamp(text.substring(0, 10) + (clock.indexOf(':') == 1 ? 'T0' : 'T') + clock + (size(clock) <= 5 ? ':00' : '') +
      (offset == '' ? 'Z' : offset.substring(0, 3) + ':' + (offset + '00').substring(3, 5)))))[0][0]
{{- end }}

{{/* These are the CRD's patterns against a value that names an outcome twice. The first letter tells the outcomes apart. */}}
{{- define "ttlgc.eachOutcomeOnce" -}}
{{- $parts := list `[^,=]*[0-9a-z][^,=]*` `[^,a-z]*s[^,]*=[^,]*` `[^,a-z]*f[^,]*=[^,]*` `[^,a-z]*c[^,]*=[^,]*` }}
{{- range $part := $parts }}
{{- $others := print `((` (without $parts $part | join "|") `)(,|$))*` }}
- pattern: {{ print `$. give each outcome one value, as in 1h,failed=7d |(?i)^` $others `(` $part `(,|$))?` $others `[^0-9a-z]*$` | squote }}
{{- end }}
{{- end }}

{{/*
This pattern finds a whole number that comes to over 100 years in its unit. A pattern cannot add, so it misses a sum of shorter terms.
A greater number has more digits than the limit, or the same ones up to a greater digit. deploy/config.schema.json has a copy.
*/}}
{{- define "ttlgc.over100Years" -}}
{{- $terms := list }}
{{- range $unit, $limit := dict "w" "5217" "d" "36525" "h" "876600" "m([^s]|$)" "52596000" "(s|,|$)" "3155760000" }}
{{- $greater := list (printf "[1-9][0-9]{%d,}" (len $limit)) }}
{{- range $i, $digit := splitList "" $limit }}
{{- if ne $digit "9" }}
{{- $greater = append $greater (printf "%s[%d-9][0-9]{%d}" (substr 0 $i $limit) (add1 $digit) (sub (len $limit) (add1 $i))) }}
{{- end }}
{{- end }}
{{- $terms = append $terms (printf `(%s)(\.[0-9]+)?\s*%s` (join "|" $greater) $unit) }}
{{- end -}}
(?i)(^|[^0-9.])0*({{ join "|" $terms }})
{{- end }}
