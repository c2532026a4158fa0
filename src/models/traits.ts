// What is known of model families by their ids. The ids may carry a prefix, as they do on Bedrock and in proxies.
import type { Settings } from "../settings/settings.ts";
import type { ModelOptions } from "./model.ts";

export const THINKING_BUDGETS = { low: 1024, medium: 4096, high: 16_384 };

export type Capabilities = NonNullable<Settings["MODEL_CAPABILITIES_JSON"]>[string];

/** Input tokens, by the first pattern that fits. */
const CONTEXT_WINDOWS: [RegExp, number][] = [
  [/gpt-4\.1|gemini/, 1_000_000],
  [/gpt-[5-9](?!.*chat)/, 272_000],
  [/gpt-|llama|qwen|mistral|deepseek|nova-micro/, 128_000],
];
const USUAL_CONTEXT_WINDOW = 200_000;

/** What the operator has said of a model, under its id or the longest prefix of it. */
export function capabilitiesOf({ MODEL_CAPABILITIES_JSON: table }: Settings, id: string): Capabilities {
  if (!table) return {};
  const prefixes = Object.keys(table).filter((prefix) => id.startsWith(prefix));
  return table[prefixes.sort((a, b) => b.length - a.length)[0] ?? ""] ?? {};
}

export function contextWindow(settings: Settings, id: string): number {
  const given = capabilitiesOf(settings, id).context_window;
  return given ?? CONTEXT_WINDOWS.find(([family]) => family.test(id))?.[1] ?? USUAL_CONTEXT_WINDOW;
}

export function isOpenAiReasoner(id: string): boolean {
  return /(^|\/)(o\d|gpt-[5-9])/.test(id);
}

/** Such as 4.5 for `claude-sonnet-4-5-20250929`, and 3.7 for `claude-3-7-sonnet`. */
export function claudeVersion(id: string): number | undefined {
  if (!id.includes("claude")) return undefined;
  const [, major, minor = "0"] = /claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?/.exec(id) ?? [];
  return major ? Number(`${major}.${minor}`) : Number.POSITIVE_INFINITY;
}

export function isGemini3OrLater(id: string): boolean {
  return /gemini-([3-9]|.*latest)/.test(id);
}

/** Recent models refuse a temperature, or are known to loop at a low one. */
export function takesTemperature(id: string): boolean {
  return !isOpenAiReasoner(id) && (claudeVersion(id) ?? 0) < 4.7 && !isGemini3OrLater(id);
}

export interface ClaudeOutputOptions {
  max_tokens: number;
  temperature?: number;
  thinking?: { type: "adaptive" } | { type: "enabled"; budget_tokens: number };
  output_config?: { effort: string };
}

/** Claude needs a limit on its output, and takes no temperature while it thinks. */
export function claudeOutputOptions(id: string, options: ModelOptions): ClaudeOutputOptions {
  const version = claudeVersion(id) ?? 4;
  const limit = options.maxOutputTokens ?? (version < 3.5 ? 4096 : version < 3.7 ? 8192 : 16_384);
  const effort = options.reasoningEffort;
  if (!effort || version < 3.7) return { max_tokens: limit, temperature: options.temperature };
  if (version >= 4.6) return { max_tokens: limit, thinking: { type: "adaptive" }, output_config: { effort } };
  const budget = THINKING_BUDGETS[effort];
  return { max_tokens: limit + budget, thinking: { type: "enabled", budget_tokens: budget } };
}
