// A result that would crowd the model's context, or not fit a stored document, goes to a file.

import type { ByteBudget } from "../../common/byte-budget.ts";
import { EngineError } from "../../common/errors.ts";
import type { Log } from "../../common/log.ts";
import { giveWay } from "../../common/pace.ts";
import type { ToolResult } from "../../domain/messages.ts";
import type { Policy } from "../../domain/policy.ts";
import type { CallContext } from "../../domain/tool.ts";
import { copyOf, readingAdvice } from "./file-tool.ts";
import { LARGE_RESULTS, type WorkspaceOf } from "./workspace.ts";

/** About 20,000 tokens. */
const MAX_RESULT_CHARACTERS = 80_000;
/** From each end of the result. */
const PREVIEW_CHARACTERS = 1000;
/** For an agent with no tool that reads the file: as much as leaves room for the notice. */
const LONG_PREVIEW_CHARACTERS = MAX_RESULT_CHARACTERS / 2 - 1000;
const ASK_FOR_LESS = "Ask for less at a time.";

/** Gives a small result as it is. It never rejects, as the call has run and its outcome is known. */
export type Shrink = (result: ToolResult, context: CallContext) => Promise<ToolResult>;

export function createShrink(workspaceOf: WorkspaceOf, log: Log): Shrink {
  /** Resolves to a sentence that says where the text is, or why it is nowhere. */
  async function save(text: string, { scope, callId }: CallContext): Promise<{ isSaved: boolean; outcome: string }> {
    const path = LARGE_RESULTS + encodeURIComponent(callId.toWellFormed()).replaceAll(".", "%2E");
    // Parsing a result this large has just blocked the event loop, so other work goes first.
    await giveWay();
    try {
      await workspaceOf(scope).overwrite(path, text);
      return { isSaved: true, outcome: `It is saved in ${path}.` };
    } catch (error) {
      if (error instanceof EngineError) return { isSaved: false, outcome: `It could not be saved: ${error.message}.` };
      log.warn({ err: error, run: scope.runId }, "A large tool result could not be saved");
      return { isSaved: false, outcome: "It could not be saved." };
    }
  }

  return async (result, context) => {
    const { text } = result;
    if (text.length <= MAX_RESULT_CHARACTERS) return result;
    const { isSaved, outcome } = await save(text, context);
    const advice = readingAdvice(context.scope.agent);
    if (!advice) {
      const why = `A tool's result has ${text.length} characters, and this agent has no tool to read files with`;
      context.scope.warn(`${why}, so the model sees only its beginning and its end. ${outcome}`);
    }
    const prefix = text.startsWith("ERROR: ") ? "ERROR: " : "";
    const next = advice ? `${outcome} ${isSaved ? advice : ASK_FOR_LESS}` : ASK_FOR_LESS;
    const notice = `${prefix}This result is too large to show (${text.length} characters). ${next}`;
    const shown = advice ? PREVIEW_CHARACTERS : LONG_PREVIEW_CHARACTERS;
    const preview = `${text.slice(0, shown)}\n[…]\n${text.slice(-shown)}`;
    return { ...result, text: copyOf(`${notice} It begins and ends:\n\n${preview}`) };
  };
}

/** Gives each call a hold on the budget, which it keeps until its result is small. */
export function largeResultPolicy(shrink: Shrink, budget: ByteBudget): Policy {
  return {
    async tool(invocation, next) {
      const context = { ...invocation.context, hold: budget.hold(invocation.context.scope.caller.subject) };
      try {
        return await shrink(await next({ ...invocation, context }), context);
      } finally {
        context.hold.release();
      }
    },
  };
}
