// What the engine is measured against, and how each is installed, started and spoken to.
import { execFile, execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { cached } from "../../test/support/programs.mjs";
import { chatProtocol } from "./engine.mjs";
import { startServer } from "./processes.mjs";
import { sqliteBytes } from "./stored-size.mjs";

const SOURCE = join(import.meta.dirname, "../peers");
const QUIET = { MASTRA_TELEMETRY_DISABLED: "1", MASTRA_OFFLINE: "1", LANGSMITH_TRACING: "false", LOG_LEVEL: "warn" };
/** LangGraph writes its state to a file once writes have paused for this long. */
const DUMP_MILLISECONDS = 5000;

export const PEER_VERSIONS = JSON.parse(readFileSync(join(SOURCE, "package.json"), "utf8")).dependencies;

/** Installed once into a cache, where they cannot resolve a package of ours. */
function installed(path) {
  const files = readdirSync(SOURCE, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const contents = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name)));
  const version = createHash("sha256").update(Buffer.concat(contents)).digest("hex");
  const peers = cached(`peers-${version}`, (folder) => {
    cpSync(SOURCE, folder, { recursive: true });
    const stdio = ["ignore", 2, 2];
    execFileSync("npm", ["ci", "--ignore-scripts", "--no-audit", "--loglevel=error"], { cwd: folder, stdio });
    const PATH = [dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter);
    const env = { ...QUIET, PATH, HOME: folder, MASTRA_BUILD_SKIP_INSTALL: "1" };
    execFileSync(join(folder, "node_modules/.bin/mastra"), ["build"], { cwd: join(folder, "mastra"), env, stdio });
    return true;
  });
  return join(peers, path);
}

function start({ url }, program, readyPath, more) {
  const env = { ...QUIET, OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: "unused", MCP_URL: `${url}/mcp`, ...more };
  return startServer([program], env, readyPath);
}

/** Takes one turn on an SDK that `peers/one-turn.mjs` names. */
export async function takeTurnOn(sdk, { url }) {
  const env = { ...QUIET, ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "unused", MCP_URL: `${url}/mcp` };
  await promisify(execFile)(process.execPath, [installed("one-turn.mjs"), sdk], { env });
}

/** The `field` of a `text-delta`, in the streams of the AI SDK and of Mastra. */
function textDelta(field) {
  return ({ data }) => (data.includes('"text-delta"') ? field(JSON.parse(data)) : "");
}

const hasFinish = (events) => events.some(({ data }) => data.startsWith('{"type":"finish"'));

export async function startRelay(surroundings) {
  return { ...(await start(surroundings, join(import.meta.dirname, "relay.mjs"), "/")), ...chatProtocol };
}

export async function startAiSdk(surroundings) {
  return {
    ...(await start(surroundings, installed("ai-sdk.mjs"), "/")),
    request: ({ agent, message }) => ({
      path: `/${agent}`,
      body: { messages: [{ role: "user", parts: [{ type: "text", text: message }] }] },
    }),
    textOf: textDelta(({ delta }) => delta),
    isComplete: hasFinish,
  };
}

export async function startMastra(surroundings) {
  const server = await start(surroundings, installed("mastra/.mastra/output/index.mjs"), "/health");
  return {
    ...server,
    request: ({ agent, conversation, message }) => ({
      path: `/api/agents/${agent}/stream`,
      body: { messages: [{ role: "user", content: message }], memory: { thread: conversation, resource: "user" } },
    }),
    textOf: textDelta(({ type, payload }) => (type === "text-delta" ? payload.text : "")),
    isComplete: hasFinish,
    storedBytes: async () => sqliteBytes(join(server.folder, "mastra.db")),
  };
}

/** A worker takes one run at a time, so it needs one for each client. */
export async function startLangGraph(surroundings, clients) {
  const server = await start(surroundings, installed("langgraph/server.mjs"), "/ok", { WORKERS: String(clients) });
  return {
    ...server,
    request: ({ agent, conversation, message }) => ({
      path: `/threads/${conversation}/runs/stream`,
      body: {
        assistant_id: agent,
        input: { messages: [{ role: "user", content: message }] },
        stream_mode: ["messages-tuple"],
        if_not_exists: "create",
        // One checkpoint for the turn, not one for each step. The server ignores a `durability` beside `input`.
        config: { configurable: { __pregel_durability: "exit" } },
      },
    }),
    textOf({ event, data }) {
      const [message] = event === "messages" ? JSON.parse(data) : [];
      return message?.type === "ai" ? message.content : "";
    },
    isComplete: (events) => JSON.parse(events.at(-1).data).status === "success",
    rest: () => sleep(DUMP_MILLISECONDS),
    async storedBytes() {
      await sleep(DUMP_MILLISECONDS);
      return statSync(join(server.folder, ".langgraph_api/.langgraphjs_api.checkpointer.json")).size;
    },
  };
}
