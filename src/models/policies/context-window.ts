import { REPLY_TRUNCATED } from "../../domain/events.ts";
import type { ModelGateway } from "../../domain/model.ts";
import type { PolicySource } from "../../domain/policy.ts";
import type { Settings } from "../../settings/settings.ts";
import { blockedMessages } from "./blocked-messages.ts";
import { summarization } from "./summarization.ts";

/**
 * What every agent has, whatever it lists. This goes innermost, where the model that will answer is known. Policies
 * outside it may change messages, but not their number or order: the summary counts on both.
 */
export function contextWindowSource(models: ModelGateway, settings: Settings): PolicySource {
  return (scope) => [
    {
      async model(request, sink, next) {
        const reply = await next(request, sink);
        if (reply.truncated)
          scope.warn(
            "The provider ended the model's reply early, at its output limit or by a content filter.",
            REPLY_TRUNCATED,
          );
        return reply;
      },
    },
    blockedMessages(scope),
    summarization({ scope, models, settings }),
  ];
}
