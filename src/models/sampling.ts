// Which of a client's settings a model can be sent. A call goes on without the others, and its reply names them.
import type { ModelRequest, OptionalSetting } from "../domain/model.ts";
import type { Dialect } from "./dialect.ts";
import type { ProviderError } from "./provider-error.ts";
import { isOpenAiReasoner } from "./traits.ts";

const PENALTIES = ["frequencyPenalty", "presencePenalty"] as const;

/** The settings that the model's API, or the model itself, is known not to take. */
function lackedBy({ model, options = {} }: ModelRequest, dialect: Dialect): OptionalSetting[] {
  const isClaudeOrBedrock = model.provider === "anthropic-claude" || model.provider === "aws-bedrock";
  const isThinkingClaude = isClaudeOrBedrock && options.reasoningEffort !== undefined;
  const lacked: OptionalSetting[] = [];
  if (!dialect.temperature || isThinkingClaude) lacked.push("temperature", "topP", ...PENALTIES);
  if (isClaudeOrBedrock || dialect.responses) lacked.push("seed", ...PENALTIES);
  if (dialect.responses || isOpenAiReasoner(model.id)) lacked.push("stop");
  return lacked;
}

export function unsendable(request: ModelRequest, dialect: Dialect): OptionalSetting[] {
  const { optional } = request.options ?? {};
  return optional ? lackedBy(request, dialect).filter((name) => optional.includes(name)) : [];
}

/** In order. Claude refuses `top_p` beside a temperature in words that name both. */
const REFUSALS: [OptionalSetting, RegExp][] = [
  ["topP", /top_?p\b/i],
  ["temperature", /temperature/i],
  ["stop", /\bstop(\b|.?sequence)/i],
  ["seed", /\bseed\b/i],
  ["frequencyPenalty", /(?<!presence.?)penalty/i],
  ["presencePenalty", /(?<!frequency.?)penalty/i],
  ["reasoningEffort", /reasoning.effort|thinking.(level|budget|is not)|support thinking/i],
];

/**
 * The setting among `sent` that a refusal names. It is left out of this call alone, and is no correction of the dialect:
 * the fault may be in one client's value, which must not change what other users' calls send.
 */
export function refusedSetting(
  { kind, message }: ProviderError,
  sent: readonly OptionalSetting[],
): OptionalSetting | undefined {
  if (kind !== "invalid_request") return undefined;
  return REFUSALS.find(([name, words]) => sent.includes(name) && words.test(message))?.[0];
}
