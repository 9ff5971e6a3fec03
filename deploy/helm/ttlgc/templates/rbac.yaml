apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ttlgc.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- $name := include "ttlgc.globalName" . }}
{{- range $namespace := uniq .Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "ttlgc.labels" $ | nindent 4 }}
rules:
  {{- include "ttlgc.workloadRules" $ | trim | nindent 2 }}
  {{- include "ttlgc.teamRules" $ | trim | nindent 2 }}
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ quote $namespace }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "ttlgc.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "ttlgc.subjects" $ }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "ttlgc.labels" $ | nindent 4 }}
rules:
  {{- include "ttlgc.workloadRules" $ | trim | nindent 2 }}
  {{- include "ttlgc.teamRules" $ | trim | nindent 2 }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "ttlgc.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{ include "ttlgc.subjects" $ }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ttlgc-daemon
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "ttlgc.labels" . | nindent 4 }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ttlgc-daemon
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "ttlgc.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ttlgc-daemon}
{{ include "ttlgc.subjects" . }}
---
# `kubectl ttl` needs the rules and the daemon's state to explain anyone's objects.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ttlgc-config-reader
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "ttlgc.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [ttlgc, ttlgc-status]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ttlgc]
    verbs: [get]
