// The engine beside a bare relay and its peers, in one run. Usage: node bench/servers.mjs [--runs N] [--quick]
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { barCharts } from "./lib/chart.mjs";
import { startEngine } from "./lib/engine.mjs";
import { allFigures } from "./lib/figures.mjs";
import { PEER_VERSIONS, startAiSdk, startLangGraph, startMastra, startRelay } from "./lib/peers.mjs";
import { DOCS, MACHINE, publish, shown, table } from "./lib/publish.mjs";
import { median } from "./lib/statistics.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";

const { values: options } = parseArgs({
  options: { runs: { type: "string", default: "3" }, quick: { type: "boolean" } },
});

const CONTENDERS = [
  { name: "Engine, SQLite", ours: true, start: (around) => startEngine(around, { store: "sqlite" }) },
  { name: "Engine, MongoDB", ours: true, start: (around) => startEngine(around, { store: "mongodb" }) },
  {
    name: "`deepagents`, MongoDB",
    ours: true,
    isVariant: true,
    start: (around) => startEngine(around, { store: "mongodb", harness: "deepagents" }),
  },
  { name: "Mastra", isRival: true, start: startMastra },
  { name: "LangGraph", isRival: true, start: startLangGraph, sizedByClients: true },
  { name: "AI SDK", start: startAiSdk },
  { name: "Relay", start: startRelay, withoutTools: true, scale: 10 },
];

/** `goal` is how many times better than the better rival, and `ceiling` a goal of its own. */
const FIGURES = {
  turn: { title: "CPU per turn, ms", goal: 5 },
  toolTurn: { title: "CPU per turn with three tool calls, ms", goal: 6 },
  token: { title: "CPU per token, µs", goal: 4 },
  first: { title: "First text, ms", goal: 3 },
  memory: { title: "Peak memory, MB", goal: 2.5 },
  longMemory: { title: "Peak memory after 3,000 more turns, MB" },
  streams: { title: "Paced streams at once", goal: 3, moreIsBetter: true },
  stored25: { title: "Stored after 25 turns, kB" },
  stored50: { title: "Stored after 50 turns, kB", ceiling: 100 },
};

const surroundings = await startSurroundings();
/** @type {Map<object, Record<string, number>>[]} */
const runs = [];
while (runs.length < Number(options.runs)) {
  const run = new Map();
  // Each run has another order, so that no server always meets the machine in the same state.
  const first = (runs.length * 2) % CONTENDERS.length;
  for (const contender of [...CONTENDERS.slice(first), ...CONTENDERS.slice(0, first)]) {
    run.set(contender, await allFigures(surroundings, contender, !options.quick));
    console.error(
      contender.name,
      ...Object.entries(run.get(contender)).map(([key, value]) => `${key}=${shown(value)}`),
    );
  }
  runs.push(run);
}
surroundings.close();

const typical = (contender, key) => median(runs.map((run) => run.get(contender)[key]));

function judged(contender, key, { ceiling, goal, moreIsBetter }) {
  const results = runs.map((run) => {
    const own = run.get(contender)[key];
    if (ceiling) return own;
    const theirs = CONTENDERS.filter(({ isRival }) => isRival).map((rival) => run.get(rival)[key]);
    return moreIsBetter ? own / Math.max(...theirs, 1) : Math.min(...theirs) / own;
  });
  const misses = results.filter((result) => !(ceiling ? result <= ceiling : result >= goal)).length;
  return (
    results.map((result) => result.toFixed(ceiling ? 0 : 1)).join(", ") + (misses > 0 ? ` (**${misses} missed**)` : "")
  );
}

const figures = Object.entries(FIGURES);
const ours = CONTENDERS.filter((contender) => contender.ours);
const medians = (keys, contenders) =>
  table([
    [runs.length > 1 ? `Median of ${runs.length} runs` : "One run", ...contenders.map(({ name }) => name)],
    ...keys.map((key) => [FIGURES[key].title, ...contenders.map((contender) => typical(contender, key))]),
  ]);
const results = [
  medians(Object.keys(FIGURES), CONTENDERS),
  table([
    ["Times better than the better of Mastra and LangGraph, in each run", "Goal", ...ours.map(({ name }) => name)],
    ...figures
      .filter(([, { goal, ceiling }]) => goal ?? ceiling)
      .map(([key, figure]) => [
        figure.title,
        figure.ceiling ? `≤ ${figure.ceiling} kB` : `≥ ${figure.goal}`,
        ...ours.map((contender) => judged(contender, key, figure)),
      ]),
  ]),
  `${MACHINE}. Mastra's core ${PEER_VERSIONS["@mastra/core"]}, LangGraph's server ${PEER_VERSIONS["@langchain/langgraph-api"]}, AI SDK ${PEER_VERSIONS.ai}.`,
].join("\n\n");
console.log(results);

if (!options.quick) {
  publish("servers", results);
  const headlines = ["turn", "token", "first", "memory"];
  const compared = CONTENDERS.filter(({ isVariant }) => !isVariant);
  const agentServers = compared.filter((contender) => contender.ours || contender.isRival);
  publish("servers", medians([...headlines, "longMemory"], agentServers), "../README.md");
  const panels = headlines.map((key) => {
    return { title: FIGURES[key].title, values: compared.map((contender) => typical(contender, key)) };
  });
  writeFileSync(join(DOCS, "images/performance.svg"), barCharts(compared, panels));
}
