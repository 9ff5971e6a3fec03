# Rendered from deploy/helm/ttlgc by `make generate`. Do not edit.
---
# Source: ttlgc/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ttlgc
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: ttlgc
      app.kubernetes.io/instance: ttlgc

---
# Source: ttlgc/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ttlgc
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
---
# Source: ttlgc/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: ttlgc
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
data:
  config.yaml: |
    apiVersion: ttlgc.dev/v1
    kind: Config
    rules: []
---
# Source: ttlgc/templates/configmap.yaml
# The leader writes its status here, and when the config and each Namespace last changed.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ttlgc-status
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"

---
# Source: ttlgc/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ttlgc
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: ["apps.kruise.io"]
    resources: [broadcastjobs]
    verbs: [get, list, watch, delete]
  - apiGroups: ["argoproj.io"]
    resources: [workflows]
    verbs: [get, list, watch, delete]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch, delete]
  - apiGroups: ["batch.volcano.sh"]
    resources: [jobs]
    verbs: [get, list, watch, delete]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get, list, watch, delete]
  - apiGroups: ["kubeflow.org"]
    resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs]
    verbs: [get, list, watch, delete]
  - apiGroups: ["ray.io"]
    resources: [rayjobs]
    verbs: [get, list, watch, delete]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications]
    verbs: [get, list, watch, delete]
  - apiGroups: ["tekton.dev"]
    resources: [pipelineruns, taskruns]
    verbs: [get, list, watch, delete]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [get, list, watch, delete]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [patch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: ["batch"]
    resources: [cronjobs]
    verbs: [get, list, watch]
  - apiGroups: ["batch.volcano.sh"]
    resources: [cronjobs]
    verbs: [get, list, watch]
  - apiGroups: ["argoproj.io"]
    resources: [cronworkflows]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: [raycronjobs]
    verbs: [get, list, watch]
  - apiGroups: ["keda.sh"]
    resources: [scaledjobs]
    verbs: [get, list, watch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [scheduledsparkapplications]
    verbs: [get, list, watch]
  - apiGroups: ["ttlgc.dev"]
    resources: [retentionpolicies]
    verbs: [get, list, watch]
  - apiGroups: ["ttlgc.dev"]
    resources: [retentionpolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
---
# Source: ttlgc/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ttlgc
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ttlgc}
subjects:
  - kind: ServiceAccount
    name: ttlgc
    namespace: ttlgc-system
---
# Source: ttlgc/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ttlgc-daemon
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ttlgc]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ttlgc-status]
    verbs: [get, list, watch, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ttlgc]
    verbs: [get, update]
  # Background deletes are paced by how long the garbage collector takes to remove this one.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ttlgc-probe]
    verbs: [get]
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
# Source: ttlgc/templates/rbac.yaml
# `kubectl ttl` needs the rules and the daemon's state to explain anyone's objects.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ttlgc-config-reader
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ttlgc, ttlgc-status]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ttlgc]
    verbs: [get]

---
# Source: ttlgc/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ttlgc-daemon
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ttlgc-daemon}
subjects:
  - kind: ServiceAccount
    name: ttlgc
    namespace: ttlgc-system
---
# Source: ttlgc/templates/network.yaml
apiVersion: v1
kind: Service
metadata:
  name: ttlgc
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics

---
# Source: ttlgc/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ttlgc
  namespace: ttlgc-system
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: ttlgc
      app.kubernetes.io/instance: ttlgc
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: ttlgc
        app.kubernetes.io/name: ttlgc
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: ttlgc
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - labelSelector:
            matchLabels:
              app.kubernetes.io/instance: ttlgc
              app.kubernetes.io/name: ttlgc
          maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: ttlgc
          image: "ttlgc:0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - --config-map=$(POD_NAMESPACE)/ttlgc
            - --leader-elect
            - --listen=:8080
            - --log-level=info
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 50m
              memory: 128Mi
