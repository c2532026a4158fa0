// What a client may add to a turn besides its message: tools of its own, and settings of the model.
import { EngineError } from "../common/errors.ts";
import { type Agent, OVERRIDABLE } from "../domain/agent.ts";
import type { ModelRequest } from "../domain/model.ts";
import type { Scope } from "../domain/scope.ts";
import type { Tool } from "../domain/tool.ts";
import type { TurnOptions } from "../domain/turn.ts";
import { isSupplied } from "../harnesses/capabilities.ts";
import type { InstalledHarness } from "../harnesses/installed.ts";
import { warnOnce } from "./run-scope.ts";

/** An option that would have no effect is refused, since the client would take the answer for one that obeys it. */
export function requireHonoured(agent: Agent, harness: InstalledHarness, { clientTools, sampling }: TurnOptions): void {
  const profile = agent.harness.profile_id;
  if (clientTools?.length && !(agent.client_tools && harness.takesTools(profile))) {
    const why = agent.client_tools ? "Its harness calls no tools" : "Set `client_tools: true` on it, or send none";
    throw new EngineError(400, `This agent takes no tools from a client. ${why}.`, { code: "client_tools_refused" });
  }
  const writesItsRequests = !harness.hostsProgram && isSupplied(harness.capabilitiesOf(profile)["middleware.portable"]);
  if (sampling && !(writesItsRequests && (agent.overridable ?? OVERRIDABLE).includes("model"))) {
    const message =
      "This agent takes no model settings from a request. Leave out the temperature, the output limit, the reasoning effort and `parallel_tool_calls`.";
    throw new EngineError(400, message, { code: "sampling_refused" });
  }
}

/** A client may lower the agent's output limit, and never raise it. */
export function withSampling(request: ModelRequest, sampling: TurnOptions["sampling"]): ModelRequest {
  if (!sampling) return request;
  const limits = [request.options?.maxOutputTokens, sampling.maxOutputTokens].filter((limit) => limit !== undefined);
  const maxOutputTokens = limits.length > 0 ? Math.min(...limits) : undefined;
  return { ...request, options: { ...request.options, ...sampling, maxOutputTokens } };
}

export function warnOfHiddenTools(scope: Scope, tools: ReadonlyMap<string, Tool>): void {
  const hidden = (scope.clientTools ?? []).filter(({ name }) => tools.has(name) && tools.get(name)?.kind !== "client");
  warnOnce(
    scope,
    hidden.map(({ name }) => `The client's tool ${name} is left out, because the agent has its own of that name.`),
  );
}
