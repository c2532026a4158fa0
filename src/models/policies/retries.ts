import { z } from "zod";
import { RunFailure } from "../../domain/policy.ts";
import { Attempts, backoffMs, pause, withRetries } from "../attempts.ts";
import { ProviderError } from "../provider-error.ts";
import { amount, answerWith, count, defineMiddleware } from "./middleware.ts";

const onFailure = z.enum(["continue", "return_message", "raise", "error", "end"]);
const failsRun = (choice: z.output<typeof onFailure>): boolean => choice === "error" || choice === "raise";

export const modelRetry = defineMiddleware({
  key: "model_retry",
  label: "Model Retry",
  description: "Retries failed LLM calls with exponential backoff",
  enabledByDefault: true,
  params: z.object({
    max_retries: count.default(5),
    backoff_factor: amount.default(2),
    on_failure: onFailure.default("error"),
  }),
  create: ({ max_retries: retries, backoff_factor: factor, on_failure }, { scope, settings }) => ({
    async model(request, sink, next) {
      const attempts = new Attempts(sink, next);
      const firstSeconds = settings.HARNESS_ENGINE_MODEL_RETRY_SECONDS;
      try {
        return await withRetries(attempts, request, { retries, factor, firstSeconds }, (retry, { setback }) =>
          scope.retrying(retry, setback),
        );
      } catch (error) {
        if (failsRun(on_failure) || !(error instanceof ProviderError)) throw error;
        scope.warn(error.explanation, "provider_error");
        return answerWith("The model call failed. Please try again.", request, sink, attempts.sent);
      }
    },
  }),
});

const ENDED_NOTE = "tool_retry";

/** The last turn that a tool's failure ended. It is stored, since the turn may pause or move before it ends. */
interface Ended {
  turnId: string;
  notice: string;
}

export const toolRetry = defineMiddleware({
  key: "tool_retry",
  label: "Tool Retry",
  description: "Retries failed tool calls with exponential backoff",
  enabledByDefault: true,
  params: z.object({
    max_retries: count.default(3),
    backoff_factor: amount.default(2),
    initial_delay: amount.default(2),
    on_failure: onFailure.default("continue"),
  }),
  create({ max_retries: retries, backoff_factor: factor, initial_delay: firstSeconds, on_failure }, { scope }) {
    return {
      // A result is an answer, even an error. Only a rejection, which leaves the outcome unknown, is a failure.
      async tool(invocation, next) {
        const { tool, context } = invocation;
        for (let retriesMade = 0; ; retriesMade++) {
          try {
            return await next(invocation);
          } catch (error) {
            if (context.signal.aborted || error instanceof RunFailure) throw error;
            if (!tool.repeatable || retriesMade >= retries) {
              const notice = `The tool '${tool.name}' failed, and its outcome is unknown.`;
              if (on_failure === "end") scope.notes.set(ENDED_NOTE, { turnId: scope.turnId, notice } satisfies Ended);
              throw failsRun(on_failure) ? new RunFailure("tool_failed", notice, { cause: error }) : error;
            }
            await pause(backoffMs({ retries, factor, firstSeconds }, retriesMade), context.signal);
          }
        }
      },
      endTurn() {
        const ended = scope.notes.get(ENDED_NOTE) as Ended | undefined;
        return ended?.turnId === scope.turnId ? ended.notice : undefined;
      },
    };
  },
});

export const modelFallback = defineMiddleware({
  key: "model_fallback",
  label: "Model Fallback",
  description: "Falls back to an alternative model when primary fails",
  takesModel: true,
  params: z.object({}),
  create({ model_id: id, model_provider: provider }, { models }) {
    if (!id || !provider) return {};
    return {
      async model(request, sink, next) {
        const attempts = new Attempts(sink, next);
        try {
          return await attempts.make(request);
        } catch (error) {
          attempts.recoverable(error);
          return attempts.make({ ...request, model: models.resolve({ provider, id }) });
        }
      },
    };
  },
});
