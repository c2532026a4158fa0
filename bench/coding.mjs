// What the engine adds to a coding harness. The same program, with the same settings, takes the same turns alone and in
// the engine, in alternation. Usage: npm run bench -- coding [HARNESS] [--turns N] [--tasks N] [--calls N]
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { MANNERS } from "../dist/conformance/manners.js";
import { providerOf } from "../dist/conformance/provider.js";
import { ScriptedModel } from "../dist/conformance/scripted-model.js";
import { startSurroundings as startProvider } from "../dist/conformance/surroundings.js";
import { DESCRIPTORS } from "../dist/harnesses/coding-harnesses.js";
import { ADDRESS, startAlone } from "../test/coding/alone.mjs";
import { findCodingHarnesses } from "../test/coding/install.mjs";
import { alternate } from "./lib/alternate.mjs";
import { startEngine } from "./lib/engine.mjs";
import { MACHINE, publish, table } from "./lib/publish.mjs";
import { median } from "./lib/statistics.mjs";
import { startSurroundings } from "./lib/surroundings.mjs";
import { takeTurn } from "./lib/turn.mjs";

const MODEL_MS = 2000;
/** Between turns, so that neither side is charged for what the other has left to do. */
const REST_MS = 300;
/** The programs' tasks overlap, since they mostly wait. A start needs the cores to itself, so they begin this far apart. */
const STAGGER_MS = 6000;
const FILL = "mkdir src && for n in $(seq 2000); do echo $n > src/$n.txt; done";

const count = (usual) => ({ type: "string", default: String(usual) });
const options = { turns: count(20), tasks: count(2), calls: count(20) };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const chosen = DESCRIPTORS.filter(({ id }) => positionals.length === 0 || positionals.includes(id));
if (chosen.length === 0) throw new Error(`The harnesses are ${DESCRIPTORS.map(({ id }) => id).join(", ")}`);
const prefix = findCodingHarnesses();
if (!prefix) throw new Error("The coding harnesses could not be installed. That needs micromamba and npm's registry.");

class TimedModel extends ScriptedModel {
  script = this.scriptFor("");
  delayMs = 0;
  askedAt = 0;

  next(request) {
    // Alone, Codex also asks for a title, in a request that offers tools.
    if (request.messages.at(-1)?.text.includes("short title")) return { text: ["Title"] };
    this.askedAt = performance.now();
    return { ...super.next(request), hold: sleep(this.delayMs) };
  }

  /** Resolves to the milliseconds until the last model call, and until `work` was done. */
  async time(replies, delayMs, work) {
    Object.assign(this, { delayMs }).script.replies.push(...replies);
    const began = performance.now();
    await work();
    const whole = performance.now() - began;
    if (this.script.replies.length + this.faults.length > 0) throw new Error("The script was not followed");
    return { asked: this.askedAt - began, whole };
  }
}

function inEngine(engine) {
  const conversation = randomUUID();
  const prompt = (message) => takeTurn(engine, { agent: "coder", conversation, message });
  return { prompt, stop() {} };
}

const afterRest = (measure) => (side) => sleep(REST_MS).then(() => measure(side));

/** One program, with an engine and a model of its own. Side 0 is the program alone, and side 1 is the engine. */
async function startContender(descriptor, surroundings) {
  const manner = MANNERS[descriptor.id];
  const model = new TimedModel();
  const provider = await startProvider();
  provider.provider = providerOf(model, manner);
  const env = {
    HARNESS_ENGINE_SANDBOX: "process",
    HARNESS_ENGINE_CODING_PREFIX: prefix,
    OPENAI_BASE_URL: `${provider.url}/v1`,
    ANTHROPIC_BASE_URL: provider.url,
  };
  const engine = await startEngine(surroundings, { store: "sqlite", harness: descriptor.id, env });
  await engine.addAgent("coder", { system_prompt: "", model: manner.model });
  const settings = JSON.stringify(descriptor.env(manner.model)).replaceAll(`\${OPENAI_BASE_URL}`, `${ADDRESS}/v1`);
  const program = { ...descriptor, env: JSON.parse(settings) };
  const sides = [() => startAlone(program, { prefix, modelUrl: provider.url }), () => inEngine(engine)];
  const run = (command) => ({ ownCalls: [manner.run(command)] });
  const done = { text: ["Done."] };

  async function timeLaterTurns() {
    const warm = [await sides[0](), sides[1]()];
    for (const { prompt } of warm) await model.time([run(FILL), done], 0, () => prompt("Begin."));
    const timeTurn = (side) => model.time([done], 0, () => warm[side].prompt("Go on."));
    return alternate(Number(values.turns), afterRest(timeTurn)).finally(warm[0].stop);
  }

  async function timeTask(side) {
    const edits = Array.from({ length: values.calls - 2 }, (_, step) => run(`echo changed >> src/${step + 1}.txt`));
    let session;
    async function work() {
      session = await sides[side]();
      await session.prompt("Do the task.");
    }
    return model.time([run(FILL), ...edits, done], MODEL_MS, work).finally(() => session?.stop());
  }

  return { timeLaterTurns, timeTask, stop: () => engine.stop().finally(provider.close) };
}

async function measure(contenders) {
  // Milliseconds count in a later turn, so nothing else runs meanwhile.
  const turns = [];
  for (const contender of contenders) turns.push(await contender.timeLaterTurns());
  const timeTasks = (side) =>
    Promise.all(contenders.map(({ timeTask }, place) => sleep(place * STAGGER_MS).then(() => timeTask(side))));
  const rounds = await alternate(Number(values.tasks), afterRest(timeTasks));
  return chosen.map(({ id }, place) => [
    `\`${id}\``,
    median(turns[place].map(([alone]) => alone.asked)),
    median(turns[place].map(([alone, hosted]) => hosted.asked - alone.asked)),
    median(rounds.map(([alone]) => alone[place].whole / 1000)),
    `${median(rounds.map(([alone, hosted]) => hosted[place].whole / alone[place].whole)).toFixed(3)}×`,
  ]);
}

const surroundings = await startSurroundings();
const contenders = [];
try {
  for (const descriptor of chosen) contenders.push(await startContender(descriptor, surroundings));
  const heading = ["Harness", "A later turn alone, ms", "The engine adds, ms", "The task alone, s", "In the engine"];
  const results = table([heading, ...(await measure(contenders))]);
  console.log(results);
  if (process.argv.length === 2) publish("coding", `${results}\n\n${MACHINE}.`);
} finally {
  await Promise.all(contenders.map(({ stop }) => stop()));
  surroundings.close();
}
