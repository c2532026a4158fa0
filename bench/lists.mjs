// Times the console's list pages over HTTP, beside an answer that reads nothing.
// Usage: node bench/lists.mjs [--agents 10000] [--conversations 100000] [--rounds 15] [--only sqlite|mongodb]
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { parseEngineSettings } from "../dist/engine-settings.js";
import { conversationKey, entryId } from "../dist/journal/entry.js";
import { startService } from "../dist/service.js";
import { startMongo } from "../test/support/mongod-servers.mjs";
import { timed } from "./lib/clock.mjs";
import { cpuPerCall } from "./lib/cpu.mjs";
import { median } from "./lib/statistics.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";

const { values: options } = parseArgs({
  options: {
    agents: { type: "string", default: "10000" },
    conversations: { type: "string", default: "100000" },
    rounds: { type: "string", default: "15" },
    only: { type: "string" },
  },
});
const [agents, conversations, rounds] = [options.agents, options.conversations, options.rounds].map(Number);
const TOPICS = ["billing", "deploys", "incidents", "onboarding", "security", "storage", "tickets"];

const topic = (at) => TOPICS[at % TOPICS.length];
const timeOf = (at) => new Date(Date.UTC(2025, 0, 1) + at * 60_000);
const agentId = (at) => `agent-${(at * 7919) % agents}`;
/** The two callers each own a tenth of the conversations and runs. A thousand others share the rest. */
const ownerOf = (at) => ["user", "admin"][at % 10] ?? `other-${at % 1000}`;
const owned = (name) => ({ owner_subject: name, owner_id: `${name}@example.com` });

/** The ordinary user can use a little over half of these. */
const agent = (at) => ({
  _id: agentId(at),
  name: `${topic(at)} helper ${(at * 7919) % agents}`,
  description: `Answers questions about ${topic(at * 3)} for its team, and opens a ticket when it cannot.`,
  system_prompt: "You are a careful assistant. Check before you act. ".repeat(40),
  model: { provider: "openai", id: "example-model" },
  ...owned(at % 50 === 1 ? "user" : `other-${at % 1000}`),
  visibility: ["global", "private", "global", "team"][at % 4],
  owner_team_slug: `team-${at % 41}`,
  shared_with_teams: at % 3 ? [] : [`team-${at % 37}`],
  enabled: at % 97 !== 0,
  version: 1,
  created_at: timeOf(at),
  updated_at: timeOf(at),
});

const conversation = (at) => ({
  _id: `conversation-${(at * 7919) % conversations}`,
  title: `A question about ${topic(at)}, number ${at}`,
  agent_id: agentId(at % 110),
  participants: [{ type: "agent", id: agentId(at % 110) }],
  client_type: "webui",
  ...owned(ownerOf(at)),
  sharing: {
    shared_with: at % 50 === 7 ? [at % 500 === 7 ? "user@example.com" : `other-${at % 999}@example.com`] : [],
    shared_with_teams: at % 100 === 9 ? [`team-${at % 41}`] : [],
  },
  metadata: {},
  tags: [],
  is_archived: at % 23 === 0,
  is_pinned: false,
  created_at: timeOf(at),
  updated_at: timeOf(at),
});

function run(at) {
  const { _id: conversation_id, agent_id, owner_subject } = conversation(at);
  return {
    _id: entryId(conversationKey(agent_id, conversation_id), 1),
    ...{ run_id: `run-${at}`, owner_subject, agent_id, conversation_id, agent_version: 1, epoch: 0 },
    harness_id: at % 7 ? "deepagents" : "strands",
    status: at % 13 ? "completed" : "failed",
    facts: JSON.stringify([{ kind: "message", message: { role: "user", text: "What happened? ".repeat(20) } }]),
    last_sequence: 4,
    created_at: timeOf(at),
  };
}

async function fill(store, name, count, make) {
  const collection = store.collection(name);
  for (let from = 0; from < count; from += 5000) {
    const length = Math.min(5000, count - from);
    await Promise.all(Array.from({ length }, (_, at) => collection.insert(make(from + at))));
  }
}

const issuer = await startSurroundings();

