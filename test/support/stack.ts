// The engine and everything around it, on loopback: a store, a scripted model and an identity provider.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { afterAll, beforeAll, describe, vi } from "vitest";
import { type Entry, JOURNAL_COLLECTION } from "../../src/journal/entry.ts";
import { unpackEvents } from "../../src/journal/packed-events.ts";
import "./checked-answers.ts";
import { parseEngineSettings } from "../../src/engine-settings.ts";
import { startService } from "../../src/service.ts";
import { openStore } from "../../src/store/open-store.ts";
import { createClient } from "./client.ts";
import { startIdentityServer } from "./identity-server.ts";
import { startModelServer } from "./model-server.ts";
import { describeMongo, startMongo } from "./mongod.ts";

export const SERVICE_TOKEN = "test-service-token-0123456789";
export const COMMAND = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

type Environment = Record<string, string>;
export type Stack = Awaited<ReturnType<typeof startStack>>;
export type Replica = Awaited<ReturnType<Stack["start"]>>;

/** An engine with a proxy or a certificate authority replaces it for the whole process, which later test files share. */
const DEFAULT_DISPATCHER = getGlobalDispatcher();

const until = (condition) => vi.waitUntil(condition, { timeout: 110_000, interval: 20 });

export const uniqueId = (prefix: string): string => `${prefix}-${randomUUID().slice(0, 8)}`;

/** Uses SQLite, unless `given` has a `MONGODB_URI`. `close` stops all that was started through it. */
export async function startStack(given: Environment = {}) {
  const [model, identity] = await Promise.all([startModelServer(), startIdentityServer()]);
  const directory = mkdtempSync(join(tmpdir(), "harness-engine-"));
  const env: Environment = {
    HOST: "127.0.0.1",
    PORT: "0",
    LOG_LEVEL: process.env.TEST_LOG_LEVEL ?? "silent",
    HARNESS_ENGINE_DATA_DIR: directory,
    HARNESS_ENGINE_INTERNAL_TOKEN: SERVICE_TOKEN,
    HARNESS_ENGINE_DRAIN_SECONDS: "0",
    MONGODB_DATABASE: uniqueId("test"),
    ...model.env,
    ...identity.env,
    ...given,
  };
  /** For a test to put documents in and look at them, as another writer would. */
  const store = await openStore(parseEngineSettings(env));
  const running = new Set<() => Promise<void>>();
  const dispatcherBefore = getGlobalDispatcher();

  function connect(port: number, stop: () => Promise<void>) {
    const url = `http://127.0.0.1:${port}`;
    const stopOnce = async () => void (running.delete(stopOnce) && (await stop()));
    running.add(stopOnce);
    const as = (name: string, claims = {}) => {
      const token = identity.token({ sub: `user-${name}`, email: `${name}@example.com`, name, ...claims });
      return createClient(url, { authorization: `Bearer ${token}` });
    };
    const gateway = (subject: string) =>
      createClient(url, { authorization: `Bearer ${SERVICE_TOKEN}`, "x-harness-engine-subject": subject });
    return { url, as, gateway, alice: as("alice"), anonymous: createClient(url, {}), stop: stopOnce };
  }

  return {
    model,
    identity,
    store,
    env,
    directory,
    /** Waits for a condition where `expect.poll` cannot: in a hook. */
    until,

    /** All that the journal holds, with its compressed events spelt out. */
    async journalText() {
      const entries = await store.collection<Entry>(JOURNAL_COLLECTION).find({ where: {} });
      return JSON.stringify(entries.map((each) => ({ ...each, events: each.events && unpackEvents(each.events, 0) })));
    },

    /** An engine in this process. */
    async start(more: Environment = {}) {
      const service = await startService(parseEngineSettings({ ...env, ...more }));
      const replica = { ...connect(service.port, service.stop), engine: service.engine };
      await until(async () => (await replica.anonymous.get("/readyz")).status === 200);
      return replica;
    },

    /** The built `harness-engine serve` as a process of its own, to kill, freeze or read the log of. */
    async spawn(more: Environment = {}, command = COMMAND) {
      const child = spawn(process.execPath, [command, "serve"], {
        cwd: directory,
        env: { ...env, LOG_LEVEL: "info", ...more },
      });
      const exited = once(child, "exit");
      let log = "";
      for (const output of [child.stdout, child.stderr]) output.on("data", (part) => (log += part));
      const kill = async (signal: NodeJS.Signals = "SIGKILL") => void (child.kill(signal) && (await exited));
      running.add(kill);
      await until(() => child.exitCode !== null || log.includes('"Listening"'));
      if (child.exitCode !== null) throw new Error(`The engine did not start: ${log}`);
      const replica = { ...connect(Number(/"port":(\d+)/.exec(log)?.[1]), kill), child, kill, log: () => log };
      await until(async () => (await replica.anonymous.get("/readyz")).status === 200);
      return replica;
    },

    /** Stores an agent that everyone may use, and gives its id with a new conversation's. */
    async addAgent(fields: object = {}) {
      const agent = {
        _id: uniqueId("agent"),
        name: "Example",
        system_prompt: "You are an example.",
        model: { provider: "openai", id: "example-model" },
        owner_id: "alice@example.com",
        visibility: "global",
        ...fields,
      };
      await store.collection("dynamic_agents").put(agent);
      return { agent_id: agent._id, conversation_id: uniqueId("conversation") };
    },

    async addServer(id: string, endpoint: string, fields: object = {}) {
      const server = { _id: id, name: id, transport: "http", endpoint, ...fields };
      await store.collection("mcp_servers").put(server);
    },

    async close() {
      await Promise.all([...running].map((stop) => stop()));
      if (getGlobalDispatcher() !== dispatcherBefore) setGlobalDispatcher(DEFAULT_DISPATCHER);
      await Promise.all([store.close(), model.close(), identity.close()]);
      rmSync(directory, { recursive: true, force: true });
    },
  };
}

/** Declares `suite` once for each store. `storeEnv` gives the settings for `startStack`, from `beforeAll` on. */
export function describeStores(name: string, suite: (storeEnv: () => Environment, store: string) => unknown): void {
  describe(`${name}, on SQLite`, () => suite(() => ({}), "sqlite"));
  describeMongo(`${name}, on MongoDB`, () => {
    let mongo;
    beforeAll(async () => {
      mongo = await startMongo("standalone");
    });
    afterAll(() => mongo?.stop());
    return suite(() => ({ MONGODB_URI: mongo.uri }), "mongodb");
  });
}
