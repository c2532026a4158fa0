// What hosting costs a program. The same one runs directly and in the engine, in alternation, against the same servers.
// Usage: npm run bench -- programs [turns | calls | stored] [PART OF A ROW'S NAME]
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { join as commandOf } from "shlex";
import { findBubblewrap } from "../dist/sandboxes/launchers/bubblewrap.js";
import { startEngine } from "./lib/engine.mjs";
import { cpuOf, quiet } from "./lib/processes.mjs";
import { startProgramWorld } from "./lib/program-world.mjs";
import { DOCS, MACHINE, publish, table } from "./lib/publish.mjs";
import { median } from "./lib/statistics.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";
import { takeTurn } from "./lib/turn.mjs";

const [CONVERSATIONS, ROUNDS, CALLS, STEPS] = [4, 3, 50, 200];
const PROGRAM = ["--input-type=module", "--eval", readFileSync(new URL("lib/program.mjs", import.meta.url), "utf8")];
/** Real text, since random letters would not compress as what people say does, and a repeated word would too well. */
const PROSE = readdirSync(DOCS)
  .flatMap((name) => (name.endsWith(".md") ? readFileSync(join(DOCS, name), "utf8") : []))
  .join("")
  .replace(/[\s|-]{2,}/g, " ");
const prose = (length, serial = 0) => PROSE.slice((serial * length) % (PROSE.length - length)).slice(0, length);

const [onlyPart, onlyRows = ""] = process.argv.slice(2);
if (!findBubblewrap()) throw new Error("This benchmark needs bubblewrap");
const [surroundings, world] = await Promise.all([startSurroundings(), startProgramWorld()]);
const engine = await startEngine(surroundings, {
  store: "sqlite",
  env: {
    OPENAI_BASE_URL: world.modelUrl,
    CUSTOM_CA_BUNDLE: world.authority,
    // Where a decision service owns access, agents cannot be saved through the API.
    AUTHZ_SERVICE_URL: "",
    HARNESS_ENGINE_ADMIN_GROUPS: "admins",
    HARNESS_ENGINE_SANDBOX: "process",
    HARNESS_ENGINE_SECRET: randomUUID(),
  },
});

const headers = {
  "content-type": "application/json",
  authorization: `Bearer ${surroundings.token("admin", { groups: ["admins"] })}`,
};