function clientOf(port, name, groups) {
  const token = issuer.token(name, { email: `${name}@example.com`, groups });
  return async (path) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { headers: { authorization: `Bearer ${token}` } });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return (await response.json()).data;
  };
}

/** The median time, and the mean CPU of client, engine and database together, in milliseconds. */
async function time(request, databaseCpu) {
  await request();
  const [times, databaseBefore] = [[], await databaseCpu()];
  const cpu = await cpuPerCall(rounds, async () => times.push(await timed(request)), 0);
  return `${Math.round(median(times))} / ${Math.round(cpu + ((await databaseCpu()) - databaseBefore) / rounds)}`;
}

async function pagesOf(get) {
  const pages = { "no list": "/api/auth/me" };
  for (const [name, path] of [
    ["agents", "/api/dynamic-agents"],
    ["picker", "/api/user/accessible-agents"],
    ["conversations", "/api/chat/conversations"],
  ]) {
    const { total, page_size } = await get(path);
    pages[`${name}, first`] = path;
    pages[`${name}, middle`] = `${path}?page=${Math.ceil((0.49 * total) / page_size)}`;
    pages[`${name}, deep`] = `${path}?page=${Math.ceil((0.95 * total) / page_size)}`;
    pages[`${name}, search`] = `${path}?search=Security`;
    pages[`${name}, no match`] = `${path}?search=nothing+of+the+kind`;
  }
  const runs = "/api/harness-engine/runs";
  return {
    ...pages,
    "conversations, of an agent": `/api/chat/conversations?agent_id=${agentId(10)}`,
    "runs, first": runs,
    "runs, deep": `${runs}?page=${Math.ceil(conversations / 10 / 20)}`,
    "runs, failed": `${runs}?status=failed`,
    "runs, running": `${runs}?status=running`,
    "runs, of an agent": `${runs}?agent_id=${agentId(10)}`,
    "runs, of a conversation": `${runs}?conversation_id=${conversation(10)._id}`,
    "runs, no match": `${runs}?harness_id=agentcore`,
    approvals: "/api/harness-engine/approvals",
    "every subagent (no pages)": "/api/dynamic-agents/available-subagents",
  };
}

const rows = {};

async function measure(storeName, storeSettings, databaseCpu = () => 0) {
  const service = await startService(
    parseEngineSettings({
      ...{ HOST: "127.0.0.1", PORT: "0", LOG_LEVEL: "error", HARNESS_ENGINE_ADMIN_GROUPS: "admins" },
      ...{ OIDC_ISSUER: issuer.url, OIDC_JWKS_URL: `${issuer.url}/keys`, ...storeSettings },
    }),
  );
  try {
    const { store, readiness } = service.engine;
    while (await readiness.fault()) await sleep(100);
    await fill(store, "dynamic_agents", agents, agent);
    await fill(store, "conversations", conversations, conversation);
    await fill(store, "harness_journal", conversations, run);
    for (const [name, groups] of Object.entries({ user: ["team-1", "team-2", "team-3"], admin: ["admins"] })) {
      const get = clientOf(service.port, name, groups);
      for (const [page, path] of Object.entries(await pagesOf(get))) {
        rows[page] = { ...rows[page], [`${storeName}, ${name}`]: await time(() => get(path), databaseCpu) };
      }
    }
  } finally {
    await service.stop();
  }
}

if (options.only !== "mongodb") {
  const directory = mkdtempSync(join(tmpdir(), "bench-lists-"));
  await measure("SQLite", { HARNESS_ENGINE_DATA_DIR: directory }).finally(() => rmSync(directory, { recursive: true }));
}
if (options.only !== "sqlite") {
  const mongo = await startMongo("standalone", { cacheGigabytes: 1 });
  async function databaseCpu() {
    const { extra_info } = await mongo.client.db().admin().serverStatus();
    return (extra_info.user_time_us + extra_info.system_time_us) / 1000;
  }
  await measure("MongoDB", { MONGODB_URI: mongo.uri }, databaseCpu).finally(() => mongo.stop());
}
issuer.close();
console.log(`${agents} agents, ${conversations} conversations and as many runs. Median time / CPU, in ms.`);
console.table(rows);