---
# Source: ttlgc/templates/admission-holds.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ttlgc.holds
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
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
          string(key).matches(r'(?i)^ttlgc([-.][^/]*)?/') &&
          [string(key).split('/')[1].lowerAscii().replace('-', '').replace('_', '').replace('.', '')].exists(name,
            !('ttlgc.dev/hold' in holder.?annotations.orValue({})) &&
              name.matches(r'^(hold.|.?old|.hold|ohld|h.?ld|h.old|hlod|ho.?d|ho.ld|hodl|hol.?|hol.d)$') ||
            !('ttlgc.dev/hold-until' in holder.?annotations.orValue({})) &&
              name.matches(r'^(holduntil.|.?olduntil|.holduntil|ohlduntil|h.?lduntil|h.olduntil|hloduntil|ho.?duntil|ho.lduntil|hodluntil|hol.?until|hol.duntil|holudntil|hold.?ntil|hold.until|holdnutil|holdu.?til|holdu.ntil|holdutnil|holdun.?il|holdun.til|holdunitl|holdunt.?l|holdunt.il|holduntli|holdunti.?|holdunti.l)$') ||
            false))))
    # Only the daemon ends a hold-until, so this leaves out a Namespace's, and those where the daemon writes nothing.
    - name: untils
      expression: >-
        size(variables.holders) == 0 || !('ttlgc.dev/hold-until' in oldObject.metadata.?annotations.orValue({})) ? [] :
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
        variables.untils.exists(text, text.startsWith('9') || !text.matches(r'^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)([T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?( ?(Z|UTC|GMT|[-+]([01][0-9]|2[0-4])(:?([0-5][0-9]|60))?))?)?$') ||
          [size(text) == 10 ? timestamp(text + 'T00:00:00Z') + duration('24h') :
            [text.substring(11).find('^[0-9:.,]+').replace(',', '.')].map(clock,
              [text.substring(11).find('[-+][0-9:]+$').replace(':', '')].map(offset,
                timestamp(text.substring(0, 10) + (clock.indexOf(':') == 1 ? 'T0' : 'T') + clock + (size(clock) <= 5 ? ':00' : '') +
                  (offset == '' ? 'Z' : offset.substring(0, 3) + ':' + (offset + '00').substring(3, 5)))))[0][0]].all(end, variables.timesPast.all(past, past < end)))
  validations:
    - expression: "!(variables.held || variables.misspelt || variables.heldForNow)"
      reason: Forbidden
      message: ttlgc keeps this Job while it is held; `kubectl ttl explain` shows the hold, and `kubectl ttl release` ends it
