// Tries a harness on every capability that it claims, and on every promise that an adapter can break.
import { messageOf } from "../common/errors.ts";
import {
  CAPABILITY_KEYS,
  type Capabilities,
  type CapabilityKey,
  effectiveCapabilities,
  isSupplied,
  SANDBOX_KEYS,
} from "../harnesses/capabilities.ts";
import type { Pass } from "../harnesses/certification.ts";
import type { HarnessOutline } from "../harnesses/contract.ts";
import { type Case, profileOnTrial } from "./actor.ts";
import { MEMORY_CASES } from "./cases/memory.ts";
import { PROGRAM_CASES } from "./cases/programs.ts";
import { SANDBOX_CASES } from "./cases/sandbox.ts";
import { TOOL_CASES } from "./cases/tools.ts";
import { TURN_CASES } from "./cases/turns.ts";
import { Stage, type Trial } from "./stage.ts";
import { startSurroundings } from "./surroundings.ts";

const CASES = [...TURN_CASES, ...TOOL_CASES, ...MEMORY_CASES, ...SANDBOX_CASES, ...PROGRAM_CASES];
/** What a coding harness does by itself, as its cases show. */
const OF_PROGRAMS: CapabilityKey[] = ["session.multi_turn", "tool.builtin", "skills", "subagents"];

export interface CaseResult {
  name: string;
  status: "passed" | "failed" | "skipped";
  reason?: string;
}

export interface ConformanceReport {
  results: CaseResult[];
  /** What to record, if no case failed. */
  pass?: Pass;
}

function applies({ shows, needs = [] }: Case, has: (key: CapabilityKey) => boolean): boolean {
  return shows.every(has) && needs.every(has);
}

async function play(stage: Stage, { name, run }: Case): Promise<CaseResult> {
  const { model, turns, thrown, surroundings } = stage;
  model.faults.length = turns.length = thrown.length = surroundings.calls.length = 0;
  try {
    // Each conversation keeps its program running, at hundreds of megabytes.
    if (stage.manner) await stage.restart();
    await run(stage);
    await stage.until("`drive` to let go of its turn", () => turns.every(({ isOver }) => isOver));
    if (model.faults.length === 0) return { name, status: "passed" };
    return { name, status: "failed", reason: model.faults[0] };
  } catch (error) {
    for (const live of stage.engine.live.all()) live.stop({ status: "cancelled" });
    const reasons = [model.faults[0] ?? messageOf(error), ...thrown.map((each) => `drive threw: ${messageOf(each)}`)];
    return { name, status: "failed", reason: [...new Set(reasons)].join("\n") };
  }
}

/** Claims that no case could bear out. */
function judgeClaims(
  harness: HarnessOutline,
  capabilities: Capabilities,
  tried: Case[],
  isProgram: boolean,
): CaseResult {
  const name = "it claims nothing that the cases do not show";
  // All else is the engine's work, whatever the SDK could do by itself.
  const own: CapabilityKey[] =
    harness.providers?.length === 0
      ? ["stream.text", "stream.reasoning", "stream.usage"]
      : isProgram
        ? OF_PROGRAMS
        : [];
  const faults = CAPABILITY_KEYS.filter((key) => isSupplied(capabilities[key])).flatMap((key) => {
    if (!tried.some(({ shows }) => shows.includes(key))) return [`nothing shows ${key}`];
    return capabilities[key].level === "native" && !own.includes(key) ? [`${key} is the engine's, not native`] : [];
  });
  const declared = effectiveCapabilities(harness.capabilities);
  for (const key of SANDBOX_KEYS) if (isSupplied(declared[key])) faults.push(`${key} is the sandbox's to give`);
  return faults.length > 0 ? { name, status: "failed", reason: faults.join("; ") } : { name, status: "passed" };
}

async function perform(stage: Stage, onResult: (result: CaseResult) => void): Promise<ConformanceReport> {
  const { trial, surroundings } = stage;
  await stage.restart();
  const installed = stage.engine.harnesses.get(trial.id);
  if (installed.harness.providers?.length === 0 && !trial.model) {
    throw new Error(`'${trial.id}' calls a model of its own, which the kit cannot script`);
  }
  if (installed.hostsProgram && !stage.manner) {
    throw new Error(`'${trial.id}' runs any program that it is given, whose tools the kit cannot know`);
  }
  const harness = await installed.require();
  const credential_sources = [{ kind: "caller_token", target: "header", name: "Authorization" }];
  const server = { name: "Kit", transport: "http" };
  const endpoint = `${surroundings.url}/mcp`;
  await stage.store("mcp_servers", { ...server, _id: "kit", endpoint });
  await stage.store("mcp_servers", { ...server, _id: "personal", endpoint, credential_sources });
  await stage.store("mcp_servers", { ...server, _id: "down", endpoint: `${surroundings.url}/gone` });

  const capabilities = installed.capabilitiesOf(profileOnTrial(stage));
  const cases = CASES.filter(({ only }) => only !== (stage.manner ? "loops" : "programs"));
  const tried = cases.filter((each) => applies(each, (key) => isSupplied(capabilities[key])));
  const results: CaseResult[] = [];
  const report = (result: CaseResult): void => {
    results.push(result);
    onResult(result);
  };
  for (const each of cases)
    report(tried.includes(each) ? await play(stage, each) : { name: each.name, status: "skipped" });
  report(judgeClaims(harness, capabilities, tried, installed.hostsProgram));
  return { results, pass: results.some(({ status }) => status === "failed") ? undefined : installed.installation.pass };
}

/** Rejects if the harness cannot be tried at all. It needs no key and no network. */
export async function runConformance(
  trial: Trial,
  onResult: (result: CaseResult) => void = () => {},
): Promise<ConformanceReport> {
  const surroundings = await startSurroundings();
  try {
    const stage = new Stage(trial, surroundings);
    return await perform(stage, onResult).finally(() => stage.close());
  } finally {
    await surroundings.close();
  }
}
