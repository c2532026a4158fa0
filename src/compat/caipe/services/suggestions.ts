import { EngineError } from "../../../common/errors.ts";
import type { Log } from "../../../common/log.ts";
import type { Caller } from "../../../domain/caller.ts";
import type { ModelChoice, ModelGateway } from "../../../domain/model.ts";
import { RunFailure } from "../../../domain/policy.ts";
import { Attempts, SILENCE, withRetries } from "../../../models/attempts.ts";
import type { Settings } from "../../../settings/settings.ts";
import type { Spend } from "../../../spend/spend.ts";

export interface SuggestionsParts {
  models: ModelGateway;
  spend: Pick<Spend, "metered">;
  settings: Pick<Settings, "HARNESS_ENGINE_MODEL_RETRY_SECONDS">;
  log: Log;
}

/** One model call with no agent, by which an editor drafts a field. Any caller may ask. */
export class Suggestions {
  constructor(private readonly parts: SuggestionsParts) {}

  async suggest(
    caller: Caller,
    model: ModelChoice,
    system: string,
    text: string,
    signal: AbortSignal,
  ): Promise<string> {
    const { models, spend, settings, log } = this.parts;
    const call = spend.metered({ user: caller, agents: [] }, models.call);
    try {
      const messages = [{ role: "user", text }] as const;
      const request = { model: models.resolve(model), system, messages, tools: [], signal };
      // Nothing is streamed to the client, so even a call that broke off halfway can be retried.
      const attempts = new Attempts(SILENCE, (attempt) => call(attempt, SILENCE));
      const backoff = { retries: 2, factor: 2, firstSeconds: settings.HARNESS_ENGINE_MODEL_RETRY_SECONDS };
      return (await withRetries(attempts, request, backoff)).message.text;
    } catch (error) {
      if (error instanceof RunFailure) throw error;
      if (!signal.aborted) log.error({ err: error }, "A suggestion failed");
      throw new EngineError(500, "Failed to generate suggestion. Please try again.");
    }
  }
}
