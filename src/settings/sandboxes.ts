import { z } from "zod";
import { DAY_SECONDS } from "../common/day.ts";
import { integer, json, seconds, text } from "./fields.ts";

/** A day. Timers cannot count much further than three weeks. */
const LONGEST_SECONDS = DAY_SECONDS;
const GIB = 1024 ** 3;

export const sandboxProfileSchema = z.strictObject({
  /** Built-in ids, and modules as they are listed. The profile `default` takes all that no other names. */
  harnesses: z.array(z.string()).default([]),
  in_process: z.boolean().default(false),
  idle_seconds: z.number().min(0).max(LONGEST_SECONDS).default(300),
  lifetime_seconds: z.number().min(0).default(14_400),
  warm_pool: z.string().min(1).default("harness-engine"),
  spare_workers: z.int().min(0).max(100).default(1),
  heap_mb: z.int().min(64).default(1024),
  disk_mb: z.int().min(1).default(1024),
  command_memory_mb: z.int().min(16).default(1024),
  command_processes: z.int().min(4).default(512),
  read_only_paths: z.array(z.string().startsWith("/")).default([]),
});
export type SandboxProfile = z.output<typeof sandboxProfileSchema>;

export const sandboxSettings = {
  HARNESS_ENGINE_SANDBOX: z
    .enum(["process", "kubernetes"])
    .optional()
    .describe("Where harnesses run. In the engine's own process, if unset."),
  HARNESS_ENGINE_SANDBOX_PROFILES_JSON: json(z.record(z.string().regex(/^[\w.-]{1,64}$/), sandboxProfileSchema))
    .default({})
    .describe("JSON map of sandbox profiles."),
  HARNESS_ENGINE_SANDBOX_MAX_WORKERS: integer(1)
    .optional()
    .describe("Workers that one replica holds: 32 processes, or 500 pods."),
  HARNESS_ENGINE_SANDBOX_MAX_WORKERS_PER_CALLER: integer(1)
    .optional()
    .describe("Those of them that one caller may keep busy: half."),
  HARNESS_ENGINE_SANDBOX_START_SECONDS: seconds(0.1, LONGEST_SECONDS)
    .default(60)
    .describe("How long a worker may take to start, and to load a harness."),
  HARNESS_ENGINE_SANDBOX_PATIENCE_SECONDS: seconds(0.1, LONGEST_SECONDS)
    .default(30)
    .describe("How long a worker may keep the engine waiting before it counts as hung."),
  HARNESS_ENGINE_MAX_WORKSPACE_BYTES: integer(1, 16 * GIB)
    .default(GIB)
    .describe("The most that a sandbox's workspace and `$HOME` may hold together, and still be saved."),
  HARNESS_ENGINE_SANDBOX_BUBBLEWRAP: text.optional().describe("The path of `bwrap`, or `off`. From `PATH`, if unset."),
  HARNESS_ENGINE_SANDBOX_NAMESPACE: text.optional().describe("The Kubernetes namespace of the sandboxes."),
  HARNESS_ENGINE_SANDBOX_ACCOUNT_DIR: text
    .default("/var/run/secrets/kubernetes.io/serviceaccount")
    .describe("The folder with the `token` and `ca.crt` of the engine's Kubernetes service account."),
  KUBERNETES_SERVICE_HOST: text.optional().describe("The API server's host, which Kubernetes sets in every pod."),
  KUBERNETES_SERVICE_PORT: integer(1, 65_535).default(443).describe("The API server's port."),
};
