import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { Caller } from "../../src/access/caller.ts";
import { createAccess } from "../../src/access/create-access.ts";
import { createAgentReader } from "../../src/agents/agent-reader.ts";
import { createLog } from "../../src/common/log.ts";
import { parseSettings } from "../../src/settings/settings.ts";
import { SqliteStore } from "../../src/store/sqlite/sqlite-store.ts";

export function openStore() {
  const directory = mkdtempSync(join(tmpdir(), "access-"));
  const store = new SqliteStore(directory);
  // One object for each collection, so that a test can watch it or make it fail.
  const open = store.collection.bind(store);
  const opened = {};
  store.collection = (name) => {
    opened[name] ??= open(name);
    return opened[name];
  };
  onTestFinished(async () => {
    await store.close();
    rmSync(directory, { recursive: true });
  });
  return store;
}

export function openAccess(env, store = openStore()) {
  const settings = parseSettings(env);
  const control = createAccess({ store, agents: createAgentReader(store), settings, log: createLog("silent") });
  onTestFinished(() => control.close());
  const identify = (token, headers = {}) =>
    control.identity.identify({ method: "GET", headers: { authorization: `Bearer ${token}`, ...headers } });
  return { ...control, store, settings, identify };
}

export function user(name: string, more: Partial<Caller> = {}): Caller {
  const email = `${name}@example.com`;
  return { subject: `user-${name}`, kind: "user", viaGateway: false, email, groups: [], profile: {}, ...more };
}

export function agent(id: string, more = {}) {
  const model = { id: "model", provider: "openai" };
  return { _id: id, name: id, system_prompt: "Help.", model, owner_id: "alice@example.com", ...more };
}
