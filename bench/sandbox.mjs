// What a worker adds to a turn. Two engines, one with HARNESS_ENGINE_SANDBOX=process, take the same turns in alternation.
// Usage: npm run bench -- sandbox [HARNESS]
import { randomUUID } from "node:crypto";
import { findBubblewrap } from "../dist/sandboxes/launchers/bubblewrap.js";
import { alternate } from "./lib/alternate.mjs";
import { startEngine } from "./lib/engine.mjs";
import { runTurns } from "./lib/load.mjs";
import { quiet } from "./lib/processes.mjs";
import { MACHINE, publish, table } from "./lib/publish.mjs";
import { median, quantile } from "./lib/statistics.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";

const HARNESSES = ["native", "deepagents", "strands", "openai_agents", "claude_agent_sdk"];
/** Even, so that each engine goes first as often as the other. */
const CONVERSATIONS = 20;
/** Enough that a turn's fixed cost, and the 10 ms in which CPU time is counted, do not show. */
const MANY_TOKENS = 100_000;

const only = process.argv[2];
if (only && !HARNESSES.includes(only)) throw new Error(`'${only}' is not one of ${HARNESSES.join(", ")}`);
// Without it the engine would start plain child processes, and the page would still say bubblewrap.
if (!findBubblewrap()) throw new Error("This benchmark needs bubblewrap");
const surroundings = await startSurroundings();

/** The same turns on both engines: by phase, pairs of what one cost in process and in a worker. */
async function measure(engines) {
  let first = 1;
  async function pairs(conversation, count, { tokens = 1 } = {}) {
    const turn = (side) => runTurns(surroundings, engines[side], { turns: 1, clients: 1, tokens, conversation });
    const taken = await alternate(count, turn, first);
    first = (first + count) % 2;
    return taken;
  }

  await pairs("long", 200);
  const late = await pairs("long", 100);
  const early = [];
  for (let count = 0; count < CONVERSATIONS; count++) {
    const conversation = randomUUID();
    await pairs(conversation, 1);
    // Taking a spare starts the next, which must not slow the turns that are measured.
    await quiet(engines.flatMap(({ pids }) => pids));
    // Ten turns and the first are an odd number, so the other engine begins the next conversation.
    early.push(...(await pairs(conversation, 10)));
  }
  // Last, since this program's garbage from a long stream would stall the turn after it for 20 ms.
  const streams = await pairs("long", 14, { tokens: MANY_TOKENS });
  return { early, late, streams };
}

/** The median in process, then what a worker adds: its median and, in brackets, its 90th percentile. */
function cell(taken, figure = ({ first }) => first) {
  const added = taken.map(([inProcess, inWorker]) => figure(inWorker) - figure(inProcess));
  const signed = (value) => value.toLocaleString("en", { signDisplay: "exceptZero", maximumFractionDigits: 1 });
  const base = median(taken.map(([inProcess]) => figure(inProcess)));
  return `${base.toFixed(1)} ${signed(median(added))} (${signed(quantile(added, 0.9))})`;
}

const rows = [["Harness", "Turns 2 to 11", "Turns 201 to 300", "CPU per token, µs"]];
for (const harness of only ? [only] : HARNESSES) {
  const provider = harness === "claude_agent_sdk" ? "anthropic-claude" : "openai";
  const engines = await Promise.all(
    [{}, { HARNESS_ENGINE_SANDBOX: "process" }].map((env) =>
      startEngine(surroundings, { store: "sqlite", harness, provider, env }),
    ),
  );
  const { early, late, streams } = await measure(engines).finally(() => Promise.all(engines.map(({ stop }) => stop())));
  const perToken = cell(streams, ({ cpu }) => (cpu * 1000) / MANY_TOKENS);
  rows.push([`\`${harness}\``, cell(early), cell(late), perToken]);
}
surroundings.close();
console.log(table(rows));
if (!only) publish("sandbox", `${table(rows)}\n\n${MACHINE}.`);
