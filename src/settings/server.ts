import { z } from "zod";
import { DAY_SECONDS } from "../common/day.ts";
import { commaList, flag, integer, json, LONGEST_TTL_SECONDS, seconds, text } from "./fields.ts";

const logLevel = text
  .transform((level) => level.toLowerCase().replace("warning", "warn").replace("critical", "fatal"))
  .pipe(z.enum(["trace", "debug", "info", "warn", "error", "fatal", "silent"]));

const origin = text.transform((value) => value.trim().toLowerCase().replace(/\/+$/, ""));

export const serverSettings = {
  HOST: text.default("0.0.0.0").describe("Address that `serve` listens on. `dev` always uses loopback."),
  PORT: integer(0, 65_535).default(8001).describe("Port to listen on."),
  LOG_LEVEL: logLevel.prefault("info").describe("The least severe level that is logged."),
  CORS_ORIGINS: json(z.array(origin))
    .optional()
    .describe("JSON list of origins that browsers may call from. `*` never admits cookies."),
  HARNESS_ENGINE_MAX_BODY_BYTES: integer(1024)
    .default(64 * 1024 * 1024)
    .describe("The largest request body."),
  HARNESS_ENGINE_MAX_REQUESTS: integer(1).default(20_000).describe("Open requests and streams, per replica."),
  HARNESS_ENGINE_MAX_REQUESTS_PER_CALLER: integer(1)
    .optional()
    .describe("Those of one caller. By default five for each run that it may have, and at least 1,000."),
  HARNESS_ENGINE_STALLED_READER_SECONDS: seconds(0.1, DAY_SECONDS)
    .default(60)
    .describe("A client that reads nothing of its answer or stream for so long is disconnected."),
  HARNESS_ENGINE_SECRET: text
    .min(32)
    .optional()
    .describe("Encrypts stored secrets, and what replicas pass to each other through the store."),
  HARNESS_ENGINE_SECRET_KEYS: commaList
    .pipe(z.array(text.min(32)))
    .optional()
    .describe("More keys for stored secrets. `harness-engine secrets rotate` moves them all to the first."),
};

export const storeSettings = {
  MONGODB_URI: text.optional().describe("MongoDB connection string. Without it, data is kept in SQLite."),
  MONGODB_DATABASE: text.default("caipe").describe("MongoDB database."),
  DYNAMIC_AGENTS_COLLECTION: text.default("dynamic_agents").describe("MongoDB collection of agents."),
  MCP_SERVERS_COLLECTION: text.default("mcp_servers").describe("MongoDB collection of MCP servers."),
  HARNESS_ENGINE_DATA_DIR: text.optional().describe("Folder of the SQLite store. `dev` uses `.harness-engine`."),
  HARNESS_ENGINE_MIGRATIONS_PRE_DEPLOY: flag
    .default(false)
    .describe("A job migrates before each release, so `serve` only checks the schema."),
  HARNESS_ENGINE_STORE_PATIENCE_SECONDS: seconds(0.1)
    .default(30)
    .describe("How long a run waits for a store that is out of reach."),
};

export const retentionSettings = {
  HARNESS_ENGINE_EVENT_RETENTION_SECONDS: integer(300, 2_592_000)
    .default(DAY_SECONDS)
    .describe("How long after its end a run can be replayed."),
  HARNESS_ENGINE_RUN_RETENTION_DAYS: integer(1, 36_500)
    .default(30)
    .describe("How long after its end a run is listed, with its status and usage."),
  HARNESS_ENGINE_CONVERSATION_RETENTION_DAYS: integer(1, 36_500)
    .optional()
    .describe("Deletes conversations that have been idle for so long. Without it, they do not expire."),
  HARNESS_ENGINE_AUDIT_RETENTION_DAYS: integer(1, 36_500)
    .optional()
    .describe("Deletes rows of the audit log that are older. Without it, they do not expire."),
};

export const runSettings = {
  AGENT_RUNTIME_MAX_CACHE_SIZE: integer(1).default(1000).describe("Live runs per replica."),
  AGENT_RUNTIME_TTL_SECONDS: integer(0).default(60).describe("Only reported by `/debug`: no runtime outlives its run."),
  HARNESS_ENGINE_MAX_RUNS_PER_CALLER: integer(1).default(200).describe("Live runs of one caller, per replica."),
  HARNESS_ENGINE_TURN_WAIT_SECONDS: seconds(0)
    .default(300)
    .describe("How long a chat message waits for the turn before it to end."),
  HARNESS_ENGINE_LONG_POLL_SECONDS: seconds(0.1, 30).default(15).describe("Time between heartbeats on a stream."),
  HARNESS_ENGINE_MAX_RUN_SECONDS: seconds(1, LONGEST_TTL_SECONDS)
    .default(28_800)
    .describe("The longest that a run may take. An agent's `limits` can only shorten it."),
  HARNESS_ENGINE_DRAIN_SECONDS: seconds(0)
    .default(25)
    .describe("How long a replica that is told to stop waits for its runs to reach their next step."),
  HARNESS_ENGINE_TRIGGER_EVENTS_PER_MINUTE: integer(1)
    .default(120)
    .describe("How many events one webhook takes in a minute, on all replicas together."),
  HARNESS_ENGINE_SUBMINUTE_SCHEDULES: flag.default(false).describe("Lets a schedule tick more than once a minute."),
  INVOKE_PERSIST_HISTORY: flag.default(false).describe("Run `invoke` on the named conversation, not a throwaway one."),
};
