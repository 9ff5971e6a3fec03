{{- if include "ttlgc.admissionEnabled" . }}
{{- /* A dot cannot be in a namespace's name, so this name is no other release's. */}}
{{- $name := print (include "ttlgc.globalName" .) ".spelling" }}
{{- include "ttlgc.policyHead" (dict "root" . "name" $name "status" false) }}
  failurePolicy: Ignore
  matchConditions:
    - name: has-a-key-of-ttlgc
      expression: >-
        [object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})]
          .exists(entries, entries.exists(key, string(key).lowerAscii().startsWith('ttlgc')))
  variables:
    - name: added
      expression: >-
        object.metadata.?labels.orValue({}).filter(key, oldObject == null || !(key in oldObject.metadata.?labels.orValue({}))) +
        object.metadata.?annotations.orValue({}).filter(key, oldObject == null || !(key in oldObject.metadata.?annotations.orValue({})))
    - name: misspelt
      expression: >-
        variables.added.map(key, string(key)).filter(key,
          {{- include "ttlgc.misspells" (dict "metadata" "object.metadata" "names" (list "ttl" "hold" "hold-until")) | nindent 10 }})
  validations:
    - expression: size(variables.misspelt) == 0
      messageExpression: >-
        string(variables.misspelt[0]) + " looks like one of ttlgc's annotations, but is a label or is misspelt. " +
        "ttlgc keeps what it applies to until you use the annotation ttlgc.dev/ttl, ttlgc.dev/hold or ttlgc.dev/hold-until"
    - expression: >-
        [object.metadata.?annotations.orValue({})[?'ttlgc.dev/hold-until'].orValue('')].all(text,
          oldObject != null && text == oldObject.metadata.?annotations.orValue({})[?'ttlgc.dev/hold-until'].orValue('') ||
          !string(text).trim().matches(r'^[-0-9]{10}[Tt ][0-9]+:[0-9:.,]+$'))
      message: ttlgc.dev/hold-until names no time zone, so ttlgc reads it as UTC. Add Z if that is meant, or an offset such as -08:00
---
{{- include "ttlgc.policyBinding" (dict "root" . "name" $name "action" "Warn") }}
{{- end }}
