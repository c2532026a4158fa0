// A month's reports over a large ledger, and what the ledger and budgets add to a turn.
// Usage: npm run bench -- spend [--calls N] [--turns N]. With BENCH_BASELINE=FOLDER, it compares a turn with that of
// the engine that is built there, such as a commit that has no ledger. With no arguments, it writes its figures into
// docs/performance.md: those of a turn only if it had a baseline.

import { join } from "node:path";
import { parseArgs } from "node:util";
import { agentKey } from "../dist/domain/spend.js";
import { amountsOf } from "../dist/spend/ledger/amounts.js";
import { Ledger } from "../dist/spend/ledger/ledger.js";
import { Spenders, userKey } from "../dist/spend/spenders.js";
import { startEngine } from "./lib/engine.mjs";
import { runTurns } from "./lib/load.mjs";
import { MACHINE, publish, table } from "./lib/publish.mjs";
import { median } from "./lib/statistics.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";

const options = { calls: { type: "string", default: "1000000" }, turns: { type: "string", default: "1500" } };
const { values } = parseArgs({ options });
const [CALLS, TURNS] = [Number(values.calls), Number(values.turns)];
const [USERS, AGENTS, AGENTS_A_USER, OWNED, DAYS, PAGE] = [2000, 200, 4, 5, 31, 2000];
const BASELINE = process.env.BENCH_BASELINE && join(process.env.BENCH_BASELINE, "dist/cli/main.js");
const GROUPINGS = ["user", "team", "agent", "model", "day"];
const CALL = amountsOf({ input_tokens: 3000, cached_input_tokens: 2000, output_tokens: 200, cost_usd: 0.0061 });
const PRICES = { "example-model": { input_usd_per_million: 1, output_usd_per_million: 4 } };
const env = { MODEL_CAPABILITIES_JSON: JSON.stringify(PRICES) };

/** Every user calls each of their agents on every day, which is the most lines that so many calls can make. */
function postingOf(call) {
  const user = call % USERS;
  const agent = (user * 7 + (Math.floor(call / USERS) % AGENTS_A_USER) * 53) % AGENTS;
  const day = `2025-01-${String(1 + Math.floor((call * DAYS) / CALLS)).padStart(2, "0")}`;
  const agents = [{ key: agentKey({ _id: `agent-${agent}` }), team: `team-${agent % 20}` }];
  return { day, user: userKey(`user-${user}`), agents, provider: "openai", model: `model-${agent % 5}`, amounts: CALL };
}

async function fill(store) {
  const ledger = new Ledger(store);
  const spenders = new Spenders(store);
  await Promise.all(
    Array.from({ length: USERS }, (_, user) =>
      spenders.note({ user: { subject: `user-${user}`, email: `user-${user}@example.com` }, agents: [] }),
    ),
  );
  for (let first = 0, number = 1; first < CALLS; first += PAGE, number++) {
    const postings = Array.from({ length: Math.min(PAGE, CALLS - first) }, (_, at) => postingOf(first + at));
    await ledger.pages.write({ writer: "bench", number, postings });
    if (number % 20 === 0) await ledger.fold();
  }
  await ledger.fold();
  await ledger.sweep(0);
}

/** By caller, the slowest grouping's median time. */
async function reportTimes(store) {
  const engine = await startEngine(surroundings, {
    store,
    env: { AUTHZ_SERVICE_URL: "", HARNESS_ENGINE_ADMIN_GROUPS: "admins" },
  });
  await fill(engine.store);
  for (let agent = 0; agent < OWNED; agent++) await engine.addAgent(`agent-${agent}`, { owner_subject: "user-1" });
  const callers = { admin: ["admin", { groups: ["admins"] }], owner: ["user-1"], user: ["user-2"] };
  const times = [];
  for (const [name, claims] of Object.entries(callers)) {
    const headers = { authorization: `Bearer ${surroundings.token(...claims)}` };
    const medians = [];
    for (const grouping of GROUPINGS) {
      const samples = [];
      for (let round = 0; round < 3; round++) {
        const began = performance.now();
        const answer = await fetch(`${engine.url}/api/v1/usage?group_by=${grouping}&from=2025-01-01&to=2025-01-31`, {
          headers,
        });
        const { total } = (await answer.json()).data;
        samples.push(performance.now() - began);
        if (name === "admin" ? total.calls !== CALLS : total.calls === 0)
          throw new Error(`${name} got ${total.calls} calls`);
      }
      medians.push(median(samples));
    }
    times.push(Math.max(...medians));
  }
  await engine.stop();
  return times;
}

/** The contenders take turns, so that a change in the machine's load falls on all alike. */
async function turnCosts(store) {
  const engines = [await startEngine(surroundings, { store, env }), await startEngine(surroundings, { store, env })];
  if (BASELINE) engines.push(await startEngine(surroundings, { store, command: BASELINE }));
  const [now, budgets] = [new Date(), engines[1].store.collection("harness_budgets")];
  const budget = { usd: 1e6, period: "month", created_at: now, updated_at: now };
  await budgets.put({ _id: "users", scope: { each_user: true }, holder: "each_user", ...budget });
  await budgets.put({
    _id: "agent",
    scope: { agent: "plain" },
    holder: `agent:${agentKey({ _id: "plain" })}`,
    ...budget,
  });
  const samples = engines.map(() => []);
  for (let round = 0; round < 4; round++) {
    for (const [index, engine] of engines.entries()) {
      samples[index].push((await runTurns(surroundings, engine, { turns: TURNS, clients: 8, tokens: 20 })).cpu);
    }
  }
  await Promise.all(engines.map((engine) => engine.stop()));
  const [ledger, withBudgets, without] = samples.map(([_warmUp, ...measured]) => median(measured));
  return [without, ledger, withBudgets, without && `${(withBudgets / without).toFixed(2)}×`];
}

const surroundings = await startSurroundings();
const reports = [["A month's slowest report, ms", "Admin", `Owner of ${OWNED} agents`, "User"]];
const turns = [["CPU per turn, ms", "Baseline", "With the ledger", "With two budgets too", "Ratio"]];
for (const store of ["sqlite", "mongodb"]) {
  if (CALLS > 0) reports.push([store, ...(await reportTimes(store))]);
  if (TURNS > 0) turns.push([store, ...(await turnCosts(store))]);
}
surroundings.close();
const reportFigures = `${table(reports)}\n\n${CALLS.toLocaleString("en")} calls. ${MACHINE}.`;
const turnFigures = `${table(turns)}\n\n${MACHINE}.`;
console.log(`${reportFigures}\n\n${turnFigures}`);
if (process.argv.length === 2) {
  publish("spend reports", reportFigures);
  if (BASELINE) publish("spend turns", turnFigures);
}
