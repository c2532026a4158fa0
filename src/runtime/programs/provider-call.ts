import type { DeltaSink, ModelReply, ModelRequest } from "../../domain/model.ts";
import { RunFailure, wrapModel } from "../../domain/policy.ts";
import { estimateTokens } from "../../models/relay/gate.ts";
import type { ModelExchange, RelayedReply } from "../../models/relay/host.ts";
import { metered } from "../run-scope.ts";
import type { Serving } from "./serving.ts";

const UNHEARD: DeltaSink = { text() {}, reasoning() {} };

/** The provider's failure is the program's to handle, and must not fail the run as any other error does. */
export type Produced<Value> = { value: Value } | { error: unknown };

/** Calls the provider inside the meter and the instruments, which know only the engine's own form of a call. */
export async function produce(
  serving: Serving,
  exchange: ModelExchange,
  sink?: DeltaSink,
): Promise<Produced<RelayedReply>> {
  const { run, scope, instruments } = serving;
  const signal = AbortSignal.any([exchange.signal, scope.signal]);
  let relayed: RelayedReply | undefined;
  const ask = async ({ onOutput }: ModelRequest): Promise<ModelReply> => {
    relayed = await exchange.produce(signal, sink, onOutput);
    return { message: { role: "assistant", text: relayed.text }, usage: relayed.usage, model: relayed.model };
  };
  const call = metered(run, scope, ask, () => estimateTokens(exchange.identity));
  const request = { model: exchange.model, system: exchange.identity, messages: [], tools: [], signal };
  return wrapModel(instruments, call)(request, UNHEARD).then(
    ({ usage }) => ({ value: { ...(relayed as RelayedReply), usage } }),
    (error: unknown) => {
      // A budget or the list of allowed models has refused the call, and a retry by the program would change nothing.
      if (error instanceof RunFailure) throw error;
      return { error };
    },
  );
}
