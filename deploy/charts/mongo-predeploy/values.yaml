# Depend on this chart under the alias `migrations`, and these become your chart's `migrations.*` values.

# Renders the Jobs.
enabled: true
# How long a Job may take. The next sync carries on from where it stopped.
activeDeadlineSeconds: 5400
# The most documents in a batch. By default the size adapts.
batchSize: null
# For the Jobs' pods, such as to keep out a sidecar that would never let them finish.
podAnnotations: {}
podLabels: {}

sweep:
  enabled: true
  # A rollout counts as done while old pods are still shutting down, so the sweep first waits this long.
  # The default is the pods' grace period. With 0 the image needs no `sleep` program.
  delaySeconds: null

# What the service runs as: the part of `binding.expectedEnvironment` before any colon.
runtimeEnvironment: ""
binding:
  # Adds a Job that binds the database. It needs `runtimeEnvironment` and the three expected values.
  bind: false
  expectedEnvironment: ""
  expectedDatabase: ""
  # The fingerprint that `status` prints.
  expectedCluster: ""
  # Environment names to accept beside production, staging, preview:pr-N and local:NAME.
  environments: []
  # Makes that Job replace the binding with this epoch, as for a restored copy.
  replaceEpoch: ""

# The token for a step that needs no downtime: one with `unusedSince`, or a shorter TTL. The usual `up` Job takes it.
confirmWhileServing: ""

# Any of the next three starts maintenance: one Job that runs after the sync, with no replicas.
rollback:
  # Undoes every migration above this version. 0 undoes them all.
  targetVersion: null
# Puts back what this migration's lossy step took.
restore: ""
# The token that a refused Job printed. On its own, it runs a lossy `up`.
confirm: ""

# How long a step waits for writers to leave (300).
writerWaitSeconds: null
# In maintenance: do not wait, since you have seen them stop.
skipWriterCheck: false
