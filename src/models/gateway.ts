// The one way to a model, for every harness and policy.
import { LRUCache } from "lru-cache";
import { Agent, type Dispatcher, EnvHttpProxyAgent } from "undici";
import { withOwnAuthorities } from "../common/authorities.ts";
import { EngineError } from "../common/errors.ts";
import type { Log } from "../common/log.ts";
import type { Attachment } from "../conversations/messages.ts";
import type { Settings } from "../settings/settings.ts";
import { modelAccepts, providerReads } from "./files.ts";
import type { DeltaSink, ModelChoice, ModelGateway, ModelReply, ModelRequest } from "./model.ts";
import { providerId } from "./model.ts";
import { prepareMessages, sayable } from "./prepare.ts";
import type { Provider, ProviderRequest } from "./provider.ts";
import { ProviderError } from "./provider-error.ts";
import { createProviders } from "./providers/providers.ts";
import { ReplyBuilder } from "./reply-builder.ts";
import { capabilitiesOf, takesTemperature } from "./traits.ts";

/** Word for word what CAIPE's chat clients are given. */
export const NO_PROVIDER =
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

function refusesTemperature({ kind, message }: ProviderError): boolean {
  return kind === "invalid_request" && /temperature/i.test(message);
}

function createDispatcher(settings: Settings): Dispatcher {
  const { HARNESS_ENGINE_MODEL_IDLE_SECONDS: idle, HTTPS_PROXY, NO_PROXY } = settings;
  const tls = withOwnAuthorities(settings);
  const idleMs = Math.ceil(idle * 1000);
  const options = { headersTimeout: idleMs, bodyTimeout: idleMs, keepAliveTimeout: 30_000, connect: tls };
  if (!HTTPS_PROXY) return new Agent(options);
  const proxy = { httpProxy: "", httpsProxy: HTTPS_PROXY, noProxy: NO_PROXY ?? "", requestTls: tls, proxyTls: tls };
  return new EnvHttpProxyAgent({ ...options, ...proxy });
}

export function createModelGateway(settings: Settings, log: Log): ModelGateway {
  const dispatcher = createDispatcher(settings);
  const providers = createProviders(settings, dispatcher);
  /** An entry lives for as long as the provider asked to be left alone. */
  const throttled = new LRUCache<string, true>({ max: 1000 });
  /** Models that refused a temperature, though nothing in their id said so: an Azure deployment can have any name. */
  const fixedTemperature = new LRUCache<string, true>({ max: 1000 });
  const keyOf = ({ provider, id }: ModelChoice): string => `${provider} ${id}`;

  function providerOf(model: ModelChoice): Provider {
    const provider = providers.get(model.provider);
    if (provider && !provider.fault) return provider;
    throw cannotInitialize(
      model,
      provider?.fault ?? `Unsupported provider. Use one of: ${[...providers.keys()].join(", ")}`,
    );
  }

  function prepare(request: ModelRequest, provider: Provider): ProviderRequest {
    const { model, options = {} } = request;
    const capabilities = capabilitiesOf(settings, model.id);
    const reads = (file: Attachment): boolean =>
      providerReads(provider.files, file) && modelAccepts(capabilities, file);
    return {
      model,
      system: sayable(request.system),
      messages: prepareMessages(request.messages, model.provider, reads),
      tools: request.tools,
      options: {
        temperature:
          takesTemperature(model.id) && !fixedTemperature.has(keyOf(model))
            ? (options.temperature ?? provider.temperature)
            : undefined,
        maxOutputTokens: options.maxOutputTokens ?? capabilities.max_output_tokens,
        reasoningEffort: options.reasoningEffort,
      },
      signal: request.signal,
    };
  }

  async function call(request: ModelRequest, sink: DeltaSink): Promise<ModelReply> {
    const { model, signal } = request;
    const provider = providerOf(model);
    const prepared = prepare(request, provider);
    const reply = new ReplyBuilder(request, sink, settings.HARNESS_ENGINE_MAX_REPLY_CHARACTERS);
    try {
      await provider.stream(prepared, reply);
      return reply.build();
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof ProviderError)) throw error;
      if (prepared.options.temperature !== undefined && reply.isEmpty && refusesTemperature(error)) {
        fixedTemperature.set(keyOf(model), true);
        return call(request, sink);
      }
      const failure = withoutSecrets(error, provider);
      if (failure.retryAfterMs) throttled.set(keyOf(model), true, { ttl: Math.ceil(failure.retryAfterMs) });
      log.warn({ model, kind: failure.kind, reason: failure.message }, "A model call failed");
      throw failure;
    }
  }

  return {
    providers: [...providers.keys()],

    resolve(choice) {
      const name = providerId(choice.provider) || providerId(settings.LLM_PROVIDER ?? "");
      if (!name) throw misconfigured(NO_PROVIDER);
      const model = { provider: name, id: choice.id.trim() };
      const { defaultModel = "" } = providerOf(model);
      model.id ||= defaultModel;
      if (!model.id) throw cannotInitialize(model, "The agent names no model, and this provider has no default set");
      return model;
    },

    call,
    readsFile: (model, file) => providerReads(providerOf(model).files, file),
    throttledSeconds: (model) => Math.max(0, Math.ceil(throttled.getRemainingTTL(keyOf(model)) / 1000)),
    close: () => dispatcher.destroy(),
  };
}
