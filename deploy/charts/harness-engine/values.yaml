replicaCount: 2

image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # The chart's appVersion, if empty. Quote it, or YAML reads 1.10 as 1.1.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required: a Secret that exists before the first install. It has HARNESS_ENGINE_SECRET, of at least 32 characters,
# and MONGODB_URI. Each of its other keys, such as a provider's API key, becomes a variable too.
existingSecret: ""

mongodb:
  database: caipe
  # Where the connection string is, if not under MONGODB_URI in `existingSecret`.
  existingSecret: ""
  key: MONGODB_URI

# The engine's settings, by name. A list or a map is passed as JSON.
env: {}
# More ConfigMaps and Secrets to take variables from.
envFrom: []

# How long a stopping pod waits for its runs to reach their next step. The grace period follows from it.
drainSeconds: 25

service:
  type: ClusterIP
  port: 8001
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceAccount:
  # The Jobs run before an account of this chart's exists, so they use `name` only if `create` is false.
  create: true
  name: ""
  annotations: {}

resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    memory: 2Gi

# The image runs as any user but root.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1001
  runAsGroup: 1001
  fsGroup: 1001
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# For the engine and its Jobs alike, such as for MongoDB's CA file.
volumes: []
volumeMounts: []
nodeSelector: {}
tolerations: []
affinity: {}

podAnnotations: {}
podLabels: {}
fullnameOverride: ""

# Runs harnesses in pods of their own. The cluster needs kubernetes-sigs/agent-sandbox with its extensions, and a
# network plugin that enforces NetworkPolicy.
sandbox:
  enabled: false
  # Required. It has to exist, and to hold no other pods and no other NetworkPolicy: policies add up.
  namespace: ""
  # Such as gvisor or kata. Without one, a sandbox shares its node's kernel.
  runtimeClassName: ""
  # Pods that wait for a conversation, and the SDKs that they have loaded.
  warmPods: 2
  preload: [deepagents]
  # Harnesses that stay in the engine's own process.
  inProcess: []
  idleSeconds: 300
  lifetimeSeconds: 14400
  # The processes and threads of one command.
  commandProcesses: 512
  # The workspace, and all else that a pod writes.
  diskSize: 1Gi
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      cpu: "1"
      memory: 1Gi
  # NetworkPolicy rules. With none, a sandbox reaches nothing, not even DNS, and needs nothing. The hosts in an
  # agent's workspace.network are reached through the engine, so it is the engine's pods that need a way to them.
  egress: []
  # A pod that can connect to the cluster's API server is taken to have no policy enforced on it, and serves nobody.
  checkNetwork: true
  nodeSelector: {}
  tolerations: []

# The keys are in ../mongo-predeploy/values.yaml. With `enabled: false`, pods build missing indexes as they start.
migrations:
  enabled: true
