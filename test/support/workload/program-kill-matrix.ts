// Kills the engine at the store writes of a program's turn, which has two branches and a write and a gate on each wire.
import { onTestFinished } from "vitest";
import { startStack } from "../stack.ts";
import type { Observations } from "./checker.ts";
import { killAt } from "./kill-matrix.ts";
import { startProgramSites } from "./programs.ts";
import { type Call, type Plan, startWorld, type Wire } from "./world.ts";

function planOf(id: string, point: number): Plan {
  const branch = (name: string, noteWire: Wire, payWire: Wire): Call => {
    const steps: Call[][] = [
      [{ tool: "note", id: `${id}.${name}.note`, wire: noteWire }],
      [{ tool: "pay", id: `${id}.${name}.pay`, wire: payWire }],
    ];
    return { tool: "task", plan: { id: `${id}.${name}`, steps } };
  };
  const steps: Call[][] = [
    [{ tool: "note", id: `${id}.slow`, wire: "https", ms: 200, patience: 100 }],
    [branch("left", "mcp", "https"), branch("right", "http", "http")],
    [{ tool: "pay", id: `${id}.final`, wire: "mcp" }],
  ];
  // The points on either side of one that strays leave the store as it does.
  return { id, steps, strays: point % 4 === 0 };
}

/** For one test. `killAt` holds a conversation at each of its points, and says how many of them came that far. */
export async function startProgramMatrix(storeEnv: Record<string, string> = {}) {
  const sites = await startProgramSites();
  const stack = await startStack({ ...storeEnv, ...sites.env });
  const world = await startWorld(stack);
  onTestFinished(() => stack.close().then(world.mcp.close).then(sites.close));
  const editor = await stack.start();
  const agent = await sites.addAgent(world, editor);
  await editor.stop();
  const seen: Observations = { conversations: [], approvals: new Map(), calls: world.calls };
  return {
    seen,
    malformedHistories: stack.model.refused,
    killAt: (points: number[]) => killAt(points, { stack, seen, agentOf: () => agent, planOf }),
  };
}
