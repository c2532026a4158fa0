// What the long programs share: their options, seeded choices, and plans made from those.
import { hash } from "node:crypto";
import type { Client } from "../support/client.ts";
import type { Call, Plan } from "../support/workload/world.ts";

export const options = JSON.parse(process.env.ENDURANCE_OPTIONS ?? "{}");

export type Dice = ReturnType<typeof createDice>;

/** Each actor has dice of its own, so that what it chooses does not depend on how fast the others are. */
export function createDice(actor: string) {
  let throws = 0;
  const next = () => hash("sha1", `${options.seed ?? 1} ${actor} ${throws++}`, "buffer").readUInt32BE() / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(next() * (most - least + 1));
  return {
    between,
    chance: (probability: number) => next() < probability,
    pick: <Item>(items: readonly Item[]) => items[between(0, items.length - 1)],
  };
}

/** Up to `steps` model messages, with parallel calls, approvals and subagents among them. */
export function randomPlan(dice: Dice, id: string, steps: number, mayDelegate = true): Plan {
  const some = <Item>(least: number, most: number, make: (index: number) => Item) =>
    Array.from({ length: dice.between(least, most) }, (_, index) => make(index));
  function call(callId: string): Call {
    if (mayDelegate && dice.chance(0.2)) return { tool: "task", plan: randomPlan(dice, callId, 2, false) };
    return { tool: dice.chance(0.25) ? "pay" : "note", id: callId, ms: dice.pick([0, 20, 100, 600]) };
  }
  const gapMs = dice.pick([0, 20, 200]);
  return { id, gapMs, steps: some(0, steps, (step) => some(1, 2, (place) => call(`${id}.${step}${place}`))) };
}

/** The same for a program, whose subagents are branches of its own. It hangs up on some of its calls. */
export function randomProgramPlan(dice: Dice, id: string): Plan {
  const wired = (plan: Plan): Plan => ({ ...plan, steps: plan.steps.map((calls) => calls.map(wire)) });
  const wire = (call: Call): Call =>
    call.tool === "task"
      ? { ...call, plan: wired(call.plan) }
      : { ...call, wire: dice.pick(["mcp", "http", "https"] as const), patience: dice.pick([0, 0, 50, 400]) };
  return { ...wired(randomPlan(dice, id, 4)), strays: dice.chance(0.15) };
}

/** One series of a replica's `/metrics`. */
export async function metric({ anonymous }: { anonymous: Client }, series: string): Promise<number> {
  const lines: string[] = (await anonymous.get("/metrics")).body.split("\n");
  return Number(lines.find((line) => line.startsWith(`${series} `)).slice(series.length));
}
