apiVersion: v1
kind: Service
metadata:
  {{- include "ttlgc.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "ttlgc.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ttlgc.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ttlgc.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: metrics
      {{- with .Values.networkPolicy.from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
