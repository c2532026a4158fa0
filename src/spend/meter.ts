// Every model call passes through a meter, which checks its budgets, prices it and charges it. It estimates the tokens
// of calls that report none: those that are cut off, and those of servers that do not count.

import { type ModelCall, type ModelRequest, type Price, totalTokens, type Usage } from "../domain/model.ts";
import type { Payer } from "../domain/spend.ts";
import { BYTES_PER_TOKEN, historyTokens, promptTokens } from "../models/policies/tokens.ts";
import { ProviderError } from "../models/provider-error.ts";
import type { Alerts } from "./alerts.ts";
import { clear, type GuardParts, type Standing } from "./guard.ts";
import { amountsOf, NANO } from "./ledger/amounts.ts";
import type { LedgerWriter } from "./ledger/writer.ts";
import { dayOf } from "./periods.ts";
import { type Spenders, userKey } from "./spenders.ts";

const MAX_MODEL_CHARACTERS = 128;

export interface MeterParts extends GuardParts {
  writer: Pick<LedgerWriter, "begin" | "end">;
  spenders: Pick<Spenders, "note">;
  alerts: Pick<Alerts, "watch">;
}

export interface Metering {
  payer: Payer;
  /** For a request whose own fields do not show its size. */
  inputTokens?(): number;
  /** Told how the payer's budgets stand, as a call starts. */
  onStart?(standings: readonly Standing[]): void;
  /** Told of a call that ended without a reply, and that the provider bills all the same. */
  onCutOff?(usage: Usage): void;
}

function priced(usage: Usage, price: Price | undefined): Usage {
  if (!price) return usage;
  const priced_tokens = totalTokens(usage);
  return { ...usage, cost_usd: Math.round(price(usage) * NANO) / NANO, priced_tokens };
}

/** The calls of one run, or of one request outside any run. */
export class Meter {
  /** For each call that is under way, a function that charges it as cut off. */
  readonly #open = new Set<() => void>();
  #recorded: Promise<void> | undefined;

  constructor(private readonly parts: MeterParts) {}

  /** The reply's usage gains its cost. A call that may not start rejects with a `RunFailure`. */
  wrap({ payer, inputTokens, onStart, onCutOff }: Metering, call: ModelCall): ModelCall {
    const { writer, alerts, spenders } = this.parts;
    return async (request, sink) => {
      // So a budget is passed only by calls that were in flight, and never by one that follows them.
      await this.#recorded;
      await spenders.note(payer);
      const { price, standings, refusal } = await clear(this.parts, payer, request.model);
      if (refusal) {
        alerts.watch(standings);
        throw refusal;
      }
      request.signal.throwIfAborted();
      onStart?.(standings);

      let outputBytes = 0;
      let input_tokens: number | undefined;
      function estimate(): Usage {
        input_tokens ??= Math.ceil(inputTokens?.() ?? promptTokens(request) + historyTokens(request.messages));
        const output_tokens = Math.ceil(outputBytes / BYTES_PER_TOKEN);
        return priced({ input_tokens, output_tokens, estimated_tokens: input_tokens + output_tokens }, price);
      }
      const charge = writer.begin(accountOf(payer, request), () => amountsOf(estimate()));
      const settle = (usage: Usage, failed: boolean): boolean => {
        if (!this.#open.delete(cutOff)) return false;
        this.#recorded = writer.end(charge, amountsOf(usage, failed));
        if (standings.length > 0) void this.#recorded.then(() => alerts.watch(standings));
        return true;
      };
      const cutOff = (): void => {
        const usage = estimate();
        if (settle(usage, true)) onCutOff?.(usage);
      };
      this.#open.add(cutOff);

      try {
        const onOutput = (bytes: number): void => {
          outputBytes += bytes;
        };
        const reply = await call({ ...request, onOutput }, sink);
        // No prompt is empty, so a server that reports zero has not counted.
        const isCounted = Boolean(reply.usage.input_tokens);
        const used = isCounted ? priced(reply.usage, price) : estimate();
        settle(used, false);
        if (isCounted) return { ...reply, usage: used };
        const { cost_usd, priced_tokens, estimated_tokens } = used;
        const usage = price ? { ...reply.usage, cost_usd, priced_tokens } : reply.usage;
        return { ...reply, usage, estimatedTokens: estimated_tokens };
      } catch (error) {
        // A provider bills nothing for a call that it refused.
        if (outputBytes > 0 || request.signal.aborted || (error instanceof ProviderError && error.wasTaken)) cutOff();
        else settle({}, true);
        throw error;
      }
    };
  }

  /** Charges the calls that are under way, which nobody will wait for. */
  abandon(): void {
    for (const cutOff of this.#open) cutOff();
  }

  /** Resolves once the calls that have ended are in the ledger. It never rejects. */
  async recorded(): Promise<void> {
    await this.#recorded;
  }
}

function accountOf({ user, agents }: Payer, { model }: ModelRequest): Parameters<LedgerWriter["begin"]>[0] {
  return {
    day: dayOf(),
    user: userKey(user.subject),
    agents: agents.map(({ key, team }) => ({ key, team })),
    provider: model.provider,
    model: model.id.slice(0, MAX_MODEL_CHARACTERS),
  };
}
