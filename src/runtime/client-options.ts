// What a client may add to a turn besides its message: tools of its own, and settings of the model.
import { EngineError } from "../common/errors.ts";
import { type Agent, OVERRIDABLE } from "../domain/agent.ts";
import type { ModelCall, OptionalSetting } from "../domain/model.ts";
import type { Scope } from "../domain/scope.ts";
import type { Tool } from "../domain/tool.ts";
import type { Sampling, TurnOptions } from "../domain/turn.ts";
import { isSupplied } from "../harnesses/capabilities.ts";
import type { InstalledHarness } from "../harnesses/installed.ts";
import { warnOnce } from "./run-scope.ts";

/** As a client knows them. */
const NAMES: Record<keyof Sampling, string> = {
  temperature: "`temperature`",
  topP: "`top_p`",
  stop: "`stop`",
  seed: "`seed`",
  frequencyPenalty: "`frequency_penalty`",
  presencePenalty: "`presence_penalty`",
  reasoningEffort: "the reasoning effort",
  maxOutputTokens: "the output limit",
  parallelCalls: "`parallel_tool_calls`",
};

const listOf = (names: readonly string[]): string => names.map((name) => NAMES[name as keyof Sampling]).join(", ");

function takesSampling(agent: Agent, harness: InstalledHarness): boolean {
  const portable = harness.capabilitiesOf(agent.harness.profile_id)["middleware.portable"];
  return !harness.hostsProgram && isSupplied(portable) && (agent.overridable ?? OVERRIDABLE).includes("model");
}

/** The options that would have no effect on this agent, each with the reason. */
function unhonoured(agent: Agent, harness: InstalledHarness, { clientTools, sampling }: TurnOptions) {
  const found: { code: string; what: string; why: string }[] = [];
  if (clientTools?.length && !(agent.client_tools && harness.takesTools(agent.harness.profile_id))) {
    const lacks = agent.client_tools ? "its harness calls none" : "it lacks `client_tools: true`";
    const why = `This agent takes no tools from a client, since ${lacks}.`;
    found.push({ code: "client_tools_refused", what: "the request's tools", why });
  }
  if (sampling && !takesSampling(agent, harness)) {
    const why = "This agent takes no model settings from a request.";
    found.push({ code: "sampling_refused", what: listOf(Object.keys(sampling)), why });
  }
  return found;
}

/** An option that would have no effect is refused, since the client would take the answer for one that obeys it. */
export function requireHonoured(agent: Agent, harness: InstalledHarness, options: TurnOptions): void {
  const [first] = options.bestEffort ? [] : unhonoured(agent, harness, options);
  if (first) throw new EngineError(400, `${first.why} Leave out ${first.what}.`, { code: first.code });
}

/** Tells the client of each option that the top-level agent goes on without. */
export function warnOfUnhonoured(
  scope: Scope,
  harness: InstalledHarness,
  options: TurnOptions,
  tools: ReadonlyMap<string, Tool>,
): void {
  const hidden = (scope.clientTools ?? []).filter(({ name }) => tools.has(name) && tools.get(name)?.kind !== "client");
  warnOnce(scope, [
    ...(options.bestEffort?.warnings ?? []),
    ...unhonoured(scope.agent, harness, options).map(({ what, why }) => `${why} It goes on without ${what}.`),
    ...hidden.map(({ name }) => `The client's tool ${name} is left out, because the agent has its own of that name.`),
  ]);
}

/** `call` with the client's settings. A client may lower the agent's output limit, and never raise it. */
export function withSampling(
  call: ModelCall,
  scope: Scope,
  harness: InstalledHarness,
  sampling: Sampling | undefined,
): ModelCall {
  if (!sampling || !takesSampling(scope.agent, harness)) return call;
  const { maxOutputTokens: limit = Infinity, parallelCalls: _parallelCalls, ...settings } = sampling;
  const optional = Object.keys(settings) as OptionalSetting[];
  return async (request, sink) => {
    const lowest = Math.min(limit, request.options?.maxOutputTokens ?? Infinity);
    const maxOutputTokens = lowest < Infinity ? lowest : undefined;
    const options = { ...request.options, ...sampling, maxOutputTokens, optional };
    const { unsent, ...reply } = await call({ ...request, options }, sink);
    if (unsent) warnOnce(scope, [`The agent's model answered without ${listOf(unsent)}, which it does not take.`]);
    return reply;
  };
}
