// The ledger, the rules and the meters of one replica, and the work that they do in the background.

import { repeat } from "../common/repeat.ts";
import type { ModelCall } from "../domain/model.ts";
import type { Payer } from "../domain/spend.ts";
import type { Settings } from "../settings/settings.ts";
import { Alerts } from "./alerts.ts";
import { Balances } from "./ledger/balances.ts";
import { Ledger } from "./ledger/ledger.ts";
import { LedgerWriter } from "./ledger/writer.ts";
import { Meter, type MeterParts } from "./meter.ts";
import { announce, forgetNoticesOf, type NoticeParts } from "./notices.ts";
import { SpendRules } from "./rules.ts";
import { emailHolder, Spenders, userHolder, userKey } from "./spenders.ts";

const ALERT_MILLISECONDS = 500;
const TIDY_MILLISECONDS = 2000;
/** Folding rewrites whole sheets, so it waits for this long, or until this replica has written this many pages. */
const FOLD_MILLISECONDS = 60_000;
const FOLD_PAGES = 500;

export interface SpendParts extends NoticeParts {
  models: MeterParts["models"];
  settings: Pick<Settings, "HARNESS_ENGINE_STORE_PATIENCE_SECONDS">;
}

export class Spend {
  readonly ledger: Ledger;
  readonly balances: Balances;
  readonly rules: SpendRules;
  readonly spenders: Spenders;
  readonly #writer: LedgerWriter;
  readonly #alerts: Alerts;
  readonly #metering: MeterParts;
  #background: (() => Promise<void>)[] = [];
  #folded = { at: performance.now(), written: 0 };

  constructor(private readonly parts: SpendParts) {
    const { store, models, settings, log } = parts;
    this.ledger = new Ledger(store);
    this.balances = new Balances(this.ledger);
    this.rules = new SpendRules(store);
    this.spenders = new Spenders(store);
    this.#writer = new LedgerWriter(this.ledger.pages, settings.HARNESS_ENGINE_STORE_PATIENCE_SECONDS, log);
    this.#alerts = new Alerts(this.balances, (alert) => announce(parts, alert));
    this.#metering = {
      models,
      spenders: this.spenders,
      rules: this.rules,
      balances: this.balances,
      writer: this.#writer,
      alerts: this.#alerts,
    };
  }

  meter(): Meter {
    return new Meter(this.#metering);
  }

  /** For a call outside any run. It ends once it is in the ledger. */
  metered(payer: Payer, call: ModelCall): ModelCall {
    const meter = this.meter();
    const wrapped = meter.wrap({ payer }, call);
    return (request, sink) => wrapped(request, sink).finally(() => meter.recorded());
  }

  /** Deletes their budgets, and the notices that name them. Their sums stay, with no name. */
  async forgetUser(subject: string, stayingAgents: string[]): Promise<void> {
    const key = userKey(subject);
    const email = (await this.spenders.find([key])).get(key)?.email;
    await this.rules.budgets.delete({ holder: { $in: [userHolder(subject), ...(email ? [emailHolder(email)] : [])] } });
    this.rules.forget();
    await forgetNoticesOf(this.parts, email ?? subject);
    await this.spenders.forget(subject, stayingAgents);
  }

  start(): void {
    const { log } = this.parts;
    this.#background = [
      repeat(ALERT_MILLISECONDS, log, () => this.#alerts.round()),
      repeat(TIDY_MILLISECONDS, log, () => this.#tidy()),
    ];
  }

  async close(): Promise<void> {
    await Promise.all(this.#background.map((stop) => stop()));
    await this.#writer.close();
    await this.#alerts.round().catch((err: unknown) => this.parts.log.warn({ err }, "A budget's alert was not raised"));
  }

  async #tidy(): Promise<void> {
    const now = { at: performance.now(), written: this.#writer.written };
    if (now.at - this.#folded.at >= FOLD_MILLISECONDS || now.written - this.#folded.written >= FOLD_PAGES) {
      await this.ledger.fold();
      this.#folded = now;
    }
    await this.ledger.sweep();
  }
}
