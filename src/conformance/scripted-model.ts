import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { JsonObject } from "../domain/messages.ts";
import type { ModelCall, ModelRequest } from "../domain/model.ts";
import { ProviderError } from "../models/provider-error.ts";
import { ReplyBuilder } from "../models/reply-builder.ts";
import type { WireCall } from "./manners.ts";

export const USAGE = { input_tokens: 11, output_tokens: 7, cached_input_tokens: 0 };

export interface Reply {
  text?: string[];
  reasoning?: string;
  /** Arguments given as a string are sent as they are. */
  calls?: [name: string, args?: JsonObject | string][];
  /** Calls of a coding harness's own tools. */
  ownCalls?: WireCall[];
  /** Waits after the first piece of text until this resolves, or the call is aborted. */
  hold?: Promise<unknown>;
  /** The provider refuses the call with this message. */
  error?: string;
  /** It also answers the calls after it, until more is scripted. */
  repeats?: boolean;
}

/** What the model will say to one agent, and what that agent has asked it. */
export interface Script {
  replies: Reply[];
  requests: ModelRequest[];
  last?: Reply;
}

/** The kit's model. It knows an agent by its system prompt, and fails any call that nobody scripted. */
export class ScriptedModel {
  /** Why it failed each call that it was not told to fail. */
  readonly faults: string[] = [];
  readonly #scripts: { fits(system: string): boolean; script: Script }[] = [];

  /** A later script comes first. `unless` tells a program's own subagent from its parent, which quotes its task. */
  scriptFor(systemPrompt: string, unless?: string): Script {
    const script = { replies: [], requests: [] };
    const fits = (system: string): boolean => system.includes(systemPrompt) && !(unless && system.includes(unless));
    this.#scripts.unshift({ fits, script });
    return script;
  }

  /** Takes the reply that is due. Throws if the provider is to refuse the request. */
  next(request: ModelRequest): Reply {
    const script = this.#scripts.find(({ fits }) => fits(request.system))?.script;
    script?.requests.push({ ...request, messages: [...request.messages] });
    const reply = script?.replies.shift() ?? (script?.last?.repeats ? script.last : undefined);
    if (script) script.last = reply;
    if (!reply) {
      this.faults.push(script ? "The model was called once too often" : "A model call lacks the agent's system prompt");
      throw new ProviderError("invalid_request", "No reply was scripted");
    }
    if (reply.error) throw new ProviderError("invalid_request", reply.error);
    return reply;
  }

  async write(
    { text: [first = "", ...rest] = [], hold }: Reply,
    signal: AbortSignal,
    say: (text: string) => void,
  ): Promise<void> {
    say(first);
    if (hold) await Promise.race([hold, once(signal, "abort")]);
    signal.throwIfAborted();
    for (const piece of rest) say(piece);
  }

  readonly call: ModelCall = async (request, sink) => {
    const reply = this.next(request);
    const built = new ReplyBuilder(request, sink, Number.POSITIVE_INFINITY);
    built.reasoning(reply.reasoning ?? "");
    await this.write(reply, request.signal, (text) => built.text(text));
    for (const [name, args = {}] of reply.calls ?? []) {
      built.callArguments(built.openCall(randomUUID(), name), typeof args === "string" ? args : JSON.stringify(args));
    }
    built.usage = USAGE;
    built.finish("complete");
    return built.build();
  };
}