---
# Source: ttlgc/templates/admission-spelling.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ttlgc.spelling
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pods]
      - apiGroups: ["apps.kruise.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [broadcastjobs]
      - apiGroups: ["argoproj.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [workflows]
      - apiGroups: ["batch"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobs]
      - apiGroups: ["batch.volcano.sh"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobs]
      - apiGroups: ["jobset.x-k8s.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobsets]
      - apiGroups: ["kubeflow.org"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs]
      - apiGroups: ["ray.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [rayjobs]
      - apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [sparkapplications]
      - apiGroups: ["tekton.dev"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pipelineruns, taskruns]
      - apiGroups: ["trainer.kubeflow.org"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [trainjobs]
      - apiGroups: ["batch"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [cronjobs]
      - apiGroups: ["batch.volcano.sh"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [cronjobs]
      - apiGroups: ["argoproj.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [cronworkflows]
      - apiGroups: ["ray.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [raycronjobs]
      - apiGroups: ["keda.sh"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [scaledjobs]
      - apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [scheduledsparkapplications]
      - apiGroups: ["ttlgc.dev"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [retentionpolicies]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [namespaces]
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
          string(key).matches(r'(?i)^ttlgc([-.][^/]*)?/') &&
          [string(key).split('/')[1].lowerAscii().replace('-', '').replace('_', '').replace('.', '')].exists(name,
            !('ttlgc.dev/ttl' in object.metadata.?annotations.orValue({})) &&
              name.matches(r'^(ttl.|.?tl|.ttl|ttl|t.?l|t.tl|tlt|tt.?|tt.l)$') ||
            !('ttlgc.dev/hold' in object.metadata.?annotations.orValue({})) &&
              name.matches(r'^(hold.|.?old|.hold|ohld|h.?ld|h.old|hlod|ho.?d|ho.ld|hodl|hol.?|hol.d)$') ||
            !('ttlgc.dev/hold-until' in object.metadata.?annotations.orValue({})) &&
              name.matches(r'^(holduntil.|.?olduntil|.holduntil|ohlduntil|h.?lduntil|h.olduntil|hloduntil|ho.?duntil|ho.lduntil|hodluntil|hol.?until|hol.duntil|holudntil|hold.?ntil|hold.until|holdnutil|holdu.?til|holdu.ntil|holdutnil|holdun.?il|holdun.til|holdunitl|holdunt.?l|holdunt.il|holduntli|holdunti.?|holdunti.l)$') ||
            false))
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
# Source: ttlgc/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ttlgc
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status]
      - apiGroups: ["apps.kruise.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [broadcastjobs, broadcastjobs/status]
      - apiGroups: ["argoproj.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [workflows, workflows/status]
      - apiGroups: ["batch"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobs, jobs/status]
      - apiGroups: ["batch.volcano.sh"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobs, jobs/status]
      - apiGroups: ["jobset.x-k8s.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [jobsets, jobsets/status]
      - apiGroups: ["kubeflow.org"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs, pytorchjobs/status, tfjobs/status, xgboostjobs/status, paddlejobs/status, jaxjobs/status, mpijobs/status]
      - apiGroups: ["ray.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [rayjobs, rayjobs/status]
      - apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [sparkapplications, sparkapplications/status]
      - apiGroups: ["tekton.dev"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pipelineruns, taskruns, pipelineruns/status, taskruns/status]
      - apiGroups: ["trainer.kubeflow.org"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [trainjobs, trainjobs/status]
      - apiGroups: ["batch"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, cronjobs/status]
      - apiGroups: ["batch.volcano.sh"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, cronjobs/status]
      - apiGroups: ["argoproj.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [cronworkflows, cronworkflows/status]
      - apiGroups: ["ray.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [raycronjobs, raycronjobs/status]
      - apiGroups: ["keda.sh"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [scaledjobs, scaledjobs/status]
      - apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [scheduledsparkapplications, scheduledsparkapplications/status]
      - apiGroups: ["ttlgc.dev"]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [retentionpolicies, retentionpolicies/status]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [namespaces]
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
          .filter(text, text.matches(r'^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)([T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?( ?(Z|UTC|GMT|[-+]([01][0-9]|2[0-4])(:?([0-5][0-9]|60))?))?)?$'))
          .map(text, size(text) == 10 ? timestamp(text + 'T23:59:59.999999999Z') :
            [text.substring(11).find('^[0-9:.,]+').replace(',', '.')].map(clock,
              [text.substring(11).find('[-+][0-9:]+$').replace(':', '')].map(offset,
                timestamp(text.substring(0, 10) + (clock.indexOf(':') == 1 ? 'T0' : 'T') + clock + (size(clock) <= 5 ? ':00' : '') +
                  (offset == '' ? 'Z' : offset.substring(0, 3) + ':' + (offset + '00').substring(3, 5)))))[0][0])
    - name: hastens
      expression: >-
        variables.removed.exists(key, key != 'owner') || 'spec-ttl' in variables.written || 'ignore-guards' in variables.written ||
        'archive' in variables.written && string(variables.after['ttlgc.dev/archive']).trim().lowerAscii() != 'true' ||
        'owner' in variables.written + variables.removed &&
          [variables.before, variables.after].exists(annotations, string(annotations[?'ttlgc.dev/owner'].orValue('')).startsWith('{')) ||
        'ttl' in variables.written && !string(variables.after['ttlgc.dev/ttl']).matches(r'(?i)^[\s\v\x85\pZ]*(never|forever)[\s\v\x85\pZ]*,?[\s\v\x85\pZ]*$') ||
        'hold-until' in variables.written && 'ttlgc.dev/hold-until' in variables.before &&
          (size(variables.holdEnds) < 2 || variables.holdEnds[1] < variables.holdEnds[0])
    # What the annotations can have deleted: a scheduler's runs, and otherwise the object itself.
    - name: runs
      expression: >-
        {
          'cronjobs.batch': ['batch', 'jobs', ''],
          'cronjobs.batch.volcano.sh': ['batch.volcano.sh', 'jobs', ''],
          'cronworkflows.argoproj.io': ['argoproj.io', 'workflows', ''],
          'raycronjobs.ray.io': ['ray.io', 'rayjobs', ''],
          'scaledjobs.keda.sh': ['batch', 'jobs', ''],
          'scheduledsparkapplications.sparkoperator.k8s.io': ['sparkoperator.k8s.io', 'sparkapplications', ''],
          '': ['']
        }[?(string(request.resource.resource) + '.' + string(request.resource.group))]
          .orValue([string(request.resource.group), string(request.resource.resource), string(object.metadata.name)])
  validations:
    - expression: >-
        !('ttl' in variables.checked) || size(variables.after['ttlgc.dev/ttl']) > 256 ||
        !string(variables.after['ttlgc.dev/ttl']).matches(r'(^|[,=])[\s\v\x85\pZ]*([0-9]{1,3},[0-9]|[0-9]*\.[0-9]{3}[\s\v\x85\pZ]*(,|$))')
      message: >-
        ttlgc.dev/ttl has an ambiguous number. Write a fraction with a dot and a unit (1.5d, 604.800s) and thousands with
        no separator (604800), and give a number its unit before a comma (failed=1s,5d)
    - expression: >-
        !('ttl' in variables.checked) || size(variables.after['ttlgc.dev/ttl']) <= 256 &&
        string(variables.after['ttlgc.dev/ttl']).matches(r'(?i)^([\s\v\x85\pZ]*((succeed(ed)?|success(ful)?|fail(ed|ure)?|cancel(l?ed)?)[\s\v\x85\pZ]*=[\s\v\x85\pZ]*)?((never|forever)[\s\v\x85\pZ]*|[0-9]*\.?[0-9]+[\s\v\x85\pZ]*|([0-9]*\.?[0-9]+[\s\v\x85\pZ]*((h|hrs?|hours?)[\s\v\x85\pZ]*[0-9]*\.?[0-9]+[\s\v\x85\pZ]*m|(ms|s|secs?|seconds?|(?-i:m)|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?))[\s\v\x85\pZ]*)+)(,|$))+[\s\v\x85\pZ]*$')
      message: >-
        ttlgc.dev/ttl must be a duration such as 90s, 1h30m, 7d or 2w, a number of seconds, or never;
        or one for each outcome, as in 1h,failed=7d. Negative values, months and years are not accepted
    - expression: >-
        !('ttl' in variables.checked) || size(variables.after['ttlgc.dev/ttl']) > 256 ||
        !string(variables.after['ttlgc.dev/ttl']).matches(r'(?i)(^|[^0-9.])0*(([1-9][0-9]{10,}|[4-9][0-9]{9}|3[2-9][0-9]{8}|31[6-9][0-9]{7}|315[6-9][0-9]{6}|3155[8-9][0-9]{5}|31557[7-9][0-9]{4}|315576[1-9][0-9]{3}|3155760[1-9][0-9]{2}|31557600[1-9][0-9]{1}|315576000[1-9][0-9]{0})(\.[0-9]+)?\s*(s|,|$)|([1-9][0-9]{5,}|[4-9][0-9]{4}|3[7-9][0-9]{3}|36[6-9][0-9]{2}|365[3-9][0-9]{1}|3652[6-9][0-9]{0})(\.[0-9]+)?\s*d|([1-9][0-9]{6,}|[9-9][0-9]{5}|8[8-9][0-9]{4}|87[7-9][0-9]{3}|876[7-9][0-9]{2}|8766[1-9][0-9]{1}|87660[1-9][0-9]{0})(\.[0-9]+)?\s*h|([1-9][0-9]{8,}|[6-9][0-9]{7}|5[3-9][0-9]{6}|52[6-9][0-9]{5}|5259[7-9][0-9]{3}|52596[1-9][0-9]{2}|525960[1-9][0-9]{1}|5259600[1-9][0-9]{0})(\.[0-9]+)?\s*m([^s]|$)|([1-9][0-9]{4,}|[6-9][0-9]{3}|5[3-9][0-9]{2}|52[2-9][0-9]{1}|521[8-9][0-9]{0})(\.[0-9]+)?\s*w)')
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
        string(variables.after['ttlgc.dev/hold-until']).trim().upperAscii().matches(r'^([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29)([T ]([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.,][0-9]+)?)?( ?(Z|UTC|GMT|[-+]([01][0-9]|2[0-4])(:?([0-5][0-9]|60))?))?)?$')
      message: ttlgc.dev/hold-until must be a date such as 2030-01-31, or a time such as 2030-01-31T18:00:00Z
    - expression: >-
        !('ignore-guards' in variables.checked) || size(variables.after['ttlgc.dev/ignore-guards']) <= 256 &&
        string(variables.after['ttlgc.dev/ignore-guards']).split(',')
          .all(part, part.matches(r'(?i)^[\s\v\x85\pZ]*(owned|gitops|helm|volumes|other-cleaner)?[\s\v\x85\pZ]*$'))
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
# Source: ttlgc/templates/admission-holds.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ttlgc.holds
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: ttlgc.holds
  validationActions: [Deny]

---
# Source: ttlgc/templates/admission-spelling.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ttlgc.spelling
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: ttlgc.spelling
  validationActions: [Warn]

---
# Source: ttlgc/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ttlgc
  labels:
    app.kubernetes.io/name: ttlgc
    app.kubernetes.io/instance: ttlgc
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: ttlgc
  validationActions: [Deny]
