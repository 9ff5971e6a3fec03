{{- with include "ttlgc.configReaders" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: ttlgc-config-reader
  namespace: {{ $.Release.Namespace }}
  labels:
    {{- include "ttlgc.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ttlgc-config-reader}
subjects: {{- nindent 2 . }}
{{- end }}
