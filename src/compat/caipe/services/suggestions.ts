import { EngineError } from "../../../common/errors.ts";
import type { Log } from "../../../common/log.ts";
import type { Caller } from "../../../domain/caller.ts";
import type { ModelChoice, ModelGateway } from "../../../domain/model.ts";
import { RunFailure } from "../../../domain/policy.ts";
import { askOnce } from "../../../models/ask-once.ts";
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
      return (await askOnce(call, { model: models.resolve(model), system, text, signal }, settings)).message.text;
    } catch (error) {
      if (error instanceof RunFailure) throw error;
      if (!signal.aborted) log.error({ err: error }, "A suggestion failed");
      throw new EngineError(500, "Failed to generate suggestion. Please try again.");
    }
  }
}
