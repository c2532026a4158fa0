import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Driver, Message } from "../contract.ts";
import { Child, type ClaudeTurn, sweepFolders } from "./child.ts";
import { openEndpoint } from "./endpoint.ts";
import type { ClaudeOptions, ClaudeSettings } from "./harness.ts";

const WARM_MS = 5 * 60_000;

interface Warm {
  child: Child;
  setup: string;
}

/** All that a child was started with, and how far its conversation had come: `length` messages, up to `last`. */
function setupOf(turn: ClaudeTurn, length: number, last: Message | undefined): string {
  const { system, tools, model, profileId, options } = turn;
  return hash("sha256", JSON.stringify([system, tools, model, profileId, options, length, last?.text]));
}

export async function createDriver({
  profiles,
  warmChildren,
}: Required<ClaudeSettings>): Promise<Driver<ClaudeOptions>> {
  const [endpoint] = await Promise.all([openEndpoint(), sweepFolders()]);
  const children = new Set<Child>();
  const stop = (child: Child): Promise<unknown> => child.stop().then(() => children.delete(child));
  // By session, which stands for one caller in one conversation. A child that is taken out is not stopped.
  const warm = new LRUCache<string, Warm>({
    max: warmChildren || 1,
    ttl: WARM_MS,
    ttlAutopurge: true,
    dispose: ({ child }, _session, reason) => reason !== "delete" && void stop(child),
  });

  function childFor(turn: ClaudeTurn): Child {
    const { sessionId, history, profileId } = turn;
    const kept = warm.get(sessionId);
    warm.delete(sessionId);
    if (kept?.child.isAlive && kept.setup === setupOf(turn, history.length - 1, history.at(-2))) return kept.child;
    if (kept) void stop(kept.child);
    const child = new Child(endpoint, turn, profiles[profileId]?.permission_mode);
    children.add(child);
    return child;
  }

  return {
    async drive(turn) {
      const child = childFor(turn);
      let { length } = turn.history;
      let last: Message | undefined;
      try {
        const result = await child.work(turn, (message) => {
          length += 1 + (message.calls?.length ?? 0);
          last = message;
        });
        if (result.subtype === "error_max_turns") turn.stopAtLimit("max_turns");
        if (result.is_error) throw new Error(`Claude's loop ended with ${JSON.stringify(result)}`);
      } catch (error) {
        void stop(child);
        throw error;
      }
      if (warmChildren > 0) warm.set(turn.sessionId, { child, setup: setupOf(turn, length, last) });
      else void stop(child);
    },

    async close() {
      warm.clear();
      await Promise.all([...children].map(stop));
      await endpoint.close();
    },
  };
}
