import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll } from "vitest";
import { data } from "../console-api/support.ts";
import { USAGE } from "../support/model-server/format.ts";

/** At these prices, each call of the scripted model costs a cent. */
const RATE = 10_000 / (USAGE.input + USAGE.output);
export const CENT_A_CALL = { input_usd_per_million: RATE, output_usd_per_million: RATE };

export const SPEND_ENV = {
  HARNESS_ENGINE_ADMIN_GROUPS: "admins",
  MODEL_CAPABILITIES_JSON: JSON.stringify({
    "example-model": CENT_A_CALL,
    "small-model": { ...CENT_A_CALL, context_window: 2000 },
  }),
};

/** Spend is counted by the UTC day, so a file of tests that might run past midnight begins after it. */
export function keepToOneDay() {
  const margin = 120_000;
  beforeAll(async () => {
    const left = new Date().setUTCHours(24, 0, 0, 0) - Date.now();
    if (left < margin) await sleep(left + 1000);
  }, 2 * margin);
}

export const report = (client, group_by, more = {}) =>
  data(client.get(`/api/v1/usage?${new URLSearchParams({ group_by, ...more })}`));

export const rowOf = async (client, group_by, key) =>
  (await report(client, group_by)).rows.find((row) => row.key === key);

export const setBudget = (admin, id, scope, usd, more = {}) =>
  data(admin.request("PUT", `/api/v1/budgets/${id}`, { scope, usd, period: "month", ...more }));

/** Follows a run to its end. */
export async function outcomeOf(client, opening) {
  const { run_id } = await data(opening);
  const { frames, dataOf: of } = await client.replay(run_id);
  return { run_id, of, status: frames.at(-1).event.replace("run.", ""), error: of("run.failed")[0] };
}

export const turn = (client, target, more = {}) =>
  outcomeOf(client, client.post("/api/v1/runs", { ...target, message: "Go.", ...more }));

export const delegationTo = ({ agent_id }) => ({
  calls: [{ name: "task", args: { subagent_type: agent_id, description: "Help." } }],
});

export const withHelper = ({ agent_id }) => ({ subagents: [{ agent_id, name: "helper", description: "Helps." }] });
