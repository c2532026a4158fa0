// The one way to a model, for every harness and policy.

import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import { abortable } from "../common/abortable.ts";
import { EngineError } from "../common/errors.ts";
import { digest } from "../common/hash.ts";
import type { Log } from "../common/log.ts";
import { formsOf, removeAll } from "../common/redact.ts";
import type { Attachment, SignedReasoning } from "../domain/messages.ts";
import {
  type DeltaSink,
  type ModelChoice,
  type ModelGateway,
  type ModelLimits,
  type ModelReply,
  type ModelRequest,
  modelKey,
  type OptionalSetting,
  providerId,
} from "../domain/model.ts";
import { createDispatcher } from "../network/outbound.ts";
import type { Settings } from "../settings/settings.ts";
import { corrections, type Dialect, guessDialect, refusesReasoning } from "./dialect.ts";
import { modelAccepts, providerReads } from "./files.ts";
import { withIdleLimit } from "./idle-limit.ts";
import { describedModel, limitFinder } from "./limits/limits.ts";
import { outputToSend } from "./output.ts";
import { beginningWithUser, prepareMessages, sayable } from "./prepare.ts";
import { priceFinder } from "./prices.ts";
import type { Provider, ProviderRequest } from "./provider.ts";
import { ProviderError } from "./provider-error.ts";
import { createProviders } from "./providers/providers.ts";
import { ReplyBuilder } from "./reply-builder.ts";
import { refusedSetting, unsendable } from "./sampling.ts";
import { wireToolName } from "./wire-names.ts";

/** A deployment may be given another model under the same name. */
const DIALECT_KEPT_MS = 60 * 60_000;

/** Existing chat clients expect these exact words. */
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
  const given = secrets.flatMap((secret) => secret || []);
  const message = removeAll(error.message, formsOf(given));
  return new ProviderError(error.kind, message, error.retryAfterMs, error.status).taken(error.wasTaken);
}

/** llama.cpp's Responses API calls a reply complete even if the output limit ended it. */
function markedIfCut(reply: ModelReply, { options }: ProviderRequest): ModelReply {
  const reachedLimit = (reply.usage.output_tokens ?? 0) >= (options.maxOutputTokens ?? Infinity);
  return reachedLimit ? { ...reply, truncated: true } : reply;
}

function without(request: ModelRequest, unsent: readonly OptionalSetting[]): ModelRequest {
  if (unsent.length === 0) return request;
  return {
    ...request,
    options: { ...request.options, ...Object.fromEntries(unsent.map((name) => [name, undefined])) },
  };
}

