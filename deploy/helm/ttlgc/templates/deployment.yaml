apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ttlgc.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "ttlgc.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ttlgc.withLabels" (list (include "ttlgc.labels" .) .Values.podLabels) | nindent 8 }}
      {{- with include "ttlgc.podAnnotations" . }}
      annotations: {{- nindent 8 . }}
      {{- end }}
    spec:
      serviceAccountName: ttlgc
      {{- include "ttlgc.placement" (dict "root" . "selector" (include "ttlgc.selectorLabels" .)) | trim | nindent 6 }}
      containers:
        - name: ttlgc
          {{- include "ttlgc.container" (dict "root" . "writable" (include "ttlgc.scratchOnLayer" .)) | trim | nindent 10 }}
          args:
            - --config-map=$(POD_NAMESPACE)/ttlgc
            - --leader-elect
            - --listen=:8080
            - --log-level={{ .Values.logLevel }}
            {{- range uniq .Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- with .Values.omitRights }}
            - --omit-rights={{ join "," . }}
            {{- end }}
            {{- if .Values.metricsByNamespace }}
            - --metrics-by-namespace
            {{- end }}
            {{- with include "ttlgc.archiveArgs" . }}{{ trim . | nindent 12 }}{{ end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with include "ttlgc.env" . | trim }}{{ nindent 12 . }}{{ end }}
          {{- if and .Values.archive.url .Values.archive.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ quote .Values.archive.credentialsSecret }}}
          {{- end }}
          {{- with include "ttlgc.mounts" (dict "root" . "readOnly" false) | trim }}
          volumeMounts: {{- nindent 12 . }}
          {{- end }}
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
          resources: {{- include "ttlgc.resources" . | nindent 12 }}
      {{- with include "ttlgc.volumes" (dict "root" . "readOnly" false) | trim }}
      volumes: {{- nindent 8 . }}
      {{- end }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ttlgc.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ttlgc.selectorLabels" . | nindent 6 }}
{{- end }}
