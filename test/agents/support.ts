import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { builtInHarnesses } from "../../src/harnesses/built-in.ts";
import { passOf } from "../../src/harnesses/certification.ts";
import { defineHarness } from "../../src/harnesses/contract.ts";
import { parseSettings } from "../../src/settings/settings.ts";
import { startMcpServer } from "../support/mcp-server.ts";
import { startStack } from "../support/stack.ts";

export const APPROVE = { type: "tool_approval", decision: "approve" };
export const OPENAI = { provider: "openai", id: "example-model" };
export const ANTHROPIC = { provider: "anthropic-claude", id: "claude-example" };
export const call = (name: string) => ({ calls: [{ name: `tickets_${name}`, args: {} }] });

/** The smallest loop that keeps the contract. */
export async function plainLoop(turn) {
  for (;;) {
    const { calls = [] } = await turn.callModel({ system: turn.system });
    if (calls.length === 0) return;
    await Promise.all(calls.map(({ id }) => turn.toolResult(id)));
  }
}

export const harness = (id: string, more = {}) =>
  defineHarness({ id, displayName: id, description: "", version: "1", drive: plainLoop, ...more });

/**
 * One engine for a suite, with the MCP server `tickets`. The built-in harnesses and those in `certified` count as
 * certified, whatever passes ship with the engine.
 */
export function useEngine({ env = () => ({}), certified = [], experimental = [] } = {}) {
  // biome-ignore lint/suspicious/noExplicitAny: filled in before the tests run
  const world: any = {};
  beforeAll(async () => {
    const stack = await startStack({ HARNESS_ENGINE_ADMIN_GROUPS: "admins", ...(await env()) });
    const mcp = await startMcpServer([
      { name: "lookup", run: () => "It is open." },
      { name: "close", run: () => "Closed." },
      { name: "purge", annotations: { destructiveHint: true }, run: () => "Purged." },
    ]);
    await stack.addServer("tickets", mcp.url, { visibility: "global" });
    const passes = [...builtInHarnesses(parseSettings(stack.env)), ...certified].map((one) =>
      passOf(one, import.meta.url),
    );
    stack.env.HARNESS_ENGINE_CERTIFICATIONS = join(stack.directory, "passes.json");
    writeFileSync(stack.env.HARNESS_ENGINE_CERTIFICATIONS, JSON.stringify(passes));
    const replica = await stack.start();
    for (const one of [...certified, ...experimental]) replica.engine.harnesses.add(one);
    const agents = stack.store.collection("dynamic_agents");

    Object.assign(world, replica, {
      stack,
      mcp,
      agents,
      model: stack.model,
      bob: replica.as("bob"),
      admin: replica.as("root", { groups: ["admins"] }),
      lastRequest: () => stack.model.requests.at(-1),
      /** Changes an agent as another writer would, without the wait for the engine to notice. */
      async edit({ agent_id }, fields) {
        await agents.update({ _id: agent_id }, { ...fields, updated_at: new Date() });
        replica.engine.agents.forget(agent_id);
      },
      /** A turn in which the model gives these replies, and then an answer. */
      say(target, ...replies) {
        stack.model.script(...replies, { chunks: ["Done."] });
        return replica.alice.chat({ message: "Hello", ...target });
      },
    });
  });
  afterEach(() => {
    expect.soft(world.model.refused).toEqual([]);
    world.model.reset();
    world.mcp.calls.length = 0;
  });
  afterAll(async () => {
    await world.stack.close();
    await world.mcp.close();
  });
  return world;
}
