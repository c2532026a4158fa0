// How far an agent's built-in tools reach beyond the engine.
import { z } from "zod";
import type { Draft } from "./validation/draft.ts";

type Equipped = Pick<Draft, "builtin_tools">;

const webToolSchema = z.object({
  enabled: z.boolean().nullish(),
  allowed_domains: z.string().nullish(),
  https_only: z.boolean().nullish(),
  allow_non_public_urls: z.boolean().nullish(),
});
const workflowsOf = ({ builtin_tools }: Equipped): unknown[] => [builtin_tools?.workflows ?? []].flat();
const patternsOf = (domains: string | null | undefined): string[] =>
  (domains ?? "*")
    .toLowerCase()
    .split(",")
    .map((pattern) => pattern.trim())
    .filter(Boolean);

function covers(pattern: string, other: string): boolean {
  return pattern === "*" || pattern === other || (pattern.startsWith("*.") && `.${other}`.endsWith(pattern.slice(1)));
}

function widenedSettings(name: string, base: Equipped, agent: Equipped): string[] {
  const [before, after] = [base, agent].map(
    ({ builtin_tools }) => webToolSchema.safeParse(builtin_tools?.[name] ?? {}).data,
  );
  if (after && !after.enabled) return [];
  if (!after || !before?.enabled) return [name];
  const allowed = patternsOf(before.allowed_domains);
  const widened = {
    allowed_domains: !patternsOf(after.allowed_domains).every((one) => allowed.some((pattern) => covers(pattern, one))),
    https_only: after.https_only === false && before.https_only !== false,
    allow_non_public_urls: after.allow_non_public_urls && !before.allow_non_public_urls,
  };
  return Object.entries(widened).flatMap(([setting, isWider]) => (isWider ? [`${name}.${setting}`] : []));
}

/** The settings in `builtin_tools` by which `agent` reaches something that `base` does not. */
export function addedReach(base: Equipped, agent: Equipped): string[] {
  const had = new Set(workflowsOf(base));
  return [
    ...["fetch_url", "curl"].flatMap((name) => widenedSettings(name, base, agent)),
    ...(workflowsOf(agent).every((id) => had.has(id)) ? [] : ["workflows"]),
  ];
}

/** Whether `agent` can call a host on a private network that `base` cannot. */
export function reachesPrivateHosts(base: Equipped, agent: Equipped): boolean {
  const curl = agent.builtin_tools?.curl as { allow_non_public_urls?: unknown } | null | undefined;
  return Boolean(curl?.allow_non_public_urls) && widenedSettings("curl", base, agent).length > 0;
}