async function post(path, body) {
  const response = await fetch(engine.url + path, { method: "POST", headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${path} answered ${text}`);
  return text;
}

// Saved through the API, since only an admin's save lets an agent reach a host on this machine.
const { data: agent } = JSON.parse(
  await post("/api/dynamic-agents", {
    name: "Program",
    model: { provider: "openai", id: "example-model" },
    program: { command: commandOf(["node", ...PROGRAM]) },
    allowed_tools: { tickets: ["lookup"] },
    workspace: { network: [world.host] },
  }),
);

/** `run` gives what the program printed. `total` is from its start, or the user's request, to the end of the answer. */
async function timed(job, run) {
  world.requests = surroundings.toolCalls = 0;
  const began = performance.now();
  const printed = await run({ ...job, site: `https://${world.host}` });
  const total = performance.now() - began;
  if (world.requests + surroundings.toolCalls < job.calls) throw new Error("A call did not reach its server");
  return { ...JSON.parse(printed), total };
}

const directly = (job) =>
  timed(job, async (fields) => {
    const env = {
      OPENAI_BASE_URL: world.modelUrl,
      HARNESS_ENGINE_MCP_URL: `${surroundings.url}/mcp`,
      NODE_EXTRA_CA_CERTS: world.authority,
    };
    const running = promisify(execFile)(process.execPath, PROGRAM, { env });
    running.child.stdin.end(JSON.stringify({ message: JSON.stringify({ ...fields, tool: "lookup" }) }));
    return (await running).stdout;
  });

const hosted = (job, conversation) =>
  timed(job, async (fields) => {
    const message = JSON.stringify({ ...fields, tool: "tickets_lookup" });
    return takeTurn(engine, { agent: agent._id, conversation, message }, headers);
  });

async function turns() {
  const job = { wire: "model", calls: 10, stream: true, filler: prose(2000) };
  await hosted(job, randomUUID());
  world.delay = 200;
  const taken = [];
  while (taken.length < CONVERSATIONS) {
    const conversation = randomUUID();
    await quiet(engine.pids);
    const first = await hosted(job, conversation);
    await quiet(engine.pids);
    taken.push({ first, direct: await directly(job), later: await hosted(job, conversation) });
  }
  world.delay = 0;
  const total = (kind) => median(taken.map((each) => each[kind].total));
  const row = (name, kind) => [name, total("direct"), total(kind), total(kind) / total("direct")];
  return [
    ["Ten model calls of 200 ms", "Direct, ms", "Hosted, ms", "Ratio (goal: ≤ 1.15)"],
    row("First turn of a conversation", "first"),
    row("A later turn", "later"),
  ];
}

async function calls() {
  const [small, large] = [{ filler: prose(1000) }, { filler: prose(100_000) }];
  const jobs = {
    "Model, 1 kB": { wire: "model", ...small },
    "Model, 1 kB, streamed": { wire: "model", stream: true, ...small },
    "Model, 100 kB": { wire: "model", ...large },
    "Model, 100 kB, streamed": { wire: "model", stream: true, ...large },
    "MCP, 1 kB": { wire: "mcp", ...small },
    "MCP, 100 kB": { wire: "mcp", ...large },
    "HTTPS read": { wire: "read" },
    "HTTPS write, 1 kB": { wire: "write", ...small },
    "HTTPS write, 100 kB": { wire: "write", ...large },
  };
  const rows = [["One call, by the size of its request", "Direct, ms", "Added, ms (goal: ≤ 5)", "CPU of hosting, ms"]];
  for (const [name, fields] of Object.entries(jobs).filter(([name]) => name.includes(onlyRows))) {
    const [job, conversation] = [{ ...fields, calls: CALLS }, randomUUID()];
    await hosted(job, conversation);
    await quiet(engine.pids);
    const rounds = [];
    while (rounds.length < ROUNDS) {
      const direct = (await directly(job)).time;
      const before = cpuOf(engine.pids);
      const { time, cpu } = await hosted(job, conversation);
      rounds.push([direct, time - direct, (cpuOf(engine.pids) - before - cpu) / CALLS]);
    }
    rows.push([name, ...rounds[0].map((_, column) => median(rounds.map((round) => round[column])))]);
  }
  return rows;
}

async function stored() {
  const journal = engine.store.collection("harness_journal");
  /** As SQLite holds them. */
  async function eventBytes() {
    const entries = await journal.find({ where: {}, fields: ["events"] });
    return entries.reduce((sum, { events = [] }) => sum + Buffer.from(events).toString("base64").length, 0);
  }
  const sizes = {
    usual: [(step) => ({ text: prose(200, step), args: { id: prose(90, step + 500) } }), prose(1500, 99)],
    tiny: [(step) => ({ text: null, args: { id: `T-${step}` } }), "Open."],
  };
  const rows = [[`A turn of ${STEPS} steps`, "Said, kB", "Stored, kB", "Ratio (goal: < 2)", "Less its events"]];
  for (const [size, [callAt, result]] of Object.entries(sizes)) {
    const steps = Array.from({ length: STEPS }, (_, step) => callAt(step));
    const said = Buffer.byteLength(
      steps.map(({ text, args }) => (text ?? "") + JSON.stringify(args) + result).join(""),
    );
    world.callAt = callAt;
    surroundings.toolText = result;
    for (const [whose, job] of Object.entries({ "its own tool": { result }, "an MCP tool": {} })) {
      const before = [await engine.storedBytes(), await eventBytes()];
      await hosted({ wire: "step", calls: STEPS, ...job }, randomUUID());
      const [bytes, events] = [(await engine.storedBytes()) - before[0], (await eventBytes()) - before[1]];
      rows.push([`With ${size} steps, and ${whose}`, said / 1000, bytes / 1000, bytes / said, (bytes - events) / said]);
    }
  }
  world.callAt = undefined;
  return rows;
}

try {
  const tables = [];
  for (const part of [turns, calls, stored].filter(({ name }) => name === (onlyPart ?? name))) {
    tables.push(table(await part()));
    console.log(`${tables.at(-1)}\n`);
  }
  if (!onlyPart) publish("programs", `${tables.join("\n\n")}\n\n${MACHINE}.`);
} finally {
  await engine.stop();
  surroundings.close();
  world.close();
}
