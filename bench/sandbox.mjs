// What a worker adds to a turn. Two engines, one with HARNESS_ENGINE_SANDBOX=process, take the same turns in alternation.
// Usage: node bench/sandbox.mjs [HARNESS]
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { startEngine } from "./lib/engine.mjs";
import { median, runTurns } from "./lib/load.mjs";
import { cpuOf } from "./lib/processes.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";

const harness = process.argv[2] ?? "deepagents";
const provider = harness === "claude_agent_sdk" ? "anthropic-claude" : "openai";
/** Enough that a turn's fixed cost, and the 10 ms in which CPU time is counted, do not show. */
const MANY_TOKENS = 100_000;

const surroundings = await startSurroundings();
const engines = await Promise.all(
  [{}, { HARNESS_ENGINE_SANDBOX: "process" }].map((env) =>
    startEngine(surroundings, { store: "sqlite", harness, provider, env }),
  ),
);

/** Each of `count` turns on both engines, which take it in turns to go first. */
async function pairs(conversation, count, tokens = 1) {
  const taken = [];
  for (let round = 0; round < count; round++) {
    const pair = [];
    for (const side of round % 2 ? [0, 1] : [1, 0]) {
      pair[side] = await runTurns(surroundings, engines[side], { turns: 1, clients: 1, tokens, conversation });
    }
    taken.push(pair);
  }
  return taken;
}

/** Waits for the next spare worker to have loaded its SDK. */
async function quiet() {
  for (let before; before !== cpuOf(engines[1].pids); await sleep(300)) before = cpuOf(engines[1].pids);
}

function row(taken, figure = ({ first }) => first) {
  const [inProcess, inWorker] = [0, 1].map((side) => median(taken.map((pair) => figure(pair[side]))));
  const round = (value) => Number(value.toFixed(1));
  return { "in process": round(inProcess), "in a worker": round(inWorker), added: round(inWorker - inProcess) };
}

try {
  await pairs("long", 200);
  const long = await pairs("long", 100);
  const [firsts, early, streams] = [[], [], []];
  for (let round = 0; round < 7; round++) {
    const conversation = randomUUID();
    firsts.push(...(await pairs(conversation, 1)));
    await sleep(300);
    await quiet();
    early.push(...(await pairs(conversation, 9)));
    streams.push(...(await pairs(conversation, 2, MANY_TOKENS)));
  }
  console.table({
    "first text of turn 1, on a spare worker (ms)": row(firsts),
    "first text of turns 2 to 10 (ms)": row(early),
    "first text of turns 201 to 300 (ms)": row(long),
    "CPU of a token, engine and workers (µs)": row(streams, ({ cpu }) => (cpu * 1000) / MANY_TOKENS),
  });
} finally {
  await Promise.all(engines.map(({ stop }) => stop()));
  surroundings.close();
}
