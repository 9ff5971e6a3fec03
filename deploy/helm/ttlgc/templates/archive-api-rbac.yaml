{{- if .Values.archive.api.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "ttlgc.apiMetadata" . | nindent 2 }}
  {{- with .Values.archive.api.serviceAccountAnnotations | default .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ttlgc.archive.server
  labels:
    {{- include "ttlgc.apiLabels" . | nindent 4 }}
rules:
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ttlgc.archive.server
  labels:
    {{- include "ttlgc.apiLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ttlgc.archive.server}
subjects:
  - {kind: ServiceAccount, name: ttlgc-archive, namespace: {{ .Release.Namespace }}}
---
# It learns from there which certificate the API server's front proxy has.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ttlgc.archive.server
  namespace: kube-system
  labels:
    {{- include "ttlgc.apiLabels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: ttlgc-archive, namespace: {{ .Release.Namespace }}}
---
# The server also asks whether the reader could have seen each part live.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ttlgc.archive.view
  labels:
    {{- include "ttlgc.apiLabels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [archive.ttlgc.dev]
    resources: [records]
    verbs: [get, list]
  - apiGroups: [archive.ttlgc.dev]
    resources: [records/log]
    verbs: [get]
---
# The server also asks whether the caller may delete the record's kind.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ttlgc.archive.forget
  labels:
    {{- include "ttlgc.apiLabels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [archive.ttlgc.dev]
    resources: [records/forget]
    verbs: [create]
{{- end }}
