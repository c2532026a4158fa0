// The ledger's sums are exact, whichever of its writes fail and whoever folds it when.
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createLog } from "../../src/common/log.ts";
import { describedModel } from "../../src/models/limits/limits.ts";
import { priceFinder } from "../../src/models/prices.ts";
import { parseSettings } from "../../src/settings/settings.ts";
import { amountsOf, namedAmounts } from "../../src/spend/ledger/amounts.ts";
import { Balances } from "../../src/spend/ledger/balances.ts";
import { Ledger } from "../../src/spend/ledger/ledger.ts";
import { LedgerWriter } from "../../src/spend/ledger/writer.ts";
import { tabulate } from "../../src/spend/report.ts";
import { intercepted } from "../../src/store/intercept.ts";
import { describeStores, startStack, uniqueId } from "../support/stack.ts";

const DAYS = ["2025-01-30", "2025-01-31", "2025-02-01", "2025-02-28", "2025-03-01"];
const DOLLAR = amountsOf({ input_tokens: 1, cost_usd: 1 });
const accountOf = (user, day = DAYS[0]) => ({ day, user, agents: [{ key: "a@0" }], provider: "p", model: "m" });

describeStores("The ledger", (storeEnv) => {
  let stack;
  beforeAll(async () => {
    stack = await startStack(storeEnv());
  });
  afterAll(() => stack.close());

  async function callsOf(ledger, user, from, to) {
    const views = [undefined, { user, agents: new Set() }];
    const sums = await Promise.all(views.map((only) => tabulate(ledger, { by: "user", from, to, only })));
    return sums.map((byUser) => namedAmounts(byUser.get(user)).calls);
  }

  test("counts each page once, though folds overlap, break off and are repeated", async () => {
    const day = fc.constantFrom(...DAYS);
    const step = fc.record({ writer: fc.nat(2), day, failAt: fc.option(fc.nat(8)), sweeps: fc.boolean() });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 6 }), day, day, async (steps, one, other) => {
      const user = uniqueId("user");
      const numbers = [0, 0, 0];
      const ledger = new Ledger(stack.store);
      for (const [index, { writer, day, failAt, sweeps }] of steps.entries()) {
        const postings = [{ ...accountOf(user, day), amounts: DOLLAR }];
        await ledger.pages.write({ writer: `${user}-${writer}`, number: ++numbers[writer], postings });
        let writes = 0;
        const failing = intercepted(stack.store, async (method, proceed) => {
          const result = await proceed();
          if (["insert", "update"].includes(method) && writes++ === failAt) throw new Error("Cut off");
          return result;
        });
        await Promise.allSettled([new Ledger(failing).fold(), index % 2 && ledger.fold()]);
        if (sweeps) await ledger.sweep(0);
      }
      const [from, to] = [one, other].sort();
      const expected = steps.filter(({ day }) => day >= from && day <= to).length;
      expect(await callsOf(ledger, user, from, to)).toEqual([expected, expected]);
      const spent = await new Balances(ledger).spent([{ holder: `user:${user}`, period: "2025-02" }]);
      expect(spent).toEqual([steps.filter(({ day }) => day.startsWith("2025-02")).length]);
    });
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  test("a page whose write failed is sent again, and counts once even if it had been stored", async () => {
    const user = uniqueId("user");
    const ledger = new Ledger(stack.store);
    const faults = ["before", "after"];
    async function write(page) {
      const fault = faults.shift();
      if (fault !== "before") await ledger.pages.write(page);
      if (fault) throw new Error("No answer");
    }
    const writer = new LedgerWriter({ write }, 0, createLog("silent"));
    await writer.end(
      writer.begin(accountOf(user), () => DOLLAR),
      DOLLAR,
    );
    await writer.end(
      writer.begin(accountOf(user), () => DOLLAR),
      DOLLAR,
    );
    await writer.close();
    expect(await callsOf(ledger, user, DAYS[0], DAYS[0])).toEqual([2, 2]);
  });
});

test("cached and reasoning tokens have their own rates, and counts that do not add up are still priced", async () => {
  const rates = { input_usd_per_million: 1, output_usd_per_million: 10, cached_input_usd_per_million: 0.1 };
  const own = { ...rates, cache_write_usd_per_million: 2, reasoning_usd_per_million: 100 };
  const find = priceFinder(parseSettings({ MODEL_CAPABILITIES_JSON: JSON.stringify({ own }) }));
  const usage = {
    input_tokens: 1000,
    cached_input_tokens: 500,
    cache_write_tokens: 100,
    output_tokens: 100,
    reasoning_tokens: 10,
  };
  const price = await find({ provider: "openai", id: "own-1" }, undefined);
  expect(price(usage) * 1e6).toBeCloseTo(400 + 50 + 200 + 900 + 1000);
  expect(price({ input_tokens: 10, cached_input_tokens: 50, output_tokens: -1 }) * 1e6).toBeCloseTo(1);

  const claude = await find({ provider: "anthropic-claude", id: "claude-sonnet-4-5" }, { providerId: "anthropic" });
  expect(claude({ ...usage, cache_write_1h_tokens: 40 }) * 1e6).toBeCloseTo(400 * 3 + 150 + 60 * 3.75 + 40 * 6 + 1500);
  expect(claude({ input_tokens: 300_000 })).toBeCloseTo(0.3 * 6);
});

test("a longer prefix hides neither the price nor the window that a shorter one states", async () => {
  const price = (rate) => ({ input_usd_per_million: rate, output_usd_per_million: rate });
  const table = {
    own: { ...price(1), context_window: 8000 },
    "own-wide": { context_window: 9000 },
    "own-dear": price(2),
  };
  const settings = parseSettings({ MODEL_CAPABILITIES_JSON: JSON.stringify(table) });
  const factsOf = async (id) => [
    (await priceFinder(settings)({ provider: "openai", id }, undefined))?.({ input_tokens: 1e6 }),
    describedModel(settings, id).context_window,
  ];
  expect(await factsOf("own-wide")).toEqual([1, 9000]);
  expect(await factsOf("own-dear")).toEqual([2, 8000]);
});

test("a misspelt rate is refused at the start, and any other unknown key is ignored", () => {
  const parse = (own) => parseSettings({ MODEL_CAPABILITIES_JSON: JSON.stringify({ own }) }).MODEL_CAPABILITIES_JSON;
  expect(() => parse({ input_usd_per_1m: 1, output_usd_per_1m: 2 })).toThrow("The rates are input_usd_per_million");
  expect(parse({ accepts_audio: true })).toEqual({ own: {} });
});

test("half a price is refused at the start, since the other half would pass for free", () => {
  const MODEL_CAPABILITIES_JSON = JSON.stringify({ own: { input_usd_per_million: 1 } });
  expect(() => parseSettings({ MODEL_CAPABILITIES_JSON })).toThrow("needs both");
});
