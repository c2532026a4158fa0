// Notifications in the chaos run: a receiver that often refuses, and what it must have got by the end.
import { saveAgent } from "../programs/sites.ts";
import { startReceiver } from "../support/receiver.ts";
import { createDice } from "./support.ts";

const ENDINGS = ["paused", "completed", "failed", "cancelled"];

export async function startNotified(replica) {
  const receiver = await startReceiver();
  const dice = createDice("receiver");
  const refused = new Set<string>();
  /** By run: each id and type under which it was told of. */
  const arrived = new Map<string, Set<string>>();
  receiver.answer = ({ headers: { "webhook-id": id }, body }) => {
    receiver.requests.length = 0;
    // Only once for each, so that the run need not wait out a long backoff.
    if (!refused.has(id) && dice.chance(0.2)) {
      refused.add(id);
      return { status: 503 };
    }
    arrived.set(body.data.run_id, (arrived.get(body.data.run_id) ?? new Set()).add(`${body.type} ${id}`));
  };
  const { agent_id } = await saveAgent(replica, {
    system_prompt: "You are an example.",
    harness: { id: "native" },
    allowed_tools: { bank: true },
    interrupt_on: { bank: { pay: true } },
    notify: [{ on: ENDINGS, url: `${receiver.url}/runs` }],
  });

  return {
    agent: { id: agent_id },
    close: receiver.close,
    /** Those of its `runs` that were not told of under exactly one id, as what their clients saw. */
    faults: (runs) =>
      runs.flatMap(({ id, replay }) => {
        const told = [...(arrived.get(id) ?? [])];
        const isRight = told.length === 1 && (replay.length === 0 || told[0].startsWith(replay.at(-1).event));
        return isRight ? [] : [`${id} was told of as [${told}]`];
      }),
  };
}
