import { TemplateError } from "../agents/jinja/syntax.ts";
import { plainPrompt, renderPrompt } from "../agents/prompt.ts";
import { RunFailure } from "../domain/policy.ts";
import type { Scope } from "../domain/scope.ts";
import type { ToolSet } from "../domain/tool.ts";

const CONTEXT_TAG = "client-system-context";
const CONTEXT_TAGS = new RegExp(`<(?=\\s*/?\\s*${CONTEXT_TAG})`, "gi");

export function ownPrompt({ agent, parent, caller, clientContext }: Scope): string {
  try {
    return parent ? plainPrompt(agent) : renderPrompt(agent, caller.profile, clientContext);
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    throw new RunFailure("prompt_template_invalid", `system_prompt: ${error.message}`);
  }
}

/**
 * The agent's prompt, what its tools add, what its answer must be, and last the request's context, which cannot close
 * its own wrapper.
 */
export function systemPrompt(
  own: string,
  toolSets: readonly ToolSet[],
  context: string | undefined,
  output?: string,
): string {
  const unavailable = toolSets.flatMap((set) => set.unavailable ?? []).map((line) => `- ${line}`);
  const sections = [
    own,
    ...toolSets.map((set) => set.guidance),
    unavailable.length > 0 && `## Warning: Unavailable Resources\n\n${unavailable.join("\n")}`,
    output,
    context && `<${CONTEXT_TAG}>\n${context.replace(CONTEXT_TAGS, "&lt;")}\n</${CONTEXT_TAG}>`,
  ];
  return sections.filter(Boolean).join("\n\n");
}
