{{- if include "ttlgc.admissionEnabled" . }}
{{- $name := include "ttlgc.globalName" . }}
{{- $ttl := include "ttlgc.ttlGrammar" . | fromJson }}
{{- $_ := $ttl.space }}
{{- include "ttlgc.policyHead" (dict "root" . "name" $name "status" true) }}
  failurePolicy: Fail
  matchConditions:
    # A bad value in a CronJob's template must not stop its Jobs.
    - name: not-created-by-an-owner
      expression: request.operation != 'CREATE' || size(object.metadata.?ownerReferences.orValue([])) == 0
    - name: has-or-had-an-annotation
      expression: >-
        [object, oldObject].exists(o, o != null && has(o.metadata.annotations) &&
          ['ttl', 'hold', 'hold-until', 'ignore-guards', 'spec-ttl', 'owner', 'archive'].exists(key, ('ttlgc.dev/' + key) in o.metadata.annotations))
  variables:
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    # The keys that this request adds or changes, and those that it removes.
    - name: written
      expression: >-
        ['ttl', 'hold-until', 'ignore-guards', 'spec-ttl', 'owner', 'archive'].filter(key, ('ttlgc.dev/' + key) in variables.after &&
          variables.after[?('ttlgc.dev/' + key)] != variables.before[?('ttlgc.dev/' + key)])
    # Argo and Tekton copy a template's annotations in an update, and retry for ever if it is refused.
    - name: checked
      expression: >-
        variables.written.filter(key, ('ttlgc.dev/' + key) in variables.before || request.operation != 'UPDATE' ||
          !(request.resource.group in ['argoproj.io', 'tekton.dev']) || !request.userInfo.username.startsWith('system:serviceaccount:'))
    - name: removed
      expression: >-
        ['ttl', 'hold', 'hold-until', 'spec-ttl', 'owner'].filter(key,
          ('ttlgc.dev/' + key) in variables.before && !(('ttlgc.dev/' + key) in variables.after))
    # This leaves out an unreadable hold-until. A date holds through its day. Adding 24 hours would overflow on the last day of 9999.
    - name: holdEnds
      expression: >-
        [variables.before, variables.after].map(annotations, string(annotations['ttlgc.dev/hold-until']).trim().upperAscii())
          .filter(text, text.matches(r'{{ include "ttlgc.timePattern" . }}'))
          .map(text, size(text) == 10 ? timestamp(text + 'T23:59:59.999999999Z') :
            {{- include "ttlgc.timestamp" . | nindent 12 }})
    - name: hastens
      expression: >-
        variables.removed.exists(key, key != 'owner') || 'spec-ttl' in variables.written || 'ignore-guards' in variables.written ||
        'archive' in variables.written && string(variables.after['ttlgc.dev/archive']).trim().lowerAscii() != 'true' ||
        'owner' in variables.written + variables.removed &&
          [variables.before, variables.after].exists(annotations, string(annotations[?'ttlgc.dev/owner'].orValue('')).startsWith('{')) ||
        'ttl' in variables.written && !string(variables.after['ttlgc.dev/ttl']).matches(r'(?i)^{{ $_ }}{{ $ttl.never }}{{ $_ }},?{{ $_ }}$') ||
        'hold-until' in variables.written && 'ttlgc.dev/hold-until' in variables.before &&
          (size(variables.holdEnds) < 2 || variables.holdEnds[1] < variables.holdEnds[0])
    # What the annotations can have deleted: a scheduler's runs, and otherwise the object itself.
    - name: runs
      expression: >-
        {
          {{- range $resource, $runs := include "ttlgc.schedulers" . | fromJson }}
          {{- $plural := splitList "." $runs | first }}
          '{{ $resource }}': ['{{ trimPrefix (print $plural ".") $runs }}', '{{ $plural }}', ''],
          {{- end }}
          '': ['']
        }[?(string(request.resource.resource) + '.' + string(request.resource.group))]
          .orValue([string(request.resource.group), string(request.resource.resource), string(object.metadata.name)])
  validations:
    {{- $part := print $ttl.outcome "(" $ttl.never $_ "|" $ttl.number $_ "|(" $ttl.term ")+)" }}
    - expression: >-
        !('ttl' in variables.checked) || size(variables.after['ttlgc.dev/ttl']) > 256 ||
        !string(variables.after['ttlgc.dev/ttl']).matches(r'(^|[,=]){{ $_ }}([0-9]{1,3},[0-9]|[0-9]*\.[0-9]{3}{{ $_ }}(,|$))')
      message: >-
        ttlgc.dev/ttl has an ambiguous number. Write a fraction with a dot and a unit (1.5d, 604.800s) and thousands with
        no separator (604800), and give a number its unit before a comma (failed=1s,5d)
    - expression: >-
        !('ttl' in variables.checked) || size(variables.after['ttlgc.dev/ttl']) <= 256 &&
        string(variables.after['ttlgc.dev/ttl']).matches(r'(?i)^({{ $part }}(,|$))+{{ $_ }}$')
      message: >-
        ttlgc.dev/ttl must be a duration such as 90s, 1h30m, 7d or 2w, a number of seconds, or never;
        or one for each outcome, as in 1h,failed=7d. Negative values, months and years are not accepted
    - expression: >-
        !('ttl' in variables.checked) || size(variables.after['ttlgc.dev/ttl']) > 256 ||
        !string(variables.after['ttlgc.dev/ttl']).matches(r'{{ include "ttlgc.over100Years" . }}')
      message: ttlgc.dev/ttl must not be over 100 years. Write never
    # The first letter tells the outcomes apart.
    - expression: >-
        !('ttl' in variables.checked) || size(variables.after['ttlgc.dev/ttl']) > 256 ||
        [string(variables.after['ttlgc.dev/ttl']).split(',').filter(part, part.trim() != '')
          .map(part, part.contains('=') ? part.trim().lowerAscii().charAt(0) : '')]
          .all(outcomes, outcomes.all(one, outcomes.exists_one(other, other == one)))
      message: ttlgc.dev/ttl must give each outcome one value, as in 1h,failed=7d
    - expression: >-
        !('hold-until' in variables.checked) || size(variables.after['ttlgc.dev/hold-until']) <= 256 &&
        string(variables.after['ttlgc.dev/hold-until']).trim().upperAscii().matches(r'{{ include "ttlgc.timePattern" . }}')
      message: ttlgc.dev/hold-until must be a date such as 2030-01-31, or a time such as 2030-01-31T18:00:00Z
    - expression: >-
        !('ignore-guards' in variables.checked) || size(variables.after['ttlgc.dev/ignore-guards']) <= 256 &&
        string(variables.after['ttlgc.dev/ignore-guards']).split(',')
          .all(part, part.matches(r'(?i)^{{ $_ }}(owned|gitops|helm|volumes|other-cleaner)?{{ $_ }}$'))
      message: ttlgc.dev/ignore-guards must be one or more of owned, gitops, helm, volumes and other-cleaner, with commas between
    - expression: >-
        !('archive' in variables.checked) || size(variables.after['ttlgc.dev/archive']) <= 256 &&
        string(variables.after['ttlgc.dev/archive']).trim().lowerAscii() in ['true', 'false', 'no', 'off']
      message: ttlgc.dev/archive must be "false", to keep an object out of the archive, or "true"
    - expression: >-
        request.operation == 'CREATE' || request.resource.group == '' && request.resource.resource == 'namespaces' ||
        request.resource.group == 'ttlgc.dev' || !variables.hastens ||
        authorizer.group(variables.runs[0]).resource(variables.runs[1])
          .namespace(object.metadata.?namespace.orValue('')).name(variables.runs[2]).check('delete').allowed()
      reason: Forbidden
      message: >-
        this change could make ttlgc delete the object sooner, so it needs the right to delete the object, or a scheduler's runs;
        without that you can still set ttlgc.dev/ttl=never, or add or extend a hold
---
{{- include "ttlgc.policyBinding" (dict "root" . "name" $name "action" "Deny") }}
{{- end }}
