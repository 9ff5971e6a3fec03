{{- if include "ttlgc.crdsEnabled" . }}
{{- /*
A TTL is a number or a string, so it is checked by patterns: a CEL rule on such a field is over the API server's cost limit.
The API server quotes a pattern that fails, so each starts with advice, in an alternative that can never match.
*/}}
{{- $ttl := include "ttlgc.ttlGrammar" . | fromJson }}
{{- $_ := $ttl.space }}
{{- /* A bare number with three decimals is ambiguous. */}}
{{- $duration := print `(` $ttl.never `|[0-9]+|[0-9]*\.([0-9]{1,2}|[0-9]{4,})|(` $ttl.term `)+)` $_ }}
{{- $commaAdvice := `$. a comma between digits is ambiguous: write 1.5d or 1500 |` }}
{{- $noCommaAfterDigits := `[^0-9]|[0-9]+([^0-9,]|,[^0-9]|,?$)` }}
{{- /* The pattern is for a string, and the minimum for a number. */}}
{{- $tooLong := dict "pattern" (include "ttlgc.over100Years" .) "minimum" 3155760001 }}
{{- $within100Years := list (dict "enum" (list "for over 100 years, write never")) (dict "not" $tooLong) | toJson }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: retentionpolicies.ttlgc.dev
  labels:
    {{- include "ttlgc.labels" . | nindent 4 }}
  annotations:
    # Removing it would remove every team's policies.
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: ttlgc.dev
  scope: Namespaced
  names:
    kind: RetentionPolicy
    listKind: RetentionPolicyList
    plural: retentionpolicies
    singular: retentionpolicy
    shortNames: [ttlpolicy]
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Rules, type: integer, jsonPath: .status.rules}
        - {name: In Grace, type: integer, jsonPath: .status.inGrace}
        - {name: Grace Ends, type: string, jsonPath: .status.graceEnds}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: How long ttlgc keeps the finished jobs of one namespace. Whoever may write one can have those jobs deleted.
          type: object
          # Or the API server would drop a misspelt key in silence for most tools, and a rule that lost its selector
          # would match everything. ttlgc finds such a key, and takes the policy for invalid.
          x-kubernetes-preserve-unknown-fields: true
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                rules:
                  description: The first matching rule with a value for an object's outcome applies. Between policies, the longer TTL does.
                  type: array
                  maxItems: 50
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [resources]
                    # CEL cannot see groupBy, which has no type.
                    anyOf:
                      - properties:
                          groupBy: {enum: [groupBy has no effect without keepLast or keepAtMost]}
                      - required: [keepAtMost]
                      - {required: [keepLast], properties: {keepLast: {minimum: 1}}}
                    x-kubernetes-validations:
                      - {rule: has(self.ttl) || has(self.podTTL) || has(self.keepAtMost), message: "a rule needs a ttl, a podTTL or a keepAtMost"}
                      - rule: '!has(self.keepLast) || self.keepLast == 0 || has(self.ttl)'
                        message: keepLast needs a ttl in the same rule, for the objects beyond the newest
                      - rule: '!has(self.keepLastFor) || has(self.keepLast) && self.keepLast > 0'
                        message: keepLastFor has no effect without keepLast
                      - rule: '!has(self.keepAtMost) || !has(self.keepLast) || type(self.keepAtMost) != int || self.keepAtMost >= self.keepLast'
                        message: keepAtMost cannot be under keepLast
                    properties:
                      name:
                        description: Shown in verdicts and logs.
                        type: string
                        maxLength: 63
                      resources:
                        description: Kinds as kubectl names them, such as jobs, or "*" for all that ttlgc watches.
                        type: array
                        minItems: 1
                        maxItems: 30
                        items: {type: string, minLength: 1, maxLength: 317}
                      selector:
                        description: Labels of the objects, as for kubectl -l. Without it the rule matches all of them.
                        type: string
                        minLength: 1
                        maxLength: 1024
                        # Or the API server would drop a key with no value, and the rule would delete more.
                        nullable: true
                      {{- range $key, $description := dict
                        "ttl" "How long an object stays after it has finished, such as 90s, 7d, never or 1d,failed=14d."
                        "podTTL" "How long its finished Pods stay after an object has finished. It acts only if policies may delete Pods." }}
                      {{ $key }}:
                        description: {{ $description }}
                        nullable: true
                        x-kubernetes-int-or-string: true
                        minimum: 0
                        maxLength: 256
                        pattern: {{ print `$. write a TTL such as 90s, 1h30m, 7d, 2w, never or 1h,failed=7d |(?i)^(` $ttl.outcome $duration `(,|$))+` $_ `$` | squote }}
                        allOf:
                          - pattern: {{ print $commaAdvice `^(` $noCommaAfterDigits `|[0-9]{4,},|[0-9]*\.[0-9]+,)*$` | squote }}
                          - anyOf: {{ $within100Years }}
                          {{- include "ttlgc.eachOutcomeOnce" . | trim | nindent 26 }}
                      {{- end }}
                      keepLast:
                        description: So many of the newest of each group outlive the TTL.
                        nullable: true
                        type: integer
                        format: int32
                        minimum: 0
                      keepLastFor:
                        description: keepLast keeps an object for no longer than this after its finish.
                        x-kubernetes-int-or-string: true
                        minimum: 0
                        maxLength: 256
                        pattern: {{ print `$. write one duration such as 90d |(?i)^` $_ $duration `$` | squote }}
                        allOf:
                          - anyOf: {{ $within100Years }}
                      keepAtMost:
                        description: No more than so many of each group stay, whatever the TTL. It is a number, or as in 100,failed=500.
                        x-kubernetes-int-or-string: true
                        minimum: 1
                        maxLength: 256
                        pattern: {{ print `$. write a number above 0, or 100,failed=500 |(?i)^(` $ttl.outcome `\+?0*[1-9][0-9]*` $_ `(,|$))+` $_ `$` | squote }}
                        allOf:
                          - pattern: {{ print $commaAdvice `^(` $noCommaAfterDigits `)*$` | squote }}
                          {{- include "ttlgc.eachOutcomeOnce" . | trim | nindent 26 }}
                      groupBy:
                        description: The label, or the list of labels, whose values form the groups. Without it, the objects of one owner form a group.
                        # A CRD has no type for a string or a list.
                        x-kubernetes-preserve-unknown-fields: true
                        minLength: 1
                        maxLength: 317
                        minItems: 1
                        maxItems: 8
                        items: {type: string, minLength: 1, maxLength: 317}
                        nullable: true
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                rules: {type: integer, description: How many rules it has.}
                inGrace: {type: integer, description: How many objects that a change here has made overdue wait for the grace to end.}
                graceEnds: {type: string, description: "When they are deleted, unless the change is taken back or approved before."}
                conditions:
                  description: Ready is False if the policy is invalid or names a kind that is not watched, or if its namespace is past a limit.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                      reason: {type: string}
                      message: {type: string}
{{- range $role := list "view" "edit" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ttlgc.policies.{{ $role }}
  labels:
    {{- include "ttlgc.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
    {{- if eq $role "edit" }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - apiGroups: [ttlgc.dev]
    {{- if eq $role "view" }}
    resources: [retentionpolicies]
    verbs: [get, list, watch]
    {{- else if eq $role "edit" }}
    resources: [retentionpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
    {{- else }}
    # Only so that a namespace's admin can grant this to a ttlgc of their own.
    resources: [retentionpolicies/status]
    verbs: [patch]
    {{- end }}
{{- end }}
{{- end }}
