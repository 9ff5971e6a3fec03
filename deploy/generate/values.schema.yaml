# This is the hand-written part of the chart's values.schema.json. `make generate` adds `config` and `omitRights`.
# Helm quotes a pattern that fails, but not one under `if`. So the advice stands as a constant, which Helm quotes instead.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
required: [config]
properties:
  defaultsVersion: {type: integer}
  global: {type: object}
  image:
    type: object
    additionalProperties: false
    required: [repository]
    properties:
      repository: {type: string, minLength: 1}
      tag:
        type: [string, integer]
      pullPolicy:
        enum: [Always, IfNotPresent, Never]
      digest:
        type: string
        if: {pattern: '^(sha256:[0-9a-f]{64})?$'}
        else: {const: 'a digest such as sha256: and 64 hexadecimal digits'}
  imagePullSecrets: {type: array}
  approved:
    type: string
    if: {pattern: '^(c[0-9a-f]{16}|(c[0-9a-f]{16}@)?[0-9T:-]{19}Z)?$'}
    else: {const: 'what kubectl ttl plan prints, such as c0123456789abcdef, or HASH@TIME'}
  namespaces:
    type: array
    items:
      type: string
      if: {pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
      else: {const: 'the name of a namespace, in lower case and with no wildcard'}
  crds:
    type: object
    required: [enabled]
    additionalProperties: false
    properties:
      enabled:
        enum: [true, false, auto]
  replicas: {type: integer, minimum: 0}
  logLevel:
    enum: [debug, info, warn, error]
  metricsByNamespace: {type: boolean}
  extraArgs:
    type: array
    items: {type: string}
  resources: {type: object}
  podSecurityContext: {type: object}
  podAnnotations:
    type: object
    additionalProperties: {type: string}
  podLabels:
    type: object
    additionalProperties: {type: string}
  nodeSelector:
    type: object
    additionalProperties: {type: string}
  tolerations: {type: array}
  affinity: {type: object}
  priorityClassName: {type: string}
  podDisruptionBudget:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
  admission:
    type: object
    additionalProperties: false
    properties:
      enabled:
        enum: [true, false, auto]
  serviceMonitor:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      interval: {type: string}
      labels:
        type: object
        additionalProperties: {type: string}
  prometheusRule:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      labels:
        type: object
        additionalProperties: {type: string}
      runbookURL:
        type: string
        if: {pattern: '^[^"\\\s#]*$'}
        else: {const: 'a URL with no fragment, quote or space'}
  dashboard:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      labels:
        type: object
        additionalProperties: {type: string}
      annotations:
        type: object
        additionalProperties: {type: string}
  networkPolicy:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      from: {type: array}
  archive:
    type: object
    required: [events]
    additionalProperties: false
    properties:
      url:
        type: string
        if: {pattern: '^(s3://.+|file:///.+)?$'}
        else: {const: 's3://bucket/prefix or file:///path'}
      credentialsSecret: {type: string}
      caConfigMap: {type: string}
      volume: {type: object}
      scratchVolume: {type: object}
      logs:
        type: [boolean, 'null']
      events: {type: boolean}
      logBytes:
        type: [string, integer]
      env: {type: boolean}
      mask:
        type: array
        items: {type: string}
      keep: {type: string}
      api:
        type: object
        required: [replicas, resources]
        additionalProperties: false
        properties:
          enabled: {type: boolean}
          replicas: {type: integer, minimum: 1}
          credentialsSecret: {type: string}
          readOnlyVolume: {type: boolean}
          serviceAccountAnnotations:
            type: object
            additionalProperties: {type: string}
          tls:
            type: object
            additionalProperties: false
            properties:
              secretName: {type: string}
              caBundle: {type: string}
              issuerRef: {type: object}
          resources: {type: object}
  serviceAccount:
    type: object
    additionalProperties: false
    properties:
      annotations:
        type: object
        additionalProperties: {type: string}
  configReaders:
    type: [array, 'null']
    items:
      type: object
      additionalProperties: false
      required: [kind, name]
      properties:
        apiGroup: {type: string}
        kind:
          enum: [User, Group, ServiceAccount]
        name: {type: string, minLength: 1}
        namespace: {type: string}
  extraEnv:
    type: array
    items:
      type: object
      required: [name]
  extraVolumes:
    type: array
    items:
      type: object
      required: [name]
  extraVolumeMounts:
    type: array
    items:
      type: object
      required: [name, mountPath]
  commonLabels:
    type: object
    additionalProperties: {type: string}
  topologySpreadConstraints:
    type: array
    items:
      type: object
      required: [topologyKey, maxSkew, whenUnsatisfiable]
