// How Claude is asked to think, and for how long a reply, on Anthropic's API and on Bedrock alike.
import type { Message } from "../../domain/messages.ts";
import type { ProviderRequest } from "../provider.ts";
import { claudeVersion, THINKING_BUDGETS } from "../traits.ts";

const BINDING_BETA = "thinking-binding-controls-2026-08-01";

export interface ClaudeOptions {
  max_tokens: number;
  temperature?: number;
  thinking?: object;
  output_config?: { effort: string };
  /** The beta feature that `thinking` needs. */
  beta?: string;
}

/** Claude's API demands a limit. This one is for where the server does not say what it allows, as on Bedrock. */
function usualOutputLimit(version: number): number {
  if (version >= 4.6) return 128_000;
  if (version >= 4.5) return 64_000;
  return version >= 3.7 ? 16_384 : 4096;
}

/** With a thinking budget, a turn that has begun to call tools must have begun with thinking. */
function turnBeganUnthinking(messages: readonly Message[]): boolean {
  const firstReply = messages[messages.findLastIndex(({ role }) => role === "user") + 1];
  return firstReply?.role === "assistant" && !firstReply.reasoning;
}

export function claudeOptions({ model, messages, options, limits, dialect }: ProviderRequest): ClaudeOptions {
  const named = claudeVersion(model.id) ?? 4;
  // An alias such as `claude-fast` may stand for any version, so it is sent nothing that only the newest take.
  const version = Number.isFinite(named) ? named : options.reasoningEffort ? 4.6 : 4;
  const longest = dialect.outputLimit ?? limits.maxOutputTokens ?? usualOutputLimit(version);
  const max_tokens = options.maxOutputTokens ?? longest;
  const effort = options.reasoningEffort;

  // From 5, Claude thinks unasked.
  if (version >= 5 || (effort && version >= 4.6)) {
    const hasControls = dialect.thinkingControls && version >= 4.7;
    const binds = hasControls && version >= 5;
    const thinking = {
      type: "adaptive",
      // From 4.7 the text of thinking is left out unless it is asked for.
      display: hasControls ? "summarized" : undefined,
      // Thinking is bound to the prompt, tools and history that it followed. By default a change to those is a 400.
      block_binding: binds ? { prefix_mismatch_behavior: "drop_block" } : undefined,
    };
    return { max_tokens, thinking, output_config: effort && { effort }, beta: binds ? BINDING_BETA : undefined };
  }

  // A thinking budget is refused in a request that forces a call.
  const isForced = options.toolChoice === "required" || typeof options.toolChoice === "object";
  if (!effort || isForced || version < 3.7 || turnBeganUnthinking(messages))
    return { max_tokens, temperature: options.temperature };
  const budget_tokens = THINKING_BUDGETS[effort];
  // The budget counts towards the limit, and must be below it.
  const withBudget = Math.min(max_tokens + budget_tokens, Math.max(longest, 2 * budget_tokens));
  return { max_tokens: withBudget, thinking: { type: "enabled", budget_tokens } };
}
