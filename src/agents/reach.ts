// How far an agent's tools reach.

import type { Agent } from "../domain/agent.ts";
import { type BuiltinConfig, builtinsOf } from "../tools/builtin/catalog.ts";
import { hasTool, STANDARD_TOOL_NAMES } from "../tools/builtin/standard.ts";
import { coversDomains } from "../tools/builtin/web/domains.ts";
import type { Draft } from "./validation/draft.ts";

type Equipped = Pick<Draft, "builtin_tools">;
type WebTool = "fetch_url" | "curl";

export const workflowsOf = ({ builtin_tools }: Equipped): unknown[] => [builtin_tools?.workflows ?? []].flat();
const settingsOf = ({ builtin_tools = {} }: Equipped, name: WebTool): BuiltinConfig | undefined =>
  builtinsOf(builtin_tools).enabled.get(name);

function widenedSettings(name: WebTool, base: Equipped, agent: Equipped): string[] {
  const [before, after] = [settingsOf(base, name), settingsOf(agent, name)];
  if (!after) return [];
  if (!before) return [name];
  const widened = {
    allowed_domains: !coversDomains(before.allowed_domains, after.allowed_domains),
    https_only: before.https_only && !after.https_only,
    allow_non_public_urls: after.allow_non_public_urls && !before.allow_non_public_urls,
  };
  return Object.entries(widened).flatMap(([setting, isWider]) => (isWider ? [`${name}.${setting}`] : []));
}

/** The settings in `builtin_tools` by which `agent` reaches something that `base` does not. */
export function addedReach(base: Equipped, agent: Equipped): string[] {
  const had = new Set(workflowsOf(base));
  // `format_file` comes with any `builtin_tools`, so a base that has none has not turned it off.
  const before = { builtin_tools: base.builtin_tools ?? {} };
  return [
    ...STANDARD_TOOL_NAMES.filter((name) => hasTool(agent, name) && !hasTool(before, name)),
    ...widenedSettings("fetch_url", base, agent),
    ...widenedSettings("curl", base, agent),
    ...(workflowsOf(agent).every((id) => had.has(id)) ? [] : ["workflows"]),
  ];
}

/** Whether `agent` can call a host on a private network that `base` cannot. */
export function reachesPrivateHosts(base: Equipped, agent: Equipped): boolean {
  return Boolean(settingsOf(agent, "curl")?.allow_non_public_urls) && widenedSettings("curl", base, agent).length > 0;
}

/** The tools that `after` allows and `before` does not, or `true` if that is all of a server's other tools. */
export function addedTools(
  before: Agent["allowed_tools"][string] | undefined,
  after: boolean | string[],
): string[] | true {
  const isAll = (allowed: typeof before): boolean => allowed === true || (Array.isArray(allowed) && !allowed.length);
  if (!after || isAll(before)) return [];
  const had = new Set(Array.isArray(before) ? before : []);
  return isAll(after) || (after as string[]).filter((name) => !had.has(name));
}
