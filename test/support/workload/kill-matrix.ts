// Kills the engine before and after each store write of a turn with tools, a subagent, an approval and a limit.
import { expect, onTestFinished, test } from "vitest";
import { conversationKey } from "../../../src/journal/entry.ts";
import { describeStores, type Stack, startStack } from "../stack.ts";
import { type Observations, outcomeOf, runsOf, tally, violations } from "./checker.ts";
import { User } from "./user.ts";
import { type Agent, type Plan, startWorld } from "./world.ts";

const PRELOAD = `--import ${new URL("halt-at-write.mjs", import.meta.url)}`;
/** Two for each write. Writes that come close together are merged: the turn has about 25, and under 40 with none merged. */
const POINTS = 80;

/** Each lets every call of the plan run but its last. */
const LIMITS = [{ calls: 4 }, { notes: 2 }];

function planOf(id: string): Plan {
  const inner: Plan = {
    id: `${id}.s`,
    steps: [[{ tool: "note", id: `${id}.s.b` }], [{ tool: "pay", id: `${id}.s.c` }]],
  };
  const note = (name: string) => [{ tool: "note", id: `${id}.${name}` }];
  return { id, steps: [note("a"), [{ tool: "task", plan: inner }], note("refused")] };
}

interface Matrix {
  stack: Stack;
  seen: Observations;
  agentOf(point: number): Agent;
  planOf(id: string, point: number): Plan;
}

/** Holds a conversation at each point, kills the engine, and lets them finish on another. Gives how many were held. */
export async function killAt(points: number[], { stack, seen, agentOf, planOf }: Matrix): Promise<number> {
  const keys = new Map(points.map((point) => [conversationKey(agentOf(point).id, `p${point}`), point]));
  const doomed = await stack.spawn({ NODE_OPTIONS: PRELOAD, HALT_AT: JSON.stringify(Object.fromEntries(keys)) });
  let { url } = doomed;
  const users = points.map((point) => new User(`p${point}`, agentOf(point), { url: () => url }, seen));
  const talking = users.map((user, index) => user.converse([planOf(user.seen.id, points[index])]));
  const isHalted = ([key]) => doomed.log().includes(`halted ${key}`);
  const isThrough = (index) => users[index].seen.turns[1]?.runs[0]?.replay.length > 0;
  await stack.until(() => [...keys].every((each, index) => isHalted(each) || isThrough(index)));
  await doomed.kill();
  const reached = [...keys].filter(isHalted).length;
  const successor = await stack.start();
  ({ url } = successor);
  await Promise.all(talking);
  await expect.poll(() => successor.engine.records.count({ holder: { $exists: true } })).toBe(0);
  await successor.stop();
  return reached;
}

/** Each point has a conversation of its own. `atOnce` of them are held at their points for one kill. */
export function describeKillMatrix(atOnce = POINTS): void {
  describeStores("Killed at each write", (storeEnv) =>
    test("the promises hold at every point", { timeout: 300_000 * (POINTS / atOnce) }, async ({ annotate }) => {
      const stack = await startStack(storeEnv());
      const world = await startWorld(stack);
      onTestFinished(() => stack.close().then(world.mcp.close));
      const seen = { conversations: [], approvals: new Map(), calls: world.calls };
      const agents = await Promise.all(LIMITS.map(world.addAgents));
      let reached = 0;

      // The store is the same after one write as before the next, so each of its states meets both limits.
      const agentOf = (point) => agents[point % 2][Math.floor(point / 2) % world.agents.length];
      for (let first = 1; first <= POINTS; first += atOnce) {
        const points = Array.from({ length: atOnce }, (_, index) => first + index);
        reached += await killAt(points, { stack, seen, agentOf, planOf });
      }

      await annotate(`${reached} points, ${JSON.stringify(tally(runsOf(seen).map(outcomeOf)))}`);
      expect([violations(seen), stack.model.refused]).toEqual([[], []]);
      // The points did span the turn: the first came before anything was stored, and the last after all of it.
      const firstTurns = seen.conversations.map(({ turns }) => turns[0].runs.map(outcomeOf));
      expect([firstTurns[0], firstTurns.at(-1)]).toEqual([
        ["paused", "completed"],
        ["paused", "run_limit_exceeded", "completed"],
      ]);
      expect(firstTurns.filter((runs) => runs.includes("thread_durability_uncertain")).length).toBeGreaterThan(15);
    }),
  );
}
