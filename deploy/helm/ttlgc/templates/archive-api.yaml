{{- if .Values.archive.api.enabled }}
{{- $api := .Values.archive.api }}
{{- $tls := $api.tls }}
{{- $_ := required "archive.api.enabled needs archive.url" .Values.archive.url }}
{{- if and $tls.secretName $tls.issuerRef }}{{ fail "archive.api.tls: give secretName or issuerRef, not both" }}{{ end }}
{{- $host := printf "ttlgc-archive.%s.svc" .Release.Namespace }}
{{- $secretName := $tls.secretName | default (empty $tls.issuerRef | ternary "ttlgc-archive-tls" "ttlgc-archive-issued") }}
{{- $caBundle := $tls.caBundle | default "" | b64enc }}
{{- if $tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "ttlgc.apiMetadata" . | nindent 2 }}
spec:
  secretName: {{ $secretName }}
  dnsNames: [{{ $host }}]
  issuerRef: {{ toJson $tls.issuerRef }}
{{- else if $tls.secretName }}
{{- $caBundle = $caBundle | default (get ((lookup "v1" "Secret" .Release.Namespace $secretName).data | default dict) "ca.crt") }}
{{- $_ := required "archive.api.tls.caBundle is needed, since the Secret cannot be read or has no ca.crt" $caBundle }}
{{- else }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secretName).data }}
{{- if not $data }}
  {{- $ca := genCA "ttlgc-archive-ca" 3650 }}
  {{- $signed := genSignedCert $host nil (list $host) 3650 $ca }}
  {{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $signed.Cert) "tls.key" (b64enc $signed.Key) }}
{{- end }}
{{- $caBundle = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $secretName }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "ttlgc.apiLabels" . | nindent 4 }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.archive.ttlgc.dev
  labels:
    {{- include "ttlgc.apiLabels" . | nindent 4 }}
  {{- if not $caBundle }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/ttlgc-archive
  {{- end }}
spec:
  group: archive.ttlgc.dev
  version: v1
  # Low, so that `kubectl get records` goes on meaning any other resource of that name.
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: ttlgc-archive, namespace: {{ .Release.Namespace }}, port: 443}
  {{- with $caBundle }}
  caBundle: {{ . }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "ttlgc.apiMetadata" . | nindent 2 }}
spec:
  selector:
    {{- include "ttlgc.apiSelectorLabels" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "ttlgc.apiMetadata" . | nindent 2 }}
spec:
  replicas: {{ $api.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "ttlgc.apiSelectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ttlgc.withLabels" (list (include "ttlgc.apiLabels" .) .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: ttlgc-archive
      {{- include "ttlgc.placement" (dict "root" . "selector" (include "ttlgc.apiSelectorLabels" .)) | trim | nindent 6 }}
      containers:
        - name: ttlgc-archive
          {{- include "ttlgc.container" (dict "root" . "writable" false) | trim | nindent 10 }}
          args:
            - serve-archive
            - {{ print "--archive=" .Values.archive.url | quote }}
            - --listen=:8443
            - --tls-cert-file=/etc/ttlgc/tls/tls.crt
            - --tls-private-key-file=/etc/ttlgc/tls/tls.key
            - --shutdown-delay=5s
            - --log-level={{ .Values.logLevel }}
          {{- with include "ttlgc.env" . | trim }}
          env: {{- nindent 12 . }}
          {{- end }}
          {{- with $api.credentialsSecret | default .Values.archive.credentialsSecret }}
          # It must start even without the Secret, or the APIService would be unavailable.
          envFrom:
            - secretRef: {name: {{ quote . }}, optional: true}
          {{- end }}
          ports:
            - name: https
              containerPort: 8443
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml $api.resources | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/ttlgc/tls, readOnly: true}
            {{- with include "ttlgc.mounts" (dict "root" . "readOnly" true) }}{{ trim . | nindent 12 }}{{ end }}
      volumes:
        - {name: tls, secret: {secretName: {{ quote $secretName }}}}
        {{- with include "ttlgc.volumes" (dict "root" . "readOnly" true) }}{{ trim . | nindent 8 }}{{ end }}
{{- if gt (int $api.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "ttlgc.apiMetadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ttlgc.apiSelectorLabels" . | nindent 6 }}
{{- end }}
{{- end }}
