# What stands between « and » is always masked, and what stands between ‹ and › unless env values are kept. Nothing else changes.
kind: Pod
metadata:
  name: postgres-load-1
  labels: {env: prod, app: billing-api, jobset.sigs.k8s.io/job-key: b99fef0946b6064c83814a7aa81a998320b0013a}
  annotations: {note: "the env: prose", checksum/secret: b99fef0946b6064c83814a7aa81a99, example.com/api-token: «t-1»}
spec:
  automountServiceAccountToken: true
  imagePullSecrets: [{name: registry-1}]
  tolerations: [{key: example.com/token, value: a-1, effect: NoSchedule}]
  topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, matchLabelKeys: [pod-template-hash]}]
  volumes:
    - {name: password, secret: {secretName: db-1, defaultMode: 420, items: [{key: password, path: pw}]}}
    - {name: token, projected: {sources: [{serviceAccountToken: {path: token, audience: vault-1, expirationSeconds: 3600}}]}}
  containers:
    - name: postgres-client
      image: example.com/postgres:16
      command: [mysql, --token]
      args: [«t 2», -p«pw», "--password=«a b;c»", --password-file, /pw, --no-password, --verbose, --token, $(TOKEN), -Dkey.password=«x»]
      resources: {limits: {example.com/token: "1"}}
      lifecycle: {preStop: {httpGet: {httpHeaders: [{name: Authorization, value: Bearer «abc»}, {name: Accept, value: text/plain}]}}}
      env:
        - {name: DB_PASSWORD, value: «postgres»}
        - {name: STRIPE_KEY, value: «sk-test-1»}
        - {name: PIN_TOKEN, value: "«12»"}
        - {name: MODE, value: ‹fast›}
        - {name: APP, value: ‹billing-api›}
        - {name: MAX_TOKENS, value: "‹512›"}
        - {name: TOKEN_PATH, value: ‹/var/token›}
        - {name: BUCKET, value: ‹orders-2026-x›}
        - {name: DSN, value: "‹mysql://etl:«hunter2»@db/x›"}
        - {name: EMPTY, value: ""}
        - {name: COPY, value: $(MODE)}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: postgres-token, key: postgres-key}}}
status:
  phase: Failed
  message: "fast: no ‹orders-2026-x› in /var/token for billing-api, as «postgres» with «hunter2»"
---
kind: SparkApplication
spec:
  sparkConf:
    spark.hadoop.fs.s3a.secret.key: «s-1»
    spark.hadoop.fs.s3a.aws.credentials.provider: org.example.Provider
    spark.kubernetes.driverEnv.MODE: ‹fast›
    spark.executorEnv.TOKEN: «t-1»
    spark.sql.catalog.lake.jdbc.password: «p-1»
    spark.kubernetes.driver.secrets.db: /etc/db
    spark.driver.extraJavaOptions: -Da=b -Ddb.password=«p-2» -Xmx1g
  hadoopConf: {fs.azure.account.key.acct.dfs.core.windows.net: «k-1»}
  driver:
    envVars: {name: ‹a›, PW: «b», C: {valueFrom: {secretKeyRef: {name: db-1, key: c}}}}
    envSecretKeyRefs: {DB_PASSWORD: {name: db-1, key: pw-1}}
    secrets: [{name: db-1, path: /db, secretType: Generic}]
---
kind: RayJob
spec:
  entrypoint: ray job submit --runtime-env-json "{\"env_vars\":{\"A\":\"‹b›\"},\"pip\":[\"torch\"]}" -- python a.py
  runtimeEnvYAML: |
    pip: [torch]
    env_vars:
      HF_TOKEN: «t-1»  # for the hub
      MODE: "‹fast›"
    working_dir: /app
  rayClusterSpec: {headGroupSpec: {rayStartParams: {redis-password: «p-1», num-cpus: "1"}}}
---
kind: Workflow
spec:
  arguments:
    parameters:
      - {name: api-token, value: «token-123», default: «d», enum: [«e»], description: for the API}
      - {name: batch, value: b-1}
      - {name: password, valueFrom: {path: /tmp/pw, default: «x»}}
  podSpecPatch: '{"containers":[{"name":"main","env":[{"value":"‹a\"b›","name":"A"},{"value":"«p»","name":"PASSWORD"}]}]}'
  templates:
    - podSpecPatch: |
        containers:
        - name: main
          env:
          - {name: A, value: ‹b›}
          {{- if .more }}
          - value: ‹c d›
            name: C
          - name: D
            value: {{inputs.parameters.d}}
          - name: CERT
            value: |
              ‹line one
              line two›
          image: a
      container: {env: [{name: TOKEN, value: "{{workflow.parameters.api-token}}"}]}
      outputs: {artifacts: [{name: out, s3: {key: a/b-1.tgz, secretKeySecret: {name: s3-1, key: secretKey}}}]}
    - resource:
        manifest: |
          apiVersion: v1
          data:
            dsn: «ZGItMTIzNDU2Nzg=»
          kind: Secret
          stringData: {other: «x»}
          ---
          kind: ConfigMap
          data:
            mode: fast
            password: «two words»
    - script:
        source: |
          set -e
          apply() {
            kubectl apply -f - <<END
          kind: ConfigMap
          metadata: {name: migrated}
          END
          }
          kubectl run a --overrides='{"spec": {"containers": [{"env": [{"name": "A", "value": "‹b›"}]}]}}'
          echo «cGFzc3dvcmQ9aHVudGVyMgo=» aGVsbG8sIHdvcmxkLCBhZ2Fpbgo= | base64 -d
status:
  nodes:
    a-1:
      id: a-1
      name: a.step(0:«token-123»)
      message: cannot reach «db-12345678»
      inputs: {parameters: [{name: api-token, value: «token-123»}]}
---
kind: TaskRun
metadata:
  annotations:
    example.com/template: '{"podSpecPatch":"env:\n- name: A\n  value: \"‹b›\"\n","image":"a"}'
spec:
  params:
    - {name: git-token, value: «t-1»}
    - {name: tokens, value: [«t-2», «t-3»]}
    - {name: credentials, value: {name: «etl», pw: «p-1»}}
    - {name: flags, value: [--token, «t-4», --fast]}
    - {name: passed-token, value: $(tasks.a.results.token)}
    - {name: credentials-secret, value: db-1}
  taskSpec: {steps: [{env: [A=‹b›, TOKEN=«c»]}], extra: {kind: Secret, stringData: {a: «b»}}}
status:
  results: [{name: session-token, type: string, value: «t-5»}, {name: digest, value: "sha256:abc"}]
  steps: [{terminated: {message: '[{"key":"session-token","value":"«t-5»","type":1}]'}}]
