// What is known of model families by their ids. The ids may carry a prefix, as they do on Bedrock and in proxies.
import type { ModelChoice } from "../domain/model.ts";

export const THINKING_BUDGETS = { low: 1024, medium: 4096, high: 16_384 };

export function isGpt5OrLater(id: string): boolean {
  return /(^|[/.])gpt-([5-9]|daybreak)/.test(id);
}

export function isOpenAiReasoner(id: string): boolean {
  return /(^|\/)o\d/.test(id) || isGpt5OrLater(id);
}

/** Such as 4.5 for `claude-sonnet-4-5-20250929`, and 3.7 for `claude-3-7-sonnet`. */
export function claudeVersion(id: string): number | undefined {
  if (!id.includes("claude")) return undefined;
  const [, major, minor = "0"] = /claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?/.exec(id) ?? [];
  return major ? Number(`${major}.${minor}`) : Number.POSITIVE_INFINITY;
}

/** An id with no number, such as `gemini-flash-latest`, names a current model. */
export function isGemini3OrLater(id: string): boolean {
  return /gemini-(?![12]\.)/.test(id);
}

/** Recent models refuse a temperature, or are known to loop at a low one. */
export function takesTemperature(id: string): boolean {
  return !isOpenAiReasoner(id) && (claudeVersion(id) ?? 0) < 4.7 && !isGemini3OrLater(id);
}

/** Whether a model that is held to an output schema can still call tools. */
export function takesOutputBesideTools({ provider, id }: ModelChoice): boolean {
  if (provider === "scripted") return true;
  return isOpenAiReasoner(id) || /(^|\/)gpt-4[o.]/.test(id) || (claudeVersion(id) ?? 0) >= 4.5 || isGemini3OrLater(id);
}
