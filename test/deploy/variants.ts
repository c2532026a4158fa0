export const REQUIRED = { image: { repository: "example/engine" }, existingSecret: "engine" };

export const BINDING = {
  runtimeEnvironment: "production",
  binding: { bind: true, expectedEnvironment: "production", expectedDatabase: "caipe", expectedCluster: "standalone" },
};

export const maintenance = (migrations: object) => ({ replicaCount: 0, migrations });

/** Values for the engine's chart, beside the required ones. */
export const VARIANTS: Record<string, object> = {
  defaults: {},
  "no-jobs": { migrations: { enabled: false }, podDisruptionBudget: { enabled: false } },
  bound: { migrations: BINDING },
  down: maintenance({ ...BINDING, rollback: { targetVersion: 0 }, skipWriterCheck: true }),
  "lossy-up": maintenance({ confirm: "lose-12-0123456789ab", writerWaitSeconds: 0 }),
  contract: { migrations: { confirmWhileServing: "lose-12-0123456789ab" } },
  restore: maintenance({ restore: "0004_remove_drafts" }),
  "longest-name": { fullnameOverride: `${"a".repeat(39)}-${"b".repeat(23)}`, migrations: BINDING },
  everything: {
    image: { repository: "example/engine", tag: "20261014", pullPolicy: "Always" },
    imagePullSecrets: [{ name: "registry" }],
    mongodb: { database: "2026", existingSecret: "mongodb", key: "uri" },
    env: { MAX_INPUT_TURN_BYTES: 20261014, SSL_VERIFY: false, CORS_ORIGINS: ["https://example.com"], NO_PROXY: null },
    envFrom: [{ configMapRef: { name: "settings" } }],
    drainSeconds: 600,
    service: { type: "NodePort", port: 80, annotations: { team: "agents" } },
    podDisruptionBudget: { maxUnavailable: "25%" },
    serviceAccount: { create: false, name: "agents" },
    volumes: [{ name: "ca", configMap: { name: "ca" } }],
    volumeMounts: [{ name: "ca", mountPath: "/ca" }],
    nodeSelector: { pool: "agents" },
    tolerations: [{ key: "agents", operator: "Exists" }],
    podLabels: { team: "agents" },
    podAnnotations: { "prometheus.io/scrape": "true" },
    migrations: { activeDeadlineSeconds: 20261014, batchSize: 100, podLabels: { "sidecar.istio.io/inject": "false" } },
  },
};
