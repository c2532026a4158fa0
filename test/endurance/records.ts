// What the chaos run expects of the ledger and of the audit log, which it reads through the API as an admin.

import { expect } from "vitest";
import { data } from "../console-api/support.ts";
import { report } from "../spend/support.ts";
import { USAGE } from "../support/model-server/format.ts";
import { type Observations, runsOf, tally } from "../support/workload/checker.ts";
import type { World } from "../support/workload/world.ts";

/** `mayBeCutOff` is the most calls that the kills can have caught in flight. */
export async function checkLedger(admin, { billed }: World, began: Date, mayBeCutOff: number): Promise<void> {
  const { total } = await report(admin, "day", { from: began.toISOString() });
  const exact = (total.input_tokens + total.output_tokens - total.estimated_tokens) / (USAGE.input + USAGE.output);
  const leftByCrashes = total.calls - total.failed_calls - exact;
  // A kill can come before a call's first estimate is stored. An estimate can also stand for a call that never left.
  const missing = billed.calls - exact - total.estimated_calls;
  console.log("Model calls:", { provider: billed, exact, estimated: total.estimated_calls, leftByCrashes, missing });
  expect.soft(Number.isInteger(exact)).toBe(true);
  expect.soft(exact).toBeLessThanOrEqual(billed.calls - billed.cut);
  expect.soft(leftByCrashes + Math.max(missing, 0)).toBeLessThanOrEqual(mayBeCutOff);
}

async function rowsOf(admin, action: string) {
  const rows = [];
  for (let page = { cursor: 0, has_more: true, items: [] }; page.has_more; rows.push(...page.items)) {
    page = await data(admin.get(`/api/v1/audit?action=${action}&limit=500&after=${page.cursor}`));
  }
  return rows;
}

/** Each decision that a user made has one row, and so has each call that a defined agent made to the MCP server. */
export async function checkAudit(admin, seen: Observations): Promise<void> {
  const conversations = new Set(seen.conversations.map(({ id }) => id));
  const decisions = runsOf(seen).flatMap(({ id, decisions = [] }) => decisions.map((one) => `${id} approval.${one}`));
  const calls = seen.calls.filter(({ id }) => /^[un]\d/.test(id));
  async function recorded() {
    const approvals = (await rowsOf(admin, "approval")).filter((row) => conversations.has(row.conversation_id));
    const rowsByCall = tally((await rowsOf(admin, "tool")).flatMap((row) => JSON.parse(row.arguments).id ?? []));
    return {
      decisions: tally(approvals.map(({ run_id, action, target }) => `${run_id} ${action} ${target}`)),
      callsWithoutOneRow: calls.filter(({ id }) => rowsByCall[id] !== 1),
    };
  }
  expect(Math.min(decisions.length, calls.length)).toBeGreaterThan(0);
  // What a killed replica owed is written by another, a little later.
  const expected = { decisions: tally(decisions), callsWithoutOneRow: [] };
  await expect.poll(recorded, { timeout: 60_000, interval: 1000 }).toEqual(expected);
  console.log(`${decisions.length} decisions and ${calls.length} calls have one audit row each`);
}