export function createModelGateway(settings: Settings, log: Log): ModelGateway {
  // A call has an idle limit of its own, which keep-alives do not reset.
  const dispatcher = createDispatcher(settings, { headersTimeout: 0, bodyTimeout: 0, keepAliveTimeout: 30_000 });
  const providers = createProviders(settings, dispatcher);
  /** An entry lives for as long as the provider asked to be left alone. */
  const throttled = new LRUCache<string, true>({ max: 1000 });
  /** The dialects that worked after a correction. */
  const learned = new LRUCache<string, Dialect>({ max: 1000, ttl: DIALECT_KEPT_MS });
  /** For as long as its conversation is in memory, so that each later call need not be refused first. */
  const refusedReasoning = new WeakSet<SignedReasoning>();
  /** The schemas, by model, that a provider refused. Their callers check the reply themselves. */
  const refusedOutputs = new LRUCache<string, true>({ max: 1000, ttl: DIALECT_KEPT_MS });
  const findLimits = limitFinder(settings);
  const findPrice = priceFinder(settings);
  const outputKey = ({ model, tools, options }: ModelRequest): string =>
    options?.output?.isChecked ? digest([modelKey(model), tools.length > 0, options.output]) : "";

  function providerOf(model: ModelChoice): Provider {
    const provider = providers.get(model.provider);
    if (provider && !provider.fault) return provider;
    throw cannotInitialize(
      model,
      provider?.fault ?? `Unsupported provider. Use one of: ${[...providers.keys()].join(", ")}`,
    );
  }

  function prepare(request: ModelRequest, provider: Provider, limits: ModelLimits, dialect: Dialect): ProviderRequest {
    const { model, options = {} } = request;
    const { toolChoice, topP, stop, seed, frequencyPenalty, presencePenalty } = options;
    // `top_p` does nothing at the default temperature of zero, and Claude refuses the two together.
    const usualTemperature = topP === undefined ? provider.temperature : undefined;
    const described = describedModel(settings, model.id);
    const reads = (file: Attachment): boolean => providerReads(provider.files, file) && modelAccepts(described, file);
    const takes = (reasoning: SignedReasoning): boolean =>
      reasoning.provider === model.provider && !refusedReasoning.has(reasoning);
    const system = sayable(request.system);
    const messages = prepareMessages(request.messages, takes, reads);
    if (system && !dialect.systemRole) messages.unshift({ role: "user", text: system });
    const longestReply = options.maxOutputTokens ?? described.max_output_tokens;
    return {
      model,
      system: dialect.systemRole ? system : "",
      messages: beginningWithUser(messages),
      tools: request.tools,
      options: {
        temperature: dialect.temperature ? (options.temperature ?? usualTemperature) : undefined,
        topP,
        stop,
        seed,
        frequencyPenalty,
        presencePenalty,
        maxOutputTokens: longestReply && Math.min(longestReply, dialect.outputLimit ?? longestReply),
        reasoningEffort: options.reasoningEffort,
        output: refusedOutputs.has(outputKey(request)) ? undefined : outputToSend(request),
        ...(request.tools.length > 0 && {
          toolChoice: typeof toolChoice === "object" ? { name: wireToolName(toolChoice.name) } : toolChoice,
          parallelCalls: options.parallelCalls,
        }),
      },
      limits,
      dialect,
      signal: request.signal,
    };
  }

  /** Stops sending the reasoning that `request` has. False if it has none. */
  function dropReasoning({ messages }: ProviderRequest): boolean {
    const sent = messages.flatMap((message) => (message.role === "assistant" && message.reasoning) || []);
    for (const reasoning of sent) refusedReasoning.add(reasoning);
    return sent.length > 0;
  }

  /** Sends `request`, and again in another form for as long as a refusal says what to change. */
  async function negotiate(request: ModelRequest, provider: Provider, sink: DeltaSink): Promise<ModelReply> {
    const { model, signal } = request;
    const idleMs = (provider.idleSeconds ?? settings.HARNESS_ENGINE_MODEL_IDLE_SECONDS) * 1000;
    const limits = await abortable(findLimits(model, provider), signal);
    let dialect = learned.get(modelKey(model)) ?? { ...guessDialect(model), ...provider.dialect };
    const refused: Dialect[] = [];
    const refusedSettings: OptionalSetting[] = [];
    for (;;) {
      const unsent = [...new Set([...refusedSettings, ...unsendable(request, dialect)])];
      const prepared = prepare(without(request, unsent), provider, limits, dialect);
      const reply = new ReplyBuilder(request, sink, settings.HARNESS_ENGINE_MAX_REPLY_CHARACTERS);
      try {
        await withIdleLimit(reply, idleMs, signal, (limited) =>
          provider.stream({ ...prepared, signal: limited }, reply),
        );
        if (refused.length > 0) learned.set(modelKey(model), dialect);
        const built = markedIfCut(reply.build(), prepared);
        return unsent.length > 0 ? { ...built, unsent } : built;
      } catch (error) {
        if (!(error instanceof ProviderError) || !reply.isEmpty) throw error;
        if (refusesReasoning(error) && dropReasoning(prepared)) continue;
        const setting = refusedSetting(
          error,
          request.options?.optional?.filter((name) => !unsent.includes(name)) ?? [],
        );
        if (setting) {
          refusedSettings.push(setting);
          continue;
        }
        refused.push(dialect);
        const next = corrections(dialect, error)
          .map((corrected) => ({ ...corrected, ...provider.dialect }))
          .find((corrected) => !refused.some((tried) => isDeepStrictEqual(tried, corrected)));
        // Providers word their limits on schemas in too many ways to list, so any other refusal is tried without it.
        const mayBeOutput = error.kind === "invalid_request" && prepared.options.output && outputKey(request);
        if (next) dialect = next;
        else if (mayBeOutput) refusedOutputs.set(mayBeOutput, true);
        else {
          refusedOutputs.delete(outputKey(request));
          throw error;
        }
      }
    }
  }

  async function call(request: ModelRequest, sink: DeltaSink): Promise<ModelReply> {
    const { model, signal } = request;
    const provider = providerOf(model);
    try {
      return await negotiate(request, provider, sink);
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof ProviderError)) throw error;
      const failure = Object.assign(withoutSecrets(error, provider), { model });
      if (failure.retryAfterMs) throttled.set(modelKey(model), true, { ttl: Math.ceil(failure.retryAfterMs) });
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
    limitsOf: (model) => findLimits(model, providerOf(model)),
    priceOf: (model) => findPrice(model, providers.get(model.provider)?.listing),
    readsFile: (model, file) => providerReads(providerOf(model).files, file),
    throttledSeconds: (model) => Math.max(0, Math.ceil(throttled.getRemainingTTL(modelKey(model)) / 1000)),
    close: () => dispatcher.destroy(),
  };
}
