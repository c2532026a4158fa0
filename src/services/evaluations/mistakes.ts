// Finds the names in cases that fit no tool. A misspelt `no_calls` would pass for ever.

import type { Access } from "../../access/access.ts";
import { closest } from "../../common/closest.ts";
import type { Agent } from "../../domain/agent.ts";
import type { Caller } from "../../domain/caller.ts";
import { type Case, expectedCalls } from "../../domain/cases.ts";
import { isHosted } from "../../domain/coding.ts";
import { prefixed } from "../../domain/tool-names.ts";
import { HTTP_REQUEST } from "../../runtime/programs/http-request.ts";
import { type AgentReader, agentIfAny } from "../../store/agent-reader.ts";
import { BUILTIN_CATALOG } from "../../tools/builtin/catalog.ts";
import { UNCATALOGUED_TOOLS } from "../../tools/builtin/standard.ts";
import type { McpSource } from "../../tools/mcp/source.ts";

export interface MistakeParts {
  agents: AgentReader;
  access: Pick<Access, "allows">;
  mcp: Pick<McpSource, "toolNames">;
}

/** `path` leads to the field in the request. */
export interface RequestMistake {
  path: (string | number)[];
  message: string;
}

interface Known {
  names: string[];
  /** Of the servers that could not be asked. */
  prefixes: string[];
  /** A program has tools that the engine knows nothing of. A case can expect their calls, but not answer them. */
  hasOwnTools: boolean;
}

async function knownTools(
  { agents, access, mcp }: MistakeParts,
  caller: Caller,
  variants: readonly Agent[],
): Promise<Known> {
  const ids = new Set(variants.flatMap(({ subagents }) => subagents.map(({ agent_id }) => agent_id)));
  const named = (await Promise.all([...ids].map((id) => agentIfAny(agents, id)))).filter((one) => one !== undefined);
  const mayUse = await access.allows(caller, "use", "agent", named);
  const all = [...variants, ...named.filter((_, at) => mayUse[at])];
  const servers = new Map(
    all.flatMap(({ _id, allowed_tools }) =>
      Object.keys(allowed_tools)
        .filter((id) => allowed_tools[id])
        .map((id) => [id, _id]),
    ),
  );
  const known: Known = {
    names: [...BUILTIN_CATALOG.map(({ id }) => id), ...UNCATALOGUED_TOOLS, HTTP_REQUEST],
    prefixes: [],
    hasOwnTools: all.some(isHosted),
  };
  const listings = [...servers].map(async ([id, agentId]) => {
    const listed = await mcp.toolNames(id, caller, agentId);
    if (listed) known.names.push(...[...listed].map((name) => prefixed(id, name)));
    else known.prefixes.push(prefixed(id, ""));
  });
  await Promise.all(listings);
  return known;
}

const isKnown = ({ names, prefixes }: Known, name: string): boolean =>
  names.includes(name) || prefixes.some((prefix) => name.startsWith(prefix));

/** Gives the test of whether a case for `agent` may answer a tool. */
export async function answerableTools(
  parts: MistakeParts,
  caller: Caller,
  agent: Agent,
): Promise<(name: string) => boolean> {
  const known = await knownTools(parts, caller, [agent]);
  return (name) => isKnown(known, name);
}

/** A name is fine if any of the variants, or any of their subagents, could have that tool. */
export async function misnamedTools(
  parts: MistakeParts,
  caller: Caller,
  variants: readonly Agent[],
  cases: readonly Case[],
): Promise<RequestMistake[]> {
  const known = await knownTools(parts, caller, variants);
  const { names, hasOwnTools } = known;
  const faults = new Map<string, string | undefined>(names.map((name) => [name, undefined]));
  function faultOf(name: string): string | undefined {
    if (faults.has(name) || isKnown(known, name)) return faults.get(name);
    const meant = names.find((one) => one.endsWith(`_${name}`)) ?? closest(name, names);
    faults.set(name, `The agent has no tool '${name}'.${meant ? ` Did you mean ${meant}?` : ""}`);
    return faults.get(name);
  }
  return cases.flatMap(({ tools = {}, live = [], expect }, at) => {
    const expected = (key: "calls" | "no_calls") =>
      expectedCalls(hasOwnTools ? [] : expect?.[key]).map(({ name }, index) => ({
        name,
        path: ["expect", key, index],
      }));
    const wild = [
      ...live.map((name, index) => ({ name, path: ["live", index] })),
      ...expected("calls"),
      ...expected("no_calls"),
    ];
    const uses = [
      ...Object.keys(tools).map((name) => ({ name, path: ["tools", name] })),
      ...wild.filter(({ name }) => name !== "*"),
    ];
    return uses.flatMap(({ name, path }) => {
      const message = faultOf(name);
      return message ? [{ path: ["cases", at, ...path], message }] : [];
    });
  });
}
