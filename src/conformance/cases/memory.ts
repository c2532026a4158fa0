import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Actor, type Case, says } from "../actor.ts";
import type { Stage } from "../stage.ts";

/** One user has the agent remember something. Resolves to whether `reader` finds it in another conversation. */
async function isRecalled(stage: Stage, kind: string, scope: string, reader: string): Promise<boolean> {
  const policy = { kinds: [kind], read_scopes: [scope], write_scope: scope, write_policy: "automatic_scoped" };
  const actor = await Actor.cast(stage, { memory: { enabled: true, ...policy } });
  await actor.turn("Note it.", { calls: [["save_memory", { key: "tea", content: "Green.", kind }]] }, says("Noted."));
  assert.doesNotMatch(actor.history.at(-1) ?? "", /^tool: error/i);
  actor.conversationId = randomUUID();
  actor.subject = reader;
  await actor.turn("Recall.", { calls: [["search_memory", {}]] }, says("Done."));
  assert.match(actor.lastRequest.system, /long-term memory/);
  return actor.history.join().includes("Green.");
}

export const MEMORY_CASES: Case[] = [
  ...(["semantic", "episodic_reference", "procedural"] as const).map(
    (kind): Case => ({
      name: `a memory of the kind ${kind} outlives its conversation`,
      shows: [`memory.${kind}`],
      run: async (stage) => assert(await isRecalled(stage, kind, "user", "ada"), "The memory was not found"),
    }),
  ),
  {
    name: "one user's memory is closed to another",
    shows: ["memory.user_scope"],
    run: async (stage) => assert(!(await isRecalled(stage, "semantic", "user", "bob")), "Another user found it"),
  },
  {
    name: "the agent's own memory is shared by its users",
    shows: ["memory.shared_policy"],
    run: async (stage) => assert(await isRecalled(stage, "semantic", "agent", "bob"), "The memory was not found"),
  },
];
