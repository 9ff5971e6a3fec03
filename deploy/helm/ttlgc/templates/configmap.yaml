apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ttlgc.metadata" . | nindent 2 }}
data:
  config.yaml: |
    apiVersion: ttlgc.dev/v1
    kind: Config
    {{- with omit .Values.config "apiVersion" "kind" }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
