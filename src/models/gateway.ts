// The one way to a model, for every harness and policy.
import { Agent } from "undici";
import { EngineError } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import type { Settings } from "../settings/settings.ts";
import type { ModelChoice, ModelGateway, ModelRequest } from "./model.ts";
import { prepareMessages, sayable } from "./prepare.ts";
import type { Provider, ProviderRequest } from "./provider.ts";
import { ProviderError } from "./provider-error.ts";
import { createProviders } from "./providers.ts";
import { ReplyBuilder } from "./reply-builder.ts";
import { takesTemperature } from "./traits.ts";

const NO_PROVIDER =
  "Agent has no LLM provider configured and no deployment default (LLM_PROVIDER) is set. Open Admin UI → Custom " +
  "Agents and pick a provider/model for this agent, or set LLM_PROVIDER on the dynamic-agents service.";

function misconfigured(message: string): EngineError {
  return new EngineError(503, message, { code: "model_misconfigured" });
}

function cannotInitialize({ provider, id }: ModelChoice, cause: string): EngineError {
  return misconfigured(`Cannot initialize LLM (provider='${provider}', model=${id ? `'${id}'` : "None"}): ${cause}`);
}

function withoutSecrets(error: ProviderError, { secrets }: Provider): ProviderError {
  let { message } = error;
  for (const secret of secrets) if (secret) message = message.replaceAll(secret, "[redacted]");
  return new ProviderError(error.kind, message, error.retryAfterMs);
}

export function createModelGateway(settings: Settings, log: Log): ModelGateway {
  const idleMs = Math.ceil(settings.HARNESS_ENGINE_MODEL_IDLE_SECONDS * 1000);
  const dispatcher = new Agent({ headersTimeout: idleMs, bodyTimeout: idleMs, keepAliveTimeout: 30_000 });
  const providers = createProviders(settings, dispatcher);

  function providerOf(model: ModelChoice): Provider {
    const provider = providers.get(model.provider);
    if (!provider)
      throw cannotInitialize(model, `Unsupported provider. Use one of: ${[...providers.keys()].join(", ")}`);
    if (provider.missing) throw cannotInitialize(model, `${provider.missing} is not set`);
    return provider;
  }

  function prepare(
    { model, system, messages, tools, options, signal }: ModelRequest,
    provider: Provider,
  ): ProviderRequest {
    const temperature = takesTemperature(model.id) ? (options?.temperature ?? provider.temperature) : undefined;
    return {
      model,
      system: sayable(system),
      messages: prepareMessages(messages, model),
      tools,
      options: { ...options, temperature },
      signal,
    };
  }

  return {
    resolve(choice) {
      const name = (choice.provider.trim() || settings.LLM_PROVIDER)?.toLowerCase().replaceAll("_", "-");
      if (!name) throw misconfigured(NO_PROVIDER);
      const model = { provider: name, id: choice.id.trim() };
      const { defaultModel = "" } = providerOf(model);
      model.id ||= defaultModel;
      if (!model.id) throw cannotInitialize(model, "The agent names no model, and this provider has no default set");
      return model;
    },

    async call(request, sink) {
      const provider = providerOf(request.model);
      const reply = new ReplyBuilder(request, sink, settings.HARNESS_ENGINE_MAX_REPLY_CHARACTERS);
      try {
        await provider.stream(prepare(request, provider), reply);
        return reply.build();
      } catch (error) {
        request.signal.throwIfAborted();
        if (!(error instanceof ProviderError)) throw error;
        const failure = withoutSecrets(error, provider);
        log.warn({ model: request.model, kind: failure.kind, reason: failure.message }, "A model call failed");
        throw failure;
      }
    },

    close: () => dispatcher.destroy(),
  };
}
