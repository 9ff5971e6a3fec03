{{- if and (include "ttlgc.admissionEnabled" .) (hasKey (include "ttlgc.schedulers" . | fromJson) "cronjobs.batch") }}
{{- $name := print (include "ttlgc.globalName" .) ".holds" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "ttlgc.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [DELETE], resources: [jobs]}
  matchConditions:
    - name: by-a-controller-that-prunes
      expression: >-
        request.userInfo.username in ['system:kube-controller-manager', 'system:serviceaccount:kube-system:cronjob-controller',
          'system:serviceaccount:kube-system:ttl-after-finished-controller']
    - name: finished
      expression: >-
        !has(oldObject.metadata.deletionTimestamp) &&
        oldObject.?status.?conditions.orValue([]).exists(c, c.type in ['Complete', 'Failed'] && c.status == 'True')
  variables:
    # Of the controllers that share one name, only the CronJob controller gives no preconditions. The TTL controller's request can be
    # the very same as the garbage collector's, but that one never deletes a Job that has no owner.
    - name: byTTL
      expression: >-
        request.userInfo.username.endsWith(':ttl-after-finished-controller') ||
        request.userInfo.username == 'system:kube-controller-manager' && has(oldObject.spec.ttlSecondsAfterFinished) &&
          size(oldObject.metadata.?ownerReferences.orValue([])) == 0
    - name: byCronJob
      expression: >-
        request.userInfo.username.endsWith(':cronjob-controller') ||
        request.userInfo.username == 'system:kube-controller-manager' && !has(request.options.preconditions)
    # A Namespace's hold does not stop a CronJob, which would fill the namespace and try to delete every Job again at each run.
    - name: holders
      expression: >-
        has(namespaceObject.metadata.deletionTimestamp) ? [] :
        variables.byTTL ? [dyn(oldObject.metadata), dyn(namespaceObject.metadata)] : variables.byCronJob ? [dyn(oldObject.metadata)] : []
    - name: held
      expression: >-
        variables.holders.exists(holder, 'ttlgc.dev/hold' in holder.?annotations.orValue({}))
    - name: misspelt
      expression: >-
        variables.holders.exists(holder, [holder.?labels.orValue({}), holder.?annotations.orValue({})].exists(entries, entries.exists(key,
          {{- include "ttlgc.misspells" (dict "metadata" "holder" "names" (list "hold" "hold-until")) | nindent 10 }})))
    # Only the daemon ends a hold-until, so this leaves out a Namespace's, and those where the daemon writes nothing.
    - name: untils
      expression: >-
        size(variables.holders) == 0 || !('ttlgc.dev/hold-until' in oldObject.metadata.?annotations.orValue({}))
        {{- range .Values.config.excludeNamespaces }} ||
          request.namespace.matches(r'^{{ . | replace "*" ".*" | replace "?" "." }}$')
        {{- end }} ? [] :
        [string(oldObject.metadata.annotations['ttlgc.dev/hold-until']).trim().upperAscii()]
    # CEL has no clock. These times have certainly come: each write to the Job, its finish, and the deadline that the TTL controller acts on.
    # A Lease as a parameter would be no better. Its cache freezes after a reinstall, and an aggregated API server that may not list it turns unready.
    - name: timesPast
      expression: >-
        dyn(oldObject.metadata).?managedFields.orValue([]).filter(entry, has(entry.time)).map(entry, timestamp(entry.time)) +
        oldObject.status.conditions.filter(c, c.type in ['Complete', 'Failed'] && c.status == 'True' && has(c.lastTransitionTime)).map(c,
          timestamp(c.lastTransitionTime) + duration(string(variables.byTTL ? oldObject.spec.?ttlSecondsAfterFinished.orValue(0) : 0) + 's'))
    # CEL fails on a time that it cannot read, and on one past the year 9999, whereas such a hold-until holds.
    - name: heldForNow
      expression: >-
        variables.untils.exists(text, text.startsWith('9') || !text.matches(r'{{ include "ttlgc.timePattern" . }}') ||
          [size(text) == 10 ? timestamp(text + 'T00:00:00Z') + duration('24h') :
            {{- include "ttlgc.timestamp" . | nindent 12 }}].all(end, variables.timesPast.all(past, past < end)))
  validations:
    - expression: "!(variables.held || variables.misspelt || variables.heldForNow)"
      reason: Forbidden
      message: ttlgc keeps this Job while it is held; `kubectl ttl explain` shows the hold, and `kubectl ttl release` ends it
---
{{- include "ttlgc.policyBinding" (dict "root" . "name" $name "action" "Deny") }}
{{- end }}
